"""A real net-snmp agent on loopback, serving its network namespace's interfaces over v1, v2c and v3."""

import os
import socket

from tests.rig.processes import Server, free_port
from tests.rig.tools import tool

IF_X_TABLE = ".1.3.6.1.2.1.31.1.1"
COUNTERS_64 = tuple(f"{IF_X_TABLE}.1.{column}" for column in range(6, 14))


class Snmpd(Server):
    """`hidden` lists the subtrees left out of its view, such as COUNTERS_64, and `extra` more lines of snmpd.conf.

    With `only` "v1" it ignores later versions. A change to either, or to a protocol, takes effect at the next start.
    """

    address = "127.0.0.1"
    community = "snmp-test-community"
    username = "tester"
    auth_password = "snmp-test-auth"
    priv_password = "snmp-test-priv"

    def __init__(self, folder, hidden=(), extra=(), auth_protocol="SHA", priv_protocol="AES", only=None):
        super().__init__(folder)
        self.port = free_port(socket.SOCK_DGRAM)
        self.hidden, self.extra, self.only = hidden, extra, only
        self.auth_protocol, self.priv_protocol = auth_protocol, priv_protocol

    def _command(self):
        keys = f"{self.auth_protocol} {self.auth_password} {self.priv_protocol} {self.priv_password}"
        lines = [
            f"agentaddress udp:127.0.0.1:{self.port},udp6:[::1]:{self.port}",
            "view shown included .1",
            *(f"view shown excluded {subtree}" for subtree in self.hidden),
            f"rocommunity {self.community} default -V shown",
            f"rocommunity6 {self.community} default -V shown",
            f"createUser {self.username} {keys}",
            f"rouser {self.username} priv -V shown",
            *self.extra,
            *(["[snmp] disableSNMPv2c yes", "[snmp] disableSNMPv3 yes"] if self.only == "v1" else []),
        ]
        config = self.folder / "agent.conf"
        config.write_text("\n".join(lines) + "\n")
        # Without -C it would read the machine's config; SMUX would listen on every address.
        return tool("snmpd"), "-f", "-Lo", "-r", "-I", "-smux", "-C", "-c", config

    def _environment(self):
        return os.environ | {"MIBS": "", "MIBDIRS": "", "SNMP_PERSISTENT_DIR": str(self.folder / "state")}

    def _ready(self):
        return "NET-SNMP version" in self.log.read_text()

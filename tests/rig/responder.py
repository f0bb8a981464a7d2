"""Hosts that answer ping as a test tells them to, from a process behind a TUN device."""

import fcntl
import heapq
import itertools
import os
import select
import socket
import struct
import sys
import threading
import time
from contextlib import suppress
from ipaddress import ip_network
from multiprocessing.connection import Connection, Pipe
from typing import NamedTuple

from tests.rig import packets
from tests.rig.netns import ip, require_own_namespace
from tests.rig.processes import end, spawn_module
from tests.rig.tools import Unavailable

DEVICE = "responder"
NETWORKS = {4: ip_network("198.18.0.0/16"), 6: ip_network("fd00:18::/64")}
SOURCES = {4: ("198.19.0.1", "198.19.0.2"), 6: ("fd00:19::1", "fd00:19::2")}
"""This end's addresses. The first of each pair is used unless a socket binds the second."""

_ROUTERS = {len(network[-2].packed): network[-2].packed for network in NETWORKS.values()}
_TUNSETIFF, _IFF_TUN_NO_PI = 0x400454CA, 0x1001
_ETH_P_ALL, _SO_RCVBUFFORCE, _SO_TIMESTAMPNS = 3, 33, 35


def open_tun(name):
    require_own_namespace()
    try:
        tun = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    except OSError as error:
        raise Unavailable(f"cannot open /dev/net/tun: {error.strerror}") from None
    fcntl.ioctl(tun, _TUNSETIFF, struct.pack("16sH22x", name.encode(), _IFF_TUN_NO_PI))
    return tun


class Request(NamedTuple):
    time: float
    """Unix seconds, stamped by the kernel as the request left."""
    source: str
    destination: str
    sequence: int
    size: int
    """Payload bytes."""
    tos: int
    """The whole TOS or traffic class byte: DSCP times four."""
    planned_ms: float | None
    """The pattern's entry; None where the request was dropped."""
    delay_ms: float | None
    """Between the kernel's stamps on the request and on its first answer; None while there has been no answer."""


class Responder:
    """Every address in NETWORKS answers at once until `set` says otherwise. Use it inside a Namespace."""

    device = DEVICE
    sources = SOURCES

    def __init__(self, keep_log=True):
        self._keep_log = keep_log
        self._lock = threading.Lock()

    @staticmethod
    def address(number, version=4):
        """The address of host 1 to 65,000."""
        return str(NETWORKS[version][number])

    def __enter__(self):
        tun = open_tun(DEVICE)
        self._control, theirs = Pipe()
        try:
            ip(
                f"link set {DEVICE} mtu 65000 txqueuelen 20000 up",
                *(f"address add {source} dev {DEVICE}" for source in SOURCES[4]),
                *(f"address add {source} dev {DEVICE} nodad" for source in SOURCES[6]),
                *(f"route add {NETWORKS[version]} dev {DEVICE} src {SOURCES[version][0]}" for version in (4, 6)),
            )
            inherited = (tun, theirs.fileno())
            self.process = spawn_module(__name__, *inherited, int(self._keep_log), pass_fds=inherited)
        finally:
            os.close(tun)
            theirs.close()
        self._control.recv()
        return self

    def __exit__(self, *_):
        end(self.process)
        self._control.close()

    def set(self, addresses, delays=(0,), *, duplicates=0, unreachable=False, reply_from=None):
        """From now on, one address or each of several answers after `delays` ms in turn, over and over.

        None in `delays` drops that request. `duplicates` extra copies follow each answer. With `unreachable` the
        answer is a router's ICMP error, and with `reply_from` it comes from that address.
        """
        addresses = [addresses] if isinstance(addresses, str) else addresses
        behaviour = (tuple(delays), duplicates, unreachable, reply_from and packets.packed(reply_from))
        self._call("set", [packets.packed(address) for address in addresses], behaviour)

    def forget_ids(self, address):
        """From now on, drop the address's requests that have an ICMP id it has already seen, as a firewall may."""
        self._call("forget_ids", packets.packed(address))

    def requests(self, address=None):
        """Every echo request so far, or those to one address, oldest first."""
        return [Request(*entry) for entry in self._call("requests", address and packets.packed(address))]

    def _call(self, *message):
        with self._lock:
            self._control.send(message)
            return self._control.recv()


class _Hosts:
    """Packets come from a tap, with the kernel's stamps, so the log is right however late this process runs."""

    def __init__(self, tun, keep_log):
        self.tun, self.keep_log = tun, keep_log
        self.tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self.tap.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        self.tap.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 64 << 20)
        self.tap.bind((DEVICE, _ETH_P_ALL))
        self.behaviours, self.log, self.due, self.unstamped = {}, [], [], {}
        self.at_once = (itertools.repeat(0), 0, False, None)
        self.tickets = itertools.count()
        self.flows, self.dropped_flows = set(), set()

    def set(self, addresses, behaviour):
        for address in addresses:
            self.behaviours[address] = (itertools.cycle(behaviour[0]), *behaviour[1:])

    def forget_ids(self, address):
        self.dropped_flows |= {flow for flow in self.flows if flow[0] == address}

    def requests(self, address):
        return [
            (stamp / 1e9, packets.unpacked(source), packets.unpacked(destination), *rest)
            for stamp, source, destination, *rest in self.log
            if address in (None, destination)
        ]

    def serve(self, control):
        control.send("ready")
        while True:
            wait = max(0, self.due[0][0] - time.time_ns()) / 1e9 if self.due else None
            readable = select.select([self.tap, control], [], [], wait)[0]
            with suppress(BlockingIOError):
                while True:
                    self._answer()
                    self._read()
            # The tap has had its copy, but a full queue would fail the sender.
            with suppress(BlockingIOError):
                while os.read(self.tun, 1):
                    pass
            if control in readable:
                verb, *arguments = control.recv()
                control.send(getattr(self, verb)(*arguments))

    def _answer(self):
        while self.due and self.due[0][0] <= time.time_ns():
            _, _, answer, copies, entry = heapq.heappop(self.due)
            self.unstamped[answer] = entry
            # The write fails while a test holds the link down.
            with suppress(OSError):
                for _ in range(copies):
                    os.write(self.tun, answer)

    def _read(self):
        packet, ancillary, _, place = self.tap.recvmsg(65535, 64)
        seconds, nanoseconds = struct.unpack("ll", ancillary[0][2])
        stamp = seconds * 10**9 + nanoseconds
        if place[2] != socket.PACKET_OUTGOING:
            if entry := self.unstamped.pop(packet, None):
                entry[-1] = (stamp - entry[0]) / 1e6
        elif echo := packets.parse_echo(packet):
            delays, duplicates, unreachable, source = self.behaviours.get(echo.destination, self.at_once)
            self.flows.add(flow := (echo.destination, echo.message[4:6]))
            delay = None if flow in self.dropped_flows else next(delays)
            entry = [stamp, echo.source, echo.destination, echo.sequence, len(echo.message) - 8, echo.tos, delay, None]
            if self.keep_log:
                self.log.append(entry)
            if delay is None:
                return
            if unreachable:
                answer = packets.unreachable(echo, packet, source or _ROUTERS[len(echo.source)])
            else:
                answer = packets.reply(echo, source or echo.destination)
            heapq.heappush(self.due, (stamp + round(delay * 1e6), next(self.tickets), answer, 1 + duplicates, entry))


if __name__ == "__main__":
    with suppress(EOFError, KeyboardInterrupt):
        _Hosts(int(sys.argv[1]), sys.argv[3] == "1").serve(Connection(int(sys.argv[2])))

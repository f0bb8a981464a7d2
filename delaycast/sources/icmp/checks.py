"""Trying what pinging will need, without pinging."""

import ipaddress
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from delaycast.config import Config, Host
from delaycast.errors import DelaycastError
from delaycast.sources.icmp.hosts import socket_options
from delaycast.sources.icmp.sockets import BUFFER_BYTES, PACKET_BYTES, EchoSocket, IcmpPermissionError, SocketOptions
from delaycast.sources.names import Name, is_numeric, lookup

_STALL_SECONDS = 0.1
_ARP_SECONDS = 3.0
_DEAD_SHARE = 0.1
_MOST_NAMED = 10


def _socket_options(hosts: tuple[Host, ...]) -> set[SocketOptions]:
    return {socket_options(host, host.address) for host in hosts}


def sockets(config: Config) -> str:
    raw = False
    for options in _socket_options(config.pinged):
        try:
            opened = EchoSocket(options)
        except IcmpPermissionError:
            raise
        except DelaycastError as error:
            raise DelaycastError(f"{error}; bring it up, or change the hosts' source, interface or family") from None
        raw = opened.raw
        opened.close()
    return f"{'raw' if raw else 'datagram'} sockets are allowed"


def _sysctl(name: str) -> int | None:
    """None where a container hides it."""
    try:
        return int(Path("/proc/sys", *name.split(".")).read_text())
    except OSError:
        return None


def _neighbours(hosts: tuple[Host, ...]) -> list[Host]:
    """The hosts on this machine's own subnets, each of which takes a place in the kernel's neighbour table."""
    subnets = {
        ipaddress.ip_network((own.address.partition("%")[0], int(ipaddress.ip_address(own.netmask)).bit_count()), False)
        for addresses in psutil.net_if_addrs().values()
        for own in addresses
        if own.family in (socket.AF_INET, socket.AF_INET6) and own.netmask
    }
    subnets = {subnet for subnet in subnets if not subnet.network_address.is_loopback}
    numeric = ((host, ipaddress.ip_address(host.address)) for host in hosts if is_numeric(host.address))
    return [host for host, address in numeric if any(address in subnet for subnet in subnets)]


def kernel_limits(config: Config) -> str:
    hosts, neighbours = config.pinged, _neighbours(config.pinged)

    def load(some: tuple[Host, ...] | list[Host]) -> float:
        return sum((PACKET_BYTES + host.size) / host.interval for host in some)

    # The kernel grants twice its maximum. A probe's reply and its send stamp both wait in the receive buffer.
    needs = {
        "net.core.rmem_max": (load(hosts) * _STALL_SECONDS, BUFFER_BYTES),
        "net.core.wmem_max": (load(neighbours) * _ARP_SECONDS * _DEAD_SHARE / 2, BUFFER_BYTES),
    }
    for version in (4, 6):
        count = len({host.address for host in neighbours if (":" in host.address) == (version == 6)})
        needs[f"net.ipv{version}.neigh.default.gc_thresh3"] = count * 1.1, 2 * count
    fixes = [
        f"  sudo sysctl -w {name}={max(advice, round(need))}"
        for name, (need, advice) in needs.items()
        if (limit := _sysctl(name)) is not None and limit < need
    ]
    files = 100 + len(config.snmp) + len(_socket_options(hosts))
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < files:
        fixes.append(f"  ulimit -n {2 * files}    (LimitNOFILE under systemd)")
    rate = f"{sum(1 / host.interval for host in hosts):,.1f}".removesuffix(".0")
    if fixes:
        raise DelaycastError(
            "\n".join([f"too low for {len(hosts):,} hosts; run", *fixes, "and keep sysctls in /etc/sysctl.d/"])
        )
    return f"enough for a probe rate of {rate} a second"


def _lookup_failure(name: Name) -> str:
    try:
        lookup(name)
    except DelaycastError as error:
        return str(error)
    return ""


def names(config: Config) -> str:
    named = sorted({(host.machine, host.version) for host in config.hosts if not is_numeric(host.machine)}, key=str)
    with ThreadPoolExecutor(32) as pool:
        failures = list(filter(None, pool.map(_lookup_failure, named)))
    if failures:
        advice = f"{len(failures):,} of {len(named):,} do not resolve; check their spelling and /etc/resolv.conf"
        raise DelaycastError("\n".join([advice, *failures[:_MOST_NAMED]]))
    return f"{len(named):,} of {len(named):,} resolve" if named else "every host is given by its address"

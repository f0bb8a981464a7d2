"""Trying everything that the daemon will need, without probing any host or storing anything."""

import ipaddress
import os
import resource
import shutil
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

from delaycast.collect.names import is_numeric, lookup
from delaycast.collect.sockets import BUFFER_BYTES, EchoSocket, IcmpPermissionError, Options
from delaycast.config import Config, Host, Http, Influx, Traffic
from delaycast.daemon.polls import counters
from delaycast.errors import DelaycastError
from delaycast.store import database, latest, lock
from delaycast.units import format_size

_PACKET_BYTES = 900  # what the kernel charges a socket for one small packet, besides its payload
_STALL_SECONDS = 0.1
_ARP_SECONDS = 3.0
_DEAD_SHARE = 0.1
_LEAST_FREE_BYTES = 50_000_000
_MOST_NAMED = 10


class Result(NamedTuple):
    name: str
    passed: bool
    message: str


def run(config: Config, folder: Path) -> Iterator[Result]:
    """The checks run side by side, so dead devices cost one time-out between them."""
    checks: dict[str, Callable[[], str]] = {
        "ICMP": partial(_icmp, config.hosts),
        "kernel limits": partial(_limits, config),
        "names": partial(_names, config.hosts),
        "interfaces": partial(_counters, config.traffic),
        **{f"SNMP {device.name}": partial(_counters, device) for device in config.snmp},
        "state folder": partial(_folder, folder),
    }
    if config.influxdb:
        checks["InfluxDB"] = partial(_influx, config.influxdb, config.probe)
    if config.http:
        checks["HTTP"] = partial(_http, config.http, folder)
    with ThreadPoolExecutor(32) as pool:
        yield from pool.map(_attempt, checks, checks.values())


def _attempt(name: str, check: Callable[[], str]) -> Result:
    try:
        return Result(name, True, check())
    except DelaycastError as error:
        return Result(name, False, str(error))


def _socket_options(hosts: tuple[Host, ...]) -> set[Options]:
    return {
        Options(host.version or (6 if ":" in host.address else 4), host.source, host.interface, host.dscp)
        for host in hosts
    }


def _icmp(hosts: tuple[Host, ...]) -> str:
    raw = False
    for options in _socket_options(hosts):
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


def _limits(config: Config) -> str:
    hosts, neighbours = config.hosts, _neighbours(config.hosts)

    def load(some: tuple[Host, ...] | list[Host]) -> float:
        return sum((_PACKET_BYTES + host.size) / host.interval for host in some)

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


def _names(hosts: tuple[Host, ...]) -> str:
    names = sorted({(host.address, host.version) for host in hosts if not is_numeric(host.address)}, key=str)
    with ThreadPoolExecutor(32) as pool:
        results = pool.map(lambda name: _attempt(name[0], lambda: lookup(name)[0]), names)
        failures = [result.message for result in results if not result.passed]
    if failures:
        advice = f"{len(failures):,} of {len(names):,} do not resolve; check their spelling and /etc/resolv.conf"
        raise DelaycastError("\n".join([advice, *failures[:_MOST_NAMED]]))
    return f"{len(names):,} of {len(names):,} resolve" if names else "every host is given by its address"


def _counters(settings: Traffic) -> str:
    if settings.interfaces == ():
        return "none are configured"
    names = [rate.interface for rate in counters(settings)()]
    if not names and settings.interfaces:
        present = ", ".join(name for _, name in socket.if_nameindex())
        raise DelaycastError(f"none matches traffic.interfaces; this machine has {present}")
    more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    return ", ".join(names[:_MOST_NAMED]) + more if names else "no physical interface is up"


def _folder(folder: Path) -> str:
    nearest = next(place for place in (folder, *folder.parents) if os.access(place, os.F_OK))
    running = lock.daemon_running(folder)
    if not nearest.is_dir() or not (running or os.access(nearest, os.W_OK)):
        raise DelaycastError(f"{nearest} is not a folder that this user can write to; change that, or use --state-dir")
    if database.exists(folder):
        with database.Database(folder) as db:
            latest.notes(db)
    if (free := shutil.disk_usage(nearest).free) < _LEAST_FREE_BYTES:
        raise DelaycastError(f"{folder} has only {format_size(free)} free; make room, or use --state-dir")
    return f"{folder}, with {format_size(free)} free" + ", in use by a daemon" * running


def _influx(settings: Influx, probe: str) -> str:
    from delaycast.publish.influx import Writer

    writer = Writer(settings, probe)
    try:
        writer.write("")
    finally:
        writer.close()
    return f"{settings.url} takes writes to {settings.database}"


def _http(settings: Http, folder: Path) -> str:
    from delaycast.publish.http import cannot_listen

    if lock.daemon_running(folder):
        return f"not tried, since the running daemon may hold {settings.listen}"
    try:
        socket.create_server(settings.endpoint, family=settings.address_family).close()
    except OSError as error:
        raise cannot_listen(settings, error) from None
    return f"{settings.listen} is free"

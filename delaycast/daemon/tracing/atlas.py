"""What the daemon knows of the way to each host that it watches."""

from collections.abc import Mapping
from ipaddress import ip_address
from typing import NamedTuple

from delaycast.hops.path import Change, Known, Path
from delaycast.hops.verdict import Finding, findings, route_change
from delaycast.incidents.routes import Routes
from delaycast.runtime.log import log
from delaycast.sources.icmp.sockets import SocketOptions

_CHANGES_KEPT = 10
_SUBNET_BYTES = {4: 3, 6: 8}


class Destination(NamedTuple):
    """A host as its probes reach it."""

    target: str
    address: str
    options: SocketOptions
    timeout: float
    subnet: object
    """Equal for hosts in one /24 or /64 whose probes leave in the same way."""

    @classmethod
    def of(cls, target: str, address: str, options: SocketOptions, timeout: float) -> "Destination":
        parsed = ip_address(address)
        return cls(target, address, options, timeout, (parsed.packed[: _SUBNET_BYTES[parsed.version]], options))


def _troubled(path: Path, usual: Path | None) -> bool:
    return bool(usual) and any(one.kind != "route" for one in findings(path, usual))


def _is_whole(known: Known) -> bool:
    return bool(known.usual) or known.latest.reached


def _new_change(path: Path, before: Known) -> Finding | None:
    """A trace that broke off shows only part of the route, so what lies beyond is held against the usual one."""
    if (change := route_change(path, before.latest)) or before.latest.reached or not before.usual:
        return change
    return None if route_change(before.latest, before.usual) else route_change(path, before.usual)


class Atlas:
    """Hosts go by their keys. The tracing thread alone changes it, and any may read it."""

    def __init__(self) -> None:
        self.destinations: Mapping[int, Destination] = {}
        self.known: dict[int, Known] = {}
        self.by_subnet: dict[object, tuple[str, ...]] = {}
        """The routers to some host of each subnet. There are none on this machine's own link."""
        self._revision, self._routes = 0, (0, Routes({}))

    def watch(self, destinations: Mapping[int, Destination], stored: Mapping[int, Known]) -> None:
        earlier, subnets = self.known | dict(stored), {one.subnet for one in destinations.values()}
        kept = (key for key in destinations if key in earlier)
        self.known = {key: earlier[key] for key in kept if earlier[key].latest.address == destinations[key].address}
        self.destinations = destinations
        self.by_subnet = {subnet: routers for subnet, routers in self.by_subnet.items() if subnet in subnets}
        for key, known in self.known.items():
            self._keep(key, known)
        self._revision += 1

    def routers(self, key: int) -> tuple[str, ...] | None:
        """Until a host has a usual path of its own, it is taken to be behind the same routers as its subnet."""
        known, destination = self.known.get(key), self.destinations.get(key)
        if known and known.usual:
            return known.usual.routers
        return self.by_subnet.get(destination.subnet) if destination else None

    def routes(self) -> Routes:
        if self._routes[0] != (revision := self._revision):
            hosts, known = self.destinations, self.known.copy()
            routers = {one.target: way for key, one in hosts.items() if (way := self.routers(key)) is not None}
            whole = {one.subnet for key, one in hosts.items() if key in known and _is_whole(known[key])}
            cut_short = {one.target for one in hosts.values() if one.subnet not in whole and routers.get(one.target)}
            self._routes = revision, Routes(routers, cut_short)
        return self._routes[1]

    def no_routers(self, key: int) -> list[int]:
        """Returns the hosts of its subnet, of which the same is taken to be true."""
        self.by_subnet[subnet := self.destinations[key].subnet] = ()
        self._revision += 1
        return [own for own, one in self.destinations.items() if one.subnet == subnet and own not in self.known]

    def add(self, key: int, path: Path, *, well: bool) -> Known:
        """Trouble becomes usual only if it shows twice running while the host is held to be well."""
        if not (before := self.known.get(key)):
            return self._keep(key, Known(path, path if well else None))
        usual, changes = before.usual, before.changes
        if change := _new_change(path, before):
            log.info("%s: %s", self.destinations[key].target, change.text)
            changes = (*changes, Change(path.time, change.text))[-_CHANGES_KEPT:]
        if well and (not _troubled(path, usual) or _troubled(before.latest, usual)):
            usual = path
        return self._keep(key, Known(path, usual, changes))

    def _keep(self, key: int, known: Known) -> Known:
        self.known[key], subnet = known, self.destinations[key].subnet
        if _is_whole(known) or not self.by_subnet.get(subnet):
            self.by_subnet[subnet] = (known.usual or known.latest).routers
        self._revision += 1
        return known

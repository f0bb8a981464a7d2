"""Traffic on this machine's interfaces."""

from collections.abc import Callable

from delaycast.config import Traffic
from delaycast.sources.counters.links import Link, Links
from delaycast.sources.counters.naming import Names
from delaycast.sources.counters.ports import Life, Port
from delaycast.sources.counters.rates import Count, Counters, Meter, PollError, Rate, uptime


class LocalCounters:
    """The interfaces that the settings name, or else those that `usual` picks. They are chosen anew each poll."""

    trouble, unmoved_for = "", 0.0

    def __init__(self, settings: Traffic, names: Names, clock: Callable[[], float] = uptime) -> None:
        self.settings, self._names, self._clock = settings, names, clock
        self._meter = Meter()
        self.quirks: dict[str, str] = {}

    def poll(self) -> list[Rate]:
        """Mean rates since the last poll. Empty while no interface matches."""
        try:
            with Links() as kernel:
                links = list(kernel.read())
                now = self._clock()
                readings = {
                    link.name: Counters(
                        now, link.number, Count(link.in_octets), Count(link.out_octets), kernel.speed_bps(link.name)
                    )
                    for link in self._choose(links)
                }
        except OSError as error:
            raise PollError(
                f"cannot read the local interface counters: {error.strerror or error}; "
                "if this runs in a sandbox, allow it AF_NETLINK sockets"
            ) from None
        # The kernel's names are unique, so only those that cannot be shown as they are need to be given one.
        odd = [Port(link.number, link.name) for link in links if link.name in readings and not _is_plain(link.name)]
        given = self._names.assign(odd, {port.number: Life() for port in odd})
        names = {name: name.decode() for name in readings if _is_plain(name)}
        names |= {port.name: given[port.number] for port in odd if port.number in given}
        return [
            rate._replace(port=self._names.record(rate.interface)) if rate.interface in given.values() else rate
            for rate in self._meter.update({shown: readings[name] for name, shown in names.items()})
        ]

    def _choose(self, links: list[Link]) -> list[Link]:
        patterns, ports = self.settings.interfaces, [Port(link.number, link.name) for link in links]
        self._names.read_encoding(ports)
        if patterns is None:
            return usual(links)
        chosen = {port.number for port in self._names.may_match(ports, patterns)}
        return [link for link in links if link.number in chosen]


def _is_plain(name: bytes) -> bool:
    return Port(0, name).lossy_name.encode() == name


def usual(links: list[Link]) -> list[Link]:
    """The physical interfaces that are up. Where there is no hardware, as in a container, all that are up but `lo`."""
    candidates = [link for link in links if link.physical] or [link for link in links if not link.loopback]
    return [link for link in candidates if link.up]

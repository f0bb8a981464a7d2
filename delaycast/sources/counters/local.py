"""Traffic on this machine's interfaces."""

from collections.abc import Callable, Sequence

from delaycast.sources.counters.links import Link, Links
from delaycast.sources.counters.patterns import matches
from delaycast.sources.counters.rates import Count, Counters, Meter, PollError, Rate, uptime


class LocalCounters:
    """The interfaces that match `patterns`, or with None those that `usual` picks. They are chosen anew each poll."""

    def __init__(self, patterns: Sequence[str] | None, clock: Callable[[], float] = uptime) -> None:
        self._patterns = patterns
        self._clock = clock
        self._meter = Meter()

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
        return self._meter.update(readings)

    def _choose(self, links: list[Link]) -> list[Link]:
        if self._patterns is None:
            return usual(links)
        return [link for link in links if matches(link.name, self._patterns)]


def usual(links: list[Link]) -> list[Link]:
    """The physical interfaces that are up. Where there is no hardware, as in a container, all that are up but `lo`."""
    candidates = [link for link in links if link.physical] or [link for link in links if not link.loopback]
    return [link for link in candidates if link.up]

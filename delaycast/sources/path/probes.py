"""The probes of one trace, and the path that they show."""

from collections import Counter
from dataclasses import dataclass
from statistics import median

from delaycast.hops.onset import is_rate_limited
from delaycast.hops.path import Ending, Hop
from delaycast.sources.path.flow import Event

TO_THE_END = 64
"""The TTL of a probe that is meant for the host itself."""


@dataclass
class Probe:
    ttl: int
    left: int
    """Unix nanoseconds."""
    answer: Event | None = None

    @property
    def kind(self) -> str:
        return self.answer.kind if self.answer else ""

    @property
    def delay(self) -> float:
        return round((self.answer.stamp - self.left) / 1e6, 3) if self.answer else 0.0


class Probes:
    def __init__(self, source: str, timeout: float) -> None:
        self._source, self._timeout = source, timeout
        self.by_serial: dict[int, Probe] = {}
        self.addresses: dict[int, str] = {}
        """Who answered at each TTL."""
        self.distance = 0
        """The lowest TTL that has reached the host, or 0."""
        self.refused: Probe | None = None
        self.changed_at = 0
        """A TTL at which another address has answered than before."""

    def take(self, event: Event) -> None:
        probe = self._guess(event) if event.serial is None else self.by_serial.get(event.serial)
        if not probe or probe.answer:
            return
        if event.kind == "left":
            probe.left = event.stamp
        elif event.kind == "refused":
            probe.answer = event
            self.refused = self.refused if self.refused and self.refused.ttl <= probe.ttl else probe
        elif 0 <= event.stamp - probe.left <= self._timeout * 1e9:
            probe.answer = event
            if event.kind == "arrived":
                self.distance = min(self.distance or probe.ttl, probe.ttl)
            if probe.ttl < TO_THE_END and self.addresses.setdefault(probe.ttl, event.address) != event.address:
                self.changed_at = self.changed_at or probe.ttl

    def _guess(self, event: Event) -> Probe | None:
        """For a router that quotes no payload: the newest probe for its TTL or, if that is unknown, for a new one."""
        own = {ttl for ttl, address in self.addresses.items() if address == event.address}
        own |= {TO_THE_END} if event.kind == "arrived" and own else set()
        waiting = (one for one in reversed(self.by_serial.values()) if not one.answer and one.left <= event.stamp)
        return next((one for one in waiting if (one.ttl in own if own else one.ttl not in self.addresses)), None)

    def forget_from(self, ttl: int) -> None:
        self.by_serial = {serial: probe for serial, probe in self.by_serial.items() if probe.ttl < ttl}

    @property
    def last_router(self) -> int:
        expired = (one.ttl for one in self.by_serial.values() if one.kind == "expired" and one.ttl < TO_THE_END)
        return max((ttl for ttl in expired if ttl < (self.distance or TO_THE_END)), default=0)

    @property
    def slowest(self) -> float:
        """In seconds."""
        return max((one.delay for one in self.by_serial.values() if one.kind != "refused"), default=0) / 1000

    @property
    def loop(self) -> int:
        """The first TTL at which a router comes again. One that shows twice in a row has only miscounted."""
        seen: dict[str, int] = {}
        return next((ttl for ttl, who in sorted(self.addresses.items()) if seen.setdefault(who, ttl) < ttl - 1), 0)

    def at_the_end(self) -> list[Probe]:
        return [probe for probe in self.by_serial.values() if probe.ttl >= (self.distance or TO_THE_END)]

    def _hop(self, ttl: int) -> Hop:
        own = [probe for probe in self.by_serial.values() if probe.ttl == ttl]
        refusing = self.refused and self.refused.ttl == ttl and self.refused.answer
        # A router without a route says so even of a probe that would have expired there.
        new = refusing and refusing.address not in (self._source, *self.addresses.values())
        return _summarise(ttl, own, "refused" if new else "expired")

    def hops(self) -> tuple[tuple[Hop, ...], Ending]:
        if self.distance:
            distance = self.distance if self.distance < TO_THE_END else self.last_router + 1
            return (*map(self._hop, range(1, distance)), _summarise(distance, self.at_the_end(), "arrived")), "reached"
        if self.loop:
            return tuple(map(self._hop, range(1, self.loop + 1))), "loop"
        last = self.last_router
        if self.refused and self.refused.ttl < TO_THE_END and self._hop(self.refused.ttl).address:
            last = max(last, self.refused.ttl)
        beyond = max(sum(probe.ttl == last + 1 for probe in self.by_serial.values()), 1)
        hops = *map(self._hop, range(1, last + 1)), Hop(last + 1, None, beyond, beyond)
        return hops, "refused" if self.refused else "silence"

    @property
    def refusal(self) -> str:
        if self.distance or not (answer := self.refused and self.refused.answer):
            return ""
        if answer.address == self._source:
            return "the first hop does not answer this machine's search for its link-layer address"
        return f"{answer.address} says that it {answer.refusal}"


def _summarise(ttl: int, probes: list[Probe], kind: str) -> Hop:
    """Only answers of that kind count. Where routes are balanced packet by packet, the commonest address stands."""
    answers = [(probe.answer.address, probe.delay) for probe in probes if probe.answer and probe.kind == kind]
    if not answers:
        return Hop(ttl, None, len(probes) or 1, len(probes) or 1)
    ((address, _),) = Counter(address for address, _ in answers).most_common(1)
    delays = [delay for sender, delay in answers if sender == address]
    limited = is_rate_limited([probe.kind == kind for probe in probes])
    return Hop(ttl, address, len(probes), len(probes) - len(answers), round(median(delays), 3), min(delays), limited)

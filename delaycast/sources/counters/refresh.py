"""Reading counters at the moment that the agent refreshes them.

Agents serve counters from a cache, which may be refreshed every second or every minute, and for all ports at once or
in turn. Read at any other moment, a steady link seems to stall and surge. So a poll watches the busy ports until their
counters move, and reads them then; the rest are read along with them. A port whose counters are never still is read at
once, and one that stays still for longer than its agent takes to refresh is idle.
"""

import math
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Generic, NamedTuple, Protocol, TypeVar

from delaycast.sources.counters.rates import uptime

BRIEF_SECONDS = 3.3
"""Every poll may wait this long, however short its interval. net-snmp refreshes within it."""
SLOWEST_SECONDS = 63.0
"""No agent is taken to refresh more slowly, unless it says so."""
_SHORT_SECONDS = 2.5
_LOOKS_A_POLL = 150
_STEPS = 0.02, 2.0
_WITNESSES = 8
_BUSY_OCTETS = 20_000
"""A port that carries less between two reads is not waited for, unless no other carries more."""


class Reading(Protocol):
    @property
    def seconds(self) -> float: ...

    @property
    def octets(self) -> Mapping[str, int]:
        """The counters to judge by."""


R = TypeVar("R", bound=Reading)


class Fresh(NamedTuple, Generic[R]):
    reading: R
    age: float
    """How long before it was read its values may have been taken."""
    share: float
    """Of the time over which its counters grew, the share that has passed since its last reading. NaN if unknown."""
    unmoved: bool
    """It was awaited, and has not moved since it was first read: its rate is 0, though it has no earlier reading."""


class _Port:
    def __init__(self, first: Reading) -> None:
        self.octets, self.read_at = first.octets, first.seconds
        self.still_since = self.delivered_at = first.seconds
        self.heard_at = uptime()
        """When the answer with its last change came. An agent that was slow to refresh counts its period from then."""
        self.changed_after: float | None = None
        """Its last change came between this and `still_since`."""
        self.changes = self.volume = 0
        self.period = math.inf
        """It is refreshed at least this often."""
        self._last_gap = math.inf, False
        self.studied = False
        """Changes in a row have been timed, so `period` is close."""
        self.busy = self.change_timed = self.reading_timed = self.awaited = False
        self.recurrent = False
        """Its last change followed another soon enough for a cache to explain it."""

    def observe(self, reading: Reading, timed_since: float | None) -> bool:
        """Whether it moved. If so, and `timed_since` is given, it is known to have moved since then."""
        before, self.octets = self.octets, reading.octets
        read_at, self.read_at = self.read_at, reading.seconds
        volume = max((abs(value - before.get(key, value)) for key, value in self.octets.items()), default=0)
        if volume:
            self.recurrent = self.read_at - self.still_since < SLOWEST_SECONDS
            if self.recurrent and self.period > BRIEF_SECONDS and 1.25 * self.period < read_at - self.still_since:
                # It was called idle, perhaps because one early refresh made its period seem short.
                self.period, self.studied = math.inf, False
            if self.changed_after is not None:
                self._learn(self.read_at - self.changed_after, self.change_timed and timed_since is not None)
            self.changed_after, self.still_since = max(read_at, timed_since or read_at), self.read_at
            self.volume, self.change_timed = volume, timed_since is not None
            self.changes, self.heard_at = self.changes + 1, uptime()
            self.busy |= volume >= _BUSY_OCTETS
        return bool(volume)

    def _learn(self, gap: float, timed: bool) -> None:
        """One short gap between changes proves nothing: an agent also refreshes when it starts, or on a command."""
        earlier, self._last_gap = self._last_gap, (gap, timed)
        if gap < _SHORT_SECONDS:
            gap, timed = max(gap, earlier[0]), timed and earlier[1]
        self.period = min(self.period, gap)
        self.studied |= timed


class Refreshes(Generic[R]):
    """Of one device. `read` gives rows whole, and `look` gives at least their `octets`."""

    def __init__(
        self,
        interval: float,
        read: Callable[[Collection[int]], Mapping[int, R]],
        look: Callable[[Collection[int]], Mapping[int, Reading]],
    ) -> None:
        self._interval, self._read, self._look = interval, read, look
        self._step = min(max(interval / _LOOKS_A_POLL, _STEPS[0]), _STEPS[1])
        self._negligible = max(3 * self._step, interval / 50)
        self._ports: dict[int, _Port] = {}
        self._usual = math.inf
        self.stated_period = math.inf
        """How often the agent says that it refreshes."""
        self.stopped: set[int] = set()
        """The ports that had been moving, and that the last poll watched until they counted as idle."""

    @property
    def slowest_period(self) -> float:
        """Of the ports that are waited for and have been studied; 0 if there are none."""
        ports = [self._ports[number] for number in self._leaders()]
        return max((self._period(port) for port in ports if port.studied), default=0)

    @property
    def unmoved_for(self) -> float:
        """For how long it has been watched, if no counter has ever moved; otherwise 0."""
        if any(port.volume for port in self._ports.values()):
            return 0
        return min((port.read_at - port.still_since for port in self._ports.values()), default=0)

    def _period(self, port: _Port) -> float:
        """A port that has not shown its own is as the agent says, or like the others."""
        if port.studied or self._is_suspect(port):
            return port.period
        return min(port.period, self.stated_period, self._usual)

    def _is_suspect(self, port: _Port) -> bool:
        """Whether it moves as a slow cache would. An agent is believed at first, but its driver may have one too."""
        return port.busy and port.recurrent and (port.changes > 1 or math.isinf(self.stated_period))

    def _idle_at(self, port: _Port) -> float:
        longest = SLOWEST_SECONDS if math.isinf(self.stated_period) else max(SLOWEST_SECONDS, 1.25 * self.stated_period)
        return port.heard_at + min(max(1.25 * self._period(port), BRIEF_SECONDS), longest)

    def _is_live(self, port: _Port) -> bool:
        return min(self._period(port), SLOWEST_SECONDS) <= self._negligible

    def _leaders(self) -> set[int]:
        """The ports whose refreshes are worth timing. If none moves, those that are too new to be called idle."""
        self._usual = min((port.period for port in self._ports.values() if port.studied), default=math.inf)
        active = {number: port for number, port in self._ports.items() if port.read_at < self._idle_at(port)}
        busy = {number for number, port in active.items() if port.busy}
        return busy or {number for number, port in active.items() if port.volume} or set(active)

    def poll(self, numbers: Collection[int], began: float) -> dict[int, Fresh[R]]:
        """Ports that are left out have no fresh reading yet. It may take until the next poll is due."""
        latest = dict(self._read(numbers))
        timed = self._take_first(latest)
        leaders = self._leaders()
        moving = {number for number in leaders if self._ports[number].volume}
        live = {number for number in leaders if self._is_live(self._ports[number]) and self._is_known(number)}
        timed |= live
        done = {number: latest[number] for number in latest if number in timed or (timed and number not in leaders)}

        end, scattered, waited = self._end(began, leaders - timed), False, False
        while (watched := self._to_watch(leaders - live, done)) and uptime() < end:
            until = min(end, uptime() + BRIEF_SECONDS, max(self._idle_at(self._ports[number]) for number in watched))
            moved, together, since = self._await_move(watched, until, everyone=scattered)
            scattered, waited = scattered or (bool(moved) and not together), True
            # While the witnesses are still, the ports that they may not stand for are looked at now and then.
            again = self._read((watched | latest.keys() - done.keys()) if moved else self._unseen(watched, scattered))
            for number in again.keys() - moved:
                if self._ports[number].observe(again[number], since if together else None) and together:
                    moved.add(number)
            leaders = self._leaders()
            if moved:
                timed |= (moved & again.keys()) - done.keys()
                done = {number: row for number, row in again.items() if number in moved or number not in leaders} | done

        # The other ports' counters are as stale as those that are still awaited.
        idle = set() if leaders and not done else latest.keys() - done.keys() - leaders
        done |= self._read(idle) if waited else {number: latest[number] for number in idle}
        self.stopped = moving & idle
        return self._deliver(done, timed, idle, began)

    def _take_first(self, readings: Mapping[int, R]) -> set[int]:
        """Returns the ports that have just moved: those that were watched up to the start of this poll."""
        self._ports = {number: self._ports.get(number) or _Port(reading) for number, reading in readings.items()}
        timed = set()
        for number, port in self._ports.items():
            close = readings[number].seconds - port.read_at <= self._negligible
            if port.observe(readings[number], port.read_at if close else None) and close:
                timed.add(number)
        return timed

    def _end(self, began: float, awaited: Iterable[int]) -> float:
        """When to stop watching. A refresh in step with the polls could fall between two of them every time."""
        ports, margin = [self._ports[number] for number in awaited], 0.1 * self._interval
        just_refreshed = any(port.volume and port.read_at - port.still_since < margin for port in ports)
        return max(began + self._interval + (margin if just_refreshed else -2 * self._step), uptime() + BRIEF_SECONDS)

    def _is_known(self, number: int) -> bool:
        port = self._ports[number]
        stated = math.isfinite(self.stated_period) and not self._is_suspect(port)
        return port.studied or stated or self._negligible >= SLOWEST_SECONDS

    def _to_watch(self, leaders: Iterable[int], done: Collection[int]) -> set[int]:
        return {number for number in leaders if number not in done or not self._is_known(number)}

    def _unseen(self, watched: set[int], scattered: bool) -> set[int]:
        return set() if scattered or len(watched) <= _WITNESSES else watched

    def _await_move(self, watched: set[int], until: float, *, everyone: bool) -> tuple[set[int], bool, float]:
        """The witnesses that moved, whether they speak for the other ports, and the time of the look before."""
        ports = self._ports
        witnesses = sorted(watched, key=lambda one: (ports[one].volume, sum(ports[one].octets.values())), reverse=True)
        witnesses, pause = witnesses if everyone else witnesses[:_WITNESSES], self._step
        # A change that came while nobody looked cannot be timed.
        if stale := [number for number in witnesses if uptime() - ports[number].read_at > self._negligible]:
            for number, look in self._look(stale).items():
                ports[number].observe(look, None)
        while True:
            since = min(ports[number].read_at for number in witnesses)
            time.sleep(pause)
            asked = uptime()
            looks = self._look(witnesses)
            moved = {number for number, look in looks.items() if ports[number].observe(look, since)}
            if moved or uptime() >= until:
                expected = sum(bool(ports[number].volume) for number in witnesses)
                return moved, bool(moved) and 2 * len(moved) > expected, since
            # A slow agent is left at least as long as it took.
            pause = max(self._step, uptime() - asked)

    def _deliver(self, done: Mapping[int, R], timed: set[int], idle: set[int], began: float) -> dict[int, Fresh[R]]:
        fresh = {}
        for number, port in self._ports.items():
            was_awaited, port.awaited = port.awaited, number not in done
            if number in done:
                period = self._period(port)
                brief = period <= BRIEF_SECONDS or self._is_live(port)
                age = 0.0
                if number in idle and not self._is_live(port):
                    # They held these values before the wait, and may not yet hold what came since the last refresh.
                    age = max(done[number].seconds - max(port.still_since, began), period if brief else 0)
                share = 1.0
                if number in timed and not port.reading_timed and not brief:
                    # The last reading fell between two refreshes, so its values were those of the earlier one.
                    span = done[number].seconds - port.delivered_at
                    share = span / (math.ceil(span / period) * period) if port.studied and span > 0 else math.nan
                unmoved = was_awaited and not port.volume and done[number].octets == port.octets
                fresh[number] = Fresh(done[number], age, share, unmoved)
                port.reading_timed, port.delivered_at = number in timed, done[number].seconds - age
        return fresh

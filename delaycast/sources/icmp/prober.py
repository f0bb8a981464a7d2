"""The thread that sends probes in small, evenly paced batches, and hands over what became of them.

It works in cycles of up to a second: plan, send, hand over. It shares no lock, so nothing can hold it up.
"""

import errno
import os
import random
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import locate
from delaycast.config import Host
from delaycast.outcomes import Outcome
from delaycast.records import MEASUREMENT, OUTAGE, SECOND, Measurement
from delaycast.runtime.clock import Clock
from delaycast.series import Problem
from delaycast.sources.icmp.channel import Channels
from delaycast.sources.icmp.flights import FLIGHT, Flight, Flights
from delaycast.sources.icmp.hosts import Hosts
from delaycast.sources.icmp.plan import REFUSALS, Plan
from delaycast.sources.shedding import Shedding

_DRAIN_BYTES = 500_000
_CATCH_UP_SPEED = 4
_RENEW_EVERY = 20
_OVERFLOW_STANDS_SECONDS = 30.0
_LAST_REPLIES_SECONDS = 0.1


def _now() -> int:
    return time.monotonic_ns() // 1000


class Prober:
    """One thread calls `run`, and owns the state. Others may call the rest."""

    def __init__(
        self, clock: Clock, put: Callable[[NDArray[Measurement]], None], congested: Callable[[], bool] = lambda: False
    ) -> None:
        self._clock, self._steps, self._put, self._congested = clock, clock.steps(), put, congested
        self._channels, self._flights, self._hosts = Channels(), Flights(), Hosts({})
        self._requests: SimpleQueue[tuple[Hosts | None, Event]] = SimpleQueue()
        self._request: tuple[Hosts | None, Event] | None = None
        self._planned_to = self._refreshed_at = _now() // 1000 * 1000
        self._serial = self._last_sent = self._last_moment = self._skip_to = self._overhead = 0
        self._stopped = False
        self.shedding = Shedding()
        self.drops = 0
        """Probes made unknown by this machine: a refused send, a full receive buffer or a clock step."""
        self.progressed_at = time.monotonic()

    def watch(self, wanted: Mapping[int, tuple[Host, str]]) -> None:
        """Probe these keys' hosts at these numeric addresses, and no others. All that has settled is put first."""
        self._ask(Hosts(wanted))

    def stop(self) -> None:
        self._ask(None)

    def _ask(self, hosts: Hosts | None) -> None:
        self._requests.put((hosts, done := Event()))
        done.wait(2)

    def run(self) -> None:
        while not self._stopped:
            self._cycle()
            if not self._request and not self._requests.empty():
                self._request = self._requests.get()
            if self._request:
                (hosts, done), self._request = self._request, None
                if hosts:
                    hosts.take_over(self._hosts, self._channels, self._planned_to)
                    self._hosts = hosts
                else:
                    self._finish()
                done.set()

    def _cycle(self) -> None:
        began = time.thread_time_ns()
        self.progressed_at, now = time.monotonic(), _now()
        if now - self._refreshed_at > SECOND // 2:
            self._refreshed_at = now
            self._tend_channels()
        if now - self._planned_to > 2 * SECOND:
            self._planned_to = now // 1000 * 1000
            self.shedding.count(late=self._hosts.seek(self._planned_to))
        end = max(self._hand_over_by(now) // 1000 * 1000, self._planned_to)
        plan = Plan(self._hosts, end, self.shedding.share, self._flights.token, self._serial)
        self._serial += len(plan)
        planning = time.thread_time_ns() - began
        self._planned_to = self._send(plan, end)
        began = time.thread_time_ns()
        self._hand_over(plan.flights())
        self.shedding.count(planned=len(plan) + plan.shed, shed=plan.shed)
        self.shedding.adjust(self._congested())
        self._overhead = (planning + time.thread_time_ns() - began) // 1000

    def _hand_over_by(self, now: int) -> int:
        """Just before the first probe whose forecast needs a reply that has not been handed over yet."""
        rows = self._flights.rows
        awaited = rows.compress(rows["expected"] & (now - rows["sent"] < rows["interval"]))
        needed = np.maximum(awaited["sent"] + awaited["interval"] * 9 // 10, now + awaited["interval"] // 8)
        end = int(needed.min(initial=now + min(self._hosts.shortest_interval * 9 // 10, SECOND)))
        # Under load, longer cycles keep their fixed cost to a small share of the time.
        return max(end, now + min(20 * self._overhead, SECOND // 4))

    def _send(self, plan: Plan, end: int) -> int:
        """Work through the plan, unless a request comes. Returns the moment up to which that has been done."""
        channels, wall_ns, late = self._channels.by_tag, self._clock.wall_ns, 0
        judged, too_late = 0, False
        for moment, last_moment, tag, start, stop in plan.batches:
            # After a stall, catching up at once would be a burst.
            now = self._wait_until(max(moment, self._last_sent + (moment - self._last_moment) // _CATCH_UP_SPEED))
            if self._request:
                end = max(min(moment, now // 1000 * 1000), self._planned_to, self._last_moment + 1000)
                break
            if moment != judged:
                if now > last_moment and moment >= self._skip_to:
                    # Skipping just enough would fall into step with the rounds, and always hit the same hosts.
                    self._skip_to = now - random.randrange(last_moment - moment)
                judged, too_late = moment, moment < self._skip_to
                if not too_late:
                    self._last_sent, self._last_moment = now, moment
            channel = channels[tag]
            if too_late or not (channel.socket or channel.uplink_gone):
                late += (stop - start) * too_late
                plan.sent.append((0, 0))
                continue
            wall = wall_ns()
            if not channel.socket:
                plan.sent.append((now, wall))
                plan.refused += [(row, errno.ENODEV) for row in range(start, stop)]
                continue
            plan.refused += plan.outbox.send(channel.socket.descriptor, start, stop)
            # The time-out counts from after the send, so that a stall just before it cannot make a loss.
            plan.sent.append((_now(), wall))
            channel.undrained += (stop - start) * self._hosts.buffered_bytes
            if channel.undrained > min(channel.socket.buffer_bytes // 8, _DRAIN_BYTES):
                self._flights.drain(channel)
        else:
            end = max(min(self._wait_until(end) // 1000 * 1000, end), self._planned_to, self._last_moment + 1000)
        self.shedding.count(late=late)
        return end

    def _wait_until(self, moment: int) -> int:
        """Or until a request comes. Returns the time."""
        now = _now()
        if now < moment:
            with suppress(Empty):
                self._request = self._requests.get(timeout=(moment - now) / SECOND)
            return _now()
        return now

    def _hand_over(self, new: NDArray[Flight]) -> None:
        self._flights.update(new, self._channels.by_tag.values(), _now())
        rows = self._flights.rows
        outcomes = rows["outcome"]
        if (steps := self._clock.steps()) != self._steps:
            self._steps, outcomes[:], rows["actual"] = steps, Outcome.UNKNOWN, np.nan
        self.drops += int(np.count_nonzero(outcomes == Outcome.UNKNOWN))
        known, pending = outcomes < Outcome.UNKNOWN, outcomes == Outcome.PENDING
        self._hosts.count(rows["key"][known], rows["due"][known], outcomes[known] == Outcome.UNSTATED)

        measurements = np.empty(len(rows), MEASUREMENT)
        measurements["series"], measurements["time"] = rows["key"], self._clock.stamps(rows["wall"])
        measurements["actual"], measurements["outcome"] = rows["actual"], outcomes
        measurements["order"] = rows["due"] // 1000
        measurements = measurements.compress(~(pending & rows["announced"]))
        rows["announced"] = True
        self._flights.rows = rows.compress(pending)
        if len(measurements):
            self._put(measurements)

    def _tend_channels(self) -> None:
        rows = self._hosts.rows
        since = rows["losses"] - rows["renewed_at"]
        silent = np.flatnonzero((since >= np.where(rows["renewed_at"], _RENEW_EVERY, OUTAGE)) & (rows["errno"] == 0))
        if silent.size:
            rows["renewed_at"][silent] = rows["losses"][silent]
            self._channels.renew(rows["tag"], silent)
        self._channels.refresh(rows["tag"], self._flights.rows["tag"])
        others = self._flights.other_addresses
        places, _ = locate(self._hosts.keys, np.fromiter(others, np.int64))
        self._flights.other_addresses = {
            key: others[key] for key in self._hosts.keys[places[rows["replies"][places] == 0]].tolist()
        }

    def _finish(self) -> None:
        """Probes that are still in flight after a moment stay unknown."""
        if len(self._flights.rows):
            self._wait_until(_now() + round(_LAST_REPLIES_SECONDS * SECOND))
            self._hand_over(np.zeros(0, FLIGHT))
        self._stopped = True
        self._channels.close()

    @property
    def fault(self) -> str:
        overflowing = time.monotonic() - self._flights.overflowed_at < _OVERFLOW_STANDS_SECONDS
        advice = "replies overflow the receive buffer, so probes are unknown; `delaycast check` gives the fix"
        return self.shedding.fault or advice * overflowing

    def runs(self) -> tuple[set[int], set[int]]:
        """The keys of the hosts that are in an outage, and of those that have answered a few probes in a row."""
        hosts = self._hosts
        silent, answering = hosts.rows["losses"] >= OUTAGE, hosts.rows["replies"] >= 3
        return set(hosts.keys[silent].tolist()), set(hosts.keys[answering].tolist())

    def problems(self) -> list[Problem]:
        hosts, found = self._hosts, []
        errors = hosts.rows["errno"].copy()
        for tag, channel in self._channels.by_tag.items():
            if channel.problem and (own := hosts.rows["tag"] == tag).any():
                found.append(Problem(channel.problem, not channel.uplink_gone, hosts.keys[own].tolist()))
                errors[own] = 0
        for code in np.unique(errors[errors != 0]).tolist():
            blocking = bool(REFUSALS[code] == Outcome.UNKNOWN)
            found.append(Problem(f"cannot send: {os.strerror(code)}", blocking, hosts.keys[errors == code].tolist()))
        for key, address in self._flights.other_addresses.copy().items():
            found.append(Problem(f"its replies come from {address}, so they do not count; probe that", False, [key]))
        return found

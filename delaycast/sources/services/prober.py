"""The thread that runs every probe of a service. No socket blocks, so a server that hangs holds up no other."""

import math
import os
import select
import socket
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import islice
from pathlib import Path
from queue import SimpleQueue
from ssl import SSLContext
from threading import Event

import numpy as np
from numpy.typing import NDArray

from delaycast.config import Host
from delaycast.outcomes import Outcome
from delaycast.records import MEASUREMENT, Measurement
from delaycast.runtime.clock import Clock
from delaycast.series import Phases, Problem
from delaycast.sources.icmp.sockets import UplinkError
from delaycast.sources.kernel_times import stamp_packets
from delaycast.sources.services.connection import LossError
from delaycast.sources.services.target import Target, outcome_of
from delaycast.sources.services.timetable import Timetable, slot
from delaycast.sources.shedding import Shedding

_MOST_AT_ONCE = 32
_SWEEP_EVERY = 0.1
_LONGEST_DELAY = 1.0
"""A server that we have kept waiting for longer may have given up on us, so a loss then is not its own."""
_FULL_STANDS_SECONDS = 30.0


class _Probe:
    def __init__(self, target: Target, due: float, wall_ns: int, clock_steps: int) -> None:
        self.target, self.order, self.wall_ns, self.clock_steps = target, round(due * 1000), wall_ns, clock_steps
        self.connection = target.connection()
        self.steps = target.exchange(self.connection)
        self.awaited = 0
        self.outcome: int = Outcome.PENDING
        self.announced = False


class Prober:
    """A `HostProber`. `on_news` is called when an address has failed its first probe, or answered it."""

    def __init__(
        self,
        clock: Clock,
        put: Callable[[NDArray[Measurement]], None],
        congested: Callable[[], bool],
        on_news: Callable[[], None],
    ) -> None:
        self._clock, self._put, self._congested, self._on_news = clock, put, congested, on_news
        self._requests: SimpleQueue[tuple[dict[int, Target] | None, Event]] = SimpleQueue()
        self._epoll, self._wake = select.epoll(), os.eventfd(0, os.EFD_CLOEXEC)
        self._epoll.register(self._wake, select.EPOLLIN)
        self._patient = select.epoll()
        """For the answers that need no reply. The kernel has timed them, so they wait until we are awake anyway."""
        # The kernel stamps packets only while some socket wants that, and takes a moment to begin.
        self._stamping = socket.socket(type=socket.SOCK_DGRAM)
        stamp_packets(self._stamping)
        self.authorities: dict[Path | None, SSLContext] = {}
        """By `ca_file`. It is only ever updated, so a target that is about to go still finds its own."""
        self._flying: dict[int, _Probe] = {}
        self._news: list[_Probe] = []
        """Those that have begun or settled since the last handover."""
        self._uplinks_seen: set[tuple[str | None, str | None]] = set()
        self._handover_every, self._handover_at, self._sweep_at = 1.0, 0.0, 0.0
        self._clock_steps, self._stopped, self._full_at = clock.steps(), False, -math.inf
        self.most_sockets = 0
        self.phases: dict[int, Phases] = {}
        self.shedding, self.drops, self.progressed_at = Shedding(), 0, time.monotonic()
        self._timetable = Timetable(self.shedding)

    def watch(self, wanted: Mapping[int, tuple[Host, str]]) -> None:
        targets = {}
        for key, (host, address) in wanted.items():
            old = self._timetable.targets.get(key)
            same = old and old.address == address and (old.host is host or old.host == host)
            targets[key] = old if old and same else Target(key, host, address, self.authorities)
        self._ask(targets)

    def stop(self) -> None:
        self._ask(None)

    def _ask(self, targets: dict[int, Target] | None) -> None:
        self._requests.put((targets, done := Event()))
        os.eventfd_write(self._wake, 1)
        done.wait(2)

    def run(self) -> None:
        while not self._stopped:
            self.progressed_at = now = time.monotonic()
            self._poll(self._patient, 0)
            for target, due in islice(self._timetable.take_due(now), _MOST_AT_ONCE):
                self._begin(target, due)
            if self._flying and now >= self._sweep_at:
                self._sweep(now)
            if now >= self._handover_at:
                self._hand_over()
            wait = max(min(self._handover_at, self._timetable.next_due) - time.monotonic(), 0)
            self._poll(self._epoll, min(wait, _SWEEP_EVERY) if self._flying else wait)
            while not self._requests.empty():
                self._serve(*self._requests.get())

    def _poll(self, epoll: select.epoll, wait: float) -> None:
        for descriptor, _ in epoll.poll(wait):
            if probe := self._flying.get(descriptor):
                self._advance(probe)
            elif descriptor == self._wake:
                os.eventfd_read(self._wake)

    def _serve(self, targets: dict[int, Target] | None, done: Event) -> None:
        """The probes in flight to a target that has gone become unknown."""
        self._poll(self._patient, 0)
        for probe in list(self._flying.values()):
            if probe.target.key not in (targets or ()):
                self._end(probe, Outcome.UNKNOWN)
        self._hand_over()
        if targets is None:
            self._stopped = True
            self._stamping.close()
        else:
            self._timetable.replace(targets)
            self.phases = {key: phases for key, phases in self.phases.items() if key in targets}
            self._handover_every = min([1.0, *(target.host.interval / 2 for target in targets.values())])
            self._handover_at = 0.0
        done.set()

    def _begin(self, target: Target, due: float) -> None:
        if len(self._flying) >= self.most_sockets:
            self.drops, self._full_at = self.drops + 1, due
            return
        self._news.append(probe := _Probe(target, due, self._clock.wall_ns(), self._clock_steps))
        self._advance(probe)

    def _advance(self, probe: _Probe) -> None:
        connection, target = probe.connection, probe.target
        try:
            awaited = next(probe.steps)
            if awaited != probe.awaited:
                epoll = self._epoll if target.scheme.startswith("http") else self._patient
                (epoll.modify if probe.awaited else epoll.register)(connection.descriptor, awaited)
                probe.awaited, self._flying[connection.descriptor] = awaited, probe
        except StopIteration:
            self._settle(probe, Outcome.UNSTATED if connection.waited <= target.host.timeout else Outcome.TIMED_OUT)
        except LossError as loss:
            self._settle(probe, loss.outcome)
        except UplinkError as error:
            # One that has been there and is not now is an outage, where one that never was is a mistake.
            seen = (target.options.source, target.options.interface) in self._uplinks_seen
            self._settle(probe, Outcome.NO_UPLINK if seen else Outcome.UNKNOWN, str(error))
        except OSError as error:
            outcome = outcome_of(error)
            self._settle(probe, outcome, f"cannot send: {error.strerror}" * (outcome == Outcome.UNKNOWN))

    def _sweep(self, now: float) -> None:
        """End the probes that are past their deadline, unless their answers came while we were not looking."""
        self._sweep_at = now + _SWEEP_EVERY
        for probe in [probe for probe in self._flying.values() if probe.connection.deadline < now]:
            self._advance(probe)
            if probe.outcome == Outcome.PENDING and probe.connection.deadline < now:
                self._settle(probe, Outcome.TIMED_OUT)

    def _settle(self, probe: _Probe, outcome: int, problem: str = "") -> None:
        target, connection = probe.target, probe.connection
        untried = not (target.reached or target.misses)
        target.count(outcome)
        if not problem:
            self._uplinks_seen.add((target.options.source, target.options.interface))
        if untried and target.address != target.host.machine:
            self._on_news()
            if target.silent:
                return self._end(probe, Outcome.UNKNOWN)  # another of the name's addresses may be the right one
        target.problem, target.blocking = problem, outcome == Outcome.UNKNOWN
        if outcome and connection.delayed > _LONGEST_DELAY:
            outcome = Outcome.UNKNOWN
        self.drops += outcome == Outcome.UNKNOWN
        if outcome:
            self.phases.pop(target.key, None)
        elif connection.connect_time:
            tls = None if connection.tls_time is None else round(connection.tls_time * 1e6)
            self.phases[target.key] = Phases(target.key, round(connection.connect_time * 1e6), tls)
        return self._end(probe, outcome)

    def _end(self, probe: _Probe, outcome: int) -> None:
        probe.outcome = outcome
        self._flying.pop(probe.connection.descriptor, None)
        probe.steps.close()
        probe.connection.close()
        if probe.announced:
            self._news.append(probe)

    def _hand_over(self) -> None:
        self._handover_at = slot(time.monotonic() + self._handover_every)
        self.shedding.adjust(self._congested())
        probes, self._news, self._clock_steps = self._news, [], self._clock.steps()
        if not probes:
            return
        for probe in probes:
            probe.announced = True
            if probe.clock_steps != self._clock_steps and probe.outcome < Outcome.UNKNOWN:
                probe.outcome, self.drops = Outcome.UNKNOWN, self.drops + 1
        rows = [(one.wall_ns, one.target.key, one.connection.waited * 1000, one.outcome, one.order) for one in probes]
        measurements = np.array(rows, MEASUREMENT)
        measurements["time"] = self._clock.stamps(measurements["time"])
        measurements["actual"] = np.where(measurements["outcome"], np.nan, measurements["actual"].round(3))
        self._put(measurements)

    @property
    def fault(self) -> str:
        full = time.monotonic() - self._full_at < _FULL_STANDS_SECONDS
        return self.shedding.fault or "too many sockets are open, so probes are unknown; raise `ulimit -n`" * full

    def runs(self) -> tuple[set[int], set[int]]:
        targets = self._timetable.targets.values()
        answering = {one.key for one in targets if one.reached and not one.misses}
        return {one.key for one in targets if one.silent}, answering

    def problems(self) -> list[Problem]:
        found = defaultdict(list)
        for target in self._timetable.targets.values():
            if target.problem:
                found[target.problem, target.blocking].append(target.key)
        return [Problem(text, blocking, keys) for (text, blocking), keys in found.items()]

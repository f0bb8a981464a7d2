"""The thread that keeps the daemon's incidents: it gathers what detection, forecasts and faults say, and posts it."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from threading import Lock
from typing import Any

from numpy.typing import NDArray

from delaycast.arrays import Ints
from delaycast.config import Config
from delaycast.daemon import forecast_thresholds
from delaycast.daemon.connection import Connection
from delaycast.daemon.group_wait import Gathering
from delaycast.daemon.last_run import LastRun, last_run
from delaycast.daemon.members import Members
from delaycast.daemon.roster import Roster
from delaycast.daemon.tracing.locating import Locating
from delaycast.daemon.tracing.tracing import Tracing
from delaycast.engine.engine import Engine
from delaycast.incidents.board import Board, Change
from delaycast.incidents.episode import Episode
from delaycast.incidents.faults import FaultIncidents, Moment
from delaycast.incidents.group import Group
from delaycast.incidents.incident import Identity, Incident
from delaycast.incidents.jumps import ClockJumps
from delaycast.runtime.clock import Clock
from delaycast.runtime.faults import Faults
from delaycast.runtime.log import log
from delaycast.runtime.schedule import Worker
from delaycast.series import Problem

_REFRESH_EVERY = 60.0
_GATHERING_STEP = 0.2
_RESTORE_PATIENCE = 10.0
"""How long nothing new opens while the store cannot say what is open already."""
_FAULT_GRACE = 10.0
"""How long a fault of the last run is given to show again, besides `hold`."""


class IncidentKeeper:
    def __init__(
        self,
        board: Board,
        store: Callable[[Sequence[Incident]], None],
        connection: Connection,
        engine: Engine,
        roster: Roster,
        tracing: Tracing,
        clock: Clock,
        faults: Faults,
    ) -> None:
        self._board, self._store, self._connection, self._engine = board, store, connection, engine
        self._roster, self._clock, self._faults = roster, clock, faults
        self._inbox: deque[Callable[[], None]] = deque()
        self._members, self._gathering = (
            Members(engine, roster, tracing.atlas.routes),
            Gathering(engine, roster, self._inbox),
        )
        self._tracing, self._locating = tracing, Locating(tracing, self._members.correlator, roster)
        self._fault_incidents, self._jumps = FaultIncidents(), ClockJumps()
        self._roster_in_flux, self._hold = Lock(), 0.0
        self._renames: list[Mapping[Identity, str]] = []
        self._troubles: tuple[Mapping[str, str], tuple[Problem, ...]] = {}, ()
        self._last_run: LastRun | None = None
        self._generation, self._began, self._refreshed = 0, time.monotonic(), time.monotonic()
        self._worker = Worker("incidents", self._turn, faults)
        tracing.on_traced = self._worker.poke
        for tracker in engine.trackers.values():
            tracker.judge.on_episodes = self._take_episodes

    def read_last_run(self) -> None:
        """Call before anything is stored, while the store still shows when that run ended."""
        self._last_run, self._generation = last_run(self._connection, self._clock.now()), self._connection.generation
        self._began = time.monotonic()

    @contextmanager
    def reconfiguring(self, config: Config, renamed: Mapping[Identity, str]) -> Iterator[None]:
        """A series that is let go and taken on again meanwhile, under its new name, keeps its incident."""
        self._hold = config.incidents.hold
        for tracker in self._engine.trackers.values():
            self._engine.call(tracker.judge.set_hold, self._hold)
        with self._roster_in_flux:
            self._renames.append(renamed)
            self._members.has_moved = config.is_another_shards
            self._fault_incidents.moved_devices = config.other_devices
            yield
        self._worker.poke()

    def _take_episodes(self, episodes: list[Episode]) -> None:
        self._inbox.append(partial(self._members.take_episodes, episodes))
        self._worker.poke()

    def _refresh(self, keys: Ints) -> None:
        """Call on the engine's thread."""
        trackers = self._engine.trackers.values()
        self._take_episodes([one for tracker in trackers for one in tracker.judge.episodes(keys)])

    def take_forecasts(self, topic: str, records: NDArray[Any]) -> None:
        forecasts = list(forecast_thresholds.expected(topic, records, self._roster.watches, self._clock.now()))
        self._inbox.append(partial(self._members.take_forecasts, forecasts))

    def supervise(self, faults: Mapping[str, str], problems: tuple[Problem, ...]) -> None:
        """Call about once a second, with the faults by part."""
        self._troubles = faults, problems
        self._worker.poke()

    def _turn(self) -> None:
        gathers = self._gathering.waits_now(self._hold)
        self._update(lambda group: gathers(group) | self._locating.waits(group))
        if time.monotonic() - self._refreshed > _REFRESH_EVERY:
            self._refreshed = time.monotonic()
            self._engine.call(self._refresh, self._members.with_moving_figures())
        if self._gathering.under_way:
            time.sleep(_GATHERING_STEP)
            self._worker.poke()

    def _update(self, waits: Callable[[Group], bool]) -> None:
        now = Moment(self._clock.now(), time.monotonic())
        if not self._board.restored and not self._restore(now) and now.steady - self._began < _RESTORE_PATIENCE:
            return
        self._follow_roster(now)
        while self._inbox:
            self._inbox.popleft()()
        self._locating.collect()
        faults, problems = self._troubles
        self._members.take_problems(problems, now, self._hold)
        changes = self._members.correlator.changes(waits, self._gathering.all_silent)
        if changes := changes + self._fault_incidents.update(faults, now, self._hold):
            self._post(changes, now)
        if self._generation != self._connection.generation:
            # The store has been replaced or salvaged.
            self._generation = self._connection.generation
            self._store(self._board.open)

    def _follow_roster(self, now: Moment) -> None:
        """A reload is not waited for, since it reads the store, which may hang."""
        if self._roster_in_flux.acquire(blocking=False):
            try:
                while self._renames:
                    self._members.rename(self._renames.pop(0))
                self._members.follow_roster(now)
            finally:
                self._roster_in_flux.release()

    def _restore(self, now: Moment) -> bool:
        if not (earlier := self._last_run or last_run(self._connection, now.stamp)):
            return False
        self._last_run, own = None, {incident.id for incident in self._board.open}
        incidents = [incident for incident in earlier.open if incident.id not in own]
        gone_since = Moment(earlier.ended, now.steady + _FAULT_GRACE)
        for incident in incidents:
            if not incident.members:
                self._fault_incidents.resume(incident, gone_since)
        self._members.resume([one for one in incidents if one.members], earlier.thresholds, gone_since, now)
        self._board.restored = True
        self._post([Change("changed", incident) for incident in incidents], now)
        return True

    def _post(self, changes: Sequence[Change], now: Moment) -> None:
        changes = list(self._jumps.noted(changes, now))
        for state, incident in changes:
            if state != "changed":
                write = log.warning if state == "opened" else log.info
                write("incident %s %s: %s", incident.id, state, incident.summary)
            if state == "closed":
                self._tracing.look_again(
                    self._roster.key_of(one.series.identity) for one in incident.members if one.traced
                )
        with self._faults.guard("telling of incidents", seconds=60):
            self._board.post(changes)
        self._store([change.incident for change in changes])

    def stop(self, deadline: float, *, engine_idle: bool) -> None:
        """Call once the engine has stopped. What is still being gathered is posted, with the last figures."""
        self._worker.stop()
        if self._worker.join(deadline):
            with self._faults.guard("incidents"):
                if engine_idle:
                    self._refresh(self._members.with_moving_figures())
                self._update(lambda _: False)

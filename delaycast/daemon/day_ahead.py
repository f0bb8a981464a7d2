"""Deciding whose forecasts of hours and days are due, and having the trainer issue them a batch at a time."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Collection

import numpy as np
from numpy.typing import NDArray

from delaycast.config import Config
from delaycast.daemon.connection import Connection
from delaycast.daemon.issuing import USUAL, Order, issue, turn
from delaycast.daemon.trainer import Trainer
from delaycast.engine.tracker import Emit
from delaycast.query.configured import as_configured
from delaycast.records import HOUR, SECOND
from delaycast.runtime.clock import Clock
from delaycast.runtime.faults import Faults
from delaycast.series import Metric, Series
from delaycast.store import issued
from delaycast.store.database import Cause, StoreError
from delaycast.store.issued import Issued

HOSTS_AN_HOUR = 2000
"""More hosts than this take turns, so that the work and what it writes stay the same for any fleet."""
LONGEST_TURN_HOURS = 12
_LOOK_EVERY = 20.0
_FAULT_SECONDS = 60.0
_BATCH_BUDGET_SECONDS = 8.0
"""A batch takes about the training budget of so many seconds, so retraining never waits much longer."""
_FIRST_BATCH, _LARGEST_BATCH = 4, 256
_PART = "day-ahead forecasts"


def hours_between(metric: Metric, count: int) -> int:
    """Between the day-ahead forecasts of each of so many series."""
    return min(math.ceil(count / HOSTS_AN_HOUR), LONGEST_TURN_HOURS) if metric.counts_losses else 1


class DayAhead:
    def __init__(
        self,
        connection: Connection,
        watched: Callable[[Collection[int] | None], dict[int, Series]],
        emit: Emit,
        clock: Clock,
        faults: Faults,
        config: Config,
    ) -> None:
        """`watched` gives, by key and with their ids, those of the keys (or all) whose records are being stored."""
        self._connection, self._watched, self._emit = connection, watched, emit
        self._clock, self._faults, self._model = clock, faults, config.forecast.model
        self.config = config
        self.on_usual: Callable[[Metric, NDArray[Issued]], None] = lambda *_: None
        """Is given each series' newest forecast of a day's hours, with keys in `series`."""
        self._queues: dict[Metric, deque[int]] = {}
        self._every: dict[Metric, int] = {}
        self._batch: dict[Metric, int] = {}
        self._imports: dict[int, int] = {}
        self._done: dict[int, tuple[int, int, int]] = {}
        """For each key: its id, its turn and its last import, when it was last seen to."""
        self._looked_at = time.monotonic()
        self._late_at: dict[Metric, float] = {}

    def issue_some(self, trainer: Trainer) -> bool:
        """Returns whether any were due."""
        waiting = []
        with self._faults.guard(_PART, seconds=_FAULT_SECONDS):
            if time.monotonic() - self._looked_at > _LOOK_EVERY:
                self.look()
            # Whichever is wanted sooner goes first, so that a round of hosts does not hold up an hour's interfaces.
            if waiting := [metric for metric, queue in self._queues.items() if queue]:
                self._issue(trainer, min(waiting, key=self._late_at.__getitem__))
        return bool(waiting)

    def _mark(self, series: Series, now: int) -> tuple[int, int, int]:
        return series.id, turn(series.id, now, self._every[series.metric]), self._imports.get(series.id, 0)

    def look(self) -> None:
        """Begin a round of those that are due, for each metric that has none under way."""
        self._looked_at, watched, now = time.monotonic(), self._watched(None), self._clock.now()
        if not watched:
            return
        with self._connection.reading() as db:
            self._imports = issued.last_imports(db)
        self._done = {key: mark for key, mark in self._done.items() if key in watched}
        for metric, count in Counter(series.metric for series in watched.values()).items():
            self._every[metric] = every = hours_between(metric, count)
            if not self._queues.get(metric):
                own = ((key, series) for key, series in watched.items() if series.metric is metric)
                self._queues[metric] = deque(key for key, one in own if self._done.get(key) != self._mark(one, now))
                self._late_at[metric] = time.monotonic() + every * HOUR / SECOND

    def _issue(self, trainer: Trainer, metric: Metric) -> None:
        """If it fails, its series are due again in the next round."""
        queue, size, config = self._queues[metric], self._batch.get(metric, _FIRST_BATCH), self.config
        if not (batch := self._watched([queue.popleft() for _ in range(min(size, len(queue)))])):
            return
        now, generation = self._clock.now(), self._connection.generation
        orders = [self._order(key, series, now) for key, series in batch.items()]
        topics, seconds = trainer.call(issue, self._connection.folder, orders, now, config.timezone, self._model)
        if isinstance(topics, Cause):
            # The connection takes note of damage that a reader meets, and has the store salvaged.
            with self._connection.reading() as db:
                raise StoreError(db.path, topics)
        affordable = len(batch) * _BATCH_BUDGET_SECONDS * config.forecast.training_cpu / max(seconds, 1e-3)
        if len(batch) == size or affordable < len(batch):
            self._batch[metric] = int(np.clip(affordable, _FIRST_BATCH, min(4 * size, _LARGEST_BATCH)))
        if generation == self._connection.generation:
            keys = {series.id: key for key, series in batch.items()}
            for topic, records in topics.items():
                if len(records):
                    records["series"] = [keys[number] for number in records["series"].tolist()]
                    if topic == USUAL:
                        self.on_usual(metric, records)
                    else:
                        self._emit(topic, records)
            self._done |= {key: self._mark(series, now) for key, series in batch.items()}

    def _order(self, key: int, series: Series, now: int) -> Order:
        imported = self._imports.get(series.id, 0)
        # An import deletes the forecast of its own hour, but one that was being made just then can still turn up.
        since_done = key in self._done and self._done[key][2] != imported
        valid_from = now + 1 if since_done else imported // HOUR * HOUR * (imported <= now)
        series = as_configured(self.config, series)
        return Order(series, self._every[series.metric], valid_from)

    def supervise(self) -> None:
        if any(
            queue and time.monotonic() > self._late_at.get(metric, math.inf)
            for metric, queue in [*self._queues.items()]
        ):
            why = "a round of them takes so long that the next is late; raise forecast.training_cpu"
            self._faults.report(_PART, why, seconds=_LOOK_EVERY)

"""Issuing each hour's day-ahead forecasts from the store's roll-ups, and scoring earlier ones."""

import time
from collections.abc import Callable

from delaycast.daemon.connection import Connection
from delaycast.daemon.trainer import Trainer
from delaycast.engine.tracker import Emit
from delaycast.forecast.hourly import HISTORY
from delaycast.query.day_ahead import forecast, scored
from delaycast.records import DAY, HOUR
from delaycast.runtime.clock import Clock
from delaycast.runtime.faults import Faults
from delaycast.series import Model, Series
from delaycast.store import history
from delaycast.store.database import Database
from delaycast.store.history import History

_LOOK_EVERY = 20.0
_TURN_SECONDS = 0.2
_PART = "day-ahead forecasts"


class DayAhead:
    def __init__(
        self,
        connection: Connection,
        watched: Callable[[], dict[int, Series]],
        emit: Emit,
        clock: Clock,
        faults: Faults,
        model: Model,
    ) -> None:
        """`watched` gives, by key and with their ids, the series that need them and whose records are being stored."""
        self._connection, self._watched, self._emit = connection, watched, emit
        self._clock, self._faults, self._model = clock, faults, model
        self.zone: str | None = None
        self._queue: list[tuple[int, Series]] = []
        self._queued_at = time.monotonic()

    def issue_some(self, trainer: Trainer) -> bool:
        """Go on round the series, issuing for each that has no forecast from this hour. False if none needs one."""
        if not self._queue and time.monotonic() - self._queued_at > _LOOK_EVERY:
            self._queue = sorted(self._watched().items(), reverse=True)
        if not self._queue:
            return False
        histories: dict[str, History] = {}
        turn_ends = time.monotonic() + _TURN_SECONDS
        with self._faults.guard(_PART, seconds=3 * _LOOK_EVERY), self._connection.reading() as db:
            while self._queue and time.monotonic() < turn_ends:
                (key, series), now = self._queue.pop(), self._clock.now()
                if not history.day_ahead(db, series.id, now // HOUR * HOUR, now):
                    past = histories[series.metric.name] = histories.get(series.metric.name) or History(
                        db, series.metric
                    )
                    self._issue(db, past, trainer, key, series, now)
        if not self._queue:
            self._queued_at = time.monotonic()
        return bool(histories or self._queue)

    def _issue(self, db: Database, past: History, trainer: Trainer, key: int, series: Series, now: int) -> None:
        hours, means = past.hourly_means(series.id, now, HISTORY)
        if len(hours):
            ahead, _ = trainer.call(forecast, hours, means, now, self.zone, self._model)
            issues = history.day_ahead(db, series.id, now - 2 * DAY, now)
            for records in (scored(issues, hours, means, issues[-1][0] if issues else now, now), ahead):
                if len(records):
                    records["series"] = key
                    self._emit("day_ahead", records)

    def supervise(self) -> None:
        if self._queue and time.monotonic() - self._queued_at > HOUR / 1e6:
            why = "a round of them takes more than their hour; raise forecast.training_cpu"
            self._faults.report(_PART, why, seconds=_LOOK_EVERY)

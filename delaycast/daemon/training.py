"""All that the trainer process does, within one share of a core: rebuilding, day-ahead forecasts and retraining."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from delaycast.daemon.trainer import Trainer
from delaycast.engine.engine import Engine
from delaycast.engine.tracker import Tracker
from delaycast.forecast.training import fit
from delaycast.runtime.clock import Clock
from delaycast.runtime.log import log

EVERY = 2.0
_SERIES_AT_ONCE = 64
_SAVED_UP_SECONDS = 10.0
_BEHIND_SECONDS = 30.0
_TURN_SECONDS = 10.0


class Training:
    def __init__(
        self, engine: Engine, trainer: Trainer, clock: Clock, others: Sequence[Callable[[Trainer], bool]]
    ) -> None:
        """Each of `others` does a small piece of work, and returns whether it had any."""
        self._engine, self._trainer, self._clock = engine, trainer, clock
        self._tasks = [partial(task, trainer) for task in others]
        self._tasks += [partial(self._retrain, tracker) for tracker in engine.trackers.values()]
        self._used, self._level = dict.fromkeys(self._tasks, 0.0), 0.0
        """Each task's CPU seconds. One that has been idle rejoins at the others' level, with nothing saved up."""
        self.share = 0.0
        self._credit, self._credited_at = 0.0, time.monotonic()
        self._kept_up_at, self._behind = dict.fromkeys(self._tasks[len(others) :], time.monotonic()), False

    def run(self) -> None:
        """The tasks share the budget evenly, however long their pieces are. What it does not reach stays due."""
        now = time.monotonic()
        self._credit = min(self._credit + (now - self._credited_at) * self.share, _SAVED_UP_SECONDS * self.share)
        self._credited_at, busy = now, list(self._tasks)
        while self._credit > 0 and busy and time.monotonic() < now + _TURN_SECONDS:
            task, before = min(busy, key=self._used.__getitem__), time.thread_time() + self._trainer.cpu_seconds
            if task():
                spent = time.thread_time() + self._trainer.cpu_seconds - before
                self._level = max(self._level, self._used[task])
                self._used[task], self._credit = self._level + spent, self._credit - spent
            else:
                busy.remove(task)
                if task in self._kept_up_at:
                    self._kept_up_at[task] = time.monotonic()
        behind = time.monotonic() - min(self._kept_up_at.values(), default=now) > _BEHIND_SECONDS
        if behind and not self._behind:
            log.warning("retraining is behind, so models are ageing; forecast.training_cpu sets its budget")
        elif self._behind and not behind:
            log.info("retraining has caught up")
        self._behind = behind

    def _retrain(self, tracker: Tracker, /) -> bool:
        if not (due := self._engine.call(tracker.training_job, _SERIES_AT_ONCE).result()):
            return False
        keys, rows, job = due
        fitted, seconds = self._trainer.call(fit, tracker.metric, tracker.fleet.model, job)
        self._engine.call(tracker.adopt, keys, rows, fitted, self._clock.now(), seconds)
        return True

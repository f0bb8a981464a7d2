"""Retraining what is due, within a share of one core."""

import time
from collections.abc import Sequence
from functools import partial

from delaycast.collect.clock import Clock
from delaycast.daemon.log import log
from delaycast.daemon.tracker import Tracker
from delaycast.daemon.trainer import Trainer
from delaycast.forecast.fleet import fit

EVERY = 2.0
_SERIES_AT_ONCE = 16
_SAVED_UP_SECONDS = 10.0
_BEHIND_SECONDS = 30.0


class Retraining:
    def __init__(self, trackers: Sequence[Tracker], trainer: Trainer, clock: Clock) -> None:
        self._trackers, self._trainer, self._clock = trackers, trainer, clock
        self.share = 0.0
        self._credit, self._credited_at = 0.0, time.monotonic()
        self._turn = 0
        self._kept_up_at, self._behind = time.monotonic(), False

    def run(self) -> None:
        """The kinds take turns. What the budget does not reach stays due, and its model ages."""
        now = time.monotonic()
        self._credit = min(self._credit + (now - self._credited_at) * self.share, _SAVED_UP_SECONDS * self.share)
        self._credited_at, idle = now, 0
        while self._credit > 0 and idle < len(self._trackers):
            self._turn += 1
            tracker = self._trackers[self._turn % len(self._trackers)]
            call = partial(self._trainer.call, fit, tracker.kind, tracker.model)
            seconds = tracker.retrain(_SERIES_AT_ONCE, call, self._clock.now)
            idle = idle + 1 if seconds is None else 0
            self._credit -= seconds or 0
        if idle == len(self._trackers) or not any(tracker.training_due for tracker in self._trackers):
            self._kept_up_at = time.monotonic()
        behind = time.monotonic() - self._kept_up_at > _BEHIND_SECONDS
        if behind and not self._behind:
            log.warning("retraining is behind, so models are ageing; forecast.training_cpu sets its budget")
        elif self._behind and not behind:
            log.info("retraining has caught up")
        self._behind = behind

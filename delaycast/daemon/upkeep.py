"""The store's housekeeping: checkpoints of the models, imported models, compaction and retention."""

import math
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from delaycast.collect.clock import Clock
from delaycast.config.schema import Retention
from delaycast.daemon.delivery import Delivery
from delaycast.daemon.tracker import Tracker
from delaycast.records import SAMPLE
from delaycast.store import catalog, compaction, journal, retention
from delaycast.store.database import Database

EVERY = 10.0
_CHECKPOINT_SERIES = 256
_RETENTION_EVERY = 60.0
_DISTRUST_CLOCK_SECONDS = 3600.0


class Upkeep:
    def __init__(self, folder: Path, trackers: Sequence[Tracker], delivery: Delivery, clock: Clock) -> None:
        self._db = Database(folder, write=True)
        self._trackers, self._delivery, self._clock = trackers, delivery, clock
        self._lock = threading.Lock()
        self._steps, self._stepped_at, self._enforced_at = clock.steps(), -math.inf, -math.inf
        self.store_bytes = retention.file_bytes(self._db)

    def run(self, limits: Retention) -> None:
        with self._lock:
            try:
                if seeded := catalog.take_seeded(self._db):
                    for tracker in self._trackers:
                        tracker.restore(seeded)
                for tracker in self._trackers:
                    catalog.save_models(self._db, tracker.checkpoint(_CHECKPOINT_SERIES))
                # Retention takes whole batches, so each is kept to a small part of either limit.
                age = min(compaction.BATCH_SECONDS, limits.retention / 10)
                records = min(compaction.BATCH_RECORDS, limits.max_size // 10 // SAMPLE.itemsize)
                while compaction.compact(self._db, self._clock.now(), age, records):
                    self._enforced_at = -math.inf
            finally:
                # Above all when the rest has failed for want of space.
                if time.monotonic() - self._enforced_at > _RETENTION_EVERY:
                    self._enforce(limits)
                self.store_bytes = retention.file_bytes(self._db)

    def _enforce(self, limits: Retention) -> None:
        self._enforced_at = time.monotonic()
        if (steps := self._clock.steps()) != self._steps:
            self._steps, self._stepped_at = steps, time.monotonic()
        # A clock that has leapt years ahead by mistake would expire everything. It gets an hour to be put right.
        trusted = time.monotonic() - self._stepped_at > _DISTRUST_CLOCK_SECONDS
        destination, position = self._delivery.cursor()
        if destination:
            journal.advance(self._db, destination, position)
        max_age = limits.retention if trusted else None
        if dropped := retention.enforce(self._db, self._clock.now(), max_age, limits.max_size, destination):
            self._delivery.note_dropped(dropped, journal.cursor(self._db, destination or ""))

    def save_all(self, deadline: float) -> None:
        """On a connection of its own, since a compaction may be under way on the other."""
        with Database(self._db.folder, write=True, patience=1.0) as db:
            for tracker in self._trackers:
                while time.monotonic() < deadline and (models := tracker.checkpoint(_CHECKPOINT_SERIES)):
                    catalog.save_models(db, models)

    def close(self) -> None:
        if self._lock.acquire(timeout=0.2):
            self._db.close()

"""Taking series on and letting them go, in the store and the tracker together."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from delaycast.daemon.tracker import Tracker, Wish
from delaycast.store import catalog
from delaycast.store.database import Database, StoreError


class Roster:
    def __init__(self, db: Database, on_change: Callable[[], None]) -> None:
        self._db, self._on_change = db, on_change
        self._lock = threading.Lock()

    def register(self, wishes: Sequence[Wish]) -> list[Wish]:
        """The wishes with their series' ids. This is the step that can fail, so it comes before any other."""
        with self._lock:
            series = catalog.register(self._db, [wish.series for wish in wishes])
        self._on_change()
        return [wish._replace(series=one) for wish, one in zip(wishes, series, strict=True)]

    def watch(self, tracker: Tracker, wishes: Sequence[Wish]) -> list[int]:
        with tracker.lock, self._lock:
            return tracker.watch(wishes, partial(catalog.models, self._db))

    def unwatch(self, tracker: Tracker, rows: Iterable[int]) -> None:
        models = tracker.unwatch(np.fromiter(rows, np.intp))
        # If the store cannot be written, that is reported elsewhere, and the last checkpoint stands.
        with self._lock, suppress(StoreError):
            catalog.save_models(self._db, models)

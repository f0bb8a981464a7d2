"""Giving each series that is taken on the model that it had or, failing that, one rebuilt from its stored samples."""

import math
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from delaycast.daemon.connection import Connection
from delaycast.daemon.trainer import Trainer
from delaycast.engine.engine import Engine
from delaycast.engine.rebuilding import LEARNT_SAMPLES, model_of
from delaycast.engine.tracker import Tracker
from delaycast.forecast.state import SAVED
from delaycast.records import Latest, Models
from delaycast.series import Series
from delaycast.store import catalog, models, status
from delaycast.store.database import Database, StoreError
from delaycast.store.history import History

_AT_ONCE_SECONDS = 2.0
"""How long rebuilding may hold up the first probes, in any minute. The rest is done within the training budget."""
_REBUILT_AT_ONCE = 100


class Restorer:
    """Series are given by their keys. Any thread may call it."""

    def __init__(self, connection: Connection, engine: Engine) -> None:
        self._connection, self._engine = connection, engine
        self._left_in_file = status.take_over_file(connection.folder)
        self._earlier: NDArray[Latest] | None = None
        self._lock = threading.Lock()
        self._unread: dict[int, Series] = {}
        self._unbuilt: dict[int, Series] = {}
        self._spent, self._spent_since = 0.0, -math.inf

    def restore(self, new: Mapping[int, Series]) -> None:
        """While the store cannot be read, the series start cold, and `retry` restores them later."""
        try:
            with self._connection.reading() as db:
                stored = zip(new.items(), catalog.stored_as(db, list(new.values())), strict=True)
                known = {key: series._replace(id=found.id) for (key, series), found in stored if found}
                for tracker in self._engine.trackers.values():
                    if own := {key: series for key, series in known.items() if series.metric is tracker.metric}:
                        self._restore(db, tracker, own)
        except StoreError:
            with self._lock:
                self._unread |= new

    def retry(self) -> None:
        with self._lock:
            unread, self._unread = self._unread, {}
        if unread:
            self.restore(unread)

    def cancel(self, keys: list[int]) -> None:
        with self._lock:
            for key in keys:
                self._unread.pop(key, None)
                self._unbuilt.pop(key, None)

    def _take_earlier(self, db: Database, ids: list[int]) -> NDArray[Latest]:
        """How those of the series that the last run watched stood at its end. Each is given once."""
        if self._earlier is None:
            left = self._left_in_file
            earlier = (left if left and left.is_of(db) else status.saved(db)).latest
        with self._lock:
            self._earlier, self._left_in_file = earlier if self._earlier is None else self._earlier, None
            wanted = np.isin(self._earlier["series"], ids)
            taken, self._earlier = self._earlier.compress(wanted), self._earlier.compress(~wanted)
        return taken

    def _restore(self, db: Database, tracker: Tracker, own: dict[int, Series]) -> None:
        keys = {series.id: key for key, series in own.items()}
        earlier, lacking, behind = self._take_earlier(db, list(keys)), dict(own), []
        ended_at = dict(earlier[["series", "time"]].tolist())
        for saved in models.load(db, list(keys), tracker.fleet.signature, SAVED):
            for number, stamp in saved.checkpoints[["series", "time"]].tolist():
                del lacking[keys[number]]
                # After a crash it lacks what came since its checkpoint.
                behind += [number] * (ended_at.get(number) != stamp)
            self._hand_over(tracker, saved, keys)

        history = None
        for series in [*lacking.values(), *(own[keys[number]] for number in behind)]:
            if not self._may_hold_up():
                break
            began, history = time.monotonic(), history or History(db, tracker.metric)
            start = next(models.load(db, [series.id], tracker.fleet.signature, SAVED), None)
            since = (int(start.checkpoints["time"][0]) + 1,) if start else ()
            if len(samples := history.last_samples(series, LEARNT_SAMPLES, *since)):
                self._hand_over(tracker, model_of(series, samples, tracker.fleet.model, start), keys, saved=False)
            elif start:
                # It may be newer than the one above: a reload that renames a series saves its model just now.
                self._hand_over(tracker, start, keys)
            lacking.pop(keys[series.id], None)
            self._spent += time.monotonic() - began
        with self._lock:
            self._unbuilt |= lacking
        earlier["series"] = [keys[number] for number in earlier["series"].tolist()]
        self._engine.call(tracker.resume, earlier)

    def _may_hold_up(self) -> bool:
        if time.monotonic() - self._spent_since > 60:
            self._spent, self._spent_since = 0.0, time.monotonic()
        return self._spent < _AT_ONCE_SECONDS

    def _hand_over(self, tracker: Tracker, found: Models, keys: Mapping[int, int], *, saved: bool = True) -> None:
        found.checkpoints["series"] = [keys[number] for number in found.checkpoints["series"].tolist()]
        # Waiting keeps the models of a large fleet from all being in memory twice.
        with suppress(TimeoutError):
            self._engine.call(tracker.restore, found, saved).result(1)

    def adopt(self, db: Database, keys: Mapping[int, int]) -> None:
        """Take up the stored models of these ids, which an import has seeded."""
        for tracker in self._engine.trackers.values():
            for seeded in models.load(db, list(keys), tracker.fleet.signature, SAVED):
                self._hand_over(tracker, seeded, keys)

    def rebuild_some(self, trainer: Trainer) -> bool:
        """Returns whether any series was waiting for that."""
        with self._lock:
            batch = dict(islice(self._unbuilt.items(), _REBUILT_AT_ONCE))
        if not batch:
            return False
        with self._connection.reading() as db:
            for tracker in self._engine.trackers.values():
                own = {key: series for key, series in batch.items() if series.metric is tracker.metric}
                history = History(db, tracker.metric) if own else None
                for key, series in own.items():
                    self.cancel([key])
                    if history and len(samples := history.last_samples(series, LEARNT_SAMPLES)):
                        rebuilt, _ = trainer.call(model_of, series, samples, tracker.fleet.model)
                        self._hand_over(tracker, rebuilt, {series.id: key}, saved=False)
        return True

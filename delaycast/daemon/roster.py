"""The sources' outlet: it gives each series a key, and takes it on or lets it go everywhere."""

import itertools
import threading
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from delaycast.daemon.backlog import MOST_MODELS, Backlog
from delaycast.daemon.restoring import Restorer
from delaycast.engine.engine import Engine
from delaycast.records import Measurement
from delaycast.series import Watch


class Roster:
    def __init__(self, engine: Engine, backlog: Backlog, restorer: Restorer) -> None:
        self._engine, self._backlog, self._restorer = engine, backlog, restorer
        self._lock = threading.Lock()
        self._keys: dict[tuple[str, str, str], int] = {}
        self.watches: dict[int, Watch] = {}
        self.revision = 0
        """It grows after `watches` has changed."""
        self._counter = itertools.count(1)

    @property
    def congested(self) -> bool:
        return self._engine.congested

    def key_of(self, identity: tuple[str, str, str]) -> int:
        """0 for a series that is not watched."""
        return self._keys.get(identity, 0)

    def put(self, measurements: NDArray[Measurement]) -> None:
        self._engine.put(measurements)

    def watch(self, watches: Sequence[Watch]) -> list[int]:
        keys, new, changed = [], {}, {}
        with self._lock:
            for watch in watches:
                if not (key := self._keys.get(watch.series.identity)):
                    key = self._keys[watch.series.identity] = next(self._counter)
                    new[key] = watch.series
                if self.watches.get(key) != watch:
                    self.watches[key] = changed[key] = watch
                keys.append(key)
            self._backlog.describe({key: watch.series for key, watch in changed.items()})
            for tracker in self._engine.trackers.values():
                if own := {key: watch for key, watch in changed.items() if watch.series.metric is tracker.metric}:
                    self._engine.call(tracker.watch, own)
        if new:
            self._restorer.restore(new)
        with self._lock:
            self.revision += bool(changed)
        self._engine.publish_soon()
        return keys

    def unwatch(self, keys: Iterable[int]) -> None:
        def let_go() -> None:
            for tracker in self._engine.trackers.values():
                self._backlog.keep(tracker.unwatch(np.array(gone, np.int64), MOST_MODELS))
            self._backlog.retire(gone)

        with self._lock:
            gone = [key for key in keys if key in self.watches]
            for key in gone:
                del self._keys[self.watches.pop(key).series.identity]
            self._engine.call(let_go)
            self.revision += 1
        self._restorer.cancel(gone)
        self._engine.publish_soon()

"""The thread that owns the trackers. Sources reach it through a bounded queue, and all others through `call`."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import blank, joined
from delaycast.engine.tracker import Emit, Tracker
from delaycast.records import CONDITIONS, EVENT, EVENTS, LATEST, MEASUREMENT, EventRecord, Latest, Measurement
from delaycast.runtime.faults import Faults
from delaycast.series import METRICS, Metric, Model, Series

T = TypeVar("T")
_CONGESTED_RECORDS = 150_000
_BATCH_OVERHEAD = 10
"""What a batch weighs in the queue, in records, besides its own."""
_PUBLISH_EVERY = 0.7
_PUBLISHED_SERIES_A_SECOND = 10_000


def standing(latest: NDArray[Latest]) -> NDArray[EventRecord]:
    """An event for each condition that holds. Repeating them lets an alert end when its target is no longer watched."""
    condition, place = np.nonzero([latest["summary"][flag] for flag in CONDITIONS.values()])
    events = blank(len(place), EVENT)
    events["series"], events["time"] = latest["series"][place], latest["time"][place]
    events["event"] = np.array([EVENTS.index(name) for name in CONDITIONS])[condition]
    return events


class Engine:
    def __init__(self, model: Model, emit: Emit, on_progress: Callable[[], None], faults: Faults) -> None:
        """`on_progress` is called about once a second while there is news."""
        self.trackers = {name: Tracker(metric, model, emit) for name, metric in METRICS.items()}
        """Use them only inside `call`, or after `stop`."""
        self.published: tuple[list[Series], NDArray[Latest]] = [], np.zeros(0, LATEST)
        """Every watched series and how it stood a moment ago, with its key in `series`."""
        self.busy_since = math.inf
        self._on_progress, self._faults = on_progress, faults
        self._queue: SimpleQueue[NDArray[Measurement] | Callable[[], None]] = SimpleQueue()
        self._queued, self._lock = 0, threading.Lock()
        self._progress_due = self._publish_due = 0.0
        self._running, self._news = True, False
        self._thread = threading.Thread(target=self._run, name="engine", daemon=True)
        self._thread.start()

    @property
    def congested(self) -> bool:
        return self._queued > _CONGESTED_RECORDS

    def put(self, measurements: NDArray[Measurement]) -> None:
        with self._lock:
            self._queued += len(measurements) + _BATCH_OVERHEAD
        self._queue.put(measurements)

    def call(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Run it on the engine's thread, after all that has been put."""
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(function(*arguments))
            except Exception as error:
                future.set_exception(error)
                raise

        self._queue.put(run)
        return future

    def expect(self, metric: Metric, hours: NDArray[Any]) -> None:
        """Tell incident detection what the hourly forecast calls usual. Only a path can be slow."""
        if metric.counts_losses:
            self.call(
                self.trackers[metric.name].judge.expect,
                *(hours[name] for name in ("series", "time", "forecast", "p95")),
            )

    def publish(self) -> None:
        """Call on the engine's thread. A large fleet is published less often than its samples are stored."""
        series, latest = zip(*(tracker.snapshot() for tracker in self.trackers.values()), strict=True)
        self.published = [one for own in series for one in own], joined(latest, LATEST)
        self._publish_due = time.monotonic() + len(self.published[0]) / _PUBLISHED_SERIES_A_SECOND - _PUBLISH_EVERY

    def publish_soon(self) -> None:
        def mark() -> None:
            self._news, self._publish_due = True, 0.0

        self.call(mark)

    def stop(self, seconds: float) -> bool:
        """Settle all that has been put. False if that takes longer than this."""

        def finish() -> None:
            self._running = False
            for tracker in self.trackers.values():
                tracker.flush()
            self.publish()

        self.call(finish)
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _run(self) -> None:
        while self._running:
            self.busy_since, batches, action = math.inf, [], None
            with suppress(Empty):
                item = self._queue.get(timeout=max(self._progress_due - time.monotonic(), 0) if self._news else None)
                # When it is behind, what has piled up is taken together, which costs less.
                while not callable(item):
                    batches.append(item)
                    item = self._queue.get_nowait()
                action = item
            self.busy_since, self._news = time.monotonic(), self._news or bool(batches)
            with self._faults.guard("forecasting", seconds=60):
                self._take(batches)
            with self._faults.guard("forecasting", seconds=60):
                if action:
                    action()
                if self._news and time.monotonic() >= self._progress_due:
                    self._news, self._progress_due = False, self.busy_since + _PUBLISH_EVERY
                    if time.monotonic() >= self._publish_due:
                        self.publish()
                    self._on_progress()

    def _take(self, batches: list[NDArray[Measurement]]) -> None:
        if batches:
            measurements = joined(batches, MEASUREMENT)
            try:
                for tracker in self.trackers.values():
                    tracker.take(measurements)
            finally:
                with self._lock:
                    self._queued -= len(measurements) + _BATCH_OVERHEAD * len(batches)

"""Carrying the journal to each sink, on a thread apiece."""

import threading
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

import numpy as np

from delaycast.runtime.faults import Faults
from delaycast.runtime.schedule import Schedule, Worker
from delaycast.series import Series
from delaycast.sinks.interface import Destination, Sink, UndeliveredError
from delaycast.store import catalog, journal
from delaycast.store.database import Database

_EVERY = 1.0
_BATCH_RECORDS = 5_000
_TURN_SECONDS = 5.0
_LONGEST_BACK_OFF = 10.0
_REJECTION_STANDS_SECONDS = 20.0


class Store(Protocol):
    folder: Path
    end: int
    """The journal's."""
    generation: int
    """It grows when another file takes the store's place, which voids all positions and ids."""

    def reading(self) -> AbstractContextManager[Database]: ...


class Delivery:
    """The sink is opened and used by the thread that calls `run`, which a hung server may hold for long."""

    def __init__(
        self, destination: Destination, store: Store, faults: Faults, schedule: Schedule, place: tuple[int, int]
    ) -> None:
        self.destination, self._store, self._faults = destination, store, faults
        self.place = place
        """A generation of the store, and how far through its journal the sink has got."""
        self.rejected = 0
        self._sink: Sink | None = None
        self._series: dict[int, Series] = {}
        self._revision: tuple[int, int] | None = None
        self._loaded_to: int | None = None
        self._failure: UndeliveredError | None = None
        self._back_off = self._not_before = 0.0
        self._hurry, self.retired = threading.Event(), False
        self.worker: Worker = schedule.add(destination.name, self._run, _EVERY)

    @property
    def position(self) -> int:
        generation, position = self.place
        return position if generation == self._store.generation else 0

    def hurry(self) -> None:
        """Make a last try, without pauses."""
        self._hurry.set()
        self.worker.poke()

    def _run(self) -> None:
        if self._failure and time.monotonic() < self._not_before and not self._hurry.is_set():
            raise self._failure.with_traceback(None)
        sink = self._sink = self._sink or self.destination.open()
        turn_ends = time.monotonic() + _TURN_SECONDS
        while not self.retired and self._load(sink):
            try:
                self._send(sink)
            except UndeliveredError as error:
                self._back_off = min(max(2 * self._back_off, 1.0), _LONGEST_BACK_OFF)
                self._failure, self._not_before = error, time.monotonic() + (error.wait or self._back_off)
                raise
            if time.monotonic() > turn_ends:
                # Returning is what ends a fault.
                self.worker.poke()
                break

    def _load(self, sink: Sink) -> bool:
        """Whether the sink has anything to send."""
        generation = self._store.generation
        if self.place[0] == generation and (self._loaded_to or self.position >= self._store.end):
            return bool(self._loaded_to)
        if not self._store.end:
            return False
        with self._store.reading() as db, db.transaction():
            self.place = generation, max(self.position, journal.cursor(db, self.destination.cursor))
            entries = journal.after(db, self.position, _BATCH_RECORDS)
            if (revision := (generation, catalog.revision(db))) != self._revision:
                self._revision, self._series = revision, {}
            ids = {number for entry in entries for number in entry.records["series"].tolist()} - {0}
            self._series.update((series.id, series) for series in catalog.by_ids(db, ids - self._series.keys()))
        if forgotten := list(ids - self._series.keys()):
            entries = [
                entry._replace(records=entry.records[~np.isin(entry.records["series"], forgotten)]) for entry in entries
            ]
        sink.load([entry for entry in entries if len(entry.records)], self._series)
        self._loaded_to = entries[-1].id if entries else None
        return bool(entries)

    def _send(self, sink: Sink) -> None:
        assert self._loaded_to
        receipt, name = sink.send(self._store.end - self._loaded_to), self.destination.name
        self._failure, self._back_off = None, 0.0
        if receipt.finished:
            self.place, self._loaded_to = (self.place[0], self._loaded_to), None
        if receipt.rejected:
            self.rejected += receipt.rejected
            part = f"{name} rejects some lines, which are counted and skipped"
            self._faults.report(part, receipt.reason, seconds=_REJECTION_STANDS_SECONDS)
        if receipt.overwhelmed:
            self._faults.report(f"{name} is falling behind", "it, or the link to it, is too slow", seconds=30)
        self._hurry.wait(receipt.pause)


class Deliveries:
    """One for each destination in the config."""

    def __init__(self, store: Store, faults: Faults, schedule: Schedule) -> None:
        self._store, self._faults, self._schedule = store, faults, schedule
        self.current: list[Delivery] = []
        self._retired: dict[str, Delivery] = {}
        self._rejected = 0

    def apply(self, destinations: Sequence[Destination]) -> None:
        kept, wanted = [], {destination.name: destination for destination in destinations}
        for delivery in self.current:
            if delivery.destination[:3] == wanted.get(delivery.destination.name, ())[:3]:
                kept.append(delivery)
                del wanted[delivery.destination.name]
            else:
                delivery.retired, self._rejected = True, self._rejected + delivery.rejected
                self._retired = self._retired | {delivery.destination.cursor: delivery}
                self._schedule.remove(delivery.destination.name)
        for destination in wanted.values():
            earlier = self._retired.get(destination.cursor)
            kept.append(
                Delivery(destination, self._store, self._faults, self._schedule, earlier.place if earlier else (-1, 0))
            )
        self.current = kept

    def positions(self) -> dict[str, int]:
        """By cursor, for the sinks in the config."""
        return {delivery.destination.cursor: delivery.position for delivery in self.current}

    @property
    def rejected(self) -> int:
        return self._rejected + sum(delivery.rejected for delivery in self.current)

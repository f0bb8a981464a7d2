"""Compaction and retention, a short transaction at a time, so that samples are stored in between."""

import math
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

from delaycast.config.schema import Retention
from delaycast.daemon.connection import MISHAP_SECONDS, Connection
from delaycast.records import SAMPLE
from delaycast.runtime.clock import Clock
from delaycast.runtime.faults import Faults
from delaycast.sinks.delivery import Deliveries
from delaycast.store import compaction, journal, retention, rollup_tables
from delaycast.store.database import Database, StoreError
from delaycast.units import format_size

_EVERY = 10.0
_CURSORS_EVERY = 60.0
_SERIES_EVERY = 3600.0
_TURN_SECONDS = 0.3
_CRAMPED_RECORDS = 20_000
_USUAL_WAL_BYTES = 100_000_000


class Upkeep:
    def __init__(
        self,
        connection: Connection,
        deliveries: Deliveries,
        clock: Clock,
        faults: Faults,
        watched: Callable[[], Collection[int]],
    ) -> None:
        self._connection, self._deliveries, self._clock, self._faults = connection, deliveries, clock, faults
        self._watched = watched
        self.limits = Retention()
        self._steps: tuple[Database, Iterator[object]] | None = None
        self._due, self._cursors_due = 0.0, 0.0
        self._series_due = time.monotonic() + _CURSORS_EVERY
        self._wal_pinned_since = math.inf
        self.cursors: dict[str, int] = {}
        """Each sink's saved place in the journal."""
        self.undelivered = 0
        """Records that retention took before a sink had them."""
        self.store_bytes = 0

    @property
    def due(self) -> bool:
        return bool(self._steps) or time.monotonic() >= self._due

    def run(self) -> bool:
        """Work for a moment. Returns whether there is more to do."""
        self._due = time.monotonic() + _EVERY
        with self._connection.writing() as db:
            steps = self._steps[1] if self._steps and self._steps[0] is db else self._pass(db, compaction.BATCH_RECORDS)
            self._steps = None
            try:
                if _work(steps):
                    self._steps = db, steps
            except StoreError as error:
                if not error.for_lack_of_space:
                    raise
                self._make_room(db)
            self._watch_wal(db)
            self.store_bytes = db.file_bytes + db.wal_bytes
        return bool(self._steps)

    def _make_room(self, db: Database) -> None:
        """Work in the reserve's space, and have SQLite give it back after each step."""
        with self._connection.reserve.released():
            with suppress(StoreError):
                db.empty_wal()
            for _ in self._pass(db, _CRAMPED_RECORDS):
                with suppress(StoreError):
                    db.empty_wal()
                if time.monotonic() > self._due:
                    break

    def _pass(self, db: Database, most_records: int) -> Iterator[int]:
        """It writes only where there is something to do."""
        age, limits = self._connection.age, self.limits
        # Retention takes whole batches, so each is kept to a small part of either limit.
        seconds = min(compaction.BATCH_SECONDS, limits.retention / 10)
        records = min(most_records, limits.max_size // 10 // SAMPLE.itemsize)
        yield from self._enforce(db)
        while compaction.compact(db, self._clock.now(), age.now(), seconds, records):
            yield 0
            self._cursors_due = 0.0
            yield from self._enforce(db)
            while rollup_tables.close_hours(db, self._clock.now(), age.now()):
                yield 0
        yield from retention.drop_failed_imports(db)
        if time.monotonic() >= self._series_due:
            self._series_due = time.monotonic() + min(_SERIES_EVERY, limits.retention)
            yield from retention.expire_series(db, age.now(), limits.retention, self._watched())
        yield from retention.give_back(db, limits.max_size)

    def _enforce(self, db: Database) -> Iterator[int]:
        if time.monotonic() >= self._cursors_due or self.cursors.keys() != self._deliveries.positions().keys():
            self.save_cursors(db)
        age, limits = self._connection.age.now(), self.limits
        for undelivered in retention.enforce(db, age, limits.retention, limits.max_size, self.cursors):
            if undelivered:
                self._note_undelivered(db, undelivered)
            yield 0

    def save_cursors(self, db: Database) -> None:
        """They are saved only now and then, since a sink can take a record twice."""
        self.cursors = {
            name: journal.advance(db, name, position) for name, position in self._deliveries.positions().items()
        }
        self._cursors_due = time.monotonic() + _CURSORS_EVERY

    def _note_undelivered(self, db: Database, records: int) -> None:
        self.undelivered += records
        self.save_cursors(db)
        names = " or ".join(delivery.destination.name for delivery in self._deliveries.current)
        advice = "store.retention and store.max_size set how long an outage can be bridged"
        self._faults.report(
            "retention", f"records that never reached {names} are being dropped; {advice}", seconds=MISHAP_SECONDS
        )

    def _watch_wal(self, db: Database) -> None:
        """SQLite cannot reuse its WAL while any program keeps a read open, and nothing can make that program stop."""
        if db.wal_bytes < min(self.limits.max_size / 2, _USUAL_WAL_BYTES) or db.empty_wal():
            self._wal_pinned_since = math.inf
        else:
            self._wal_pinned_since = min(self._wal_pinned_since, time.monotonic())
        part = "the store's WAL"
        if time.monotonic() - self._wal_pinned_since > _EVERY / 2:
            why = f"another program keeps a read open, so it has grown to {format_size(db.wal_bytes)}; end that program"
            self._faults.report(part, f"{why}, which `fuser {db.path}` names")
        else:
            self._faults.clear(part)


def _work(steps: Iterator[object]) -> bool:
    """Whether the turn ended before the steps did."""
    turn_ends = time.monotonic() + _TURN_SECONDS
    return any(time.monotonic() > turn_ends for _ in steps)

"""Turning the journal, which is in time order, into chunks, which are by series."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from delaycast.records import SAMPLE, SECOND, Records, joined
from delaycast.store import chunks, journal
from delaycast.store.database import Database

BATCH_RECORDS = 1_000_000
BATCH_SECONDS = 900.0
_HELD_RECORDS = 200_000
_PART_RECORDS = 20_000


def compact(db: Database, now: int, max_age: float = BATCH_SECONDS, max_records: int = BATCH_RECORDS) -> bool:
    """Make one batch, if the journal's tail is that old or that long. Returns whether it did."""
    start = journal.compacted(db)
    oldest = db.value("SELECT time FROM journal WHERE id > ? LIMIT 1", start)
    goal = min(journal.end(db), start + max_records)
    if oldest is None or (abs(now - oldest) < max_age * SECOND and goal - start < max_records):
        return False
    stop = db.value("SELECT min(id) FROM journal WHERE id >= ?", goal)
    size = db.value("SELECT sum(length(data)) FROM journal WHERE id > ? AND id <= ?", start, stop)
    batch = chunks.begin_batch(db, now, stop, size)
    hourly: list[tuple[Any, ...]] = []
    # The journal is read once for each range of series, which costs less than holding the whole batch would.
    ranges = np.linspace(0, db.value("SELECT max(id) + 1 FROM series") or 1, (stop - start) // _HELD_RECORDS + 2)
    for low, high in pairwise(np.ceil(ranges).astype(int).tolist()):
        for part in _by_series(joined(_samples(db, start, stop, low, high), SAMPLE)):
            chunks.add_part(db, batch, part)
            hourly += chunks.roll_up(part)
    with db.transaction(write=True) as sql:
        chunks.publish(sql, [batch], hourly)
        db.put("compacted", stop)
    return True


def _samples(db: Database, position: int, stop: int, low: int, high: int) -> Iterator[Records]:
    while position < stop:
        entries = journal.after(db, position, _PART_RECORDS)
        for number, _, records in entries:
            if number <= stop and records.dtype == SAMPLE:
                yield records.compress((low <= records["series"]) & (records["series"] < high))
        position = entries[-1].id


def _by_series(samples: Records) -> Iterator[Records]:
    """Whole series, a few at a time."""
    order = np.argsort(samples["series"], kind="stable")
    series = samples["series"][order]
    cuts = np.unique(np.searchsorted(series, series[::_PART_RECORDS]))
    for start, stop in pairwise([*cuts.tolist(), len(order)]):
        yield samples.take(order[start:stop])

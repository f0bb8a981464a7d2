"""Turning the journal, which is in time order, into chunks, which are by series."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from delaycast.records import SAMPLE, SECOND, Records
from delaycast.store import chunks, journal
from delaycast.store.database import Database

BATCH_RECORDS = 1_000_000
BATCH_SECONDS = 900.0
_PART_RECORDS = 50_000


def compact(db: Database, now: int, max_age: float = BATCH_SECONDS, max_records: int = BATCH_RECORDS) -> bool:
    """Make one batch, if the journal's tail is that old or that long. Returns whether it did."""
    position = journal.compacted(db)
    oldest = db.value("SELECT time FROM journal WHERE id > ? LIMIT 1", position)
    goal = min(journal.end(db), position + max_records)
    if oldest is None or (abs(now - oldest) < max_age * SECOND and goal - position < max_records):
        return False

    last = db.value("SELECT min(id) FROM journal WHERE id >= ?", goal)
    samples = np.empty(last - position, SAMPLE)
    count = size = 0
    while position < last:
        for entry in journal.after(db, position, _PART_RECORDS):
            if entry.id > last:
                break
            position, size = entry.id, size + entry.records.nbytes
            if entry.records.dtype == SAMPLE:
                samples[count : count + len(entry.records)].view(np.uint8)[:] = entry.records.view(np.uint8)
                count += len(entry.records)

    hourly: list[tuple[Any, ...]] = []

    def parts() -> Iterator[Records]:
        for part in _by_series(samples[:count]):
            hourly.extend(chunks.roll_up(part))
            yield part

    batch = chunks.write_batch(db, parts(), samples["time"][:count], now, position, size)
    with db.transaction(write=True) as sql:
        chunks.publish(sql, [batch], hourly)
        db.put("compacted", position)
    return True


def _by_series(samples: Records) -> Iterator[Records]:
    """Whole series, a few at a time, so that the batch is never in memory twice."""
    order = np.argsort(samples["series"], kind="stable")
    series = samples["series"][order]
    cuts = np.unique(np.searchsorted(series, series[::_PART_RECORDS]))
    for start, stop in pairwise([*cuts.tolist(), len(order)]):
        yield samples.take(order[start:stop])

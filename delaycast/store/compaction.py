"""Turning the journal, which is in time order, into chunks and roll-ups, which are by series."""

from itertools import pairwise

import numpy as np

from delaycast.arrays import Ints, joined, run_starts
from delaycast.records import SAMPLE
from delaycast.series import METRICS
from delaycast.store import chunks, journal, rollup_tables
from delaycast.store.database import Database
from delaycast.store.rollup_tables import BLOCK_SERIES

BATCH_RECORDS = 1_000_000
BATCH_SECONDS = 900.0
_HELD_RECORDS = 250_000


def compact(
    db: Database, now: int, age: float, max_seconds: float = BATCH_SECONDS, max_records: int = BATCH_RECORDS
) -> bool:
    """Make one batch, if the last is that old or the journal's tail is that long. Returns whether it did."""
    start, end = journal.compacted(db), journal.end(db)
    if start == end or (age - (db.get("compacted at") or 0) < max_seconds and end - start < max_records):
        return False
    with db.transaction(write=True):
        stop = db.value("SELECT min(id) FROM journal WHERE id >= ?", min(end, start + max_records))
        # What format 1 left is compacted on its own, and never rounded.
        old = db.value("SELECT max(id) FROM journal WHERE id > ? AND id <= ? AND layout IS NULL", start, stop)
        stop = old or stop
        size = db.value("SELECT sum(length(data)) FROM journal WHERE id > ? AND id <= ?", start, stop)
        batch, settings = chunks.begin_batch(db, now, age, stop, size), _percentile_seconds(db)
        # The journal is read once for each range of series, which costs less than holding the whole batch would.
        blocks = np.linspace(0, -(-len(settings) // BLOCK_SERIES), (stop - start) // _HELD_RECORDS + 2).astype(int)
        for first, last in pairwise((np.unique(blocks) * BLOCK_SERIES).clip(max=len(settings)).tolist()):
            samples = joined(
                (journal.of_series(entry, first, last - 1) for entry in journal.samples(db, stop=stop)), SAMPLE
            )
            series = samples["series"].astype(np.intp)
            order = np.lexsort((samples["time"], series))
            order = order[settings[series[order]] >= 0]
            for head, tail in pairwise([*run_starts(series[order] // BLOCK_SERIES).tolist(), len(order)]):
                block = samples.take(order[head:tail])
                chunks.add(db, batch, block if old else chunks.rounded(block))
                rollup_tables.add_samples(db, block, settings[block["series"]])
        chunks.publish(db, batch)
        db.put("compacted", stop)
        db.put("compacted at", age)
        db.put("age", age)
    return True


def _percentile_seconds(db: Database) -> Ints:
    """For each id, its metric's setting, or -1 if there is no such series any more."""
    settings = np.full(db.value("SELECT max(id) + 1 FROM series") or 0, -1)
    for name, metric in METRICS.items():
        settings[db.column("SELECT id FROM series WHERE kind = ?", name)] = metric.percentile_seconds
    return settings

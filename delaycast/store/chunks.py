"""Batches of samples, each cut into compressed chunks of a few series."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise, takewhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import blank, copied
from delaycast.records import SAMPLE, Sample
from delaycast.store import format1, packing
from delaycast.store.database import Cause, Database, StoreError

FORECASTS = ("forecast", "lower", "upper", "network")
"""The fields of a prediction that are kept for as long as their samples."""
_COLUMNS = " ".join(("series", "time", "actual", "outcome", *FORECASTS))
_CHUNK_SAMPLES = 2048
_DROPPED_BITS = 14
_BLANK = blank(1, SAMPLE)


class Batch(NamedTuple):
    first: int
    last: int
    id: int
    columns: str | None


class UnreadableError(Exception):
    """A chunk is damaged."""


def rounded(samples: NDArray[Sample]) -> NDArray[Sample]:
    """A copy with forecasts rounded to 0.1%, by keeping nine bits of each fraction. That halves their size."""
    samples = copied(samples)
    for name in FORECASTS:
        bits = samples["predicted"][name].view(np.uint32)
        bits[:] = (bits + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS << _DROPPED_BITS
    return samples


def _column(samples: NDArray[Sample], name: str) -> NDArray[Any]:
    return samples["predicted"][name] if name in FORECASTS else samples[name]


def _pack(samples: NDArray[Sample], columns: str) -> bytes:
    return packing.pack([np.ascontiguousarray(_column(samples, name)) for name in columns.split()])


def _cut(samples: NDArray[Sample]) -> Iterator[NDArray[Sample]]:
    """Whole series, a few at a time."""
    series = samples["series"].copy()
    cuts = np.unique(series.searchsorted(series[::_CHUNK_SAMPLES]))
    return (samples[start:stop] for start, stop in pairwise([*cuts.tolist(), len(samples)]))


def begin_batch(
    db: Database,
    now: int,
    age: float,
    journal_id: int | None = None,
    journal_bytes: int = 0,
    imported: int | None = None,
) -> int:
    """Nobody sees the batch until it is published."""
    columns = "created, stored, journal_id, journal_bytes, columns, imported"
    db.rows(
        f"INSERT INTO batches ({columns}) VALUES (?, ?, ?, ?, ?, ?)",
        now,
        age,
        journal_id,
        journal_bytes,
        _COLUMNS,
        imported,
    )
    return int(db.value("SELECT last_insert_rowid()"))


def add(db: Database, batch: int, samples: NDArray[Sample]) -> None:
    """Add samples, which are sorted by series, of series that come after any that the batch has."""
    rows = [(batch << 32 | int(chunk["series"][-1]), _pack(chunk, _COLUMNS)) for chunk in _cut(samples)]
    with db.transaction(write=True) as sql:
        sql.executemany("INSERT INTO chunks VALUES (?, ?)", rows)
        sql.execute(
            "UPDATE batches SET bytes = bytes + ?2, first = min(coalesce(first, ?3), ?3),"
            " last = max(coalesce(last, ?4), ?4) WHERE id = ?1",
            (batch, sum(len(chunk) for _, chunk in rows), int(samples["time"].min()), int(samples["time"].max())),
        )


def publish(db: Database, batch: int) -> None:
    db.rows("UPDATE batches SET ready = 1 WHERE id = ?", batch)


def batches(db: Database, where: str = "", *parameters: object) -> list[Batch]:
    """The published batches that have samples."""
    rows = db.rows(f"SELECT first, last, id, columns FROM batches WHERE ready AND bytes {where}", *parameters)
    return list(map(Batch._make, rows))


def read(db: Database, batch: Batch, series: int, *, forecasts: bool = True) -> NDArray[Sample]:
    """The samples of the chunk that holds this series, if any does, with those of the other series in it."""
    key = batch.id << 32 | series
    try:
        rows = db.rows(
            "SELECT data FROM chunks WHERE id BETWEEN ? AND ? LIMIT 1", key, key | 0xFFFFFFFF * bool(batch.columns)
        )
        if not rows:
            return _BLANK[:0]
        if not batch.columns:
            return format1.unpack_chunk(series, rows[0][0])
        names = list(takewhile(lambda name: forecasts or name not in FORECASTS, batch.columns.split()))
        columns = dict(zip(names, packing.unpack(rows[0][0]), strict=forecasts))
    except (zlib.error, struct.error, ValueError, TypeError, StoreError) as error:
        if isinstance(error, StoreError) and error.cause is not Cause.DAMAGED:
            raise
        raise UnreadableError from None
    samples = _BLANK.repeat(len(columns["time"]))
    for name in columns.keys() & _COLUMNS.split():
        _column(samples, name)[:] = columns[name]
    return samples


def remove_series(db: Database, batch: Batch, series: int) -> None:
    with db.transaction(write=True):
        samples = read(db, batch, series)
        if not (own := samples["series"] == series).any():
            return
        key = batch.id << 32 | int(samples["series"][-1])
        freed = db.value("SELECT length(data) FROM chunks WHERE id = ?", key)
        db.rows("DELETE FROM chunks WHERE id = ?", key)
        if len(rest := samples.compress(~own)):
            chunk = _pack(rest, batch.columns or "")
            db.rows("INSERT INTO chunks VALUES (?, ?)", batch.id << 32 | int(rest["series"][-1]), chunk)
            freed -= len(chunk)
        db.rows("UPDATE batches SET bytes = bytes - ? WHERE id = ?", freed, batch.id)


def adopt_orphans(db: Database, age: float) -> None:
    """Make batches for the chunks whose own were lost to damage. They count as measured, which is the safer guess."""
    for batch, size in db.rows(
        "SELECT id >> 32, sum(length(data)) FROM chunks WHERE id >> 32 NOT IN (SELECT id FROM batches) GROUP BY 1"
    ):
        lasts = db.column("SELECT id & 0xFFFFFFFF FROM chunks WHERE id >= ? AND id < ?", batch << 32, (batch + 1) << 32)
        for columns in (_COLUMNS, None):
            with suppress(UnreadableError):
                times = np.concatenate([read(db, Batch(0, 0, batch, columns), last)["time"] for last in lasts]).tolist()
                row = batch, max(times), min(times), max(times), size, age, columns
                db.rows("INSERT OR IGNORE INTO batches VALUES (?, ?, ?, ?, NULL, 0, ?, 1, ?, ?, NULL)", *row)


def drop_batch(db: Database, batch: int) -> None:
    with db.transaction(write=True) as sql:
        sql.execute("DELETE FROM chunks WHERE id >= ? AND id < ?", (batch << 32, (batch + 1) << 32))
        sql.execute("DELETE FROM batches WHERE id = ?", (batch,))

"""Samples packed into compressed per-series chunks, and summed into hourly roll-ups."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from delaycast.records import HOUR, SAMPLE, Records
from delaycast.store.database import Database

_SERIES_BYTES = SAMPLE["series"].itemsize


def _starts(keys: Records) -> Records:
    """Where each run of equal keys begins."""
    return np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))


def pack(samples: Records) -> Iterator[tuple[int, bytes]]:
    """Each series' chunk, from samples grouped by series.

    Times become differences, and the records' first bytes are stored together, then their second bytes, and so on.
    Neighbours then repeat, so the run-length strategy, which is among the cheapest of deflate, is enough.
    """
    samples = samples.copy()
    starts = _starts(samples["series"].astype(np.int64))
    firsts = samples["time"][starts]
    samples["time"][1:] = np.diff(samples["time"])
    samples["time"][starts] = firsts
    columns = samples.view(np.uint8).reshape(len(samples), -1)[:, _SERIES_BYTES:]
    for start, stop in pairwise([*starts.tolist(), len(samples)]):
        deflate = zlib.compressobj(1, wbits=9, memLevel=4, strategy=zlib.Z_RLE)
        yield int(samples["series"][start]), deflate.compress(columns[start:stop].T.tobytes()) + deflate.flush()


def unpack(series: int, chunk: bytes) -> Records:
    planes = np.frombuffer(zlib.decompress(chunk), np.uint8).reshape(SAMPLE.itemsize - _SERIES_BYTES, -1)
    samples = np.empty(planes.shape[1], SAMPLE)
    samples.view(np.uint8).reshape(len(samples), -1)[:, _SERIES_BYTES:] = planes.T
    samples["series"], samples["time"] = series, np.cumsum(samples["time"])
    return samples


def roll_up(samples: Records) -> list[tuple[Any, ...]]:
    """Rows for the hourly table, from samples grouped by series. An hour may get several: they add up."""
    hours, actual = samples["time"] // HOUR, samples["actual"].astype(float)
    starts = _starts(hours + (samples["series"].astype(np.int64) << 32))
    known = ~np.isnan(actual)
    error, naive_error = np.abs(actual - samples["forecast"]), np.abs(actual - samples["naive"])
    scored = ~np.isnan(error + naive_error)
    covered = scored & (samples["lower"] <= actual) & (actual <= samples["upper"])
    columns = (
        hours[starts],
        samples["series"][starts],
        *(np.add.reduceat(column, starts) for column in (known, ~known, np.where(known, actual, 0))),
        np.fmin.reduceat(actual, starts),
        np.fmax.reduceat(actual, starts),
        *(np.add.reduceat(column, starts) for column in (scored, covered)),
        *(np.add.reduceat(np.where(scored, column, 0), starts) for column in (error, naive_error)),
    )
    return list(zip(*(column.tolist() for column in columns), strict=True))


def begin_batch(db: Database, now: int, journal_id: int | None = None, journal_bytes: int = 0) -> int:
    """Nobody sees the batch until it is published."""
    return int(
        db.value(
            "INSERT INTO batches (created, journal_id, journal_bytes) VALUES (?, ?, ?) RETURNING id",
            now,
            journal_id,
            journal_bytes,
        )
    )


def add_part(db: Database, batch: int, samples: Records) -> None:
    """Add samples, grouped by series, in one short transaction. No series may be in two parts of a batch."""
    rows = [(batch << 32 | series, chunk) for series, chunk in pack(samples)]
    with db.transaction(write=True) as sql:
        sql.executemany("INSERT INTO chunks VALUES (?, ?)", rows)
        sql.execute(
            "UPDATE batches SET bytes = bytes + ?2, first = min(coalesce(first, ?3), ?3),"
            " last = max(coalesce(last, ?4), ?4) WHERE id = ?1",
            (batch, sum(len(chunk) for _, chunk in rows), int(samples["time"].min()), int(samples["time"].max())),
        )


def publish(sql: sqlite3.Connection, batches: Iterable[int], hourly: Iterable[tuple[Any, ...]]) -> None:
    """Show batches and add their roll-ups, inside the caller's transaction."""
    sql.executemany("UPDATE batches SET ready = 1 WHERE id = ?", ((batch,) for batch in batches))
    sql.executemany(
        "INSERT INTO hourly VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11) ON CONFLICT DO UPDATE SET"
        " count = count + ?3, lost = lost + ?4, total = total + ?5,"
        " low = coalesce(min(low, ?6), low, ?6), high = coalesce(max(high, ?7), high, ?7),"
        " scored = scored + ?8, covered = covered + ?9, error = error + ?10, naive_error = naive_error + ?11",
        hourly,
    )


def drop_batch(db: Database, batch: int) -> None:
    with db.transaction(write=True) as sql:
        sql.execute("DELETE FROM chunks WHERE id >= ? AND id < ?", (batch << 32, (batch + 1) << 32))
        sql.execute("DELETE FROM batches WHERE id = ?", (batch,))

"""Where roll-ups are kept.

Those that are still growing are kept many series to a row, so that adding to them writes few pages. When its hour is
over each gets a row of its own, in order of series, so that a series' range is read in one sweep. When an hour
expires it is added to its day, which never does.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Ints, run_starts
from delaycast.records import DAY, HOUR, SECOND, Sample
from delaycast.store import format1, histograms, layouts, rollups, spans
from delaycast.store.database import IN_LIST, Database
from delaycast.store.rollups import TOTALS, Rollups

HOURLY_DAYS = 400
BLOCK_SERIES = 256
_LATE_SAMPLES = 120 * SECOND
_EXPIRED_AT_ONCE = 2000
_READ_AT_ONCE = 480
_FIELDS, _PLACES = ", ".join(TOTALS.names or ()), ", ".join("?" * len(TOTALS.names or ()))


def _open(db: Database, block: int) -> tuple[Rollups, Ints]:
    """A block's growing roll-ups, and the run of losses that each of its series has come to. Damage empties them."""
    with suppress(ValueError, TypeError):
        ((name, data, encoded, runs),) = db.rows(
            "SELECT layout, totals, histograms, loss_runs FROM open_rollups WHERE block = ?", block
        )
        totals = layouts.read(db, name, data, TOTALS)
        return Rollups(totals, histograms.decode(encoded, len(totals))), np.frombuffer(runs, np.uint8, BLOCK_SERIES)
    return Rollups(np.zeros(0, TOTALS)), np.zeros(BLOCK_SERIES, np.uint8)


def _keep_open(db: Database, block: int, growing: Rollups, runs: Ints) -> None:
    totals = growing.totals
    span = (int(totals["time"].min()), int(totals["time"].max())) if len(totals) else (None, None)
    blobs = totals.tobytes(), histograms.encode(growing.histograms, len(totals))[0], runs.tobytes()
    db.rows(
        "INSERT OR REPLACE INTO open_rollups VALUES (?, ?, ?, ?, ?, ?, ?)",
        block,
        *span,
        layouts.register(db, TOTALS),
        *blobs,
    )


def extended(
    db: Database, block: int, samples: NDArray[Sample], percentile_seconds: Ints | int
) -> tuple[Rollups, Ints]:
    growing, before = _open(db, block)
    places, after = samples["series"] % BLOCK_SERIES, before.copy()
    runs = rollups.loss_runs(samples, before[places].astype(np.int64))
    after[places] = np.minimum(runs, 255)
    intervals, first = np.zeros(BLOCK_SERIES), block * BLOCK_SERIES
    ids = first + int(places.min(initial=BLOCK_SERIES)), first + int(places.max(initial=0))
    for series, interval in db.rows("SELECT id, interval FROM series WHERE id BETWEEN ? AND ?", *ids):
        intervals[series - first] = interval
    new = rollups.summarise(samples, runs, percentile_seconds, spans.of_samples(samples, intervals[places]))
    return rollups.merge([growing, new]), after


def add_samples(db: Database, samples: NDArray[Sample], percentile_seconds: Ints) -> None:
    """Add the daemon's next samples of one block of series, sorted by series and time."""
    block = int(samples["series"][0]) // BLOCK_SERIES
    _keep_open(db, block, *extended(db, block, samples, percentile_seconds))


def close_hours(db: Database, now: int, age: float) -> bool:
    """Give one block's roll-ups of hours other than this one their own rows. False if no block had any."""
    first, last = (now - _LATE_SAMPLES) // HOUR * HOUR, now // HOUR * HOUR + 2 * HOUR
    block = db.value("SELECT block FROM open_rollups WHERE earliest < ? OR latest >= ? LIMIT 1", first, last)
    if block is None:
        return False
    with db.transaction(write=True):
        growing, runs = _open(db, block)
        current = (first <= growing.totals["time"]) & (growing.totals["time"] < last)
        add(db, rollups.merge([growing.where(~current)], HOUR), age + HOURLY_DAYS * DAY / SECOND)
        _keep_open(db, block, growing.where(current), runs)
    return True


def _rollups(rows: list[Any]) -> Rollups:
    """From rows of the totals and the histogram. A damaged histogram leaves its percentiles unknown."""
    totals, blobs = np.array([row[:-1] for row in rows], TOTALS), [row[-1] for row in rows]
    try:
        return Rollups(totals, histograms.decode(b"".join(blobs), len(rows)))
    except (ValueError, TypeError):
        if len(rows) > 1:
            return rollups.merge([_rollups([row]) for row in rows])
        return Rollups(totals).without_percentiles()


def add(db: Database, new: Rollups, expires: Ints | float | None, *, imported: bool = False) -> None:
    """Add roll-ups of one period to any that are stored. Call it in a transaction."""
    totals, rows = new.totals, []
    for start, stop in pairwise([*run_starts(totals["series"]).tolist(), len(totals)]):
        own = *totals[["series", "period"]][start].tolist(), json.dumps(totals["time"][start:stop].tolist())
        where = f"series = ? AND period = ? AND time {IN_LIST} AND imported = ?"
        rows += db.rows(f"SELECT {_FIELDS}, histogram FROM rollups WHERE {where}", *own, imported)
    merged = rollups.merge([_rollups(rows), new])
    encoded, ends = histograms.encode(merged.histograms, len(totals))
    columns = merged.totals.tolist(), np.broadcast_to(expires, len(totals)).tolist(), pairwise([0, *ends])  # type: ignore[arg-type]
    with db.transaction(write=True) as sql:
        sql.executemany(
            f"INSERT OR REPLACE INTO rollups ({_FIELDS}, imported, expires, histogram) VALUES ({_PLACES}, ?, ?, ?)",
            (
                (*row, imported, expiry and round(expiry), encoded[start:stop])
                for row, expiry, (start, stop) in zip(*columns, strict=True)
            ),
        )


def expire_hours(db: Database, age: float) -> bool:
    """Add some of the hours that have expired to their days. False if there were none."""
    where = "expires < ? ORDER BY expires LIMIT ?"
    if not (db.rows(f"SELECT 1 FROM rollups WHERE {where}", age, 1) or format1.has_expired_hours(db, age)):
        return False
    with db.transaction(write=True) as sql:
        rows = db.rows(f"SELECT imported, {_FIELDS}, histogram FROM rollups WHERE {where}", age, _EXPIRED_AT_ONCE)
        key = "imported = ? AND time = ? AND series = ? AND period = ?"
        sql.executemany(f"DELETE FROM rollups WHERE {key}", (row[:4] for row in rows))
        measured, imported = (_rollups([row[1:] for row in rows if row[0] == mark]) for mark in (0, 1))
        add(db, rollups.merge([measured, format1.take_expired_hours(db, age, _EXPIRED_AT_ONCE)], DAY), None)
        add(db, rollups.merge([imported], DAY), None, imported=True)
    return True


def read(
    db: Database,
    series: int,
    since: int,
    until: int,
    period: int,
    newest: NDArray[Sample],
    percentile_seconds: int,
    imports: bool,
) -> Rollups:
    """A series' hours or days that begin from `since` to `until`, with `newest`, its samples that are not compacted."""
    since, until = since + -since % period, until - until % period + period
    with db.transaction():
        parts = [format1.hours(db, series, since, until)]
        for kept in {HOUR, period}:
            where = "series = ? AND period = ? AND time >= ? AND time < ? AND imported <= ?"
            rows = db.rows(
                f"SELECT {_FIELDS}, histogram FROM rollups WHERE {where}", series, kept // SECOND, since, until, imports
            )
            # A year's bins at once would take several times as long, for want of cache.
            pieces = (_rollups(rows[at : at + _READ_AT_ONCE]) for at in range(0, len(rows), _READ_AT_ONCE))
            parts += (rollups.merge([piece], period) for piece in pieces)
        growing = extended(db, series // BLOCK_SERIES, newest, percentile_seconds)[0]
    times = growing.totals["time"]
    return rollups.merge(
        [*parts, growing.where((growing.totals["series"] == series) & (since <= times) & (times < until))], period
    )


def expired_days(db: Database, series: int, since: int, until: int) -> Rollups:
    """What has been added to the days that overlap the time from `since` up to `until`."""
    where = f"series = ? AND period = {DAY // SECOND} AND time > ? AND time < ?"
    rows = db.rows(f"SELECT {_FIELDS}, histogram FROM rollups WHERE {where}", series, since - DAY, until)
    return rollups.merge([_rollups(rows)])


def samples_ever(db: Database, series: int) -> int:
    """About how many samples the series has had."""
    own = db.value("SELECT total(sent) FROM rollups WHERE series = ?", series)
    return int(own + format1.hours(db, series, -(1 << 62), 1 << 62).totals["sent"].sum())


def remove(db: Database, ids: Iterable[int]) -> None:
    """Call it in a transaction."""
    for series in ids:
        db.rows("DELETE FROM rollups WHERE series = ?", series)
        format1.remove_hours(db, series)
        growing, runs = _open(db, series // BLOCK_SERIES)
        if (own := growing.totals["series"] == series).any():
            _keep_open(db, series // BLOCK_SERIES, growing.where(~own), runs)

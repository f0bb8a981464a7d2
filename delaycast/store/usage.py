"""How busy links have been: each day's peak, and the 95th percentile of the last 30 days.

A year of a thousand series is nine million hours, too many to bring into Python. So SQLite finds each day's busiest
hour, and rows are fetched only for the percentile and where the history is coarser or finer than hours.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.periods import SHOWS_HOURS
from delaycast.records import DAY, HOUR, SAMPLE, SECOND, Floats, Ints, Sample, joined, run_starts
from delaycast.series import TRAFFIC, Series
from delaycast.store import histograms, journal, rollup_tables, rollups
from delaycast.store.database import IN_LIST, Database
from delaycast.store.histograms import Histograms
from delaycast.store.rollup_tables import BLOCK_SERIES
from delaycast.store.rollups import Rollups

DAYS = 157 * 7
"""How many are read: three years, in whole weeks."""
SPANS = (3600, SHOWS_HOURS, 86400)
"""A day's peak is its highest mean over each of these seconds, as far as the history is fine enough."""
PERCENTILE_DAYS = 30
_OVERLAP = 56 * DAY
_SLOT = 300 * SECOND
_FILLED = 0.6
"""A mean over one of SPANS needs history for this share of it."""
_NEGLIGIBLE_SHARE = 0.02
_OLD_HOURS_AT_ONCE = 1000
_ROW = np.dtype([("time", np.int64), ("seconds", np.int64), ("value", float)])


class _Table(NamedTuple):
    """SQL for some of the means of series ?1."""

    rows: str
    seconds: str
    mean: str


_HOURS = _Table("rollups WHERE series = ?1 AND period = 3600", "period", "total / sent")
_DAYS = _Table("rollups WHERE series = ?1 AND period = 86400", "period", "total / sent")
_COARSE = _Table("coarse WHERE series = ?1", "seconds", "value")


class Usage(NamedTuple):
    series: Series
    end: int
    """When its history ends, or 0 if it has none."""
    midnight: int
    """The end of its last whole UTC day."""
    peaks: Floats
    """`[span, day]`, up to that. NaN is unknown."""
    p95: float
    p95_seconds: int
    """The length of the longest means that the percentile rests on."""


def read(db: Database, series: Sequence[Series], now: int) -> Iterator[Usage]:
    """In order of id. What is stamped after `now` is ignored."""
    with db.transaction():
        newest = joined((entry.records for entry in journal.samples(db, [TRAFFIC.name])), SAMPLE)
        compacted = journal.compacted(db)
    for block, members in groupby(sorted(series, key=lambda one: one.id), lambda one: one.id // BLOCK_SERIES):
        with db.transaction():
            # If it has been compacted since, the growing roll-ups have it.
            growing = _growing(db, block, newest if journal.compacted(db) == compacted else newest[:0])
        old_hours, old_means = _format_1(db, block)
        for one in members:
            own = growing.where((growing.totals["series"] == one.id) & (growing.totals["time"] <= now))
            means = old_means[one.id % BLOCK_SERIES]
            known = ~np.isnan(means) & (old_hours <= now)
            with db.transaction():
                usage = _Reader(db, one, _rows(old_hours[known], 3600, means[known]), own).usage(now)
            yield usage


def _rows(times: Ints, seconds: int, means: Floats) -> NDArray[np.void]:
    rows = np.empty(len(times), _ROW)
    rows["time"], rows["seconds"], rows["value"] = times, seconds, means
    return rows


def _growing(db: Database, block: int, newest: NDArray[Sample]) -> Rollups:
    """A block's hours that have no rows of their own yet."""
    samples = newest.compress(newest["series"] // BLOCK_SERIES == block)
    samples = samples.take(np.lexsort((samples["time"], samples["series"])))
    return rollups.merge([rollup_tables.extended(db, block, samples, TRAFFIC.percentile_seconds)[0]], HOUR)


def _format_1(db: Database, block: int) -> tuple[Ints, Floats]:
    """The hours that format 1 left of a block, and their means `[series, hour]`, in whole bit/s.

    That table is in order of time, so it is read an hour at a time, as a list of means whose low bits are the series.
    """
    hours: list[int] = []
    columns = []
    first = db.value("SELECT min(hour) FROM hourly") if db.get("migrated") is not None else None
    while first is not None:
        for hour, listed in db.rows(
            f"SELECT hour, group_concat(CAST(total / count AS INT) * {BLOCK_SERIES} + series - ?1) FROM hourly"
            f" WHERE hour {IN_LIST.replace('?', '?2')} AND series >= ?1 AND series < ?1 + {BLOCK_SERIES} GROUP BY hour",
            block * BLOCK_SERIES,
            json.dumps(list(range(first, first + _OLD_HOURS_AT_ONCE))),
        ):
            means, places = np.divmod(np.fromstring(listed or "", np.int64, sep=","), BLOCK_SERIES)
            hours.append(hour)
            columns.append(np.full(BLOCK_SERIES, np.nan, np.float32))
            columns[-1][places] = means
        first = db.value("SELECT min(hour) FROM hourly WHERE hour >= ?", first + _OLD_HOURS_AT_ONCE)
    return np.array(hours, np.int64) * HOUR, np.array(columns).reshape(-1, BLOCK_SERIES).T


class _Reader:
    """Of one series, given its hours from format 1 and those that are still growing."""

    def __init__(self, db: Database, series: Series, old: NDArray[np.void], growing: Rollups) -> None:
        self._db, self._series, self._old, self._growing = db, series, old, growing
        self._held = joined([old, _rows(growing.totals["time"], 3600, growing.means())], _ROW)
        self._tables: dict[_Table, int] = {}
        """Those that have any of its history, with when that ends."""

    def usage(self, now: int) -> Usage:
        for table in (_HOURS, _DAYS, _COARSE):
            last = (
                f"SELECT time + {table.seconds} * {SECOND} FROM {table.rows} AND time <= ?2 ORDER BY time DESC LIMIT 1"
            )
            if end := self._db.value(last, self._series.id, now):
                self._tables[table] = end
        end = min(max([int(self._held["time"].max(initial=-HOUR)) + HOUR, *self._tables.values()]), now)
        midnight = (end + HOUR) // DAY * DAY
        return Usage(self._series, end, midnight, self._peaks(midnight - DAYS * DAY), *self._percentile(end))

    def _fetch(self, table: _Table, since: int, until: int, longest: int = SPANS[-1]) -> NDArray[np.void]:
        if table not in self._tables:
            return np.zeros(0, _ROW)
        where = f"time >= ?2 AND time < ?3 AND {table.seconds} <= {longest} AND {table.mean} NOT NULL"
        sql = f"SELECT time, {table.seconds}, {table.mean} FROM {table.rows} AND {where}"
        return np.array(self._db.rows(sql, self._series.id, since, until), _ROW)

    def _peaks(self, start: int) -> Floats:
        peaks, starts = np.full((len(SPANS), DAYS), np.nan), start + np.arange(DAYS) * DAY
        peaks[0], uneven = _daily(self._held, start, 3600), np.zeros(DAYS, bool)
        for table, end in self._tables.items():
            sql = f"SELECT time, {table.seconds} FROM {table.rows} ORDER BY time LIMIT 1"
            ((first, seconds),) = self._db.rows(sql, self._series.id)
            days = (first < starts + DAY) & (starts < end)
            if seconds == 3600:
                hours = table.rows + " AND seconds = 3600" * (table is _COARSE)
                highest = self._each_day(f"SELECT max({table.mean}) FROM {hours}", starts[days])
                peaks[0, days] = np.fmax(peaks[0, days], highest)
                days &= np.isnan(peaks[0]) & (table is _COARSE)
                days[days] = self._each_day(f"SELECT 1 FROM {table.rows}", starts[days]) == 1
            uneven |= days
        if uneven.any():
            # Some days on either side show how the peaks of one span compare with those of another.
            since, until = int(starts[uneven][0]) - _OVERLAP, int(starts[uneven][-1]) + DAY + _OVERLAP
            means = joined([self._held, *(self._fetch(table, since, until) for table in self._tables)], _ROW)
            peaks = np.fmax(peaks, [_daily(means, start, span) for span in SPANS])
        return peaks

    def _each_day(self, select: str, starts: Ints) -> Floats:
        """What it selects from the rows of each of these days, or NaN."""
        if not len(starts):
            return np.zeros(0)
        sql = f"SELECT ({select} AND time >= day.value AND time < day.value + {DAY}) FROM json_each(?2) AS day"
        return np.array(self._db.column(sql, self._series.id, json.dumps(starts.tolist())), float)

    def _percentile(self, end: int) -> tuple[float, int]:
        """Each moment counts once, with the shortest mean that there is of it."""
        since = (end - PERCENTILE_DAYS * DAY) // HOUR * HOUR
        recent = self._series.id, since, end
        where = "series = ?1 AND period IN (3600, 86400) AND time >= ?2 AND time < ?3 AND outages NOT NULL"
        blobs = self._db.column(f"SELECT histogram FROM rollups WHERE {where}", *recent)
        means = [self._old.compress(self._old["time"] >= since)]
        try:
            stored = histograms.decode(b"".join(blobs), len(blobs))
        except (ValueError, TypeError):
            stored, blobs = histograms.decode(b"", 0), []
            means.append(self._fetch(_HOURS, since, end))
        growing = self._growing.where(self._growing.totals["time"] >= since)
        shortest = max(TRAFFIC.percentile_seconds, round(self._series.interval))
        parts = [(shortest, part.bins, part.counts) for part in (stored, growing.histograms)]

        rows = joined([*means, self._fetch(_COARSE, since, end, SHOWS_HOURS)], _ROW)
        if len(rows):
            taken = np.zeros(-(-(end - since) // _SLOT) + SHOWS_HOURS * SECOND // _SLOT + 1, bool)
            sampled = self._db.rows(f"SELECT time, period, 0 FROM rollups WHERE {where}", *recent) if blobs else []
            for own in (np.array(sampled, _ROW), _rows(growing.totals["time"], 3600, growing.means())):
                _take(taken, own, since)
            for seconds in np.unique(rows["seconds"]).tolist():
                own = rows.compress(rows["seconds"] == seconds)
                own = own.compress(~taken[(own["time"] + seconds * SECOND // 2 - since) // _SLOT])
                _take(taken, own, since)
                parts.append((seconds, *histograms.of_values(np.zeros(len(own), int), own["value"])[1:]))

        weights = np.bincount(
            np.concatenate([bins for _, bins, _ in parts]),
            np.concatenate([counts * seconds for seconds, _, counts in parts]),
        )
        filled = np.flatnonzero(weights)
        p95 = histograms.quantiles(Histograms(np.zeros_like(filled), filled, weights[filled].astype(np.int64)), 1, 0.95)
        least = _NEGLIGIBLE_SHARE * weights.sum()
        return float(p95[0]), max(
            (seconds for seconds, _, counts in parts if counts.sum() * seconds > least), default=0
        )


def _take(taken: NDArray[np.bool_], means: NDArray[np.void], since: int) -> None:
    """Mark the five-minute slots, counted from `since`, that these means cover."""
    starts, ends = (means["time"] - since) // _SLOT, (means["time"] + means["seconds"] * SECOND - since) // _SLOT
    changes = (
        np.bincount(starts, minlength=len(taken))[: len(taken)] - np.bincount(ends, minlength=len(taken))[: len(taken)]
    )
    taken |= changes.cumsum() > 0


def _daily(means: NDArray[np.void], start: int, span: int) -> Floats:
    """Each day's highest mean over `span` seconds.

    Means of different lengths may overlap, so each span is made from the one length that covers the most of it.
    """
    peaks, each = np.full(DAYS, np.nan), DAY // (span * SECOND)
    places = (means["time"] + means["seconds"] * (SECOND // 2) - start) // (span * SECOND)
    usable = (means["seconds"] <= span) & (places >= 0) & (places < DAYS * each)
    if not usable.any():
        return peaks
    places, seconds, values = places[usable], means["seconds"][usable], means["value"][usable]
    first = int(places.min()) // each
    places -= first * each
    best, filled = np.full((DAYS - first) * each, np.nan), np.full((DAYS - first) * each, _FILLED * span)
    for length in np.unique(seconds[run_starts(seconds)]).tolist():
        own = seconds == length
        counts = np.bincount(places[own])
        better = np.flatnonzero(counts * length > filled[: len(counts)])
        best[better] = np.bincount(places[own], values[own])[better] / counts[better]
        filled[better] = counts[better] * length
    peaks[first:] = np.fmax.reduce(best.reshape(-1, each), axis=1)
    return peaks

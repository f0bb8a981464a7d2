"""How busy links have been: each day's peak, and the 95th percentile of the last 30 days.

A year of a thousand series is nine million hours, too many to bring into Python. So SQLite finds each day's busiest
hour, and what must be fetched comes as lists of whole numbers, which cost far less than rows. Rates are therefore
in whole bit/s.
"""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats, Ints, joined
from delaycast.periods import SHOWS_HOURS
from delaycast.records import DAY, HOUR, SAMPLE, SECOND, Sample
from delaycast.series import TRAFFIC, Series
from delaycast.store import histograms, journal, rollup_tables, rollups
from delaycast.store.database import Database
from delaycast.store.histograms import Histograms
from delaycast.store.rollup_tables import BLOCK_SERIES
from delaycast.store.rollups import Rollups

DAYS = 157 * 7
"""How many are read: three years, in whole weeks."""
SPANS = (3600, SHOWS_HOURS, 86400)
"""A day's peak is its highest mean over each of these seconds, as far as the history is fine enough."""
PERCENTILE_DAYS = 30
_OVERLAP = 56 * DAY
_FILLED = 0.6
"""A mean over one of SPANS needs history for this share of it."""
_NEGLIGIBLE_SHARE = 0.02
_OLD_HOURS_AT_ONCE = 1000
_THREADS = 2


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
    today: float = np.nan
    """The busiest hour since `midnight`."""


class _Means(NamedTuple):
    """Each is over the `seconds` from its time."""

    seconds: int
    times: Ints
    values: Floats

    def between(self, since: int, until: int) -> "_Means":
        chosen = (since <= self.times) & (self.times < until)
        return _Means(self.seconds, self.times[chosen], self.values[chosen])


class _Table(NamedTuple):
    """SQL for some of the means of series ?1."""

    rows: str
    seconds: str
    mean: str


_HOURS = _Table("rollups WHERE series = ?1 AND period = 3600", "period", "total / sent")
_DAYS = _Table("rollups WHERE series = ?1 AND period = 86400", "period", "total / sent")
_COARSE = _Table("coarse WHERE series = ?1", "seconds", "value")


def read(db: Database, series: Sequence[Series], now: int) -> list[Usage]:
    """In order of id. What is stamped after `now` is ignored."""
    with db.transaction():
        newest = joined((entry.records for entry in journal.samples(db, [TRAFFIC.name])), SAMPLE)
        compacted = journal.compacted(db)

    def read_block(members: list[Series]) -> list[Usage]:
        with Database(db.folder) as own:
            # Each page is read once, so a larger cache would only crowd the processor's.
            own.rows("PRAGMA cache_size = -100")
            with own.transaction():
                # If the journal has been compacted since, the growing roll-ups have what it had.
                samples = newest if journal.compacted(own) == compacted else newest[:0]
                growing = _growing(own, members[0].id // BLOCK_SERIES, samples, now)
            hours, means = _format_1(own, members[0].id, members[-1].id, now)
            found = []
            for one in members:
                known = ~np.isnan(row := means[one.id % BLOCK_SERIES])
                old, new = _Means(3600, hours[known], row[known]), growing.where(growing.totals["series"] == one.id)
                with own.transaction():
                    found.append(_Reader(own, one, old, new).usage(now))
        return found

    blocks = groupby(sorted(series, key=lambda one: one.id), lambda one: one.id // BLOCK_SERIES)
    # Most of the time is SQLite's, which needs no GIL.
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(chain.from_iterable(pool.map(read_block, [list(members) for _, members in blocks])))


def _numbers(listed: str | None) -> Ints:
    return np.fromstring(listed or "", np.int64, sep=",")


def _growing(db: Database, block: int, newest: NDArray[Sample], now: int) -> Rollups:
    """A block's hours that have no rows of their own yet."""
    samples = newest.compress(newest["series"] // BLOCK_SERIES == block)
    samples = samples.take(np.lexsort((samples["time"], samples["series"])))
    hours = rollups.merge([rollup_tables.extended(db, block, samples, TRAFFIC.percentile_seconds)[0]], HOUR)
    return hours.where(hours.totals["time"] <= now)


def _format_1(db: Database, first: int, last: int, now: int) -> tuple[Ints, Floats]:
    """The hours that format 1 left of the series from `first` to `last`, and their means `[place in block, hour]`.

    That table is in order of time, so it is read by the hour, as a list of means whose low bits are the series.
    """
    packed = f"CAST(total / count AS INT) * {BLOCK_SERIES} + series % {BLOCK_SERIES}"
    select = f"SELECT group_concat({packed}) FROM hourly WHERE hour = value AND series BETWEEN {first} AND {last}"
    hours, columns = [], []
    start = db.value("SELECT min(hour) FROM hourly") if db.get("migrated") is not None else None
    while start is not None and start * HOUR <= now:
        wanted = list(range(start, min(start + _OLD_HOURS_AT_ONCE, now // HOUR + 1)))
        for hour, listed in db.rows(f"SELECT value, ({select}) FROM json_each(?)", json.dumps(wanted)):
            if listed:
                means, places = np.divmod(_numbers(listed), BLOCK_SERIES)
                hours.append(hour)
                columns.append(np.full(BLOCK_SERIES, np.nan, np.float32))
                columns[-1][places] = means
        start = db.value("SELECT min(hour) FROM hourly WHERE hour > ?", wanted[-1])
    return np.array(hours, np.int64) * HOUR, np.reshape(columns, (-1, BLOCK_SERIES)).T.copy()


@lru_cache(maxsize=16)
def _day_list(first: int, count: int) -> str:
    return json.dumps(list(range(first, first + count * DAY, DAY)))


class _Reader:
    """Of one series, given its hours from format 1 and those that are still growing."""

    def __init__(self, db: Database, series: Series, old: _Means, growing: Rollups) -> None:
        self._db, self._series, self._old, self._growing = db, series, old, growing
        self._new = _Means(3600, growing.totals["time"], growing.means())
        self._ends: dict[_Table, int] = {}
        """The tables that have any of its history, with when that ends."""
        self._fetched: dict[_Table, tuple[int, int, list[_Means]]] = {}

    def usage(self, now: int) -> Usage:
        for table in (_HOURS, _DAYS, _COARSE):
            last = f"FROM {table.rows} AND time <= ?2 ORDER BY time DESC LIMIT 1"
            if end := self._db.value(f"SELECT time + {table.seconds} * {SECOND} {last}", self._series.id, now):
                self._ends[table] = end
        held = (int(means.times.max(initial=-HOUR)) + HOUR for means in (self._old, self._new))
        end = min(max(*held, *self._ends.values()), now)
        midnight = (end + HOUR) // DAY * DAY
        # The oldest day gives its place to today.
        peaks = np.roll(self._peaks(midnight - (DAYS - 1) * DAY, now), 1, axis=1)
        today, peaks[:, 0] = float(peaks[0, 0]), np.nan
        return Usage(self._series, end, midnight, peaks, *self._percentile(end), today)

    def _fetch(self, table: _Table, since: int, until: int) -> list[_Means]:
        """The means that begin in that range, by their length."""
        if table not in self._ends:
            return []
        first, last, found = self._fetched.get(table, (0, 0, []))
        if not first <= since <= until <= last:
            columns = f"time / {SECOND}", table.seconds, f"CAST({table.mean} AS INT)"
            lists = ", ".join(f"group_concat({column})" for column in columns)
            sql = f"SELECT {lists} FROM {table.rows} AND time >= ?2 AND time < ?3 AND {table.mean} NOT NULL"
            times, seconds, values = map(_numbers, self._db.rows(sql, self._series.id, since, until)[0])
            times, rates = times * SECOND, values.astype(float)
            lengths = np.unique(seconds).tolist()
            found = [_Means(length, times[seconds == length], rates[seconds == length]) for length in lengths]
            self._fetched[table] = since, until, found
        return [means.between(since, until) for means in found]

    def _peaks(self, start: int, now: int) -> Floats:
        peaks, starts = np.full((len(SPANS), DAYS), np.nan), start + np.arange(DAYS) * DAY
        held = [self._old, self._new.between(start, now - HOUR + 1)]
        peaks[0], uneven = _daily(held, start, 3600), np.zeros(DAYS, bool)
        for table, end in self._ends.items():
            sql = f"SELECT time, {table.seconds} FROM {table.rows} ORDER BY time LIMIT 1"
            ((first, seconds),) = self._db.rows(sql, self._series.id)
            days = (first < starts + DAY) & (starts < end)
            if seconds == 3600 and days.any():
                hours = table.rows + " AND seconds = 3600" * (table is _COARSE)
                listed = _day_list(int(starts[days][0]), int(days.sum()))
                highest = self._each_day(f"SELECT CAST(max({table.mean}) AS INT) FROM {hours}", listed)
                peaks[0, days] = np.fmax(peaks[0, days], highest)
                days &= np.isnan(peaks[0]) & (table is _COARSE)
                days[days] = self._each_day(f"SELECT 1 FROM {table.rows}", json.dumps(starts[days].tolist())) == 1
            uneven |= days
        if uneven.any():
            # Some days on either side show how the peaks of one span compare with those of another.
            since, until = int(starts[uneven][0]) - _OVERLAP, int(starts[uneven][-1]) + DAY + _OVERLAP
            means = [*held, *(means for table in self._ends for means in self._fetch(table, since, until))]
            peaks = np.fmax(peaks, [_daily(means, start, span) for span in SPANS])
        return peaks

    def _each_day(self, select: str, starts: str) -> Floats:
        """The number that it selects from the rows of each day in a JSON list, or NaN."""
        one = f"{select} AND time BETWEEN day.value AND day.value + {DAY - 1}"
        sql = f"SELECT group_concat(ifnull(({one}), -1)) FROM json_each(?2) AS day"
        numbers = _numbers(self._db.value(sql, self._series.id, starts))
        return np.where(numbers < 0, np.nan, numbers)

    def _percentile(self, end: int) -> tuple[float, int]:
        """Each moment counts once: by its five-minute mean or, if it has none, by the shortest that there is."""
        since = (end - PERCENTILE_DAYS * DAY) // HOUR * HOUR
        where = f"series = {self._series.id} AND period IN (3600, 86400) AND time >= {since} AND time < {end}"
        blobs = "group_concat(iif(outages IS NULL, '', hex(histogram)), '')"
        ((rows, count, data),) = self._db.rows(f"SELECT count(*), count(outages), {blobs} FROM rollups WHERE {where}")
        binned = [self._growing.where(self._new.times >= since).histograms]
        try:
            binned += [histograms.decode(bytes.fromhex(data), count)] if count else []
        except ValueError:
            count = 0
        parts = [(self._seconds_each(part), part) for part in binned]
        # Hours whose histogram is unknown or damaged still have their means.
        means = [self._old.between(since, end), *(self._fetch(_HOURS, since, end) if count < rows else ())]
        means += self._fetch(_COARSE, since, end)
        if means := [one for one in means if len(one.times) and one.seconds <= SHOWS_HOURS]:
            sampled = [self._new.between(since, end)]
            for period in (3600, 86400) if count else ():
                sql = f"SELECT group_concat(time) FROM rollups WHERE {where} AND period = {period} AND outages NOT NULL"
                sampled.append(_Means(period, times := _numbers(self._db.value(sql)), np.zeros(len(times))))
            parts += [
                (own.seconds, histograms.of_values(np.zeros(len(own.times), int), own.values))
                for own in _uncovered(means, sampled)
            ]
        return weighted_percentile(parts)

    def _seconds_each(self, binned: Histograms) -> int:
        """How long the means in these hours' histograms are: five minutes, unless polls are further apart."""
        if self._series.interval <= TRAFFIC.percentile_seconds:
            return TRAFFIC.percentile_seconds
        most = int(np.bincount(binned.owners, binned.counts).max(initial=1))
        return max(min(3600 // most, round(self._series.interval)), TRAFFIC.percentile_seconds)


def _uncovered(means: list[_Means], taken: list[_Means]) -> Iterator[_Means]:
    """Those of the means whose middle lies in no shorter one, nor in any that is `taken`."""
    for own in sorted(means, key=lambda one: one.seconds):
        middles, free = own.times + own.seconds * SECOND // 2, np.ones(len(own.times), bool)
        for other in taken:
            times = np.sort(other.times)
            free &= times.searchsorted(middles, "right") == times.searchsorted(
                middles - other.seconds * SECOND, "right"
            )
        taken = [*taken, own]
        yield _Means(own.seconds, own.times[free], own.values[free])


def weighted_percentile(parts: list[tuple[int, Histograms]]) -> tuple[float, int]:
    """From histograms of means over so many seconds: their 95th percentile, and the longest that matter to it."""
    weights = [part.counts * seconds for seconds, part in parts]
    summed = np.bincount(np.concatenate([part.bins for _, part in parts]), np.concatenate(weights)).astype(np.int64)
    bins = np.flatnonzero(summed)
    (p95,) = histograms.quantiles(Histograms(np.zeros_like(bins), bins, summed[bins]), 1, 0.95)
    least = _NEGLIGIBLE_SHARE * summed.sum()
    lengths = (seconds for (seconds, _), own in zip(parts, weights, strict=True) if own.sum() > least)
    return float(p95), max(lengths, default=0)


def _daily(means: list[_Means], start: int, span: int) -> Floats:
    """Each day's highest mean over `span` seconds.

    Means of different lengths may overlap, so each span is made from the one length that covers the most of it.
    """
    peaks, each, placed = np.full(DAYS, np.nan), DAY // (span * SECOND), []
    for own in means:
        if own.seconds <= span and len(own.times):
            places = (own.times + (own.seconds * SECOND // 2 - start)) // (span * SECOND)
            if (inside := (places >= 0) & (places < DAYS * each)).any():
                placed.append((own.seconds, places[inside], own.values[inside]))
    if not placed:
        return peaks
    first = min(int(places.min()) for _, places, _ in placed) // each
    best, filled = np.full((DAYS - first) * each, np.nan), np.full((DAYS - first) * each, _FILLED * span)
    for seconds, places, values in placed:
        counts = np.bincount(places := places - first * each)
        better = np.flatnonzero(counts * seconds > filled[: len(counts)])
        best[better], filled[better] = np.bincount(places, values)[better] / counts[better], counts[better] * seconds
    peaks[first:] = np.fmax.reduce(best.reshape(-1, each), axis=1)
    return peaks

"""Reading a series' past: samples, roll-ups and events."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Ints, joined
from delaycast.periods import PERIOD, SHOWS_HOURS, Period
from delaycast.records import EVENT, HOUR, SAMPLE, SECOND, EventRecord, Sample
from delaycast.series import Metric, Series
from delaycast.store import chunks, coarse, journal, overview, rollup_tables, tail
from delaycast.store.chunks import Batch, UnreadableError
from delaycast.store.database import Database
from delaycast.store.overview import Overview
from delaycast.store.rollups import Rollups

EARLIEST, LATEST = -(2**61), 2**61
_WORTH_KEEPING = 4
_WEEK_HOURS = 168
_PERIODS = {
    "rollups WHERE series = ? AND period = 3600": "period",
    "rollups WHERE series = ? AND period = 86400": "period",
    "coarse WHERE series = ?": "seconds",
}


def in_order(parts: list[NDArray[Sample]]) -> NDArray[Sample]:
    samples = joined(parts, SAMPLE)
    return samples.take(np.argsort(samples["time"], kind="stable"))


class History:
    """One metric's samples as they stood at one moment. Chunks are fetched later, one by one, so as to pin no WAL."""

    def __init__(
        self, db: Database, metric: Metric, *, imports: bool = True, only: Sequence[int] = (), forecasts: bool = True
    ) -> None:
        """Without `imports` it has only what was measured, and format 1's roll-ups, which are of both.

        If `only` a few series will be asked for, naming them saves holding the others' newest samples.
        Without `forecasts`, samples are read in half the time, and may lack theirs.
        """
        self._forecasts = forecasts
        self._db, self._metric, self._imports, self._only = db, metric, imports, only
        self.unreadable: list[tuple[int, int]] = []
        """The first and last times of each damaged stretch that has been skipped."""
        self._held: dict[int, NDArray[Sample]] = {}
        self._read_journal()

    def _read_journal(self) -> None:
        with self._db.transaction():
            self._compacted = journal.compacted(self._db)
            self._batches = chunks.batches(self._db, "AND (? OR imported IS NULL) ORDER BY first", self._imports)
            self._tail, self._exact = tail.read(self._db, self._metric, self._only)
        self.__dict__.pop("_index", None)
        self.end = max([int(self._tail["time"].max(initial=EARLIEST)), *(batch.last for batch in self._batches)])
        """The time of the newest sample, or later."""

    @cached_property
    def _index(self) -> tuple[Ints, Ints]:
        order = np.argsort(self._tail["series"], kind="stable")
        return order, self._tail["series"][order].astype(np.int64)

    def _places(self, series: int) -> Ints:
        order, ids = self._index
        return order[np.searchsorted(ids, series) : np.searchsorted(ids, series, "right")]

    def _recent(self, series: int) -> NDArray[Sample]:
        """Its samples in the journal, as they will be once they are in a chunk."""
        places = self._places(series)
        old, new = self._tail.take(places[places < self._exact]), self._tail.take(places[places >= self._exact])
        return joined([old, chunks.rounded(new)], SAMPLE)

    def _stored(self, batch: Batch, series: int) -> NDArray[Sample]:
        samples = self._held.get(batch.id)
        if samples is None or not samples["series"][0] <= series <= samples["series"][-1]:
            try:
                samples = chunks.read(self._db, batch, series, forecasts=self._forecasts)
            except UnreadableError:
                self.unreadable.append((batch.first, batch.last))
                return self._tail[:0]
            # Whoever reads one series often goes on to the next.
            if len(samples) and samples["series"][-1] >= series + _WORTH_KEEPING:
                self._held[batch.id] = samples
        return samples.compress(samples["series"] == series)

    def batches_between(self, since: int, until: int) -> int:
        """How many chunks it takes to read a series' measured samples in that range."""
        return sum(batch.last >= since and batch.first <= until for batch in self._batches)

    def stream(self, series: int, since: int = EARLIEST, until: int = LATEST) -> Iterator[NDArray[Sample]]:
        """Samples in time order, a piece at a time. Batches overlap where there was an import or a clock step."""
        recent = self._recent(series)
        sources = [batch for batch in self._batches if batch.last >= since and batch.first <= until]
        sources = sorted([*sources, Batch(int(recent["time"].min(initial=LATEST)), LATEST, 0, None)])
        held = [recent[:0]]
        for batch, following in zip(sources, [*(batch.first for batch in sources[1:]), LATEST], strict=True):
            samples = in_order([*held, self._stored(batch, series) if batch.id else recent])
            start, stop = np.searchsorted(samples["time"], (since, min(following, until + 1)))
            held = [samples[stop:]]
            if start < stop:
                yield samples[start:stop]

    def samples(self, series: int, since: int = EARLIEST, until: int = LATEST) -> NDArray[Sample]:
        return in_order(list(self.stream(series, since, until)))

    def last_samples(self, series: Series, count: int, since: int = EARLIEST) -> NDArray[Sample]:
        """The `count` samples, from `since` on, that are newest."""
        parts = [self._recent(series.id)]
        found = len(parts[0])
        for batch in sorted(self._batches, key=lambda batch: -batch.last):
            if found < count and batch.last >= since:
                parts.append(self._stored(batch, series.id))
                found += len(parts[-1])
        samples = in_order(parts)[-count:]
        return samples[samples["time"] >= since]

    def rollups(self, series: int, since: int = EARLIEST, until: int = LATEST, period: int = HOUR) -> Rollups:
        """Each hour or day that begins in that range and has had samples, compacted or not."""
        with self._db.transaction():
            if journal.compacted(self._db) != self._compacted:
                # Part of the tail that we hold is now in the roll-ups too, and would count twice.
                self._read_journal()
            newest = in_order([self._tail.take(self._places(series))])
            return rollup_tables.read(
                self._db, series, since, until, period, newest, self._metric.percentile_seconds, self._imports
            )

    def extent(self, series: int) -> tuple[int, int]:
        """About when a series' history begins and ends, or two zeros if it has none."""
        times = []
        for rows, seconds in _PERIODS.items():
            for time, order in (("time", "ASC"), (f"time + {seconds} * {SECOND} - 1", "DESC")):
                times += self._db.column(f"SELECT {time} FROM {rows} ORDER BY time {order} LIMIT 1", series)
        # Hours that are still growing, and those of format 1, are in no such rows.
        for since, until in ((EARLIEST, min(times) - 1), (max(times) + 1, LATEST)) if times else ((EARLIEST, LATEST),):
            hours = self.rollups(series, since, until).totals["time"]
            times += [*hours[:1].tolist(), *(hours[-1:] + HOUR - 1).tolist()]
        if not times:
            return 0, 0
        first, last = min(times), max(times)
        early, late = (self.samples(series, at, at + HOUR - 1)["time"] for at in (first, last + 1 - HOUR))
        return int(early[0]) if len(early) else first, int(late[-1]) if len(late) else last

    def held_still(self) -> AbstractContextManager[object]:
        """Within it, roll-ups and coarse means are all read from one view of the store."""
        return self._db.transaction()

    def coarse(self, series: int, since: int = EARLIEST, until: int = LATEST) -> NDArray[Period]:
        """The imported means that overlap that range, as they were given."""
        return coarse.read(self._db, series, since, until) if self._imports else np.zeros(0, PERIOD)

    def overview(
        self, series: int, since: int = EARLIEST, until: int = LATEST, period: int = HOUR
    ) -> NDArray[Overview]:
        """Each hour or day that begins in that range and has had samples or has coarse means."""
        first, end = since + -since % period, until - until % period + period
        with self._db.transaction():
            sampled, means = self.rollups(series, since, until, period), self.coarse(series, first, end)
            if not len(means):
                return overview.of_samples(sampled)
            if period == HOUR:
                found = overview.hours(self._metric, sampled, means)
            else:
                found = overview.days(self._metric, sampled, self.rollups(series, first, end - 1), means)
        return found.compress((first <= found["time"]) & (found["time"] < end))

    def hours(self, series: int, until: int, count: int) -> NDArray[Overview]:
        """The last so many hours, up to the one that holds `until`, for an hourly forecast.

        Slices of a daily mean would flatten the daily profile, so they are left out once there is a week of real hours.
        """
        found = self.overview(series, until - (count + 1) * HOUR + 1, until)
        shown = found["resolution"] <= SHOWS_HOURS
        return overview.shaped(found.compress(shown)) if shown.sum() >= _WEEK_HOURS else found


def imports_end(db: Database) -> int:
    """About when the newest imported history ends, or 0 if there is none."""
    ends = (
        f"SELECT time + {seconds} * {SECOND} FROM {rows} ORDER BY time DESC LIMIT 1"
        for rows, seconds in _PERIODS.items()
    )
    newest = (db.value(f"SELECT max(({end.replace('?', 'imports.series')})) FROM imports") for end in ends)
    return max(filter(None, newest), default=0)


def last_measured(db: Database, series: Series, count: int) -> NDArray[Sample]:
    """The newest `count` samples that the daemon measured, reading no more of the journal than that takes."""
    parts, found = [], 0
    with db.transaction():
        for entry in journal.samples(db, [series.metric.name], backwards=True):
            parts.append(journal.of_series(entry, series.id, series.id))
            if (found := found + len(parts[-1])) >= count:
                break
        for batch in chunks.batches(db, "AND journal_id ORDER BY id DESC LIMIT ?", count * (found < count)):
            if found < count:
                with suppress(UnreadableError):
                    samples = chunks.read(db, batch, series.id)
                    parts.append(samples.compress(samples["series"] == series.id))
                    found += len(parts[-1])
    return in_order(parts)[-count:]


def keep_events(db: Database, events: NDArray[EventRecord], age: float) -> None:
    with db.transaction(write=True) as sql:
        columns = ", ".join(EVENT.names or ())
        sql.executemany(f"INSERT INTO events ({columns}, stored) VALUES (?, ?, ?, ?, ?, {age})", events.tolist())


def last_events(db: Database, series: int, count: int) -> NDArray[EventRecord]:
    columns = ", ".join(EVENT.names or ())
    rows = db.rows(f"SELECT {columns} FROM events WHERE series = ? ORDER BY time DESC LIMIT ?", series, count)
    return np.array(rows[::-1], EVENT)

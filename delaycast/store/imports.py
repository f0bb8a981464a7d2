"""Adding a user's history to a series, and taking it out again. What is imported is always marked as such."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast import periods
from delaycast.arrays import Bools, Ints, blank, layout, locate
from delaycast.incidents.incident import Incident
from delaycast.periods import Period
from delaycast.records import DAY, HOUR, SAMPLE, SECOND, Models, Sample
from delaycast.series import Metric
from delaycast.store import age, chunks, coarse, incidents, models, rollup_tables, rollups
from delaycast.store.database import VERSION, Database, StoreError
from delaycast.store.format1_imports import OldImports
from delaycast.store.history import History
from delaycast.store.rollups import TOTALS, Rollups
from delaycast.units import unix_microseconds

_BATCH_RECORDS = 50_000
_NEAR = 0.75
_SPARSE = 375 * SECOND
_BLANK = blank(1, SAMPLE)


class Point(np.void):  # type: ignore[misc]
    """All that an imported sample has. A large import is held as these, and made into samples a slice at a time."""

    time: np.int64
    actual: np.float32


POINT = layout(Point)


def as_samples(points: NDArray[Point], series: int = 0) -> NDArray[Sample]:
    samples = _BLANK.repeat(len(points))
    samples["series"], samples["time"], samples["actual"] = series, points["time"], points["actual"]
    return samples


def _slices(points: NDArray[Point], series: int = 0) -> Iterator[NDArray[Sample]]:
    return (as_samples(points[at : at + _BATCH_RECORDS], series) for at in range(0, len(points), _BATCH_RECORDS))


def roll_up(points: NDArray[Point], metric: Metric) -> Rollups:
    parts, run = [], 0
    for samples in _slices(points):
        runs = rollups.loss_runs(samples, run)
        parts.append(rollups.summarise(samples, runs, metric.percentile_seconds))
        run = int(runs[-1])
    return rollups.merge([rollups.merge(parts)], HOUR)


def already_taken(db: Database, series: int, digest: str) -> bool:
    return bool(db.rows("SELECT 1 FROM imports WHERE series = ? AND digest = ?", series, digest))


class Earlier:
    """All that has been imported into a series so far. Making this changes nothing."""

    def __init__(self, db: Database, series: int) -> None:
        self._db, self._series, self._old = db, series, OldImports(db, series)
        self.old_share, left = self._old.corrections()
        """The hours and days of format 1 that they are part of, with how many samples are theirs."""
        self.old_share["sent"] -= left["sent"]
        self.imports = int(db.value("SELECT count(*) FROM imports WHERE series = ?", series))
        self.means = int(db.value("SELECT count(*) FROM coarse WHERE series = ?", series))
        marked = db.value("SELECT total(sent - unsampled) FROM rollups WHERE series = ? AND imported", series)
        self.samples = int(marked + self.old_share["sent"].sum())
        self.partly_untraceable = self._old.expired
        self.extremes_lost = int(((left["sent"] > left["lost"]) & np.isnan(left["minimum"] + left["maximum"])).sum())

    def __bool__(self) -> bool:
        return bool(self.imports or self.samples or self.means)

    def remove(self) -> list[int]:
        """Call it in a transaction. Returns the batches, which are only hidden."""
        self._old.remove()
        incidents.drop_imported(self._db, self._series)
        for table in ("rollups WHERE imported AND", "coarse WHERE", "imports WHERE", "day_ahead WHERE"):
            self._db.rows(f"DELETE FROM {table} series = ?", self._series)
        batches = self._db.column("SELECT id FROM batches WHERE imported = ? AND ready", self._series)
        self._db.rows("UPDATE batches SET ready = 0 WHERE imported = ?", self._series)
        return batches


class Gaps:
    """Where a series has no history. When imports are `replaced`, `history` must be one that leaves them out."""

    def __init__(self, history: History, series: int, replaced: Earlier | None = None) -> None:
        self._history, self._series = history, series
        self._discounted = replaced.old_share if replaced else np.zeros(0, TOTALS)

    def _counts(self, first: int, last: int, period: int) -> tuple[Ints, Ints]:
        """The hours or days that have had samples, and how many."""
        totals = self._history.rollups(self._series, first // DAY * DAY, last // DAY * DAY + DAY - 1, period).totals
        counts, gone = totals["sent"] - totals["unsampled"], self._discounted
        gone = gone[gone["period"] <= period // SECOND]
        places, found = locate(totals["time"], gone["time"] // period * period)
        np.subtract.at(counts, places, gone["sent"][found])
        return totals["time"][counts > 0], counts[counts > 0].astype(np.int64)

    def _sampled(self, first: int, last: int) -> tuple[Ints, Ints, Ints]:
        """The hours that have had samples, how many each, and the days in which some such hours have expired."""
        (hours, counts), (days, totals) = self._counts(first, last, HOUR), self._counts(first, last, DAY)
        held = np.diff(np.append(0, counts.cumsum())[hours.searchsorted(days[:, None] + (0, DAY))])[:, 0]
        return hours, counts, days[totals > held]

    def fit_samples(self, times: Ints, interval: float, probes: bool) -> Bools:
        """Which of these samples, `interval` apart, fall where the store has none. Coarse means are in nobody's way.

        An hour or a day whose roll-up holds samples that have expired is closed whole: they may have been anywhere.
        Where samples are single `probes`, sparse ones leave room between them. A rate covers its whole interval.
        """
        if not len(times):
            return np.zeros(0, bool)
        first, last = int(times[0]), int(times[-1])
        pieces = self._history.stream(self._series, (first // HOUR - 1) * HOUR, (last // HOUR + 2) * HOUR)
        stored = np.concatenate([[-(2**62)], *(piece["time"].copy() for piece in pieces), [2**62]])
        spacing = float(np.median(np.diff(stored[1:-1]), overwrite_input=True)) if len(stored) > 3 else np.inf
        leaves_room = probes and spacing > max(_SPARSE, 4 * interval * SECOND)
        hours, counts, closed_days = self._sampled(first, last)
        closed_hours = hours[counts > np.diff(np.searchsorted(stored, hours[:, None] + (0, HOUR)))[:, 0]]

        def taken(some: Ints) -> Bools:
            places = np.searchsorted(stored, some)
            before, after = stored[places - 1], stored[places]
            # The finer spacing decides, or a log of seconds would be hollowed out around each stored hourly sample.
            near = np.minimum(after - some, some - before) < _NEAR * max(min(spacing, interval * SECOND), 1000)
            # Between two stored samples that follow each other as usual, nothing is missing.
            near |= (after.astype(float) - before <= 1.5 * spacing) & (np.isfinite(spacing) and not leaves_room)
            return np.asarray(
                near | np.isin(some - some % HOUR, closed_hours) | np.isin(some - some % DAY, closed_days)
            )

        return ~np.concatenate([taken(some) for some in np.array_split(times, len(times) // _BATCH_RECORDS + 1)])

    def fit_means(self, means: NDArray[Period]) -> Bools:
        """Which of these the store lacks, and touch an hour that has had no samples."""
        if not len(means):
            return np.zeros(0, bool)
        first, last = int(means["time"].min()), int((means["time"] + means["seconds"] * SECOND).max())
        hours, _, closed_days = self._sampled(first, last)
        taken = np.append(hours, closed_days[:, None] + np.arange(0, DAY, HOUR))
        stored, lacking = self._history.coarse(self._series, first, last), np.ones(len(means), bool)
        for seconds in np.unique(means["seconds"]):
            lacking &= (means["seconds"] != seconds) | ~np.isin(
                means["time"], stored["time"][stored["seconds"] == seconds]
            )
        return np.asarray(lacking & ~periods.within(means, taken))


class Addition(NamedTuple):
    """What an import changes in one series."""

    samples: NDArray[Point]
    hours: Rollups
    means: NDArray[Period]
    model: Models | None
    digest: str
    replaced: Earlier | None = None
    incidents: Sequence[Incident] = ()


def stage(db: Database, series: int, points: NDArray[Point], now: int) -> list[int]:
    """Store samples unseen, a short transaction at a time. If they are never published, upkeep drops them."""
    batches = []
    for samples in _slices(points, series):
        batches.append(chunks.begin_batch(db, now, age.saved(db), imported=series))
        chunks.add(db, batches[-1], samples)
    return batches


def publish(
    db: Database, series: int, addition: Addition, staged: Sequence[int], now: int, retention: float
) -> list[int]:
    """Call it in a transaction. Returns the batches that it has replaced, for `sweep`.

    The journal is bypassed, so nothing here reaches a sink. However old they are, its hours stay for the retention.
    """
    hidden = addition.replaced.remove() if addition.replaced else []
    for batch in staged:
        chunks.publish(db, batch)
    hours = addition.hours
    hours.totals["series"] = series
    lives = np.maximum((hours.totals["time"] - now + rollup_tables.HOURLY_DAYS * DAY) // SECOND, round(retention))
    rollup_tables.add(db, hours, round(age.saved(db)) + lives, imported=True)
    coarse.add(db, series, addition.means)
    found = (one.with_ids({one.members[0].series.identity: series}) for one in addition.incidents)
    incidents.save(db, found, age.saved(db), imported=True)
    if len(addition.samples) or len(addition.means):
        db.rows("INSERT INTO imports VALUES (?, ?, ?, ?)", series, unix_microseconds(), addition.digest, VERSION)
        # The forecast in hand was made without this history.
        db.rows("DELETE FROM day_ahead WHERE series = ? AND issued >= ?", series, now // HOUR * HOUR)
    if addition.model:
        addition.model.checkpoints["series"] = series
        models.save(db, addition.model, seeding=True)
    return hidden


def sweep(db: Database, hidden: Sequence[int]) -> None:
    """Whatever this fails to drop, the daemon's upkeep does."""
    with suppress(StoreError):
        for batch in hidden:
            chunks.drop_batch(db, batch)
            db.give_way()

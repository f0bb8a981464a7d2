"""A series over any range, in a bounded number of points."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast import periods
from delaycast.arrays import locate
from delaycast.periods import SHOWS_HOURS, Period
from delaycast.query import chart_points
from delaycast.query.chart_points import PERCENTILES, Point
from delaycast.query.day_ahead import Scores
from delaycast.query.hour_documents import scores
from delaycast.records import DAY, HOUR, SECOND, Sample
from delaycast.series import METRICS, Series
from delaycast.store import rollup_tables, rollups
from delaycast.store.database import Database
from delaycast.store.history import History
from delaycast.store.rollups import Rollups, Totals
from delaycast.units import format_time, unix_microseconds

POINTS = 600
_STEP_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 180, 300, 600, 900, 1200, 1800)
_STEPS = (*(round(seconds * SECOND) for seconds in _STEP_SECONDS), *(hours * HOUR for hours in (1, 2, 3, 4, 6, 8, 12)))
"""Each divides an hour or a day, so points stay put as a live chart moves on. Longer steps are whole days."""
_MOST_SAMPLES, _MOST_BATCHES = 200_000, 250
"""A range that has more than these is drawn from its roll-ups."""
_SHORTEST_MEAN = 300 * SECOND
_SPARK_POINTS, _SPARK_SECONDS, _SPARK_DAYS = 60, 1800, 7


class Chart(NamedTuple):
    series: Series
    since: int
    until: int
    points: NDArray[Point]
    error: Scores
    """Of the next-sample forecasts, in the hours that the range touches."""

    def document(self) -> dict[str, Any]:
        series = self.series
        return {
            "target": series.target,
            "direction": series.direction or None,
            "unit": series.metric.unit,
            "since": format_time(self.since),
            "until": format_time(self.until),
            "points": chart_points.columns(self.points),
            "error": scores(self.error),
        }


def step_for(length: float, points: int) -> int:
    """
    >>> step_for(HOUR, 600) / SECOND, step_for(400 * DAY, 100) / DAY
    (10.0, 4.0)
    """
    return next((step for step in _STEPS if step * (points + 1) >= length), math.ceil(length / points / DAY) * DAY)


def chart(db: Database, series: Series, since: int, until: int, points: int = POINTS) -> Chart:
    history = History(db, series.metric, only=[series.id], forecasts=False)
    return _chart(db, history, series, since, until, points)


def _chart(db: Database, history: History, series: Series, since: int, until: int, count: int) -> Chart:
    """Each stretch comes from the finest that is left of it: samples, hours, days, and last imported means."""
    step = step_for(until - since, count)
    period = max(step, HOUR)
    first, last = since // period * period, until // period * period + period - 1
    with history.held_still():
        summed = history.rollups(series.id, first, last, min(period, DAY))
        days = rollup_tables.expired_days(db, series.id, first, last) if period < DAY else None
        means = periods.known(history.coarse(series.id, first, last))
    summed = rollups.merge([summed], period) if period > DAY else summed
    points, totals = chart_points.of_rollups(summed), summed.totals
    if step < HOUR and _few_samples(history, totals, first, last):
        points = _sampled(history.samples(series.id, first, last), summed, points, step, series.interval)
    if days:
        points = chart_points.laid_over(points, chart_points.of_rollups(days))
    imported = chart_points.of_means(series.metric, means, max(step, _SHORTEST_MEAN))
    # A day's mean would be a false step in the rest of an hour that has samples.
    misfits = (imported["resolution"] > SHOWS_HOURS) & np.isin(imported["time"] // period * period, totals["time"])
    if step >= HOUR and len(means):
        _complete_means(points, means, step)
    points = chart_points.laid_over(points, imported.compress(~misfits) if step < HOUR else imported)
    return Chart(series, since, until, _within(points, since, until), _scores(totals))


def _complete_means(points: NDArray[Point], means: NDArray[Period], step: int) -> None:
    """Where samples take over from imported means, a day's last hours alone would be a false dip in its mean."""
    partial = np.flatnonzero(points["unmeasured"] > 0)
    if len(partial) and len(means := means[means["time"] + means["seconds"] * SECOND > points["time"][partial[0]]]):
        imported, covered = periods.consolidate(means, step)
        places, found = locate(imported["time"], points["time"][partial])
        own, missing = partial[found], points["unmeasured"][partial[found]] * SECOND
        weight = np.minimum(missing, covered[places])
        change = np.nan_to_num(imported["value"][places] - points["mean"][own])
        points["mean"][own] += change * weight / (weight + step - missing)


def _few_samples(history: History, hours: NDArray[Totals], first: int, last: int) -> bool:
    """The hours at either end are not counted, or the fastest series could never be seen closer than by the hour."""
    inner = hours[(first < hours["time"]) & (hours["time"] + HOUR < last)]
    batches = history.batches_between(first + HOUR, last - HOUR)
    return bool((inner["sent"] - inner["unsampled"]).sum() <= _MOST_SAMPLES and batches <= _MOST_BATCHES)


def _sampled(
    samples: NDArray[Sample], hours: Rollups, hourly: NDArray[Point], step: int, interval: float
) -> NDArray[Point]:
    """The points of these whole hours' samples, and the hours' own for what the samples no longer tell."""
    totals, times = hours.totals, samples["time"]
    taken = totals["sent"] - totals["unsampled"]
    expired = np.flatnonzero(times.searchsorted(totals["time"] + HOUR) - times.searchsorted(totals["time"]) < taken)
    # Such an hour gets at least its first step to itself, or a spike among the samples that have gone would vanish.
    samples = samples.compress(~np.isin(times // step * step, totals["time"][expired])) if len(expired) else samples
    points = chart_points.of_samples(samples, step, interval)
    places, found = locate(totals["time"], points["time"] // HOUR * HOUR)
    sent = np.bincount(places, points["sent"][found], len(totals))
    lost = np.bincount(places, (points["sent"] * points["loss"])[found], len(totals)).round()

    # A round of SmokePing's pings leaves only its median as a sample, so its smoke and its loss are its hour's.
    size, rounds = totals["sent"] / taken, (totals["unsampled"] > 0)[places]
    scattered = (totals["lost"] - lost * size).clip(0) / (totals["sent"] - lost * size).clip(1)
    own, hour = np.flatnonzero(found)[rounds], places[rounds]
    points["loss"][own] += (1 - points["loss"][own]) * scattered[hour]
    for name in {"min", "max", *PERCENTILES} - {"median"}:
        points[name][own] = np.where(np.isnan(points["median"][own]), np.nan, hourly[name][hour])

    rest = hourly.take(expired)
    rest["sent"] -= (sent * size)[expired].round().astype(np.int64)
    rest["loss"] = ((totals["lost"] - lost * size)[expired] / rest["sent"]).clip(0, 1)
    return chart_points.laid_over(points, rest)


def _within(points: NDArray[Point], since: int, until: int) -> NDArray[Point]:
    points = points.compress((points["end"] > since) & (points["time"] <= until))
    now = unix_microseconds()
    points["end"][(points["time"] < now) & (now < points["end"])] = now
    # A history may begin or end anywhere within these, and that is no gap.
    points["unmeasured"][:1] = points["unmeasured"][-1:] = 0
    return chart_points.with_gaps(points)


def _scores(totals: NDArray[Totals]) -> Scores:
    count = int(totals["scored"].sum())
    return Scores(
        count, *(float(totals[name].sum()) / (count or math.nan) for name in ("error", "naive_error", "covered"))
    )


def sparklines(db: Database, among: Sequence[Series], newest: Mapping[int, int]) -> Iterator[dict[str, Any]]:
    """The end of each series' history. `newest` has the time of the last sample of each that is watched."""
    for metric in METRICS.values():
        if own := sorted((series for series in among if series.metric is metric), key=lambda series: series.id):
            history = History(db, metric, only=[series.id for series in own], forecasts=False)
            yield from (_sparkline(db, history, series, newest.get(series.id)) for series in own)


def _sparkline(db: Database, history: History, series: Series, newest: int | None) -> dict[str, Any]:
    if newest is None:
        until = history.extent(series.id)[1] or unix_microseconds()
        since = until - _SPARK_DAYS * DAY
        points = _chart(db, history, series, since, until, _SPARK_POINTS).points
    else:
        until = newest or unix_microseconds()
        since = until - round(max(_SPARK_SECONDS * min(series.interval, 1), _SPARK_POINTS * series.interval) * SECOND)
        samples = history.samples(series.id, since, until)
        # A series that has only just begun fills its chart.
        since = int(samples["time"].min(initial=until - _SPARK_POINTS * series.interval * SECOND))
        points = chart_points.of_samples(samples, step_for(until - since, _SPARK_POINTS), series.interval)
        points = chart_points.with_gaps(points)
    drawn = chart_points.columns(points, ("median", "mean", "max", "loss"))
    return {"id": series.id, "since": format_time(since), "until": format_time(until), "points": drawn}

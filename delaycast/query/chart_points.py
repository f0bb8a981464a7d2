"""The points of a chart, from samples, from roll-ups or from imported means."""

# mypy: disable-error-code="misc"

from typing import Any

import numpy as np
from numpy.typing import NDArray

from delaycast import periods
from delaycast.arrays import Floats, Ints, blank, joined, layout, locate, run_starts
from delaycast.periods import Period
from delaycast.query.json_values import numbers
from delaycast.records import OUTAGE, SECOND, Sample
from delaycast.series import Metric
from delaycast.store import spans
from delaycast.store.rollups import Rollups, loss_runs
from delaycast.units import format_times

PERCENTILES = {"p5": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95}


class Point(np.void):
    """A series from `time` up to `end`. NaN is unknown, and docs/api.md explains the rest."""

    time: np.int64
    end: np.int64
    min: np.float64  # type: ignore[assignment]
    p5: np.float64
    p25: np.float64
    median: np.float64
    p75: np.float64
    p95: np.float64
    max: np.float64  # type: ignore[assignment]
    mean: np.float64  # type: ignore[assignment]
    sent: np.int64
    loss: np.float64
    outages: np.float64
    unmeasured: np.float64
    resolution: np.int64


POINT = layout(Point)
VALUES = (POINT.names or ())[2:]


def of_samples(samples: NDArray[Sample], step: int, interval: float) -> NDArray[Point]:
    """One for each step that has any of these samples, which are in order. Unless a gap follows, it meets the next."""
    if not len(samples):
        return np.zeros(0, POINT)
    times, values = samples["time"].copy(), samples["actual"].copy()
    starts = run_starts(times // step)
    points, counts = blank(len(starts), POINT), np.diff(starts, append=len(times))
    points["time"], points["sent"] = times[starts] // step * step, counts
    seconds = spans.of_samples(samples, interval)
    ends = (times + (seconds * SECOND).round().astype(np.int64))[starts + counts - 1]
    points["end"] = np.maximum(ends // step * step, points["time"] + step)
    points["unmeasured"] = _unmeasured(points, np.add.reduceat(seconds, starts), counts)

    replies = np.add.reduceat(~np.isnan(values), starts, dtype=np.int64)
    points["loss"] = 1 - replies / counts
    points["outages"] = np.add.reduceat(loss_runs(samples, 0) == OUTAGE, starts, dtype=np.int64)
    points["mean"] = np.add.reduceat(np.nan_to_num(values), starts, dtype=float) / np.where(replies, replies, np.nan)
    # Complex numbers sort by their real part first, so this sorts each step's values, with its losses last.
    ordered = np.sort(np.arange(len(starts)).repeat(counts) + 1j * np.nan_to_num(values, nan=1e30)).imag
    for name, share in {"min": 0.0, **PERCENTILES, "max": 1.0}.items():
        ranks = np.maximum(np.ceil(share * replies - 1e-9), 1).astype(np.int64)
        points[name] = np.where(replies, ordered[starts + ranks - 1], np.nan)
    return points


def of_rollups(rollups: Rollups) -> NDArray[Point]:
    totals, points = rollups.totals, blank(len(rollups.totals), POINT)
    points["time"], points["end"] = totals["time"], totals["time"] + totals["period"].astype(np.int64) * SECOND
    points["min"], points["max"], points["mean"] = totals["minimum"], totals["maximum"], rollups.means()
    for name, share in PERCENTILES.items():
        points[name] = rollups.quantiles(share)
    points["sent"], points["outages"] = totals["sent"].round(), totals["outages"]
    points["loss"] = totals["lost"] / totals["sent"]
    points["unmeasured"] = _unmeasured(points, totals["seconds"], totals["sent"] - totals["unsampled"])
    return points


def _unmeasured(points: NDArray[Point], measured: Floats, samples: Floats | Ints) -> Floats:
    """The seconds of the gaps within each point. A sample or two may merely lie across its edges."""
    length = (points["end"] - points["time"]) / SECOND
    missing = length - measured
    return np.where(missing > np.maximum(2.5 * measured / np.maximum(samples, 1), length / 1000), missing.round(3), 0)


def of_means(metric: Metric, means: NDArray[Period], step: int) -> NDArray[Point]:
    """One for each step that the means touch. Its extremes are the lowest mean, and the highest mean or peak."""
    if not len(means):
        return np.zeros(0, POINT)
    found = periods.consolidate(means, step)[0]
    points = blank(len(found), POINT)
    points["time"], points["end"], points["resolution"] = found["time"], found["time"] + step, found["seconds"]
    points["mean"], points["loss"] = found["value"], found["loss"]
    points["median"] = found["value"] if metric.counts_losses else np.nan
    pieces = periods.cut(means, step)[0]
    places = locate(found["time"], pieces["time"])[0]
    fine = pieces["seconds"] <= found["seconds"][places]
    np.fmin.at(points["min"], places[fine], pieces["value"][fine])
    np.fmax.at(points["max"], places[fine], np.fmax(pieces["value"], pieces["peak"])[fine])
    return points


def laid_over(finer: NDArray[Point], coarser: NDArray[Point]) -> NDArray[Point]:
    """Each coarser point stands until the finer ones begin. One that is hidden hands on its maximum and any loss."""
    if not (len(finer) and len(coarser)):
        return finer if len(finer) else coarser
    finer, coarser = finer.copy(), coarser.copy()
    following = finer["end"].searchsorted(coarser["time"], "right")
    twins = np.flatnonzero((finer["time"].take(following, mode="clip") == coarser["time"]) & (following < len(finer)))
    twins = twins[finer["end"][following[twins]] == coarser["end"][twins]]
    twins = twins[coarser["resolution"][twins] * SECOND <= (coarser["end"] - coarser["time"])[twins]]
    own, hidden = following[twins], coarser.take(twins)
    finer["unmeasured"][own] = np.fmin(finer["unmeasured"][own], np.nan_to_num(hidden["unmeasured"]))
    finer["max"][own] = np.fmax(finer["max"][own], hidden["max"])
    finer["loss"][own] = np.where(finer["loss"][own] == 0, np.nan_to_num(hidden["loss"]), finer["loss"][own])
    coarser["end"] = np.minimum(coarser["end"], np.append(finer["time"], coarser["end"][-1])[following])
    return _in_order(finer, coarser[coarser["time"] < coarser["end"]])


def with_gaps(points: NDArray[Point]) -> NDArray[Point]:
    """With an empty point wherever one does not meet the next."""
    before = np.flatnonzero(points["end"][:-1] < points["time"][1:])
    gaps = blank(len(before), POINT)
    gaps["time"], gaps["end"] = points["end"][before], points["time"][before + 1]
    return _in_order(points, gaps)


def _in_order(*parts: NDArray[Point]) -> NDArray[Point]:
    points = joined(parts, POINT)
    return points.take(np.argsort(points["time"]))


def columns(points: NDArray[Point], names: tuple[str, ...] = VALUES) -> dict[str, list[Any]]:
    """As JSON."""
    times = {"time": format_times(points["time"]), "seconds": ((points["end"] - points["time"]) / SECOND).tolist()}
    return times | {name: numbers(points[name]) for name in names}

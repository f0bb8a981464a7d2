"""A series' hours or days as a forecaster wants them: from its samples where it has had any, else from coarse means."""

import numpy as np
from numpy.typing import NDArray

from delaycast import periods
from delaycast.arrays import Floats, Ints, blank, layout, locate
from delaycast.periods import SHOWS_HOURS, Period
from delaycast.records import DAY, HOUR, SECOND
from delaycast.series import Metric
from delaycast.store.rollups import Rollups

_SHAPING_DAYS = 5


class Overview(np.void):  # type: ignore[misc]
    """The hour or day from `time`. NaN is unknown."""

    time: np.int64
    resolution: np.int64
    """0 if it is made of samples alone. Otherwise the seconds of the longest means that went into it."""
    mean: np.float64  # type: ignore[assignment]
    median: np.float64
    """Coarse delay has its mean here too: SmokePing's is a mean of medians."""
    p95: np.float64
    peak: np.float64
    loss: np.float64


OVERVIEW = layout(Overview)


def of_samples(rollups: Rollups) -> NDArray[Overview]:
    totals, made = rollups.totals, blank(len(rollups.totals), OVERVIEW)
    made["time"], made["mean"], made["peak"] = totals["time"], rollups.means(), totals["maximum"]
    made["median"], made["p95"] = rollups.quantiles(0.5), rollups.quantiles(0.95)
    made["loss"] = totals["lost"] / totals["sent"]
    return made


def hours(metric: Metric, sampled: Rollups, coarse: NDArray[Period]) -> NDArray[Overview]:
    """An hour with samples owes nothing to coarse means."""
    found = periods.consolidate(coarse, HOUR)[0]
    found = found[~np.isin(found["time"], sampled.totals["time"])]
    found["peak"] = _peaks(coarse, HOUR, found["time"])
    return _laid_over(metric, of_samples(sampled), found)


def days(metric: Metric, sampled: Rollups, by_hour: Rollups, coarse: NDArray[Period]) -> NDArray[Overview]:
    """A day that samples cover in part comes from its hours, of both sorts, unless longer means cover more of it."""
    short = coarse["seconds"] <= SHOWS_HOURS
    own = hours(metric, by_hour, coarse[short])
    parts = periods.of_means(own["time"], HOUR / SECOND, own["mean"])
    parts["loss"] = own["loss"]
    found, covered = periods.consolidate(np.concatenate([parts, coarse[~short]]), DAY)

    resolutions = np.zeros(len(found), np.int64)
    np.maximum.at(resolutions, found["time"].searchsorted(own["time"], "right") - 1, own["resolution"])
    found["seconds"] = np.where(found["seconds"] > SHOWS_HOURS, found["seconds"], resolutions)
    found["peak"] = _peaks(coarse, DAY, found["time"])
    # Once a day's hours have expired, there is no telling how much of it its samples covered.
    expired = np.setdiff1d(sampled.totals["time"], by_hour.totals["time"] // DAY * DAY)
    better = (found["seconds"] > 0) & ((covered == DAY) | ~np.isin(found["time"], expired))
    return _laid_over(metric, of_samples(sampled), found[better])


def shaped(hours: NDArray[Overview]) -> NDArray[Overview]:
    """With each two-hour mean shared between its hours as the finer history shares that time of day."""
    paired, clock = hours["resolution"] == SHOWS_HOURS, hours["time"] // HOUR % 24
    fine = (hours["resolution"] <= HOUR // SECOND) & (hours["mean"] > 0)
    counts = np.bincount(clock[fine], minlength=24)
    if paired.any() and counts.min() >= _SHAPING_DAYS:
        profile = (np.bincount(clock[fine], hours["mean"][fine]) / counts).reshape(12, 2)
        shares = (profile / profile.mean(axis=1, keepdims=True)).ravel()[clock[paired]]
        hours["mean"][paired] *= shares
        hours["median"][paired] *= shares
    return hours


def _peaks(coarse: NDArray[Period], length: int, times: Ints) -> Floats:
    """For each hour or day, the highest peak of the periods that lie wholly within it."""
    inside = coarse[coarse["time"] % length + coarse["seconds"] * SECOND <= length]
    places, wanted = locate(times, inside["time"] // length * length)
    peaks = np.full(len(times), np.nan)
    np.fmax.at(peaks, places, inside["peak"][wanted])
    return peaks


def _laid_over(metric: Metric, sampled: NDArray[Overview], found: NDArray[Period]) -> NDArray[Overview]:
    times = np.union1d(sampled["time"], found["time"])
    made, places = blank(len(times), OVERVIEW), times.searchsorted(found["time"])
    made[times.searchsorted(sampled["time"])] = sampled
    made["time"], made["resolution"][places], made["p95"][places] = times, found["seconds"], np.nan
    made["mean"][places], made["loss"][places] = found["value"], found["loss"]
    made["median"][places] = found["value"] if metric.counts_losses else np.nan
    made["peak"][places] = np.maximum(found["peak"], np.nan_to_num(made["peak"][places]))
    return made

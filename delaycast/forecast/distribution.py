"""Quantiles, and the chance of passing a value, worked out on demand from an outlook and its Shape.

A distribution is held as its *points*: the quantile at each of LEVELS, along the last axis. Three of them are the
forecast and its interval. Between points it is linear in the log-odds, and both questions read that one curve.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats, Ints
from delaycast.records import BAND, HORIZONS, LEVELS, Band, between_horizons

LEAST_QUANTILE, MOST_QUANTILE = 0.5, LEVELS[-1]

_LEVELS = np.array(LEVELS)
_LOG_ODDS = np.log(_LEVELS / (1 - _LEVELS))
_LOWER, _MEDIAN, _UPPER = map(LEVELS.index, (0.05, 0.5, 0.95))
_LOWEST_SHARE = 1.7
"""How many of the interval's lower widths the 1% point lies below the forecast."""
_UNSEEN_SHARES = np.array([0.5, 1, 1.5, 3])
"""For each level of the tail, how many upper widths to allow for a change that the window has not shown."""


class Tails(NamedTuple):
    """What is asked: a quantile, and the chance of passing a value in the metric's unit."""

    quantile: float | None = None
    above: float | None = None

    @property
    def asked(self) -> bool:
        return self != NO_TAILS

    def read(self, points: Floats) -> dict[str, Floats]:
        """The answers for each of `points[count, LEVELS]`, under their names in JSON."""
        found = {}
        if self.quantile is not None:
            found["quantile"] = quantile(points, self.quantile)
        if self.above is not None:
            found["chance_above"] = chance_above(points, self.above)
        return found


NO_TAILS = Tails()


class Answer(NamedTuple):
    columns: dict[str, Floats]
    values: int
    """How many values the tail was fitted to."""
    needed: int
    """How many it takes to know it as far out, and as far ahead, as was asked."""

    @property
    def short_history(self) -> bool:
        return self.values < self.needed


def answer(tails: Tails, outlook: NDArray[Band], shape: Any, steps: Ints) -> Answer:
    """For one series, at each of these ascending steps."""
    columns = tails.read(points_ahead(outlook, shape, steps))
    level = tails.quantile or 0
    if "chance_above" in columns and (chance := columns["chance_above"][-1]) < 1:
        level = max(level, 1 - 10.0 ** math.floor(math.log10(max(chance, 1 - MOST_QUANTILE)) + 1e-9))
    return Answer(columns, int(np.nan_to_num(shape["values"])), values_needed(level, int(steps[-1])))


def check_quantile(level: float) -> None:
    if not LEAST_QUANTILE <= level <= MOST_QUANTILE:
        raise ValueError(f"the quantile must be from {LEAST_QUANTILE} to {MOST_QUANTILE}, such as 0.99, not {level:g}")


def values_needed(level: float, steps: int) -> int:
    """With fewer, not even one is expected beyond that quantile, or the window holds under three such horizons.

    >>> values_needed(0.99, 1), values_needed(0.999, 1), values_needed(0.99, 300)
    (100, 1000, 900)
    """
    return max(math.ceil(round(1 / (1 - level), 6)), 3 * steps)


def next_points(bands: NDArray[Band], body: Floats, excesses: Floats) -> Floats:
    """The points `[count, LEVELS]` of next samples. `body` and `excesses` are as in a Shape, for all or for each."""
    forecast, lower, upper = (bands[name].astype(float)[:, None] for name in BAND.names or ())
    inner = forecast + body * np.where(body < 0, forecast - lower, upper - forecast)
    lowest = np.maximum(forecast - _LOWEST_SHARE * (forecast - lower), 0)
    return np.hstack([lowest, lower, inner[:, :2], forecast, inner[:, 2:], upper, upper + excesses])


def points_ahead(outlook: NDArray[Band], shape: Any, steps: Ints) -> Floats:
    """One series' points `[len(steps), LEVELS]`."""
    first = next_points(outlook[:1], shape["body"], shape["excesses"])[0]
    if steps.max() == 1:
        return np.tile(first, (len(steps), 1))
    points = [first]
    further = zip(outlook[1:].tolist(), shape["mixing"].tolist(), HORIZONS[1:], strict=True)
    for (forecast, lower, upper), mixing, ahead in further:
        # Either the series stays as it is now, or it has forgotten that and is like any value of its window.
        risen = forecast < first[_LOWER] and first[_MEDIAN] <= upper
        mixed = _mixture(first if risen else first - first[_MEDIAN] + forecast, shape["marginal"].astype(float), mixing)
        unseen = min(math.sqrt(ahead / max(shape["values"], 1)), 1)
        points.append(_fitted_to(mixed, forecast, lower, upper, unseen))
    return between_horizons(np.array(points).T, steps).T


def _mixture(near: Floats, far: Floats, share: float) -> Floats:
    """The points of a value that is drawn from `far` with this chance, and otherwise from `near`."""
    values = np.sort(np.concatenate([near, far]))
    below = (1 - share) * np.interp(values, near, _LEVELS, left=0) + share * np.interp(values, far, _LEVELS, left=0)
    return np.asarray(np.interp(_LEVELS, below, values))


def _fitted_to(points: Floats, forecast: float, lower: float, upper: float, unseen: float) -> Floats:
    """The points, stretched on each side of the forecast so that they agree with the interval."""
    offsets = points - forecast
    with np.errstate(all="ignore"):
        below = np.nan_to_num(np.minimum(offsets[:_MEDIAN], 0) / min(offsets[_LOWER], -0.0), nan=1)
        above = np.nan_to_num(np.maximum(offsets[_MEDIAN + 1 : _UPPER], 0) / max(offsets[_UPPER], 0.0))
    below = np.maximum(forecast - below.clip(0, _LOWEST_SHARE) * (forecast - lower), 0)
    tail = upper + points[_UPPER + 1 :] - points[_UPPER] + unseen * _UNSEEN_SHARES * (upper - forecast)
    return np.concatenate([below, [forecast], forecast + above * (upper - forecast), [upper], tail])


def quantile(points: Floats, level: float) -> Floats:
    """The value that this share of samples stays at or under."""
    place = float(np.interp(math.log(level / (1 - level)), _LOG_ODDS, np.arange(len(LEVELS))))
    below, above = points[..., math.floor(place)], points[..., math.ceil(place)]
    return below + place % 1 * (above - below)


def chance_above(points: Floats, value: float) -> Floats:
    """Of `points[count, LEVELS]`. Past the last point, the chance falls only as 1 / the distance from the forecast."""
    passed = np.count_nonzero(points <= value, axis=1)
    at = passed.clip(1, len(LEVELS) - 1)
    below, above = np.take_along_axis(points, np.array([at - 1, at]).T, axis=1).T
    forecast, last = points[:, _MEDIAN], points[:, -1]
    with np.errstate(all="ignore"):
        log_odds = _LOG_ODDS[at - 1] + (value - below) / (above - below) * np.diff(_LOG_ODDS)[at - 1]
        within = 1 / (1 + np.exp(log_odds))
        beyond = (1 - LEVELS[-1]) * np.where(value > last, (last - forecast) / (value - forecast), 1)
    certain = (above == below) | ((value < 0) & ~np.isnan(forecast))
    return np.where(passed == len(LEVELS), beyond, np.where(certain, 1, within))

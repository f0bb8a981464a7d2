"""Forecasts further ahead: each horizon has a weighted median of a few candidates, and its own interval."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats, Ints
from delaycast.forecast import survey
from delaycast.forecast.baselines import View, clip, weighted_median
from delaycast.forecast.interval import SIDES
from delaycast.forecast.models import Recipe
from delaycast.forecast.season import LONGEST_PERIOD, Past
from delaycast.forecast.smoothing import ewma
from delaycast.forecast.state import (
    CANDIDATES,
    FURTHER,
    NAN,
    ONE,
    THREE,
    TINY,
    TWO,
    WINDOW,
    ZERO,
    Parameters,
    States,
    constant,
)
from delaycast.records import HORIZONS, LEVELS

_STEPS = np.array(HORIZONS[1:])[:, None, None]
_TREND, _SEASON = CANDIDATES.index("trend"), CANDIDATES.index("season")
_SEASON_OFFSETS = -(-_STEPS[..., 0] % np.maximum(np.arange(LONGEST_PERIOD + 1), 1))
"""For each horizon and period, the offset of the latest slot that lies whole periods before it."""

_SLOPE_STEPS = constant(6)
"""How far apart the middles of the medians of 3 and 15 lie."""
_SLOW_RATE, _USUAL_RATE = constant(0.004), constant(0.02)
_TREND_STEPS = (12 * (1 - np.exp((1 - _STEPS) / 12))).astype(np.float32)
"""How many steps' worth of the current slope each horizon adds. A trend dies away over about 12."""

_MEDIAN_OF_15 = CANDIDATES.index("median 15")
_FAR_SPREADS, _NEAR_STEPS = 3, 100
"""Up to so many steps ahead the next forecast stands for the present, and beyond that the median of the last 15."""

_POWER = 10
_FEWEST_PAIRS, _FEWEST_CHECKED, _FEWEST_TO_NARROW = 20, 50, 400
_MOST_ORIGINS = 700
_SPREAD_SHARE, _RECENT_SHARE = constant(0.5), constant(0.4)
_FITTED_LEVEL = 0.947
"""The share of misses that a stretch is fitted to hold on each side. The margin brings it to 95%."""
_LEAST_STRETCH, _MOST_STRETCH = 0.1, 2.0
_PRIOR_STRETCHES = 10
"""A horizon's own stretch is half believed when the window is this many times as long as the horizon."""


class Origins(NamedTuple):
    """What the horizons start from after each sample. Each field ends in `[series, k]`."""

    candidates: Floats
    """With the trend as a slope, and no season yet."""
    spread: Floats
    recent_bounds: Floats


def reset(fitted: NDArray[Parameters]) -> None:
    """The horizons before any training: the next forecast, held."""
    fitted["horizon_weights"], fitted["horizon_stretch"] = np.arange(len(CANDIDATES)) == 0, 1


def track(recipe: Recipe, states: States, view: View, forecast: Floats, widths: Floats) -> Origins:
    slow = ewma(states["slow_level"], view.median15, np.maximum(view.warm_rate, _SLOW_RATE))
    if not recipe.metric.tuning.mean_reverting:
        slow = clip(slow, view.quartiles[1], view.quartiles[3])
    slope = (view.median3 - view.median15) / _SLOPE_STEPS
    latest = np.array([forecast, view.analogue[1], view.median15, view.quartiles[2], slow, slope])
    usual = ewma(states["usual_widths"], widths, clip(THREE * view.warm_rate, _USUAL_RATE, ONE))
    origins = Origins(latest, (widths + usual) / TWO + TINY, view.bounds)
    for name, field in zip(Origins._fields, origins, strict=True):
        states[name] = field[..., -1:]
    return origins


def forecasts(states: States, past: Past) -> Floats:
    """At each horizon: `[len(HORIZONS), series, 1]`."""
    first = states["next"][:1]
    further = weighted_median(_candidates(states["candidates"], past, states["period"]), states["horizon_weights"])
    return np.concatenate([first, further + ZERO * first])  # NaN until there has been a value


def outlook(states: States, past: Past) -> Floats:
    """The forecast, lower and upper bound at each horizon: `[3, len(HORIZONS), series, 1]`, given a fresh survey."""
    bands = np.empty((3, len(HORIZONS), *states["age"].shape), np.float32)
    bands[0], bands[1:, 0] = forecasts(states, past), states["next"][1:3]
    forecast, origins = bands[0, 1:], Origins(*(states[name] for name in Origins._fields))
    widths = _widths(forecast, origins, states) * states["horizon_stretch"] + states["margin"][:, None]
    bands[1, 1:], bands[2, 1:] = np.maximum(forecast - widths[:, 0], ZERO), forecast + widths[:, 1]
    _hold_the_present(bands, states)
    return bands


def _hold_the_present(bands: Floats, states: States) -> None:
    """A series that has moved far from the body of its window may stay there, though no fitted weight says so yet."""
    low, high = (states["marginal"][LEVELS.index(level)] for level in (0.15, 0.85))
    present = np.where(_STEPS <= _NEAR_STEPS, bands[0, 0], states["candidates"][_MEDIAN_OF_15])
    far = np.maximum(present - high, low - present) > _FAR_SPREADS * (high - low)
    lower, upper = (present + bound - bands[0, 0] for bound in bands[1:, 0])
    np.minimum(bands[1, 1:], np.maximum(lower, ZERO), out=bands[1, 1:], where=far & (present < low))
    np.maximum(bands[2, 1:], upper, out=bands[2, 1:], where=far & (present > high))


def _widths(forecast: Floats, origins: Origins, surveyed: Mapping[str, Floats]) -> Floats:
    """`[horizons, 2, series, k]`, before stretch and margin.

    A bound is never put between two states: it goes all the way to the other one, if that is likely enough.
    """
    forecast = forecast[:, None]
    recent = np.maximum(SIDES * (origins.recent_bounds - forecast), ZERO)
    near = _SPREAD_SHARE * origins.spread + _RECENT_SHARE * recent + surveyed["drift"][:, None]
    return np.maximum(near, SIDES * (surveyed["far_bounds"] - forecast))


def fit_horizons(recipe: Recipe, states: States, past: Past, origins: Origins, unseen: Ints) -> None:
    """Check the old intervals on the last `unseen` values, which they were not fitted to, and refit to the window."""
    candidates = _candidates(origins.candidates, past, states["period"])
    actual = np.where(past.slots + _STEPS <= past.slots[:, -1:], past.read(_STEPS, NAN), NAN)
    old_weights = states["horizon_weights"].copy()
    if recipe.blends:  # other models hold their next forecast
        _fit_weights(states["horizon_weights"], candidates, actual)

    # The window's first values have too little before them to stand for a series that has a full one.
    count = actual.shape[-1]
    kept = slice(count // 8, None, 1 + count // _MOST_ORIGINS)
    candidates, actual, slots = candidates[..., kept], actual[..., kept], past.slots[:, kept]
    origins, surveyed = Origins(*(field[..., kept] for field in origins)), _surveys(recipe, past, slots)

    def misses_and_widths(weights: Floats) -> tuple[Floats, Floats]:
        forecast = weighted_median(candidates, weights)
        return SIDES * (actual - forecast)[:, None], _widths(forecast, origins, surveyed)

    misses, widths = misses_and_widths(old_weights)
    inside = (misses <= widths * states["horizon_stretch"] + surveyed["margin"][:, None]).all(axis=1)
    first_unseen = np.take_along_axis(past.slots, count - unseen.clip(1, count)[:, None], axis=1)
    checked = ~np.isnan(actual) & (slots + _STEPS >= first_unseen)
    pairs = checked.sum(axis=-1, keepdims=True)
    states["checked"] = pairs * kept.step, (inside & checked).sum(axis=-1, keepdims=True) / np.maximum(pairs, 1)

    misses, widths = misses_and_widths(states["horizon_weights"])
    pairs = np.count_nonzero(~np.isnan(actual), axis=-1, keepdims=True)[:, None]
    stretch = np.take_along_axis(np.sort(misses / widths), (_FITTED_LEVEL * pairs).astype(int), axis=-1)
    belief = pairs / (pairs + _PRIOR_STRETCHES * _STEPS[:, None] / kept.step)
    # A short window may widen an interval, but is no ground for narrowing it.
    least = _LEAST_STRETCH if count >= _FEWEST_TO_NARROW else 1
    states["horizon_stretch"] = stretch.clip(least, _MOST_STRETCH) ** belief


def coverage(states: States) -> Floats:
    """Of each horizon after the first, at the last check; NaN if that was on too few values to tell."""
    values, share = states["checked"]
    return np.where(values >= np.maximum(_FEWEST_CHECKED, _STEPS), share, NAN)


def _fit_weights(weights: Floats, candidates: Floats, actual: Floats) -> None:
    counts = np.count_nonzero(~np.isnan(actual), axis=-1, keepdims=True)
    for at, (ahead, seen, count) in enumerate(zip(HORIZONS[1:], actual, counts, strict=True)):
        # A horizon that the window is too short for borrows from the one before it.
        if at:
            weights[:, at] = weights[:, at - 1]
        if (enough := count >= max(_FEWEST_PAIRS, ahead)).any():
            errors = np.fmax(np.abs(candidates[:, at] - seen), ZERO).sum(axis=-1, keepdims=True) / count + TINY
            shares = (errors.min(axis=0) / errors) ** _POWER
            np.copyto(weights[:, at], shares / shares.sum(axis=0), where=enough)


def _surveys(recipe: Recipe, past: Past, slots: Ints) -> dict[str, Floats]:
    """The fields of the survey that stood just after each of these slots, shaped as in States."""
    due = past.starts + survey.last_due(slots + 1) - 1
    distinct, which = np.unique(due, return_inverse=True)
    found = survey.survey(recipe.metric, past.rings, distinct // WINDOW, distinct % WINDOW + 1)
    return {name: found[name].T.take(which, axis=-1) for name in ("drift", "far_bounds", "margin")}


def _candidates(latest: Floats, past: Past, period: Ints) -> Floats:
    """Each candidate's forecast for each horizon: `[candidates, horizons, series, k]`."""
    candidates = np.empty((len(CANDIDATES), FURTHER, *latest.shape[1:]), np.float32)
    candidates[:_TREND] = latest[:_TREND, None]
    candidates[_TREND] = np.maximum(latest[0] + latest[_TREND] * _TREND_STEPS, ZERO)
    candidates[_SEASON] = past.read(_SEASON_OFFSETS.take(period, axis=1), latest[0])
    return candidates

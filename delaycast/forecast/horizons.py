"""Forecasts further ahead: each horizon has a weighted median of a few candidates, and its own interval."""

import numpy as np
from numpy.typing import NDArray

from delaycast.forecast.baselines import View, clip, weighted_median
from delaycast.forecast.interval import SIDES, TAIL
from delaycast.forecast.models import Recipe
from delaycast.forecast.season import LONGEST_PERIOD, Past
from delaycast.forecast.smoothing import ewma
from delaycast.forecast.state import CANDIDATES, FURTHER, NAN, ONE, THREE, TINY, TWO, ZERO, Parameters, States, constant
from delaycast.records import HORIZONS, Floats, Ints

_STEPS = np.array(HORIZONS[1:])[:, None, None]
_TREND, _SEASON = CANDIDATES.index("trend"), CANDIDATES.index("season")
_SEASON_OFFSETS = -(-_STEPS[..., 0] % np.maximum(np.arange(LONGEST_PERIOD + 1), 1))
"""For each horizon and period, the offset of the latest slot that lies whole periods before it."""

_SLOPE_STEPS = constant(6)
"""How far apart the middles of the medians of 3 and 15 lie."""
_SLOW_RATE, _USUAL_RATE = constant(0.004), constant(0.02)
_TREND_STEPS = (12 * (1 - np.exp((1 - _STEPS) / 12))).astype(np.float32)
"""How many steps' worth of the current slope each horizon adds. A trend dies away over about 12."""

_POWER = 10
_FEWEST_PAIRS = 20
_GROWTH = 1.2
"""How much wider each horizon is than the one before, until the window is long enough to tell."""


def reset(fitted: NDArray[Parameters]) -> None:
    """The horizons before any training: the next forecast, held, in a widening interval."""
    fitted["horizon_weights"] = np.arange(len(CANDIDATES)) == 0
    fitted["stretch"] = _GROWTH ** np.arange(1, FURTHER + 1)


def track(recipe: Recipe, states: States, view: View, forecast: Floats, widths: Floats) -> tuple[Floats, Floats]:
    """What the horizons start from: the candidates (the trend as a slope, and no season yet) and the spread."""
    slow = ewma(states["slow_level"], view.median15, np.maximum(view.warm_rate, _SLOW_RATE))
    if not recipe.metric.tuning.mean_reverting:
        slow = clip(slow, view.quartiles[1], view.quartiles[3])
    slope = (view.median3 - view.median15) / _SLOPE_STEPS
    latest = np.array([forecast, view.analogue[1], view.median15, view.quartiles[2], slow, slope])
    usual = ewma(states["usual_widths"], widths, clip(THREE * view.warm_rate, _USUAL_RATE, ONE))
    spread = (widths + usual) / TWO + TINY
    states["candidates"], states["spread"] = latest[..., -1:], spread[..., -1:]
    return latest, spread


def outlook(states: States, past: Past) -> Floats:
    """The forecast, lower and upper bound at each horizon: `[3, len(HORIZONS), series, 1]`."""
    first = states["next"][:3]
    forecast = weighted_median(_candidates(states["candidates"], past, states["period"]), states["horizon_weights"])
    forecast += ZERO * first[0]  # NaN until there has been a value
    widths = states["spread"] * states["stretch"] + states["margin"]
    bands = np.empty((3, len(HORIZONS), *first.shape[1:]), np.float32)
    bands[:, 0] = first
    bands[0, 1:], bands[1, 1:], bands[2, 1:] = (
        forecast,
        np.maximum(forecast - widths[:, 0], ZERO),
        forecast + widths[:, 1],
    )
    return bands


def fit_horizons(recipe: Recipe, states: States, past: Past, latest: Floats, spread: Floats) -> None:
    """Refit the horizons to the window. Only `auto` mixes the candidates; other models hold their forecast."""
    end, steps = past.slots[:, -1:], np.array(HORIZONS)[:, None, None]
    candidates = _candidates(latest, past, states["period"])
    actual = np.where(past.slots + steps <= end, past.read(steps, NAN), np.nan)
    counts = np.count_nonzero(~np.isnan(actual), axis=-1, keepdims=True)
    next_tail = _tail(SIDES * (actual[0] - latest[0]), counts[0])
    weights, stretch, margin = states["horizon_weights"], states["stretch"], states["margin"]
    for at, (ahead, seen, count) in enumerate(zip(HORIZONS[1:], actual[1:], counts[1:], strict=True)):
        # A horizon that the window is too short for borrows from the one before it.
        if at:
            weights[:, at] = weights[:, at - 1]
            stretch[at], margin[at] = _GROWTH * stretch[at - 1], _GROWTH**2 * margin[at - 1]
        enough = count >= max(_FEWEST_PAIRS, ahead)
        if not enough.any():
            continue
        if recipe.blends:
            errors = np.fmax(np.abs(candidates[:, at] - seen), ZERO).sum(axis=-1, keepdims=True) / count + TINY
            shares = (errors.min(axis=0) / errors) ** _POWER
            np.copyto(weights[:, at], shares / shares.sum(axis=0), where=enough)
        misses = SIDES * (seen - weighted_median(candidates[:, at], weights[:, at]))
        # The part of the error that comes with distance does not shrink when the series is calm.
        drift = np.maximum(_tail(misses, count) - next_tail, 0)
        np.copyto(stretch[at], np.maximum(_tail(misses / (spread + drift), count), 0.1), where=enough)
        caution = recipe.metric.tuning.horizon_margin * np.sqrt(ahead / end) * drift.mean(axis=0)
        np.copyto(margin[at], stretch[at] * drift + caution, where=enough)


def _tail(misses: Floats, count: Ints) -> Floats:
    """The point that a share TAIL of each side's `misses[2, series, k]` exceeds. All but `count` of them are NaN."""
    return np.take_along_axis(np.sort(misses), ((1 - TAIL) * count).astype(int)[None], axis=-1)


def _candidates(latest: Floats, past: Past, period: Ints) -> Floats:
    """Each candidate's forecast for each horizon: `[candidates, horizons, series, k]`."""
    candidates = np.empty((len(CANDIDATES), FURTHER, *latest.shape[1:]), np.float32)
    candidates[:_TREND] = latest[:_TREND, None]
    candidates[_TREND] = np.maximum(latest[0] + latest[_TREND] * _TREND_STEPS, ZERO)
    candidates[_SEASON] = past.read(_SEASON_OFFSETS.take(period, axis=1), latest[0])
    return candidates

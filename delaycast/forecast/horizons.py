"""Forecasts further ahead: for each rung of the ladder, a weighted median of a few anchors and its own interval."""

import numpy as np

from delaycast.forecast.baselines import View, weighted_median
from delaycast.forecast.interval import SIDES, TAIL
from delaycast.forecast.neural import Recipe
from delaycast.forecast.season import Past
from delaycast.forecast.smoothing import smooth
from delaycast.forecast.state import ANCHORS, RUNGS, TINY
from delaycast.records import LADDER, Floats, Ints, Records

_STEPS = np.array(LADDER[1:])[:, None, None]
_TREND, _SEASON = ANCHORS.index("trend"), ANCHORS.index("season")
_SLOW_RATE = 0.004
_USUAL_RATE = 0.02
_TREND_STEPS = (12 * (1 - np.exp((1 - _STEPS) / 12))).astype(np.float32)
"""How many steps' worth of the current slope each rung adds. A trend dies away over about 12."""

_POWER = 10
_FEWEST_PAIRS = 20
_GROWTH = 1.2
"""How much wider each rung is than the one before, until the window is long enough to tell."""

_CAUTION = {"delay": 2.0, "traffic": 0.5}
"""A window holds few independent long stretches, so it understates their spread; most of all where routes change."""


def reset(fitted: Records) -> None:
    """The rungs before any training: the next forecast, held, in a widening interval."""
    fitted["anchor_weights"] = np.arange(len(ANCHORS)) == 0
    fitted["stretch"] = _GROWTH ** np.arange(1, RUNGS + 1)


def track(recipe: Recipe, states: Records, view: View, forecast: Floats, reach: Floats) -> tuple[Floats, Floats]:
    """What the rungs start from: the anchors, with a slope for the trend and no season yet, and the local spread."""
    slow = smooth(states["slow_level"], view.median15, np.maximum(view.pace, _SLOW_RATE))
    if recipe.kind == "delay":  # traffic comes back to its mean, but a route that changed does not
        slow = np.minimum(np.maximum(slow, view.quartiles[1]), view.quartiles[3])
    slope = (view.median3 - view.median15) / 6  # their middles lie six samples apart
    anchors = np.array([forecast, view.analogue[1], view.median15, view.quartiles[2], slow, slope])
    usual = smooth(states["usual_reach"], reach, np.minimum(np.maximum(3 * view.pace, _USUAL_RATE), 1))
    spread = (reach + usual) / 2 + TINY
    states["anchors"], states["spread"] = anchors[..., -1].T, spread[..., -1].T
    return anchors, spread


def fill(bands: Records, states: Records, rings: Floats, rows: Ints) -> None:
    """Write these rows' outlooks into the BAND records `[len(rows), len(LADDER)]`."""
    fitted, first = states["fitted"], states["next"][rows]
    past = Past(rings, rows, states["slots"][rows, None] - 1)
    candidates = _candidates(states["anchors"][rows].T[..., None], past, fitted["period"][rows])[..., 0]
    forecast = np.where(
        np.isnan(first["forecast"]), np.nan, weighted_median(candidates, fitted["anchor_weights"][rows].T)
    )
    down, up = (states["spread"][rows, :, None] * fitted["stretch"][rows] + fitted["margin"][rows]).transpose(1, 2, 0)
    for name, rungs in (("forecast", forecast), ("lower", np.maximum(forecast - down, 0)), ("upper", forecast + up)):
        bands[name][:, 0], bands[name][:, 1:] = first[name], rungs.T


def fit_rungs(recipe: Recipe, fitted: Records, past: Past, anchors: Floats, spread: Floats) -> None:
    """Refit one series' rungs to its window. Only `auto` mixes the anchors; other models hold their forecast."""
    end, steps = past.slots[0, -1], np.array(LADDER)[:, None, None]
    candidates = _candidates(anchors, past, fitted["period"])[:, :, 0]
    actual = np.where(past.slots + steps <= end, past.read(steps, np.full(1, np.nan, np.float32)), np.nan)[:, 0]
    next_tail = _tail(SIDES[:, 0] * np.nan_to_num(actual[0] - anchors[0, 0]))
    weights, stretch, margin = fitted["anchor_weights"][0], fitted["stretch"][0].T, fitted["margin"][0].T
    for rung, ahead in enumerate(LADDER[1:]):
        known = ~np.isnan(actual[rung + 1])
        if np.count_nonzero(known) < max(_FEWEST_PAIRS, ahead):
            if rung:
                weights[rung] = weights[rung - 1]
                stretch[rung], margin[rung] = _GROWTH * stretch[rung - 1], _GROWTH**2 * margin[rung - 1]
            continue
        made, seen = candidates[:, rung].compress(known, axis=1), actual[rung + 1, known]
        if recipe.model == "auto":
            errors = np.abs(made - seen).mean(axis=1) + TINY
            shares = (errors.min() / errors) ** _POWER
            weights[rung] = shares / shares.sum()
        misses = SIDES[:, 0] * (seen - weighted_median(made, weights[rung, :, None]))
        # The part of the error that comes with distance does not shrink when the series is calm.
        drift = np.maximum(_tail(misses) - next_tail, 0)
        stretch[rung] = np.maximum(_tail(misses / (spread[:, 0].compress(known, axis=1) + drift[:, None])), 0.1)
        margin[rung] = stretch[rung] * drift + _CAUTION[recipe.kind] * np.sqrt(ahead / end) * drift.mean()


def _tail(misses: Floats) -> Floats:
    """The point of each row that a share TAIL of it exceeds."""
    return np.sort(misses)[:, int((1 - TAIL) * misses.shape[1])]


def _candidates(anchors: Floats, past: Past, period: Ints) -> Floats:
    """Each anchor's forecast for each rung: `[anchors, rungs, series, k]`."""
    candidates = np.empty((len(ANCHORS), RUNGS, *anchors.shape[1:]), np.float32)
    candidates[:_TREND] = anchors[:_TREND, None]
    candidates[_TREND] = np.maximum(anchors[0] + anchors[_TREND] * _TREND_STEPS, 0)
    candidates[_SEASON] = past.read(-(-_STEPS % np.maximum(period, 1)[:, None]), anchors[0])
    return candidates

"""Forecasts further ahead: for each rung of the ladder, a fitted mix of a few anchors and its own interval."""

import numpy as np

from delaycast.forecast.baselines import View
from delaycast.forecast.interval import SIDES, TAIL
from delaycast.forecast.season import Past
from delaycast.forecast.smoothing import smooth
from delaycast.forecast.state import ANCHORS, RUNGS, TINY
from delaycast.records import BAND, LADDER, Floats, Ints, Records

_STEPS = np.array(LADDER[1:])[:, None, None]
_SLOW_RATE = 0.004
_USUAL_RATE = 0.02
_ORIGINS = 400
_POWER = 16


def untrained(blended: bool) -> tuple[Floats, Floats]:
    """The anchor weights and the stretches before any training. Only `auto` mixes; other models hold their forecast."""
    weights = np.zeros((RUNGS, len(ANCHORS)), np.float32)
    weights[:, 0] = 1
    return weights, np.tile(_STEPS.ravel() ** 0.15, (2, 1))


def track(states: Records, view: View, forecast: Floats, reach: Floats) -> tuple[Floats, Floats]:
    """The anchors but the season, which depends on the rung, and the interval's usual reach."""
    slow = smooth(states["anchors"][:, 4], view.median15, np.maximum(view.pace, _SLOW_RATE))
    slope = (view.median7 - view.median15) / 4
    anchors = np.array([forecast, view.lags[0], view.median15, view.median64, slow, slope])
    states["anchors"] = anchors[..., -1].T
    return anchors, smooth(states["usual_reach"], reach, np.maximum(3 * view.pace, _USUAL_RATE).clip(max=1))


def outlook(states: Records, rings: Floats, rows: Ints) -> Records:
    """BAND records `[len(rows), len(LADDER)]`."""
    fitted, first = states["fitted"], states["next"][rows]
    past = Past(rings, rows, states["slots"][rows, None] - 1)
    candidates = _candidates(states["anchors"][rows].T[..., None], past, fitted["period"][rows])
    forecast = (candidates * fitted["anchor_weights"][rows].T[..., None]).sum(axis=0)
    reach = np.array([first["forecast"] - first["lower"], first["upper"] - first["forecast"]])[..., None]
    spread = _spread(reach, states["usual_reach"][rows].T[..., None])
    down, up = spread * fitted["stretch"][rows].transpose(1, 2, 0)[..., None]
    bands = np.empty((len(rows), len(LADDER)), BAND)
    for name, rungs in (("forecast", forecast), ("lower", np.maximum(forecast - down, 0)), ("upper", forecast + up)):
        bands[name][:, 0] = first[name]
        bands[name][:, 1:] = np.where(np.isnan(first[name]), np.nan, rungs[..., 0]).T
    return bands


def fit_rungs(
    fitted: Records, past: Past, anchors: Floats, reach: Floats, usual: Floats, blended: bool, rng: np.random.Generator
) -> None:
    """Refit one series' rungs, as far up the ladder as its window can judge."""
    end = past.slots[0, -1]
    some = rng.permutation(past.slots.shape[1])[:_ORIGINS]
    past = Past(past.rings, past.rows, past.slots[:, some])
    candidates = _candidates(anchors[..., some], past, fitted["period"])[:, :, 0]
    actual = np.where(past.slots + _STEPS <= end, past.read(_STEPS, np.full(1, np.nan)), np.nan)[:, 0]
    spread = _spread(reach[..., some], usual[..., some])[:, 0, 0]
    weights, stretch = fitted["anchor_weights"][0], fitted["stretch"][0]
    for rung, steps in enumerate(LADDER[1:]):
        known = ~np.isnan(actual[rung])
        if known.sum() < 40 or end < 2 * steps:
            if rung:
                weights[rung], stretch[:, rung] = weights[rung - 1], stretch[:, rung - 1] * 1.2
            continue
        made, seen = candidates[:, rung, known], actual[rung, known]
        if blended:
            errors = np.abs(made - seen).mean(axis=1) + TINY
            shares = (errors.min() / errors) ** _POWER
            weights[rung] = shares / shares.sum()
        ratios = np.sort(SIDES[:, 0] * (seen - weights[rung] @ made) / spread[:, known])
        stretch[:, rung] = np.maximum(ratios[:, int((1 - TAIL) * len(seen))], 0.5)


def _candidates(anchors: Floats, past: Past, period: Ints) -> Floats:
    """Each anchor's forecast for each rung: `[anchors, rungs, series, k]`."""
    candidates = np.empty((len(ANCHORS), RUNGS, *anchors.shape[1:]), np.float32)
    candidates[:-2] = anchors[:-1, None]
    candidates[-2] = np.maximum(anchors[0] + anchors[-1] * np.minimum(_STEPS, 30).astype(np.float32), 0)
    candidates[-1] = past.read(-(-_STEPS % np.maximum(period, 1)[:, None]), anchors[0])
    return candidates


def _spread(reach: Floats, usual: Floats) -> Floats:
    return (0.5 * (reach + usual) + TINY)[:, None]

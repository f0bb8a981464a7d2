"""The 90% interval. Each side has its own width, since delay strays much further up than down."""

import numpy as np

from delaycast.arrays import Floats
from delaycast.forecast.baselines import View, clip
from delaycast.forecast.smoothing import ewma, previous
from delaycast.forecast.state import FEATURES, TINY, ZERO, States, constant

TAIL = 0.05
SIDES = np.array([-1, 1], np.float32)[:, None, None]

PRIOR = np.array([[2.0, 1.0, 0.1, 0.25, 0.05, 0.5, 0.0], [1.5, 3.5, 0.6, 0.6, 0.35, 0.05, 0.0]], np.float32)
"""The weight of each of `features` below and above the forecast, until a series' own are fitted."""

_ROOT_RATES = constant([0.02, 0.004])[:, None, None, None]
_ERROR_RATE, _LEAST_MISS = constant(0.1), constant(1e-12)
_DOUBT_STEPS, _DOUBT_SHARE = constant(6), constant(0.5)
_RIDGE, _SHORT = 30.0, 100
"""The pull towards PRIOR. It doubles for a window of _SHORT values, which holds few misses to learn from."""
_REWEIGHTINGS = 8
_GAIN_STEPS = 0.01 * constant([-2 * TAIL, 1 - 2 * TAIL])
_LEAST_GAIN, _MOST_GAIN = constant(0.5), constant(4)


def features(states: States, view: View, forecast: Floats, seasonal: tuple[Floats, ...]) -> Floats:
    """Distances `[FEATURES, 2, series, k]` that hint how far the next value may fall below and above the forecast."""
    error = (view.value - previous(states["forecast"], forecast)) * view.scored
    misses = np.maximum(SIDES * error, _LEAST_MISS)
    found = np.empty((FEATURES, *misses.shape), np.float32)
    found[:2] = np.square(ewma(states["root_misses"], np.sqrt(misses), np.maximum(view.warm_rate, _ROOT_RATES)))
    found[2] = ewma(states["error"], misses[0] + misses[1], np.maximum(view.warm_rate, _ERROR_RATE))
    found[3] = misses
    found[4] = forecast - view.value
    found[5] = view.analogue[::2] - forecast
    found[6, 0], found[6, 1] = seasonal[0] - forecast, seasonal[-1] - forecast
    found[4:] *= SIDES
    return np.maximum(found, ZERO, out=found)


def widths(states: States, view: View, forecast: Floats, features: Floats) -> Floats:
    """How far `[2, series, k]` the interval reaches below and above the forecast, before calibration."""
    # The first few values say little about the spread, so the level and the step stand in for it.
    rate = view.warm_rate
    doubt = rate * (_DOUBT_STEPS * view.scale + _DOUBT_SHARE * rate * rate * rate * forecast)
    return np.asarray(np.add.reduce(features * states["interval_weights"]) + doubt)


def fit_weights(states: States, view: View, forecast: Floats, features: Floats) -> None:
    """Quantile regression of each side's errors on its features, shrunk towards PRIOR."""
    x = features[..., :-1].transpose(2, 1, 0, 3)
    y = SIDES * (view.value[:, 1:] - forecast[:, :-1])[:, None, None]
    weights = prior = PRIOR[:, None]
    # Halfway between absolute and relative errors, so that neither the storms nor the calms settle the fit alone.
    usual = prior @ x + TINY
    unit = np.sqrt(usual) * np.sqrt(usual.mean(axis=-1, keepdims=True))
    x, y = x / unit, y / unit
    strength = _RIDGE * (1 + _SHORT / x.shape[-1])
    ridge = strength * ((x * x).mean(axis=-1, keepdims=True) + 1e-4) * np.eye(FEATURES)
    pull = ridge @ prior.mT + (1 - 2 * TAIL) * x.sum(axis=-1, keepdims=True)
    for _ in range(_REWEIGHTINGS):
        weighted = x / np.maximum(np.abs(y - weights @ x), 0.05)
        weights = np.linalg.solve(weighted @ x.mT + ridge, weighted @ y.mT + pull).mT.astype(np.float32)
    states["interval_weights"] = np.maximum(weights, prior / 10).transpose(3, 1, 0, 2)


def calibrate(states: States, view: View, forecast: Floats, widths: Floats) -> Floats:
    """Widen the interval after each miss and narrow it a little after each hit, so that it misses one time in ten.

    Gibbs and Candes, Adaptive conformal inference under distribution shift (2021), applied to the width.
    """
    band = previous(states["band"], np.concatenate([forecast[None], widths]))
    error = (view.value - band[0]) * view.scored
    overshoots = np.maximum(-error / (band[1] + TINY), error / (band[2] + TINY))
    # Bounding what the gain is compared with bounds the gain.
    overshoots = np.log(clip(overshoots, _LEAST_GAIN, _MOST_GAIN))
    gain, gains = states["log_gain"][:, 0], np.empty_like(overshoots)
    for at in range(gains.shape[1]):
        gains[:, at] = gain = gain + _GAIN_STEPS.take(overshoots[:, at] > gain)
    states["log_gain"] = gains[:, -1:]
    return np.asarray(widths * np.exp(gains))

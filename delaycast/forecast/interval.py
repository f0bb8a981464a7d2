"""The 90% interval. Each side has its own reach, since delay strays much further up than down."""

import numpy as np

from delaycast.forecast.baselines import View
from delaycast.forecast.smoothing import previous, smooth
from delaycast.forecast.state import TINY
from delaycast.records import Floats, Records

TAIL = 0.05
SIDES = np.array([-1, 1], np.float32)[:, None, None]

PRIOR = np.array([[2.0, 1.0, 0.1, 0.25, 0.05, 0.5, 0.0], [1.5, 3.5, 0.6, 0.6, 0.35, 0.05, 0.0]], np.float32)
"""The weight of each of `signs` below and above the forecast, until a series' own are fitted."""

_ROOT_RATES = np.array([0.02, 0.004], np.float32)[:, None, None, None]
_ERROR_RATE = 0.1
_RIDGE = 30.0
_REWEIGHTINGS = 8
_GAIN_STEPS = 0.01 * np.array([-2 * TAIL, 1 - 2 * TAIL], np.float32)
_LEAST_GAIN, _MOST_GAIN = 0.5, 4.0


def signs(states: Records, view: View, forecast: Floats, seasonal: Floats) -> Floats:
    """Distances `[SIGNS, 2, series, k]` that hint how far the next value may fall below and above the forecast."""
    error = (view.lags[0] - previous(states["forecast"], forecast)) * (view.pace < 1)
    misses = np.maximum(SIDES * error, TINY**2)
    found = np.empty((PRIOR.shape[1], *misses.shape), np.float32)
    found[:2] = smooth(states["root_misses"], np.sqrt(misses)[None], np.maximum(view.pace, _ROOT_RATES)) ** 2
    found[2] = smooth(states["error"], misses[0] + misses[1], np.maximum(view.pace, _ERROR_RATE))
    found[3] = misses
    found[4] = SIDES * (forecast - view.lags[0])
    found[5] = SIDES * (view.analogue[::2] - forecast)
    found[6] = SIDES * (seasonal - forecast)
    return np.maximum(found, 0)


def reach(fitted: Records, view: View, forecast: Floats, signs: Floats) -> Floats:
    """How far `[2, series, k]` the interval reaches below and above the forecast, before calibration."""
    # The first few values say little about the spread, so the level and the step stand in for it.
    doubt = view.pace * (6 * view.scale + 0.5 * view.pace**3 * forecast)
    return np.asarray((signs * fitted["signs"].T[..., None]).sum(axis=0) + doubt)


def fit_signs(view: View, forecast: Floats, signs: Floats) -> Floats:
    """Quantile regression of each side's errors on its signs, shrunk towards PRIOR, for a view of one series."""
    x = signs[:, :, 0, :-1].transpose(1, 0, 2).astype(float)
    y = SIDES * (view.lags[0, 0, 1:] - forecast[0, :-1])
    prior = PRIOR[:, None].astype(float)
    # Halfway between absolute and relative errors, so that neither the storms nor the calms settle the fit alone.
    usual = prior @ x + TINY
    unit = np.sqrt(usual * usual.mean(axis=-1, keepdims=True))
    x, y = x / unit, y / unit
    ridge = _RIDGE * ((x * x).mean(axis=-1, keepdims=True) + 1e-4) * np.eye(x.shape[1])
    pull = ridge @ prior.mT + (1 - 2 * TAIL) * x.sum(axis=-1, keepdims=True)
    weights = prior
    for _ in range(_REWEIGHTINGS):
        weighted = x / np.maximum(np.abs(y - weights @ x), 0.05)
        weights = np.linalg.solve(weighted @ x.mT + ridge, weighted @ y.mT + pull).mT
    return np.asarray(np.maximum(weights[:, 0], PRIOR / 10))


def calibrate(states: Records, view: View, forecast: Floats, reach: Floats) -> Floats:
    """Widen the reach after each miss and narrow it a little after each hit, so that it misses one time in ten.

    Gibbs and Candes, Adaptive conformal inference under distribution shift (2021), applied to the width.
    """
    centre, down, up = previous(states["band"], np.array([forecast, *reach]))
    error = view.lags[0] - centre
    overshoots = np.maximum(-error / (down + TINY), error / (up + TINY)) * (view.pace < 1)
    # Bounding what the gain is compared with bounds the gain.
    overshoots = np.log(np.minimum(np.maximum(overshoots, _LEAST_GAIN), _MOST_GAIN))
    gain, gains = states["log_gain"], np.empty_like(overshoots)
    for at, overshoot in enumerate(overshoots.T):
        gains[:, at] = gain = gain + _GAIN_STEPS.take(overshoot > gain)
    states["log_gain"] = gain
    return np.asarray(reach * np.exp(gains))

"""The 90% interval. Each side has its own reach, since delay strays much further up than down."""

import numpy as np

from delaycast.forecast.baselines import View
from delaycast.forecast.smoothing import previous, smooth
from delaycast.forecast.state import TINY
from delaycast.records import Floats, Records

TAIL = 0.05
SIDES = np.array([-1, 1], np.float32)[:, None, None]

_RATES = np.array([0.1, 0.02, 0.004], np.float32)[:, None, None, None]
_MIX = np.array(
    # this side's misses: quick, middling, slow; the analogues' tail; the last value; the last error
    [
        [1.0, 1.7, 0.0, 0.65, 0.25, 0.03],
        [2.0, 0.5, 3.0, 0.12, 0.45, 0.30],
    ],
    np.float32,
).T[..., None, None]
_GAIN_STEP = 0.01
_LOG_GAINS = np.float32(-0.7), np.float32(1.4)


def reach(states: Records, view: View, forecast: Floats) -> Floats:
    """How far `[2, series, k]` the interval reaches below and above the forecast."""
    error = (view.lags[0] - previous(states["forecast"], forecast)) * (view.pace < 1)
    misses = SIDES * error
    roots = smooth(states["root_misses"], np.sqrt(np.maximum(misses, TINY**2))[None], np.maximum(view.pace, _RATES))
    signs = np.empty((len(_MIX), *misses.shape), np.float32)
    signs[:3] = roots * roots
    signs[3] = SIDES * (view.analogue[::2] - forecast)
    signs[4] = SIDES * (view.lags[0] - forecast)
    signs[5] = np.abs(error)
    raw = (np.maximum(signs, 0) * _MIX).sum(axis=0)
    # The first few values say little about the spread, so the level and the step stand in for it.
    raw += view.pace * (8 * view.scale + 0.5 * view.pace**2 * forecast)
    gains = _gains(states["log_gain"], misses / (previous(states["reach"], raw) + TINY**2))
    return np.asarray(raw * gains)


def _gains(field: Floats, overshoots: Floats) -> Floats:
    """Widen a side after each miss and narrow it a little after each hit, so that it misses TAIL of the time.

    Gibbs and Candes, Adaptive conformal inference under distribution shift (2021), applied to the width.
    """
    overshoots = np.log(np.maximum(overshoots, TINY))
    up, down = np.float32(_GAIN_STEP * (1 - TAIL)), np.float32(-_GAIN_STEP * TAIL)
    gain, gains = field.T, np.empty_like(overshoots)
    for at in range(overshoots.shape[-1]):
        gain = gain + np.where(overshoots[..., at] > gain, up, down)
        gains[..., at] = gain = np.minimum(np.maximum(gain, _LOG_GAINS[0]), _LOG_GAINS[1])
    field.T[...] = gain
    return np.exp(gains)

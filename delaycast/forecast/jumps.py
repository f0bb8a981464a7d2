"""What to forecast just after a value far outside the recent range: more of it, or a return.

Such jumps are too rare for the blend to learn from, yet on a quiet path a few of them are most of the error.
"""

import numpy as np

from delaycast.forecast.baselines import View
from delaycast.forecast.interval import SIDES
from delaycast.forecast.smoothing import previous, smooth
from delaycast.forecast.state import WARM
from delaycast.records import Floats, Records

_STEPS = 10
_RATE = np.float32(0.1)


def follow(states: Records, view: View, forecast: Floats) -> Floats:
    """The forecast, or after a jump the jump itself, unless following lately cost more than it saved on that side."""
    value = view.lags[0]
    fences = previous(states["fences"], view.quartiles[::4] + SIDES * (_STEPS * view.scale))
    jumps = (SIDES * (value - fences) > 0) & (view.pace < 1 / WARM)
    before = previous(states["jump"], np.array([*jumps, forecast]))
    errors = np.abs(np.array([view.lags[1], before[2]]) - value)
    following, staying = smooth(states["jump_errors"], errors[:, None], _RATE * before[:2])
    return np.where((jumps & (following <= staying)).any(axis=0), value, forecast)

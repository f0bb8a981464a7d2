"""What to forecast just after a value far outside the recent range: more of it, or a return.

Such jumps are too rare for the blend to learn from, yet on a quiet path a few of them are most of the error.
"""

import numpy as np

from delaycast.arrays import Floats
from delaycast.forecast.baselines import View
from delaycast.forecast.interval import SIDES
from delaycast.forecast.smoothing import ewma, previous
from delaycast.forecast.state import WARM, States, constant

_FENCES = 10 * SIDES
"""How many typical steps outside the recent range a jump lands."""
_RATE, _WARM_RATE = constant(0.1), constant(1 / WARM)


def follow(states: States, view: View, forecast: Floats) -> Floats:
    """The forecast, or after a jump the jump itself, unless following lately cost more than it saved on that side."""
    fences = previous(states["fences"], view.quartiles[::4] + _FENCES * view.scale)
    jumps = np.array([view.value < fences[0], view.value > fences[1]]) & (view.warm_rate < _WARM_RATE)
    before = previous(states["jump"], np.concatenate([jumps, forecast[None]]))
    if not (np.count_nonzero(jumps) or np.count_nonzero(before[:2])):
        return forecast
    errors = np.abs(np.array([view.lags[1], before[2]]) - view.value)
    following, staying = ewma(states["jump_errors"], errors[:, None], _RATE * before[:2])
    return np.where((jumps & (following <= staying)).any(axis=0), view.value, forecast)

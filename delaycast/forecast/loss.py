"""The chance that the next probe is lost."""

import numpy as np

from delaycast.arrays import Floats
from delaycast.forecast.baselines import clip
from delaycast.forecast.smoothing import ewma, previous, total
from delaycast.forecast.state import ONE, States, constant

PRIORS = np.array([0.005, 0.15, 0.5, 0.9], np.float32)
"""The chance after none, one, two and all of the last three probes were lost, until a series shows its own."""

_CASES = constant(range(len(PRIORS)))[:, None, None]
_PRIOR_WEIGHT, _RATE = constant(4), constant(0.005)
_LEAST, _MOST = constant(0.0005), constant(0.9995)
"""No run of replies or of losses makes the next one certain."""


def loss_chance(states: States, lost: Floats) -> Floats:
    """After each probe of `lost[series, k]`: how often a loss followed, lately, when as many of three were lost."""
    lag1 = previous(states["lost"][2], lost)
    lag2 = previous(states["lost"][1], lag1)
    lag3 = previous(states["lost"][0], lag2)
    cases = (lag1 + lag2 + np.array([[lag3], [lost]]) == _CASES).astype(np.float32)
    before, after = cases[0], cases[1]
    rate = before * np.maximum(ONE / (total(states["loss_counts"], before) + _PRIOR_WEIGHT), _RATE)
    return clip(np.add.reduce(ewma(states["loss_chances"], lost, rate) * after), _LEAST, _MOST)

"""The chance that the next probe is lost."""

import numpy as np

from delaycast.forecast.smoothing import smooth
from delaycast.records import Bools, Floats, Records

PRIORS = np.array([0.005, 0.15, 0.5, 0.9], np.float32)
"""The chance after none, one, two and all of the last three probes were lost, until a series shows its own."""

_CASES = np.arange(len(PRIORS))[:, None, None]
_PRIOR_WEIGHT = 4
_RATE = 0.005
_DOUBT = 0.0005
"""No run of replies or of losses makes the next one certain."""


def loss_chance(states: Records, lost: Bools) -> Floats:
    """After each probe of `lost[series, k]`: how often a loss followed, lately, when as many of three were lost."""
    history = np.concatenate([states["lost"], lost], axis=1)
    states["lost"] = history[:, -3:]
    counts = history[:, :-2] + history[:, 1:-1] + history[:, 2:]
    cases = counts == _CASES
    before = cases[..., :-1]
    seen = states["loss_counts"].T[..., None] + before.cumsum(axis=-1, dtype=np.float32)
    states["loss_counts"] = seen[..., -1].T
    chances = smooth(states["loss_chances"], history[:, 3:], before * np.maximum(1 / (seen + _PRIOR_WEIGHT), _RATE))
    chance: Floats = np.minimum(np.maximum((chances * cases[..., 1:]).sum(axis=0), _DOUBT), 1 - _DOUBT)
    return chance

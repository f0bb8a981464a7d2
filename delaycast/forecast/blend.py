"""`auto`: the experts weighted by their recent errors, then a fitted linear correction of what they leave."""

import numpy as np

from delaycast.forecast.baselines import View
from delaycast.forecast.season import Past, middle
from delaycast.forecast.smoothing import previous, smooth
from delaycast.forecast.state import LAGS, TINY
from delaycast.records import Floats, Records

_RATES = np.array([0.1, 0.005], np.float32)[:, None, None, None]
_QUICK_POWER, _SLOW_POWER = 6, 24
_RIDGE = 20.0
_REWEIGHTINGS = 4


def consult(states: Records, view: View, past: Past, network: Floats) -> tuple[Floats, Floats]:
    """The experts' blend, and the terms `[TERMS, series, k]` of its correction."""
    coming, gone = past.cycles(states["fitted"]["period"], view.median7)
    medians = view.median3, view.median7, view.median15, view.median64
    lower = np.minimum(view.lags[0], view.lags[1])
    proposals = np.array([view.lags[0], lower, *medians, view.analogue[1], middle(coming), network])
    blend, shares = _weigh(states["proposals"], states["errors"], proposals, view)
    states["network_share"] = shares[-1, :, -1]
    raw = np.concatenate([proposals, view.lags[1:LAGS], blend + (coming - gone), [blend + view.scale]])
    return blend, view.squash(raw, blend)


def correct(states: Records, view: View, blend: Floats, terms: Floats) -> Floats:
    """The final forecast. The correction has to earn its place against the plain blend, as an expert does."""
    shift = (terms * states["fitted"]["correction"].T[..., None]).sum(axis=0)
    finalists = np.array([blend, view.unsquash(shift, blend)])
    return _weigh(states["finalists"], states["finalist_errors"], finalists, view)[0]


def fit_correction(view: View, blend: Floats, terms: Floats) -> Floats:
    """Ridge regression under the absolute error, for a view of one series."""
    x = terms[:, 0, :-1].astype(float)
    y = view.squash(np.roll(view.lags[0], -1), blend)[0, :-1]
    # An error in squashed units costs more where the scale is large.
    cost = view.scale[0, :-1] / view.scale[0, :-1].mean()
    weights = np.zeros(len(x))
    for _ in range(_REWEIGHTINGS):
        weighted = x * (cost / np.maximum(np.abs(y - weights @ x), 0.03))
        weights = np.linalg.solve(weighted @ x.T + _RIDGE * np.eye(len(x)), weighted @ y)
    return weights


def _weigh(standing: Floats, errors: Floats, proposals: Floats, view: View) -> tuple[Floats, Floats]:
    """The weighted mean of `proposals[experts, series, k]`, and the weights. The first two arguments are state."""
    missed = np.abs(previous(standing, proposals) - view.lags[0])
    missed *= view.pace < 1  # what stood before the first value is no forecast
    # The floor keeps rounding from choosing between experts that are all exact.
    missed += 0.01 * view.scale
    quick, slow = np.log(smooth(errors, np.array([np.sqrt(missed), missed]), np.maximum(view.pace, _RATES)) + TINY**2)
    penalty = _QUICK_POWER * quick + _SLOW_POWER * slow
    shares = np.exp(np.maximum(penalty.min(axis=0) - penalty, -30))
    shares /= shares.sum(axis=0)
    return np.maximum(proposals[0] + (shares * (proposals - proposals[0])).sum(axis=0), 0), shares

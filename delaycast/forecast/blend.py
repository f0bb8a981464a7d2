"""`auto`: the experts weighted by their recent errors, then a fitted linear correction of what they leave."""

import numpy as np

from delaycast.forecast import jumps
from delaycast.forecast.baselines import View, weighted_median
from delaycast.forecast.season import Past
from delaycast.forecast.smoothing import previous, smooth
from delaycast.forecast.state import LAGS, TINY
from delaycast.records import Floats, Records

_RATES = np.array([0.1, 0.005], np.float32)[:, None, None, None]
_EXPERT_POWERS = 6, 24
_CORRECTION_POWERS = 0, 60
_RIDGE = 20.0
_REWEIGHTINGS = 4


def consult(states: Records, view: View, past: Past, season: Floats, network: Floats) -> tuple[Floats, Floats]:
    """The experts' blend, and the terms `[TERMS, series, k]` of its correction."""
    medians = view.median3, view.median15, view.quartiles[2]
    proposals = np.array([view.lags[0], *medians, view.analogue[1], season, network])
    shares = _shares(states["proposals"], states["errors"], proposals, view, _EXPERT_POWERS)
    states["network_share"] = shares[-1, :, -1]
    # In a plain mean, an expert that has just copied a spike drags the blend however small its share.
    median = weighted_median(proposals, shares)
    offsets = np.minimum(np.maximum(proposals - median, -3 * view.scale), 3 * view.scale)
    blend = np.maximum(median + (shares * offsets).sum(axis=0), 0)

    lags = states["fitted"]["echoes"].T[..., None]
    echoes, before = past.read(np.array([1 - np.maximum(lags, 1), -lags]), view.median15)
    used = lags > 0
    near = np.concatenate([proposals, view.lags[1:LAGS], [blend + view.scale]]) - blend
    return blend, view.squash(np.concatenate([near, used * (echoes - blend), used * (echoes - before)]))


def correct(states: Records, view: View, blend: Floats, terms: Floats) -> Floats:
    """The final forecast. The correction has to earn its place against the plain blend, as an expert does."""
    corrected = view.unsquash((terms * states["fitted"]["correction"].T[..., None]).sum(axis=0), blend)
    finalists = np.array([blend, corrected])
    shares = _shares(states["finalists"], states["finalist_errors"], finalists, view, _CORRECTION_POWERS)
    return jumps.follow(states, view, blend + shares[1] * (corrected - blend))


def fit_correction(view: View, blend: Floats, terms: Floats) -> Floats:
    """Ridge regression under the absolute error, for a view of one series."""
    x, y = terms[:, 0, :-1].astype(float), view.surprises(blend)
    # An error in squashed units costs more where the scale is large.
    cost = view.scale[0, :-1] / view.scale[0, :-1].mean()
    weights = np.zeros(len(x))
    for _ in range(_REWEIGHTINGS):
        weighted = x * (cost / np.maximum(np.abs(y - weights @ x), 0.03))
        weights = np.linalg.solve(weighted @ x.T + _RIDGE * np.eye(len(x)), weighted @ y)
    return weights


def _shares(standing: Floats, errors: Floats, proposals: Floats, view: View, powers: tuple[int, int]) -> Floats:
    """A weight for each of `proposals[experts, series, k]`: its quick and its slow error, to negative powers.

    The first two arguments are the state that it keeps.
    """
    missed = np.abs(previous(standing, proposals) - view.lags[0])
    missed *= view.pace < 1  # what stood before the first value is no forecast
    # The floor keeps rounding from choosing between experts that are all exact.
    missed += 0.01 * view.scale
    quick, slow = np.log(smooth(errors, np.array([np.sqrt(missed), missed]), np.maximum(view.pace, _RATES)) + TINY**2)
    penalty = powers[0] * quick + powers[1] * slow
    shares: Floats = np.exp(np.maximum(penalty.min(axis=0) - penalty, -30))
    shares /= shares.sum(axis=0)
    return shares

"""`auto`: the experts weighted by their recent errors, then a fitted linear correction of what they leave."""

import numpy as np

from delaycast.arrays import Floats
from delaycast.forecast import jumps
from delaycast.forecast.baselines import View, arcsinh, clip, weighted_median
from delaycast.forecast.season import Past
from delaycast.forecast.smoothing import ewma, previous
from delaycast.forecast.state import EXPERTS, LAGS, LONG_LAGS, ONE, TERMS, ZERO, States, constant

_RATES = constant([0.1, 0.005])[:, None, None, None]
_SLOW_RATE = _RATES[1, 0]
_QUICK_POWER, _SLOW_POWER, _VARIANT_POWER = constant(6), constant(24), constant(60)
_LEAST_ERROR, _LEAST_MEAN, _LEAST_LOG_SHARE = constant(0.01), constant(1e-12), constant(-30)
_NEAR = len(EXPERTS) + LAGS
"""The terms before those of the long lags."""
_RIDGE = 20.0
_REWEIGHTINGS = 4


def consult(states: States, view: View, past: Past, season: Floats, network: Floats) -> tuple[Floats, Floats]:
    """The experts' blend, and the terms `[TERMS, series, k]` of its correction."""
    medians = view.median3, view.median15, view.quartiles[2]
    proposals = np.array([view.value, *medians, view.analogue[1], season, network])
    shares = _shares(states, view, proposals)
    states["network_share"] = shares[-1, :, -1:]
    # In a plain mean, an expert that has just copied a spike drags the blend however small its share.
    median = weighted_median(proposals, shares)
    blend = np.maximum(median + np.add.reduce(shares * clip(proposals - median, -view.unit, view.unit)), ZERO)

    terms = np.zeros((TERMS, *blend.shape), np.float32)
    terms[:_NEAR] = view.squash(np.concatenate([proposals, view.lags[1:], (blend + view.scale)[None]]) - blend)
    # Most series have few long lags, so only those in use are read.
    used = (states["lags"] > 0).ravel().nonzero()[0]
    if len(used):
        place, series = np.divmod(used, len(blend))
        lags = states["lags"][place, series]
        lagged, before = past.of(series).read(np.array([1 - lags, -lags]), view.median15[series])
        distances = lagged - np.array([blend[series], before])
        terms[[_NEAR + place, _NEAR + LONG_LAGS + place], series] = arcsinh(distances / view.unit[series])
    return blend, terms


def correct(states: States, view: View, blend: Floats, terms: Floats) -> Floats:
    """The final forecast. The correction has to earn its place against the plain blend, as an expert does."""
    corrected = view.unsquash(np.add.reduce(terms * states["correction"]), blend)
    missed = _missed(states["variants"], np.array([blend, corrected]), view)
    errors = ewma(states["variant_errors"][1], missed, np.maximum(view.warm_rate, _SLOW_RATE))
    odds = (errors[1] / (errors[0] + _LEAST_MEAN)) ** _VARIANT_POWER
    return jumps.follow(states, view, blend + (corrected - blend) / (ONE + odds))


def fit_correction(states: States, view: View, blend: Floats, terms: Floats) -> None:
    """Ridge regression under the absolute error."""
    used = terms.any(axis=(1, 2))
    x, y = terms[used, :, :-1].swapaxes(0, 1), view.residuals(blend)[:, None]
    # An error in squashed units costs more where the scale is large.
    scale = view.scale[:, None, :-1]
    cost, ridge = scale / scale.mean(axis=-1, keepdims=True), _RIDGE * np.eye(x.shape[1])
    weights = np.zeros((len(x), 1, x.shape[1]), np.float32)
    for _ in range(_REWEIGHTINGS):
        weighted = x * (cost / np.maximum(np.abs(y - weights @ x), 0.03))
        weights[:] = np.linalg.solve(weighted @ x.mT + ridge, weighted @ y.mT).mT
    states["correction"] = 0
    states["correction"][used] = weights.transpose(2, 0, 1)


def _shares(states: States, view: View, proposals: Floats) -> Floats:
    """A weight for each of `proposals[experts, series, k]`: its quick and its slow error, to negative powers."""
    missed = _missed(states["proposals"], proposals, view)
    errors = ewma(states["errors"], np.array([np.sqrt(missed), missed]), np.maximum(view.warm_rate, _RATES))
    logs = np.log(errors + _LEAST_MEAN)
    penalty = _QUICK_POWER * logs[0] + _SLOW_POWER * logs[1]
    shares = np.exp(np.maximum(np.minimum.reduce(penalty) - penalty, _LEAST_LOG_SHARE))
    return np.asarray(shares / np.add.reduce(shares))


def _missed(field: Floats, forecasts: Floats, view: View) -> Floats:
    """The absolute errors of the forecasts made one value earlier, which `field` carries between blocks."""
    # The floor keeps rounding from choosing between forecasts that are all exact.
    return np.asarray(np.abs(previous(field, forecasts) - view.value) * view.scored + _LEAST_ERROR * view.scale)

"""Gaussian-process regression of each day's curve on the days before it.

No covariance is fitted. A small fixed family of them is rehearsed on every earlier day, and each is trusted by its
errors there. The Cholesky factor makes that cheap: inverted, it turns a series into its one-step forecast errors.
Rasmussen and Williams, Gaussian Processes for Machine Learning (2006), chapter 2.
"""

import numpy as np

from delaycast.forecast.day_ahead.days import LEADS, Days, earlier, is_weekend
from delaycast.forecast.day_ahead.weighting import weigh
from delaycast.records import Floats, Ints

_CALENDARS = np.array([[1, 0, 0], [1 / 2, 1 / 2, 0], [1 / 3, 1 / 3, 1 / 3]])
"""How much of its curve a day shares with all days, with its type (working day or weekend) and with its weekday."""

_STEADY, _DRIFTING = 0.001, 0.03
"""The variance that the curve gains in a day. Like the noise, it is in units of the whole table's variance."""

_NOISES = (0.03, 0.3, 3.0, 30.0)

_CARRIES = ((0.3, 0.2, 8.0), (1.0, 0.9, 20.0))
"""How much of the last hour's level lasts, how much of the last day's, and the hours in which the first fades."""

_ANALOGUE_HOURS = 8
_ANALOGUE_WIDTH = 5
_SHARPNESS = 25
_LOG_FLOOR = 0.05

_WAVES = np.cos(np.pi * (LEADS[:, None] + 0.5) * LEADS / 24)
_WAVES /= np.linalg.norm(_WAVES, axis=0)
_NEARBY_WAVES = np.exp(-0.5 * (np.subtract.outer(np.log1p(LEADS), np.log1p(LEADS)) / 0.4) ** 2)


def regress(days: Days) -> Floats:
    """Two forecasts `[2, days, 24]` of each row from the rows before it: one made on logs and one on square roots."""
    spaces = np.stack([np.log(days.rates + _LOG_FLOOR), np.sqrt(days.rates)])
    spread = spaces.std(axis=(1, 2), keepdims=True) + 1e-9
    curves = (spaces - spaces.mean(axis=(1, 2), keepdims=True)) / spread
    eves = earlier(curves)
    targets = curves - np.stack([_carried(eves, *carry) for carry in _CARRIES])
    # Trust is given for each cosine wave of the day, since its level may drift fast while its fine detail is noise.
    errors = _rehearse(days, _analogy(eves.mean(axis=0)), targets).reshape(-1, *curves.shape) @ _WAVES
    error = (weigh(errors, days, _NEARBY_WAVES, _SHARPNESS) * errors).sum(axis=0) @ _WAVES.T
    logs, roots = spaces - spread * error
    return np.asarray(np.maximum([np.exp(logs) - _LOG_FLOOR, roots * np.abs(roots)], 0))


def _latest(span: float) -> Floats:
    """Weights on a row's hours that fade over `span` hours from its end."""
    weights = np.exp(LEADS / span)
    return np.asarray(weights / weights.sum())


def _carried(eves: Floats, hour_share: float, day_share: float, span: float) -> Floats:
    """The level that each day inherits from the one before it."""
    hour, day = (eves @ _latest(1))[..., None], eves.mean(axis=-1, keepdims=True)
    fresh = hour_share * np.exp(-LEADS / span)
    return np.asarray(fresh * hour + (1 - fresh) * day_share * day)


def _analogy(eves: Floats) -> Floats:
    """`[days, days]`: how alike the hours leading up to two days were. It is what tells a holiday season from term."""
    marks = eves * np.sqrt(_latest(_ANALOGUE_HOURS))
    lengths = (marks * marks).sum(axis=1)
    return np.asarray(np.exp((2 * marks @ marks.T - lengths[:, None] - lengths) / _ANALOGUE_WIDTH))


def _rehearse(days: Days, analogy: Floats, targets: Floats) -> Floats:
    """Each covariance's errors `[covariances, *targets.shape]` in forecasting every row from those before it."""
    doubt = 1 / (days.known.mean(axis=1) + 1e-4)
    errors = []
    # Rows that do not start at midnight span two weekdays, and each part has its own calendar.
    for weekday in dict.fromkeys(days.weekdays[0].tolist()):
        columns = days.weekdays[0] == weekday
        steady, drifting = (
            _covariances(days.weekdays[:, columns.argmax()], analogy, drift) for drift in (_STEADY, _DRIFTING)
        )
        # To a steady curve an odd day is an outlier, to be discounted. To a drifting one it is news.
        oddness = _oddness(days, (steady + drifting).mean(axis=0) / 2 + np.diag(doubt / 2), targets.mean(axis=(0, 1)))
        family = [
            signal + np.diag(noise * doubts)
            for signal, doubts in ((steady, doubt * oddness), (drifting, doubt))
            for noise in _NOISES
        ]
        errors.append(_whitener(np.concatenate(family))[:, None, None] @ targets[..., columns])
    return np.concatenate(errors, axis=-1)


def _covariances(weekdays: Ints, analogy: Floats, drift: float) -> Floats:
    """`[calendars, days, days]`, without noise."""
    weekend, order = is_weekend(weekdays), np.arange(1, len(weekdays) + 1)
    sameness = [np.ones_like(analogy), weekend[:, None] == weekend, weekdays[:, None] == weekdays]
    alike = np.tensordot(_CALENDARS, sameness, 1)
    return np.asarray(alike * (1 + 2 * analogy) + drift * np.minimum.outer(order, order) * (1 + alike))


def _oddness(days: Days, covariance: Floats, targets: Floats) -> Floats:
    """How much noisier than usual each day was: 1 for an error of the usual size."""
    error = np.abs(_whitener(covariance) @ targets).mean(axis=1)
    usual = days.memory @ error
    return np.asarray(0.5 + 0.5 * np.where(usual > 0, error / (usual + 1e-3), 1) ** 2)


def _whitener(covariances: Floats) -> Floats:
    """The matrices that turn series with these covariances into the errors of their one-step forecasts."""
    factors = np.linalg.cholesky(covariances)
    return np.linalg.inv(factors / factors.diagonal(axis1=-2, axis2=-1)[..., None, :])

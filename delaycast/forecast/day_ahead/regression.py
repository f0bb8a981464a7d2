"""Gaussian-process regression of each day on the days before it."""

from itertools import product

import numpy as np

from delaycast.forecast.day_ahead.days import LEADS, Days, earlier, is_weekend
from delaycast.forecast.day_ahead.weighting import weigh
from delaycast.records import Floats, Ints

_CALENDARS = ((1, 0, 0), (0.5, 0.5, 0), (1 / 3, 1 / 3, 1 / 3))
"""How much of a day's curve it shares with all days, with working days or weekends, and with its own weekday."""
_DRIFTS = (0.03, 1.0)
_NOISES = (0.03, 0.5, 10.0)
_CARRIES = ((0.3, 0.2, 8.0), (1.0, 0.9, 20.0))
"""How much of the last hour's level and of the last day's lasts, and the hours over which one yields to the other."""

_DRIFT_DAYS = 30
_ANALOGUE_WIDTH = 5
_MEMORY_DAYS = 14
_SHARPNESS = 25
_LOG_FLOOR = 0.05
ROB = 1

_WAVES = np.cos(np.pi * (LEADS[:, None] + 0.5) * LEADS / 24)
_WAVES /= np.linalg.norm(_WAVES, axis=0)
_NEARBY_WAVES = np.exp(-0.5 * (np.subtract.outer(np.log1p(LEADS), np.log1p(LEADS)) / 0.4) ** 2)


def regress(days: Days) -> Floats:
    """Two forecasts `[2, days, 24]` of every row from the rows before it: one made on logs and one on square roots."""
    spaces = np.stack([np.log(days.rates + _LOG_FLOOR), np.sqrt(days.rates)])
    centre = spaces.mean(axis=(1, 2), keepdims=True)
    spread = spaces.std(axis=(1, 2), keepdims=True) + 1e-9
    scaled = (spaces - centre) / spread
    eves = np.stack([earlier(space) for space in scaled])
    targets = scaled - np.stack([_carried(eves, *carry) for carry in _CARRIES])
    errors = _errors(days, eves.mean(axis=0), targets)
    waves = errors.reshape(-1, *scaled.shape) @ _WAVES
    blended = weigh(waves, days.memory(_MEMORY_DAYS), _NEARBY_WAVES, _SHARPNESS)
    logs, roots = spaces - spread * ((blended * waves).sum(axis=0) @ _WAVES.T)
    return np.maximum([np.exp(np.minimum(logs, 30)) - _LOG_FLOOR, roots * np.abs(roots)], 0)


def _latest(span: float) -> Floats:
    weights = np.exp(LEADS / span)
    return np.asarray(weights / weights.sum())


def _carried(eves: Floats, hour_share: float, day_share: float, span: float) -> Floats:
    hour, day = (eves @ _latest(1))[..., None], eves.mean(axis=-1, keepdims=True)
    fresh = hour_share * np.exp(-LEADS / span)
    return np.asarray(fresh * hour + (1 - fresh) * day_share * day)


def _errors(days: Days, eves: Floats, targets: Floats) -> Floats:
    marks = eves * np.sqrt(_latest(8))
    lengths = (marks * marks).sum(axis=1)
    analogy = np.exp((2 * marks @ marks.T - lengths[:, None] - lengths) / _ANALOGUE_WIDTH)
    nearness = np.exp(-np.abs(days.ages) / _DRIFT_DAYS)
    doubt = 1 / (days.known.mean(axis=1) + 1e-4)
    if ROB:
        k = _kernels(days.weekdays[:, 12], analogy, nearness).mean(axis=0)
        e = np.abs(np.linalg.inv(np.linalg.cholesky(k + np.diag(0.5 * doubt))) @ targets.mean(axis=(0, 1))).mean(axis=1)
        doubt = doubt * (0.5 + 0.5 * (e / (days.memory(14) @ e + 1e-3 + (np.arange(len(e)) < 2) * e)) ** 2) ** ROB
    noises = np.multiply.outer(_NOISES, np.diag(doubt))
    errors = []
    for weekday in dict.fromkeys(days.weekdays[0].tolist()):
        columns = days.weekdays[0] == weekday
        kernels = _kernels(days.weekdays[:, columns.argmax()], analogy, nearness)
        roots = np.linalg.cholesky((kernels[:, None] + noises).reshape(-1, *analogy.shape))
        surprises = np.linalg.inv(roots / roots.diagonal(axis1=1, axis2=2)[:, None])
        errors.append(surprises[:, None, None] @ targets[..., columns])
    return np.concatenate(errors, axis=-1)


def _kernels(weekdays: Ints, analogy: Floats, nearness: Floats) -> Floats:
    weekend = is_weekend(weekdays)
    same_type, same_day = weekend[:, None] == weekend, weekdays[:, None] == weekdays
    calendars = [every + typed * same_type + weekly * same_day for every, typed, weekly in _CALENDARS]
    return np.array(
        [alike * (1 + 2 * analogy) + drift * nearness * (1 + alike) / 2 for alike, drift in product(calendars, _DRIFTS)]
    )

"""Gaussian-process regression of each day's curve on the days before it.

No covariance is fitted: each of a few fixed ones is a member of the blend. The Cholesky factor makes rehearsal cheap,
since solving with it turns a series into the errors of its one-step forecasts.
Rasmussen and Williams, Gaussian Processes for Machine Learning (2006), chapter 2.
"""

from typing import NamedTuple

import numpy as np

from delaycast.arrays import Floats
from delaycast.forecast.hourly.table import DAYS, HOURS, TINY, Table, filled, mean


class Regression(NamedTuple):
    """Variances are in units of the whole table's."""

    day_type: float
    """How much of its curve a day shares with its type and, below, its weekday, for each part that all days share."""
    weekday: float
    drift: float
    """The variance that the curve gains in a day."""
    noise: float
    hour_carry: float
    """How much of the last hour's level lasts into the next hour and, below, of the last day's into the next day."""
    day_carry: float


REGRESSIONS = {
    "quick regression": Regression(day_type=2, weekday=0, drift=0.01, noise=0.1, hour_carry=1, day_carry=0.9),
    "weekly regression": Regression(day_type=2, weekday=1, drift=0.002, noise=0.1, hour_carry=0.8, day_carry=0.8),
    "steady regression": Regression(day_type=2, weekday=0.7, drift=0.005, noise=1.2, hour_carry=0.4, day_carry=0.3),
}

_ROWS = np.arange(DAYS + 7)
_EVES = (_ROWS - 1).clip(0, DAYS - 1)
"""The last known day before each row of the table and of the week after it."""
_SINCE_EVE = np.maximum(_ROWS - DAYS, 0)[:, None]
_CARRY_HOURS, _LIKENESS_HOURS, _LIKENESS_WIDTH = 16, 8, 3


def regress(table: Table, guesses: Floats) -> dict[str, Floats]:
    """Forecasts `[series, DAYS + 7, 24]`, each row from earlier rows. `guesses` stand in for the unknown hours."""
    centre = mean(table.flat)[:, None, None]
    spread = np.sqrt(mean((table.flat - centre[:, 0]) ** 2))[:, None, None] + TINY
    curves = (np.pad(filled(table.logs, guesses) - centre, ((0, 0), (0, 7), (0, 0))) / spread).astype(float)
    doubt = 1 / (np.pad(table.known.mean(axis=2), ((0, 0), (0, 7))) + 1e-5)
    eves = curves[:, _EVES]
    likeness, elapsed = _likeness(eves), np.minimum.outer(_ROWS, _ROWS) + 1
    forecasts = {}
    for name, one in REGRESSIONS.items():
        fresh = one.hour_carry * np.exp(-(HOURS + 24 * _SINCE_EVE) / _CARRY_HOURS)
        lasting = (1 - fresh) * one.day_carry ** (1 + _SINCE_EVE)
        errors = curves - fresh * (eves @ _latest(1))[..., None] - lasting * eves.mean(axis=2, keepdims=True)
        # Rows that do not start at midnight span two weekdays, and each part has its own calendar.
        for first in np.unique(table.weekdays[0]):
            columns = np.flatnonzero(table.weekdays[0] == first)
            weekdays, weekend = table.weekdays[:, columns[0]], table.weekend[:, columns[0]]
            alike = 1 + one.day_type * (weekend[:, None] == weekend) + one.weekday * (weekdays[:, None] == weekdays)
            alike = alike / alike.max()
            covariance = alike * (1 + 2 * likeness) + one.drift * elapsed * (1 + alike)
            covariance[:, _ROWS, _ROWS] += one.noise * doubt
            factor = np.linalg.cholesky(covariance)
            errors[..., columns] = np.linalg.solve(factor / factor[:, None, _ROWS, _ROWS], errors[..., columns])
        forecasts[name] = (centre + spread * (curves - errors)).astype(np.float32)
    return forecasts


def _latest(span: float) -> Floats:
    """Weights on a row's hours that fade over `span` hours from its end."""
    weights = np.exp(HOURS / span)
    return np.asarray(weights / weights.sum())


def _likeness(eves: Floats) -> Floats:
    """`[series, rows, rows]`: how alike the hours leading up to two days were."""
    marks = eves * np.sqrt(_latest(_LIKENESS_HOURS))
    lengths = np.vecdot(marks, marks)
    return np.asarray(np.exp((2 * marks @ marks.mT - lengths[:, :, None] - lengths[:, None]) / _LIKENESS_WIDTH))

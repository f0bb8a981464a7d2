"""The members' record on the last days of history, and a first blend by that record."""

import numpy as np

from delaycast.arrays import Floats
from delaycast.forecast.hourly.members import REHEARSED, forecast_members
from delaycast.forecast.hourly.pattern import daily_evidence
from delaycast.forecast.hourly.table import DAYS, TINY, WEEK, Table, filled, mean, nearby_hours, pick

NEARBY, ALL_DAY = nearby_hours(1.2), nearby_hours(1e9)

_SHARPNESS = 10
"""A member's share of the first blend goes as its error to the power of minus this."""
_PRIOR_WEIGHT = 0.02
_FIRST_ERROR = 0.1


class Rehearsal:
    """Arrays whose first axis is the series. Their days are the REHEARSED last of the table, then the coming 7."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.members = forecast_members(table)
        """`[series, members, days, 24]`"""
        self.actual = table.logs[:, -REHEARSED:]
        errors = np.abs(self.actual[:, None] - self.members[:, :, :REHEARSED])
        self.scored = ~np.isnan(errors[:, 0])
        self.typical = filled(mean(errors.reshape(len(errors), -1)), _FIRST_ERROR) + TINY
        """The members' mean error."""
        # Roots are averaged, so that one outage does not decide which member is best on ordinary days.
        roots, prior = np.sqrt(filled(errors)), np.sqrt(self.typical)
        self.by_hour = self.average(roots, 14, NEARBY, prior) ** 2 + TINY
        """`[series, members, 24]`: each member's error at about that hour and, below, over the last few days."""
        self.lately = self.average(roots, 4, ALL_DAY, prior) ** 2 + TINY
        record = self.by_hour * self.lately
        shares = (record.min(axis=1, keepdims=True) / record) ** (_SHARPNESS / 2)
        self.shares = shares / shares.sum(axis=1, keepdims=True)
        self.blend = np.einsum("smh,smdh->sdh", self.shares, self.members)
        self.errors = self.actual - self.blend[:, :REHEARSED]
        self.latest = pick(table.logs, table.latest(4 * WEEK, np.array([DAYS])))[:, 0]
        """The last known values, newest first."""
        self.silence = table.known.reshape(len(errors), -1)[:, ::-1].argmax(axis=1)
        """The hours since the newest."""
        self.daily = np.stack([daily_evidence(table, days) for days in (7, 21)], axis=1)
        """The evidence for a daily pattern in the last week, and in the last three."""

    def average(self, errors: Floats, days: float, pooling: Floats, prior: Floats) -> Floats:
        """`[series, kinds, 24]` from `errors[series, kinds, REHEARSED, 24]`, which are 0 where they are not scored.

        Memory fades over so many `days`, and `pooling` shares each hour's errors with other hours.
        """
        weights = fading(days)
        weight = (weights @ self.scored.astype(np.float32) @ pooling)[:, None]
        total = weights @ errors @ pooling
        return np.asarray((total + _PRIOR_WEIGHT * prior[:, None, None]) / (weight + _PRIOR_WEIGHT))

    def error_of(self, forecasts: Floats, days: slice = slice(None)) -> Floats:
        """The mean absolute error of `forecasts[series, days, 24]` on the rehearsed days, or on some of them."""
        errors = np.abs(self.actual - forecasts[:, :REHEARSED])[:, days]
        return np.asarray(filled(mean(errors.reshape(len(errors), -1))) + TINY)


def fading(days: float) -> Floats:
    """Weights on the rehearsed days."""
    return np.asarray(np.exp(np.arange(1 - REHEARSED, 1, dtype=np.float32) / days))

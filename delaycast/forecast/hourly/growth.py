"""How the level of traffic moves from week to week: steady growth, which is forecast, and drift, which cannot be."""

from typing import NamedTuple

import numpy as np

from delaycast.arrays import Floats, Ints
from delaycast.forecast.hourly.table import HISTORY, TINY, WEEK, filled, mean, median, ratio

_FEWEST_HOURS, _FEWEST_CHANGES = 24, 3
"""A change from one week to the next needs so many hours that are known in both, and growth so many changes."""
_BY_CHANCE = 1.5
"""Growth counts as far as it exceeds this many standard errors."""
_FASTEST = 0.25
_DOUBT = 0.4, 1.2
"""Growth may be off by a share of itself in this range: as far as the last two weeks were off its pace."""
_USUAL_DRIFT = 0.3
"""It stands in for the series' own until a few weeks have shown that."""
_NORMAL_95, _MEDIANS_TO_DEVIATION = 1.645, 1.48


class Growth(NamedTuple):
    """Each field is `[series, 1]`."""

    rate: Floats
    """In logs a week."""
    slope: Floats
    """The same growth as a straight line, in shares of today's level."""
    doubt: Floats
    """The share of it by which it may be off."""
    drift: Floats
    """The standard deviation of a week's change about that rate."""

    @classmethod
    def of(cls, history: Floats) -> "Growth":
        """From each week's median change on the week before. A step is one such change, so it is not growth."""
        logs = np.log(history + 0.01 * filled(median(history))[:, None] + TINY**2).reshape(len(history), -1, WEEK)
        hourly = np.diff(logs, axis=1)
        changes = np.where(np.isfinite(hourly).sum(axis=2) >= _FEWEST_HOURS, median(hourly), np.nan)
        count, rate = np.isfinite(changes).sum(axis=1), filled(mean(changes))
        squares = filled((changes - rate[:, None]) ** 2).sum(axis=1)
        # This is the variance of Student's t, which is what makes a few weeks count for less.
        error = squares / np.maximum(count * (count - 3), 1)
        earned = (1 - _BY_CHANCE**2 * error / (rate**2 + TINY**2)).clip(0) * (count >= _FEWEST_CHANGES)
        rate = (earned * rate).clip(-_FASTEST, _FASTEST)
        slope = (-np.expm1(-rate * count) / np.maximum(count, 1)).clip(-_FASTEST)
        own = _MEDIANS_TO_DEVIATION * filled(median(np.abs(changes - rate[:, None])))
        doubt = filled(ratio(np.abs(mean(changes[:, -2:]) - rate), np.abs(rate)), 1).clip(*_DOUBT)
        return cls(*np.array([rate, slope, doubt, np.hypot(own, _USUAL_DRIFT * np.exp(-count))])[..., None])

    @classmethod
    def none(cls) -> "Growth":
        return cls(*np.zeros((4, 1, 1)))

    def removed(self, history: Floats) -> Floats:
        """Every hour at the level that growth has now reached."""
        return np.asarray(history * np.exp(self.rate * np.arange(HISTORY, 0, -1) / WEEK))

    def factors(self, leads: Floats | Ints) -> Floats:
        """What the level is multiplied by after `leads` hours. Growth goes on in a straight line, and decline slows."""
        change = self.slope * leads / WEEK
        return np.where(change > 0, 1 + change, np.exp(change))

    def added(self, band: Floats, leads: Floats | Ints) -> Floats:
        """`band[3, series, hours]` in the metric's unit, grown for `leads` hours, and widened for drift."""
        factors = self.factors(leads)
        drift = _NORMAL_95 * self.drift * np.sqrt(leads // 24 / 7)
        doubt = np.hypot(self.doubt * np.log(factors), drift).clip(max=1)
        centre, lower, upper = band
        lower = centre - np.hypot(centre - lower, lower * np.expm1(-doubt))
        upper = centre + np.hypot(upper - centre, centre * np.expm1(doubt))
        return np.asarray(np.array([centre, lower.clip(0), upper]) * factors)

    def added_to_peak(self, peak: Floats, hours: Floats, leads: Ints) -> Floats:
        """`peak[3, series, 1]`, grown until the busiest of `hours[3, series, leads]` once those have grown."""
        busiest = leads[(hours[0] * self.factors(leads)).argmax(axis=1, keepdims=True)]
        centre, lower, upper = self._replace(drift=0 * self.drift).added(peak, busiest)
        # Only the days at one end can then hold the peak, and the highest of fewer days is lower.
        return np.array([centre, lower * np.exp(-np.abs(self.slope)), upper])

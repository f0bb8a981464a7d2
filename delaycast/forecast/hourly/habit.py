"""A new habit: a time of day that has been far from its old self on each of the last days, such as slow evenings.

Weeks of record outweigh a few days in the blend, so without this it would take a week to follow.
"""

from typing import NamedTuple

import numpy as np

from delaycast.arrays import Bools, Floats, Ints
from delaycast.forecast.hourly.table import DAYS, TINY, Table, filled, median, ordinary_days, quantiles

_RUNNING, _EARLIER = 3, 21
"""Days: those that make a habit, and those that they are compared with."""
_CLEAR = 8
"""Each of them is off by this many times the earlier days' median departure at that hour."""
_SMALLEST = 0.1


class Habit(NamedTuple):
    logs: Floats
    """`[3, series, 24]`: the median, least and most of the last days at each hour that has a new habit, or NaN."""
    slower: Bools
    """`[series]`: whether any such hour has become higher than it was."""

    @classmethod
    def of(cls, table: Table, negligible: float) -> "Habit":
        departures = table.logs - ordinary_days(table.logs, table.weekend[:DAYS], _RUNNING)
        departures = (departures - median(departures)[..., None])[:, -_EARLIER:].mT
        latest, usual = departures[..., -_RUNNING:], filled(median(np.abs(departures[..., :-_RUNNING])), np.inf)
        clear = np.maximum(_CLEAR * usual + TINY, _SMALLEST)
        up, down = latest.min(axis=2) > clear, latest.max(axis=2) < -clear
        logs = quantiles(table.logs[:, -_RUNNING:].mT, 0.5, 0, 1)
        rise = table.values(logs[0]) - table.values(logs[0] - median(latest))
        return cls(np.where(up | down, logs, np.nan), (up & (rise > negligible)).any(axis=1))

    def followed(self, band: Floats, leads: Ints) -> Floats:
        """`band[3, series, leads]` with its median on the new habit, and its bounds widened to hold it."""
        middle, least, most = self.logs[..., leads % 24]
        return np.array([filled(middle, band[0]), np.fmin(band[1], least), np.fmax(band[2], most)])

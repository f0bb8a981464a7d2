"""Forecasts `[days, 24]` that copy earlier days."""

import numpy as np

from delaycast.forecast.day_ahead.days import LEADS, Days, earlier, is_weekend
from delaycast.records import Bools, Floats

_BACKS = np.arange(1, 22)


def naive(days: Days) -> Floats:
    """The same hour on the latest earlier day that has it; failing that, the latest known hour."""
    latest = np.maximum.accumulate(np.where(days.known, np.arange(len(days.known))[:, None], -1), axis=0)
    cells = np.arange(days.known.size).reshape(-1, 24)
    last = np.maximum.accumulate(np.where(days.known, cells, 0).max(axis=1))
    return earlier(days.rates.take(np.where(latest < 0, last[:, None], latest * 24 + LEADS)))


def weekday_median(days: Days) -> Floats:
    """The median of the same hour in the last three weeks."""
    return _median(days, np.broadcast_to(_BACKS % 7 == 0, (7, 24, len(_BACKS))), 3)


def type_median(days: Days) -> Floats:
    """The median of the same hour on the last five working days, or the last five weekend days."""
    weekdays = days.weekdays[0, :, None] + np.arange(7)[:, None, None]
    return _median(days, is_weekend((weekdays - _BACKS) % 7) == is_weekend(weekdays % 7), 5)


def _median(days: Days, alike: Bools, count: int) -> Floats:
    """The median over the latest `count` days back that `alike[row % 7, column]` marks among _BACKS.

    The latest of them stands in for any that lie before the table, and yesterday for that.
    """
    rows = np.arange(len(days.rates))
    sources = rows[:, None, None] - _BACKS[(~alike).argsort(axis=-1, kind="stable")[..., :count]][rows % 7]
    latest = np.where(sources[..., :1] < 0, np.maximum(rows - 1, 0)[:, None, None], sources[..., :1])
    return np.sort(days.rates[np.where(sources < 0, latest, sources), LEADS[:, None]], axis=-1)[..., count // 2]

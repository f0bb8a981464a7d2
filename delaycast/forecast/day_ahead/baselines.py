"""Forecasts that copy earlier days."""

import numpy as np

from delaycast.forecast.day_ahead.days import LEADS, Days, earlier, is_weekend
from delaycast.records import Floats


def naive(days: Days) -> Floats:
    """The same hour on the latest earlier day that has it; failing that, the latest known hour of all."""
    rows = np.where(days.known, np.arange(len(days.known))[:, None], -1)
    latest = np.maximum.accumulate(rows, axis=0)
    return earlier(np.where(latest < 0, days.rates[days.known][-1], days.rates[latest, LEADS]))


def weekday_median(days: Days) -> Floats:
    """The median of the same hour in the last three weeks. Yesterday stands in for a week that is missing."""
    weeks = [earlier(days.rates)]
    for back in (7, 14, 21):
        week = weeks[max(len(weeks) - 2, 0) if back == 21 else 0].copy()
        week[back:] = days.rates[:-back]
        weeks.append(week)
    return np.asarray(np.median(weeks[1:], axis=0))


def type_median(days: Days) -> Floats:
    """The median of the same hour on the last five working days, or the last five weekend days."""
    weekend = is_weekend(days.weekdays[:7])
    backs = np.arange(1, 22)
    rows = np.arange(len(days.rates))[:, None, None]
    unlike = is_weekend((days.weekdays[:7, :, None] - backs) % 7) != weekend[..., None]
    chosen = backs[unlike.argsort(axis=-1, kind="stable")[..., :5]][rows[:, 0, 0] % 7]
    sources = np.where(
        chosen <= rows,
        rows - chosen,
        np.where(chosen[..., :1] <= rows, rows - chosen[..., :1], np.maximum(rows - 1, 0)),
    )
    return np.asarray(np.sort(days.rates[sources, LEADS[:, None]], axis=-1)[..., 2])

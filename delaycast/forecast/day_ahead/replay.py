"""The day-ahead backtest."""

from collections.abc import Callable
from datetime import UTC, tzinfo
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from delaycast.forecast.day_ahead.clock import local_hours
from delaycast.forecast.day_ahead.days import HISTORY
from delaycast.forecast.day_ahead.forecaster import forecast_hours, is_rate
from delaycast.records import HOUR, PREDICTION, Floats, Ints, Prediction, blank
from delaycast.series import Model

_AROUND = np.arange(-26, 27) * HOUR
"""Reaches both ends of a day from any hour in it, however the clocks change."""


def backtest_days(
    times: Ints,
    values: Floats,
    zone: tzinfo = UTC,
    model: Model = "auto",
    seed: int = 0,
    progress: Callable[[int], object] | None = None,
) -> tuple[Ints, Floats, NDArray[Prediction]]:
    """The hours that have samples, their means, and each one's PREDICTION as made at the midnight before it in `zone`.

    The first day's forecasts are NaN, as is the mean of an hour whose samples are all unknown.
    `progress` is told how many samples each day held.
    """
    values = np.asarray(values, np.float64)
    hours, hour_of, samples = np.unique(np.asarray(times, np.int64) // HOUR * HOUR, False, True, True)
    known = is_rate(values)
    counts = np.bincount(hour_of, known, len(hours))
    actual = np.bincount(hour_of, np.where(known, values, 0), len(hours)) / np.where(counts, counts, np.nan)
    past_hours, past_values = hours[counts > 0], actual[counts > 0]
    forecasts = blank(len(hours), PREDICTION)
    dates = local_hours(hours, zone) // 24
    for first, end in pairwise([*np.unique(dates, return_index=True)[1], len(hours)]):
        around = hours[first] + _AROUND
        day = around[local_hours(around, zone) // 24 == dates[first]]
        cut = int(past_hours.searchsorted(day[0]))
        past = slice(max(cut - HISTORY, 0), cut)
        made = forecast_hours(past_hours[past], past_values[past], day, zone, model, seed)
        forecasts[first:end] = made[day.searchsorted(hours[first:end]).clip(max=len(day) - 1)]
        if progress:
            progress(int(samples[first:end].sum()))
    return hours, actual, forecasts

"""One day's forecast: the members, their blend and its interval."""

from datetime import UTC, tzinfo

import numpy as np

from delaycast.forecast.day_ahead.baselines import naive, type_median, weekday_median
from delaycast.forecast.day_ahead.clock import local_hours
from delaycast.forecast.day_ahead.days import HISTORY, LEADS, WEEK, Days, tabulate
from delaycast.forecast.day_ahead.interval import interval
from delaycast.forecast.day_ahead.network import network_forecast, paper_forecast
from delaycast.forecast.day_ahead.regression import regress
from delaycast.forecast.day_ahead.weighting import weigh
from delaycast.records import FORECAST, HOUR, Floats, Ints, Model, Records, blank

_MEMORY_DAYS = 14
_SHARPNESS = 15
_NEARBY_HOURS = np.exp(-np.abs(LEADS[:, None] - LEADS) / 2)
_LARGEST = float(np.finfo(np.float32).max)
USE = [0, 1, 2, 3, 4, 5]


def forecast_day(
    hours: Ints, values: Floats, start: int, zone: tzinfo = UTC, model: Model = "auto", seed: int = 0
) -> Records:
    """FORECAST records for the 24 hours from `start`, which are all NaN if no earlier hour is known.

    `hours` are the ascending stamps of whole UTC hours and `values` their mean rates. Either may have holes.

    >>> hours = np.arange(14 * 24) * HOUR
    >>> day = forecast_day(hours, np.tile([1e6] * 12 + [5e6] * 12, 14), start=14 * 24 * HOUR)
    >>> (day["forecast"][[3, 15]] / 1e6).round().tolist()
    [1.0, 5.0]
    """
    return forecast_hours(hours, values, start + LEADS * HOUR, zone, model, seed)


def forecast_hours(hours: Ints, values: Floats, wanted: Ints, zone: tzinfo, model: Model, seed: int) -> Records:
    """FORECAST records for the consecutive hours `wanted`, from the hours before the first of them."""
    hours, values = np.asarray(hours, np.int64), np.asarray(values, np.float64)
    usable = np.flatnonzero((hours < wanted[0]) & is_rate(values))[-HISTORY:]
    records = blank(len(wanted), FORECAST)
    if not len(usable):
        return records
    clock = local_hours(np.concatenate([hours[usable], wanted]), zone)
    past, future, values = clock[: len(usable)], clock[len(usable) :], values[usable]
    # Whole weeks of silence are cut out, so that stale history stays in the table and on its weekdays.
    future = future - max(future.min() - past.max() - WEEK, 0) // WEEK * WEEK
    # When clocks go back, the hour just measured can bear the same local time as the first one wanted.
    past = past - 24 * (past >= future.min())
    # When they go forward, 24 hours reach into a 25th local one, which takes a second table.
    for origin in range(future.max() - 23, future.min() - 1, -1) if np.ptp(future) > 23 else [future.min()]:
        leads = future - origin
        covered = (leads >= 0) & (leads < 24)
        records[covered] = _forecast(tabulate(past, values, origin), model, seed)[leads[covered]]
    return records


def is_rate(values: Floats) -> Floats:
    """Anything else counts as unknown."""
    return (values >= 0) & (values <= _LARGEST)


def _forecast(days: Days, model: Model, seed: int) -> Records:
    rng = np.random.default_rng(seed)
    yesterday = naive(days)
    if model == "naive":
        network, members = np.full_like(yesterday, np.nan), yesterday[None]
    elif model == "paper":
        network = paper_forecast(days, rng)
        members = network[None]
    else:
        typical, weekly = type_median(days), weekday_median(days)
        network = network_forecast(days, typical, weekly, "de-bp" if model == "auto" else model, rng)
        members = (
            np.stack([network, yesterday, typical, weekly, *regress(days)])[USE] if model == "auto" else network[None]
        )
    shares = weigh((members - days.rates) * days.rehearsed, days.memory(_MEMORY_DAYS), _NEARBY_HOURS, _SHARPNESS)
    blend = (shares * members).sum(axis=0)
    lower, upper = interval(days, blend, members)
    records = blank(24, FORECAST)
    fields = {"forecast": blend[-1], "lower": lower, "upper": upper, "network": network[-1], "naive": yesterday[-1]}
    for name, rates in fields.items():
        records[name] = np.minimum(rates * days.unit, _LARGEST)
    return records

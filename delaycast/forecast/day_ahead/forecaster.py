"""One day's forecast: the members, their blend and its interval."""

from collections.abc import Callable
from datetime import UTC, tzinfo
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.forecast.day_ahead.baselines import naive, type_median, weekday_median
from delaycast.forecast.day_ahead.clock import local_hours
from delaycast.forecast.day_ahead.days import HISTORY, LEADS, WEEK, Days, nearby_hours, tabulate
from delaycast.forecast.day_ahead.interval import interval
from delaycast.forecast.day_ahead.network import network_forecast, paper_forecast
from delaycast.forecast.day_ahead.regression import regress
from delaycast.forecast.day_ahead.weighting import weigh
from delaycast.learn.recipes import METHODS
from delaycast.records import HOUR, PREDICTION, Bools, Floats, Ints, Prediction, blank
from delaycast.series import Model

_SHARPNESS = 15
_NEARBY_HOURS = nearby_hours(2)
_HANDICAP = 1.15
"""The regressions are usually best, so the other members' errors count for more. The network's are in-sample, too."""

_WARM_UP_HOURS = 72
_LARGEST = float(np.finfo(np.float32).max)


def forecast_day(
    hours: Ints, values: Floats, start: int, zone: tzinfo = UTC, model: Model = "auto", seed: int = 0
) -> NDArray[Prediction]:
    """PREDICTION records for the 24 hours from `start`, which are all NaN if no earlier hour is known.

    `hours` are the ascending stamps of whole UTC hours and `values` their mean rates. Either may have holes.

    >>> hours = np.arange(14 * 24) * HOUR
    >>> day = forecast_day(hours, np.tile([1e6] * 12 + [5e6] * 12, 14), start=14 * 24 * HOUR)
    >>> (day["forecast"][[3, 15]] / 1e6).round().tolist()
    [1.0, 5.0]
    """
    return forecast_hours(hours, values, start + LEADS * HOUR, zone, model, seed)


def forecast_hours(
    hours: Ints, values: Floats, wanted: Ints, zone: tzinfo, model: Model, seed: int
) -> NDArray[Prediction]:
    """PREDICTION records for the consecutive hours `wanted`, from the hours before the first of them."""
    hours, values = np.asarray(hours, np.int64), np.asarray(values, np.float64)
    usable = np.flatnonzero((hours < wanted[0]) & is_rate(values))[-HISTORY:]
    records = blank(len(wanted), PREDICTION)
    if not len(usable):
        return records
    clock = local_hours(np.concatenate([hours[usable], wanted]), zone)
    past, future, values = clock[: len(usable)], clock[len(usable) :], values[usable]
    # Whole weeks of silence are cut out, so that stale history stays in the table and on its weekdays.
    future = future - max(future.min() - past.max() - WEEK, 0) // WEEK * WEEK
    # When clocks go back, the hour just measured can bear the same local time as the first one wanted.
    past = np.minimum(past, future.min() - 1)
    # When they go forward, 24 hours reach into a 25th local one, which takes a second table.
    for origin in range(max(future.max() - 23, future.min()), future.min() - 1, -1):
        leads = future - origin
        covered = (leads >= 0) & (leads < 24)
        records[covered] = _forecast(tabulate(past, values, origin), _RECIPES[model], seed)[leads[covered]]
    return records


def is_rate(values: Floats) -> Bools:
    """Which values can be rates. Any other counts as unknown."""
    return (values >= 0) & (values <= _LARGEST)


class _Recipe(NamedTuple):
    """A model: its network, if it has one, whether freak values are capped, and whether other members join it."""

    network: Callable[[Days, np.random.Generator], Floats] | None
    capped: bool = True
    blends: bool = False


_RECIPES = {
    "auto": _Recipe(network_forecast, blends=True),
    **{method: _Recipe(partial(network_forecast, method=method)) for method in METHODS},
    "paper": _Recipe(paper_forecast, capped=False),
    "naive": _Recipe(None, capped=False),
}


def _forecast(measured: Days, recipe: _Recipe, seed: int) -> NDArray[Prediction]:
    days, yesterday = measured.capped() if recipe.capped else measured, naive(measured)
    if recipe.network:
        blend = network = recipe.network(days, np.random.default_rng(seed))
    else:
        blend, network = yesterday, np.full_like(yesterday, np.nan)
    members = blend[None]
    if recipe.blends:
        members = np.stack([*regress(days), network, type_median(days), weekday_median(days), naive(days)])
        errors = (members - days.rates) * days.rehearsed
        errors[2:] *= _HANDICAP
        blend = (weigh(errors, days, _NEARBY_HOURS, _SHARPNESS) * members).sum(axis=0)
        # Until the members have a record, nothing is a safer guess than yesterday.
        blend += (members[-1] - blend) * np.exp(-days.rehearsed.sum() / _WARM_UP_HOURS)
    records = blank(24, PREDICTION)
    bounds = interval(days, blend, members)
    for name, rates in zip(("forecast", "lower", "upper", "network"), (blend[-1], *bounds, network[-1]), strict=True):
        records[name] = np.minimum(rates * days.unit, _LARGEST)
    records["naive"] = np.minimum(yesterday[-1] * measured.unit, _LARGEST)
    return records

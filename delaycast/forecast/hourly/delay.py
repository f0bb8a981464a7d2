"""The coming hours of a path: each one's median, 95th percentile and loss."""

from datetime import UTC, tzinfo
from typing import NamedTuple

import numpy as np

from delaycast.arrays import Floats, Ints
from delaycast.forecast.hourly.clock import local_hours, on_local_clock
from delaycast.forecast.hourly.forecaster import Hourly, forecast_hours
from delaycast.forecast.hourly.table import DAYS, filled, mean, quantiles, ratio
from delaycast.series import DELAY, Model

_LOSS_DAYS = 14
_FADING = np.exp(np.arange(_LOSS_DAYS) / 5)
_LOSS_CARRY_HOURS = 3


class DelayHours(NamedTuple):
    median: Hourly
    p95: Hourly
    """NaN for a series whose history has none. It is never below the median."""
    loss: Floats
    """`[series, hours]`: the share of probes expected to be lost; NaN if no hour's loss is known."""


def forecast_delay(
    medians: Floats,
    p95s: Floats,
    losses: Floats,
    start: int,
    count: int = 24,
    zone: tzinfo = UTC,
    model: Model = "auto",
    seed: int = 0,
) -> DelayHours:
    """As `forecast_hours`, from three histories `[series, HISTORY]`."""
    median, p95 = (forecast_hours(DELAY, past, start, count, zone, model, seed) for past in (medians, p95s))
    for high, low in ((p95.hours, median.hours), (p95.peak, median.peak)):
        for name in ("forecast", "lower", "upper"):
            high[name] = np.maximum(high[name], filled(low[name]))
    future = local_hours(median.times, zone)
    origin = int(future.min())
    return DelayHours(median, p95, _loss(on_local_clock(losses, start, origin, zone), future - origin))


def _without_lone_outage(days: Floats) -> Floats:
    """An outage on one day says little of the next, so no hour counts as worse than the second-worst day's worst.

    With only one day, the limit is what a quarter of its hours reached.
    """
    several = (~np.isnan(days)).any(axis=2).sum(axis=1) > 1
    quartile = quantiles(days.reshape(len(days), -1), 0.75)[0]
    return np.minimum(days, np.where(several, np.sort(filled(days).max(axis=2))[:, -2], quartile)[:, None, None])


def _departures(days: Floats) -> Floats:
    """`[series, 24]`: of each time of day from their mean. It takes two days to show one, so the worst is trimmed."""
    repeated = (~np.isnan(days)).sum(axis=1, keepdims=True) > 1
    days = np.where(repeated, np.minimum(days, np.sort(filled(days), axis=1)[:, -2:-1]), np.nan)
    weights = _FADING[:, None] * ~np.isnan(days)
    shares = filled(ratio(weights, weights.sum(axis=1, keepdims=True)))
    hourly = np.where(repeated[:, 0], (shares * filled(days)).sum(axis=1), np.nan)
    departures = filled(hourly - mean(hourly)[:, None])
    concentration = (shares**2).sum(axis=1).mean(axis=1)
    within = (shares * filled(days - hourly[:, None]) ** 2).sum(axis=1).mean(axis=1)
    noise = ratio(within * concentration, 1 - concentration)
    return np.asarray(filled(1 - ratio(1.5 * noise, departures.var(axis=1))).clip(0)[:, None] * departures)


def _loss(history: Floats, leads: Ints) -> Floats:
    """The recent mean, with each hour's own departure from it as far as that stands out from day-to-day noise.

    Loss is mostly zero, so its median, which the blend forecasts, would hide all but the worst paths.
    """
    days = _without_lone_outage(history.reshape(-1, DAYS, 24)[:, -_LOSS_DAYS:])
    weights = _FADING[:, None] * ~np.isnan(days)
    overall = filled(ratio((weights * filled(days)).sum(axis=(1, 2)), weights.sum(axis=(1, 2))), mean(history))
    usual = overall[:, None] + _departures(days)
    # Loss that has lasted for hours is likely to go on, and the longer the more.
    recent = history[:, -24:] - usual
    lasted = np.cumprod(recent[:, ::-1] >= np.maximum(recent[:, -1:] / 2, 1e-9), axis=1).sum(axis=1, keepdims=True)
    carry = filled(recent[:, -1:]) * np.exp(-(leads + 1) / (_LOSS_CARRY_HOURS * lasted + 1e-3)) * (lasted > 1)
    return np.asarray((usual[:, leads % 24] + carry).clip(0, 1))

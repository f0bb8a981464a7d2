"""The hourly backtest."""

from collections.abc import Callable
from datetime import UTC, tzinfo
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats, Ints, blank, run_starts
from delaycast.forecast.hourly.clock import local_hours
from delaycast.forecast.hourly.forecaster import forecast_hours, history_row, is_value
from delaycast.forecast.hourly.table import HISTORY
from delaycast.records import BAND, HOUR, PREDICTION, Band, Prediction
from delaycast.series import Metric, Model


class Replayed(NamedTuple):
    """A row for each hour that has samples. The first period has no forecasts, nor has an unknown hour a value."""

    hours: Ints
    actual: Floats
    forecasts: NDArray[Prediction]
    peaks: NDArray[Band]
    """The forecast of the highest hour in the row's period."""
    periods: Ints
    """That period's number, counted from 1 January 1970."""
    network_shares: Floats


def hourly_values(metric: Metric, times: Ints, values: Floats, level: float = 0.5) -> tuple[Ints, Floats]:
    """The hours that have samples, and each one's mean rate, or its delay's median or other quantile."""
    values = np.asarray(values, float)
    hours, hour_of = np.unique(np.asarray(times, np.int64) // HOUR * HOUR, return_inverse=True)
    known = is_value(values)
    hour_of, values = hour_of[known], values[known]
    counts, found = np.bincount(hour_of, minlength=len(hours)), np.full(len(hours), np.nan)
    some = counts > 0
    if metric.hourly == "mean":
        found[some] = np.bincount(hour_of, values, len(hours))[some] / counts[some]
    else:
        ordered, ends, sizes = values[np.lexsort((values, hour_of))], counts.cumsum()[some], counts[some]
        places = ends - sizes + level * (sizes - 1)
        found[some] = (ordered[np.floor(places).astype(int)] + ordered[np.ceil(places).astype(int)]) / 2
    return hours, found


def backtest_hours(
    metric: Metric,
    times: Ints,
    values: Floats,
    days: int = 1,
    zone: tzinfo = UTC,
    model: Model = "auto",
    seed: int = 0,
    progress: Callable[[int], object] | None = None,
    since: int | None = None,
) -> Replayed:
    """Each period of so many days, forecast at the midnight in `zone` that begins it.

    Periods that end before `since` are only history. `progress` is told how many hours each period held.
    """
    hours, actual = hourly_values(metric, times, values)
    past_hours, past_values = hours[~np.isnan(actual)], actual[~np.isnan(actual)]
    size, periods = len(hours), local_hours(hours, zone) // (24 * days)
    replayed = Replayed(hours, actual, blank(size, PREDICTION), blank(size, BAND), periods, np.full(size, np.nan))
    # This reaches both ends of a period from any hour in it, however the clocks change.
    reach = HOUR * np.arange(-24 * days - 2, 24 * days + 3)
    for first, end in pairwise([*run_starts(periods), size]):
        if since is None or hours[end - 1] >= since:
            around = hours[first] + reach
            wanted = around[local_hours(around, zone) // (24 * days) == periods[first]][: 24 * days + 1]
            start, cut = int(wanted[0]), int(past_hours.searchsorted(wanted[0]))
            past = slice(max(cut - HISTORY, 0), cut)
            history = history_row(past_hours[past], past_values[past], start)
            made = forecast_hours(metric, history[None], start, len(wanted), zone, model, seed)
            replayed.forecasts[first:end] = made.hours[0].take(wanted.searchsorted(hours[first:end]), mode="clip")
            replayed.peaks[first:end], replayed.network_shares[first:end] = made.peak, made.network_share
        if progress:
            progress(end - first)
    return replayed


def score_peaks(replayed: Replayed, days: int) -> dict[str, float | None] | None:
    """How well each period's highest hour was forecast, beside repeating the last period's. None if none can be told.

    A period counts if it, like the one before it, has four fifths of its hours.
    """
    starts = run_starts(replayed.periods)
    if len(starts) < 2:
        return None
    whole = np.add.reduceat(~np.isnan(replayed.actual), starts, dtype=int) >= 0.8 * 24 * days
    peaks, made = np.fmax.reduceat(replayed.actual, starts).astype(np.float32), replayed.peaks[starts]
    follows = whole[:-1] & (np.diff(replayed.periods[starts]) == 1)
    scored = np.flatnonzero(follows & whole[1:] & ~np.isnan(made["forecast"][1:])) + 1
    if not len(scored):
        return None
    actual, made = peaks[scored].astype(float), made[scored]
    error, naive_error = np.abs(actual - made["forecast"]).mean(), np.abs(actual - peaks[scored - 1]).mean()
    return {
        "periods": len(scored),
        "mae": float(error),
        "to_naive": float(error / naive_error) if naive_error else None,
        "coverage": float(((made["lower"] <= actual) & (actual <= made["upper"])).mean()),
    }

"""The forecast of the coming hours, for many series at once."""

from datetime import UTC, tzinfo
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.forecast.hourly.clock import local_hours, on_local_clock
from delaycast.forecast.hourly.evidence import hour_evidence, peak_evidence, series_clues
from delaycast.forecast.hourly.gate import ordered, pretrained
from delaycast.forecast.hourly.interval import spanning_states, spanning_steps, towards_own_errors
from delaycast.forecast.hourly.members import REHEARSED
from delaycast.forecast.hourly.network import network_forecast, paper_forecast
from delaycast.forecast.hourly.pattern import has_daily_pattern, usual_range
from delaycast.forecast.hourly.rehearsal import Rehearsal
from delaycast.forecast.hourly.table import DAYS, HISTORY, LARGEST, WEEK, Table, filled
from delaycast.records import BAND, HOUR, PREDICTION, Band, Bools, Floats, Ints, Prediction, blank
from delaycast.series import LONGEST_DAYS, Metric, Model

_BLOCK = 32
"""So many series are taken together: enough to share numpy's overhead, and few enough to stay in the cache."""


class Hourly(NamedTuple):
    """A row for each series. It is all NaN for one that has no known hour."""

    times: Ints
    """`[hours]`: when each hour begins."""
    hours: NDArray[Prediction]
    """`[series, hours]`: each hour's value with its interval, and the network's and the naive forecast of it."""
    peak: NDArray[Band]
    """The highest of those hours, whichever it turns out to be."""
    usual: NDArray[Band]
    """The median hour of the last week, between its 5% and 95% points."""
    daily: Bools
    """Whether it has a daily pattern."""
    network_share: Floats


def history_row(hours: Ints, values: Floats, start: int) -> Floats:
    """Values at the ascending stamps of whole UTC `hours`, as the HISTORY hours before `start`, with NaN for the rest.

    Whole weeks of silence before `start` are cut out, so that stale history stays in view and on its weekdays.
    """
    hours, values = np.asarray(hours, np.int64), np.asarray(values, float)
    usable = (hours < start) & is_value(values)
    ages, row = start // HOUR - hours[usable] // HOUR, np.full(HISTORY, np.nan)
    if len(ages):
        ages -= max(ages[-1] - WEEK, 0) // WEEK * WEEK
        row[-ages[ages <= HISTORY]] = values[usable][ages <= HISTORY]
    return row


def is_value(values: Floats) -> Bools:
    """Which numbers can be a rate or a delay. Any other counts as unknown."""
    return (values >= 0) & (values <= LARGEST)


def forecast_hours(
    metric: Metric,
    history: Floats,
    start: int,
    count: int = 24,
    zone: tzinfo = UTC,
    model: Model = "auto",
    seed: int = 0,
) -> Hourly:
    """The `count` hours from `start`, a whole UTC hour, given `history[series, HISTORY]` as `history_row` makes it.

    >>> from delaycast.series import TRAFFIC
    >>> history = np.tile([1e6] * 12 + [5e6] * 12, (1, DAYS))
    >>> made = forecast_hours(TRAFFIC, history, start=0)
    >>> (made.hours["forecast"][0, [3, 15]] / 1e6).round().tolist(), made.daily.tolist()
    ([1.0, 5.0], [True])
    """
    # A period of local days is an hour longer when the clocks go back in it.
    if not 1 <= count <= 24 * LONGEST_DAYS + 1:
        raise ValueError(f"a forecast covers from one hour to {LONGEST_DAYS} days, not {count} hours")
    times = start + HOUR * np.arange(count)
    future = local_hours(times, zone)
    origin, size = int(future.min()), len(history)
    made = Hourly(
        times,
        blank(size * count, PREDICTION).reshape(size, count),
        blank(size, BAND),
        blank(size, BAND),
        np.zeros(size, bool),
        np.full(size, np.nan),
    )
    history = on_local_clock(np.where(is_value(history), history, np.nan), start, origin, zone)
    rows = np.flatnonzero(~np.isnan(history).all(axis=1))
    for first in range(0, len(rows), _BLOCK):
        block = rows[first : first + _BLOCK]
        _fill(made, block, metric, history[block], origin, future - origin, model, seed)
    return made


def _fill(
    made: Hourly, rows: Ints, metric: Metric, history: Floats, origin: int, leads: Ints, model: Model, seed: int
) -> None:
    table = Table.of(history, origin)
    rehearsal = Rehearsal(table)
    clues = series_clues(rehearsal, metric.tuning.mean_reverting)
    band = pretrained("hours").band(hour_evidence(rehearsal, clues, leads))
    peak = pretrained("peak").band(peak_evidence(rehearsal, clues, band))
    if metric.tuning.mean_reverting:
        band = towards_own_errors(band, rehearsal, leads)
    else:
        band = spanning_states(band, rehearsal)
    band = spanning_steps(band, rehearsal, leads)
    coming = slice(None), REHEARSED + leads // 24 % 7, leads % 24
    naive = _naive(history, 7 if len(leads) > 25 else 1)
    share: Floats
    if model == "naive":
        member, share = table.logs_of(naive.reshape(len(rows), -1)).reshape(naive.shape), np.zeros(len(rows))
    elif model == "paper":
        member, share = paper_forecast(table, seed), np.ones(len(rows))
    else:
        method = metric.tuning.optimiser if model == "auto" else model
        member, earned = network_forecast(rehearsal, metric.tuning.network_inputs, method, seed)
        share = earned if model == "auto" else np.ones(len(rows))
    if model == "auto":
        band[0] += share[:, None] * (member[coming] - band[0])
    else:
        # A lone member's interval is as much wider than the blend's as its errors were larger.
        widening = (rehearsal.error_of(member) / rehearsal.error_of(rehearsal.blend)).clip(1, 100)
        band = member[coming] + (band - band[0]) * widening[:, None]
    hours = ordered(*(table.values(logs) for logs in band))
    if model == "naive":
        hours = ordered(naive[coming], *hours[1:])
    # The highest hour is at least as high as each, so no quantile of it lies below that quantile of any hour.
    peaks = ordered(*np.maximum([table.values(logs) for logs in peak], hours.max(axis=2)))
    for at, name in enumerate(BAND.names or ()):
        made.hours[name][rows], made.peak[name][rows] = hours[at], peaks[at]
    made.hours["naive"][rows] = naive[coming]
    made.hours["network"][rows] = np.nan if model == "naive" else table.values(member[coming])
    made.usual[rows], made.daily[rows] = (
        usual_range(table, rehearsal.latest),
        has_daily_pattern(table, rehearsal.daily, metric.tuning.negligible_change),
    )
    made.network_share[rows] = share


def _naive(history: Floats, period: int) -> Floats:
    """Values `[series, REHEARSED + 7, 24]`: the same hour a `period` of days before, or as many periods as it takes.

    Failing that, it is the same hour on the latest day that has it, and failing that the latest known hour.
    """
    days = history.reshape(-1, DAYS, 24)
    rows = np.arange(DAYS - REHEARSED, DAYS + 7)
    eves = np.minimum(rows, DAYS) - 1
    found = _carried(days, 1)[:, eves]
    if period > 1:
        found = filled(_carried(days, period)[:, rows - period], found)
    return filled(found, _carried(history[..., None], 1)[:, 24 * eves + 23])


def _carried(cells: Floats, step: int) -> Floats:
    """`[series, rows, columns]` with each NaN replaced by the last known value a multiple of `step` rows before."""
    folded = cells.reshape(len(cells), -1, step * cells.shape[2])
    latest = np.maximum.accumulate(~np.isnan(folded) * np.arange(folded.shape[1])[:, None], axis=1)
    return np.take_along_axis(folded, latest, axis=1).reshape(cells.shape)

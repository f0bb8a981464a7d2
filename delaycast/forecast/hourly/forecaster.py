"""The forecast of the coming hours, for many series at once."""

from datetime import UTC, tzinfo
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Floats, Ints, blank
from delaycast.forecast.hourly.clock import local_hours, on_local_clock
from delaycast.forecast.hourly.evidence import hour_evidence, peak_evidence, series_clues
from delaycast.forecast.hourly.gate import ordered, pretrained
from delaycast.forecast.hourly.growth import Growth
from delaycast.forecast.hourly.habit import Habit
from delaycast.forecast.hourly.interval import (
    above_the_floor,
    spanning_states,
    spanning_steps,
    spanning_the_unseen,
    towards_own_errors,
)
from delaycast.forecast.hourly.members import REHEARSED
from delaycast.forecast.hourly.network import network_forecast, paper_forecast
from delaycast.forecast.hourly.pattern import has_daily_pattern, usual_range
from delaycast.forecast.hourly.rehearsal import Rehearsal
from delaycast.forecast.hourly.step import Step
from delaycast.forecast.hourly.table import DAYS, HISTORY, LARGEST, WEEK, Table, filled
from delaycast.records import BAND, HOUR, PREDICTION, Band, Prediction
from delaycast.series import LONGEST_DAYS, Metric, Model

_BLOCK = 32
"""So many series are taken together: enough to share numpy's overhead, and few enough to stay in the cache."""
_UNSEEN_TRAFFIC, _UNSEEN_DELAY = (np.log(10), np.log(3)), (np.log(1.25), np.log(3))
"""How far below and above the forecast an hour may lie, in logs, at a time of day that was never measured."""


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


class _Found(NamedTuple):
    """In the metric's unit: `hours[3, series, leads]`, `peak[3, series, 1]` and the lone `member[series, leads]`."""

    hours: Floats
    peak: Floats
    member: Floats
    share: Floats
    daily: Bools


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
    traffic, measured = metric.tuning.mean_reverting, Table.of(history, origin)
    naive = _naive(history, 7 if len(leads) > 25 else 1)
    if model in ("naive", "paper"):
        # These are yardsticks, so they take history as it is.
        found = _forecast(measured, naive, metric, leads, model, seed)
    else:
        step = Step.of(measured, history, multiplies=traffic)
        growth = Growth.of(step.history) if traffic else Growth.none()
        found = _forecast(Table.of(growth.removed(step.history), origin), naive, metric, leads, model, seed)
        found = found._replace(
            hours=step.spanning(growth.added(found.hours, leads), leads),
            peak=step.spanning(growth.added_to_peak(found.peak, found.hours, leads), 0),
            member=found.member * growth.factors(leads),
        )
    hours, naive = ordered(*found.hours.clip(0, LARGEST)), _coming(naive, leads)
    if model == "naive":
        hours = ordered(naive, *hours[1:])
    # The highest hour is at least as high as each, so no quantile of it lies below that quantile of any hour.
    peaks = ordered(*np.maximum(found.peak[..., 0].clip(0, LARGEST), hours.max(axis=2)))
    for at, name in enumerate(BAND.names or ()):
        made.hours[name][rows], made.peak[name][rows] = hours[at], peaks[at]
    made.hours["naive"][rows] = naive
    made.hours["network"][rows] = np.nan if model == "naive" else found.member.clip(0, LARGEST)
    made.usual[rows], made.daily[rows], made.network_share[rows] = usual_range(measured), found.daily, found.share


def _forecast(table: Table, naive: Floats, metric: Metric, leads: Ints, model: Model, seed: int) -> _Found:
    traffic, rehearsal, count = metric.tuning.mean_reverting, Rehearsal(table), len(naive)
    clues = series_clues(rehearsal, traffic)
    band = pretrained("hours").band(hour_evidence(rehearsal, clues, leads))
    peak = pretrained("peak").band(peak_evidence(rehearsal, clues, band))
    if traffic:
        band = towards_own_errors(band, rehearsal, leads)
    else:
        band = above_the_floor(spanning_states(band, rehearsal), rehearsal)
    band = spanning_steps(band, rehearsal, leads)
    daily = has_daily_pattern(table, rehearsal.daily, metric.tuning.negligible_change)
    share: Floats
    if model == "naive":
        member, share = table.logs_of(naive.reshape(count, -1)).reshape(naive.shape), np.zeros(count)
    elif model == "paper":
        member, share = paper_forecast(table, seed), np.ones(count)
    else:
        method = metric.tuning.optimiser if model == "auto" else model
        member, earned = network_forecast(rehearsal, metric.tuning.network_inputs, method, seed)
        share = earned if model == "auto" else np.ones(count)
    if model == "auto":
        band[0] += share[:, None] * (_coming(member, leads) - band[0])
        if not traffic:
            habit = Habit.of(table, metric.tuning.negligible_change)
            band, daily = habit.followed(band, leads), daily | habit.slower
    else:
        # A lone member's interval is as much wider than the blend's as its errors were larger.
        widening = (rehearsal.error_of(member) / rehearsal.error_of(rehearsal.blend)).clip(1, 100)
        band = _coming(member, leads) + (band - band[0]) * widening[:, None]
    band = spanning_the_unseen(band, table, leads, _UNSEEN_TRAFFIC if traffic else _UNSEEN_DELAY)
    hours, peaks = (ordered(*map(table.values, logs)) for logs in (band, peak[..., None]))
    return _Found(hours, peaks, table.values(_coming(member, leads)), share, daily)


def _coming(days: Floats, leads: Ints) -> Floats:
    """`[series, leads]` from `[series, REHEARSED + 7, 24]`. Later weeks repeat the first."""
    return days[:, REHEARSED + leads // 24 % 7, leads % 24]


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

"""What the trainer process does for a batch of series: score the forecasts that have ended, and issue new ones.

It reads the store itself, so that the daemon's own threads never wait for the interpreter on its account.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import joined
from delaycast.local_time import zone_named
from delaycast.query import capacity
from delaycast.query.hours import Method, first_hour, forecast, past_hours, scored
from delaycast.query.link import Link
from delaycast.records import HOUR
from delaycast.series import Metric, Model, Series
from delaycast.store import issued
from delaycast.store.database import Cause, Database, StoreError
from delaycast.store.history import History
from delaycast.store.issued import CAPACITY, DAY_HOURS, ISSUED, WEEK_HOURS, Capacity, Issued, Part
from delaycast.store.overview import Overview

USUAL = "usual"
"""No topic of the journal: each series' newest forecast of a day's hours, whether made now or found stored."""
_PENDING = 2 * WEEK_HOURS * HOUR
"""How far back forecasts are looked for. A daemon that has been stopped for longer leaves them unscored."""


class Order(NamedTuple):
    series: Series
    """With its id in the store."""
    every: int
    """Hours between its day-ahead forecasts."""
    valid_from: int
    """A forecast from an hour that began before this does not count, since history has been imported."""


def turn(series: int, time: int, every: int) -> int:
    """Which period of `every` hours a time is in. Each series' periods begin at another hour, to spread the work."""
    return (time // HOUR + series) // every


class _Due(NamedTuple):
    series: Series
    past: NDArray[Overview]
    week: bool


def issue(
    folder: Path, orders: Sequence[Order], now: int, zone: str | None, model: Model
) -> dict[str, NDArray[Any]] | Cause:
    """Records by topic, with the store's ids, or why the store could not be read. The series are of one metric."""
    try:
        return _issue(folder, orders, now, Method(zone_named(zone), model))
    except StoreError as error:
        return error.cause


def _issue(folder: Path, orders: Sequence[Order], now: int, method: Method) -> dict[str, NDArray[Any]]:
    """Series that turn out to be up to date cost little."""
    metric, this_hour = orders[0].series.metric, now // HOUR * HOUR
    records, standing, by_start, history = [], [], defaultdict[int, list[_Due]](list), None
    with Database(folder) as db:
        for series, every, valid_from in orders:
            earlier = issued.between(db, series.id, now - _PENDING, now)
            valid = [(hour, own) for hour, own in earlier if hour >= valid_from]
            if valid and turn(series.id, valid[-1][0], every) == turn(series.id, now, every):
                standing.append(valid[-1][1])
                continue
            history = history or History(db, metric, only=[order.series.id for order in orders])
            past = past_hours(history, series, now)
            # An interface has a forecast from its first poll. A host's first minutes say too little of its hours.
            if len(past) and (past["time"][0] < this_hour or metric.directions):
                records.append(_outcomes(metric, earlier, past[past["time"] < this_hour], now))
                week = bool(metric.directions) and len(past) >= DAY_HOURS and not _has_week(series.id, valid, now)
                by_start[first_hour(past, now)].append(_Due(series, past, week))
        daily = [one.series for batch in by_start.values() for one in batch if one.week]
        links = capacity.links(db, daily, now) if daily else []
    records += (_forecasts(batch, start, now, method) for start, batch in by_start.items())
    made = joined(records, ISSUED)
    return {"day_ahead": made, "capacity": _capacities(links, now), USUAL: _usual(joined([*standing, made], ISSUED))}


def _usual(records: NDArray[Issued]) -> NDArray[Issued]:
    unscored = np.isnan(records["actual"]) & np.isnan(records["actual_loss"])
    return records.compress(unscored & (records["part"] == Part.HOUR_OF_DAY))


def _has_week(series: int, earlier: list[tuple[int, NDArray[Issued]]], now: int) -> bool:
    today = (own for hour, own in earlier if turn(series, hour, DAY_HOURS) == turn(series, now, DAY_HOURS))
    return any((own["part"] == Part.PEAK_OF_WEEK).any() for own in today)


def _outcomes(
    metric: Metric, earlier: list[tuple[int, NDArray[Issued]]], past: NDArray[Overview], now: int
) -> NDArray[Issued]:
    """What had ended by the last issue was scored then."""
    records = joined((own for _, own in earlier), ISSUED)
    ends = issued.ends(records)
    return scored(metric, records.compress((ends > (earlier[-1][0] if earlier else now)) & (ends <= now)), past)


def _forecasts(batch: list[_Due], start: int, now: int, method: Method) -> NDArray[Issued]:
    """Each series' records stay together, as the store keeps them in one row."""
    days = forecast([(one.series, one.past) for one in batch], start, DAY_HOURS, method).records(now)
    weeks = iter(())
    if pasts := [(one.series, one.past) for one in batch if one.week]:
        made = forecast(pasts, start, WEEK_HOURS, method)
        weeks = iter(made.records(now, Part.HOUR_OF_WEEK, Part.PEAK_OF_WEEK))
    parts = []
    for one, day in zip(batch, days, strict=True):
        parts.append(joined([day, next(weeks)] if one.week else [day], ISSUED))
        parts[-1]["series"] = one.series.id
    return joined(parts, ISSUED)


def _capacities(links: Sequence[Link], now: int) -> NDArray[Capacity]:
    rows = []
    for link in links:
        state, dates = list(link.state.encode().ljust(16, bytes(1))), np.array(link.full or [None] * 3, float)
        rows.append((now, link.series.id, state, link.p95, link.peak, link.threshold, link.growth, *dates))
    return np.array(rows, CAPACITY)

"""Hours of the day at which a host keeps being slow or lossy, and on which days. It describes the past only."""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Floats, Ints
from delaycast.forecast.hourly.table import median
from delaycast.store.overview import Overview

_DAYS, _LATEST_DAYS = 28, 3
_BY_CHANCE = 3e-5
"""For one hour, measure and sort of day. There are about 300 of those, so under 1% of paths get a habit by chance."""
_LEAST_BASE_RATE = 0.02
_MOST, _FEW = 0.65, 0.25


class Habit(NamedTuple):
    what: Literal["slow", "lossy"]
    hours: Bools
    """`[24]`, on the local clock."""
    days: Literal["every day", "working days", "weekends", "lately", "no longer", "some days"]
    seen: int
    """On so many days out of so many, at the hour where it is clearest."""
    out_of: int


def habits(past: NDArray[Overview], medians: Floats, local_hours: Ints) -> list[Habit]:
    """At most one of each sort. An hour is held against its own day, so a change of level is no habit."""
    days = local_hours[-1] // 24 - _DAYS + 1 + np.arange(_DAYS)
    kept = local_hours >= 24 * days[0]

    def above_its_day(column: Floats, ratio: float, margin: float) -> Floats:
        table = np.full((_DAYS, 24), np.nan)
        table.flat[local_hours[kept] - 24 * days[0]] = column[kept]
        return np.where(np.isnan(table), np.nan, table > ratio * median(table)[:, None] + margin)

    slow = np.fmax(above_its_day(medians, 1.1, 0.2), above_its_day(past["p95"], 1.5, 1))
    weekend = (days + 3) % 7 >= 5
    found = _habit("slow", slow, weekend), _habit("lossy", above_its_day(past["loss"], 2, 0.01), weekend)
    return [habit for habit in found if habit]


def _habit(what: Literal["slow", "lossy"], marks: Floats, weekend: Bools) -> Habit | None:
    """`marks[days, 24]` is 1 for an hour that stood out, 0 for one that did not, and NaN for an unknown one."""
    known, hit = ~np.isnan(marks), marks == 1
    latest = known & (known[::-1].cumsum(axis=0)[::-1] <= _LATEST_DAYS)
    sorts = np.array([known, known & ~weekend[:, None], known & weekend[:, None], latest])
    seen, out_of = (sorts & hit).sum(axis=1), sorts.sum(axis=1)
    # Chance is judged by the hours on the other side of the clock.
    far = np.abs((np.arange(24)[:, None] - np.arange(24) + 12) % 24 - 12) > 4
    base = np.maximum((far @ seen[0] + 2) / (far @ out_of[0] + 4), _LEAST_BASE_RATE)
    chances = np.vectorize(_chance_of_so_many)(seen, out_of, base)
    if chances.min() > _BY_CHANCE:
        return None
    sort, hour = np.unravel_index(chances.argmin(), chances.shape)
    shares = seen / np.maximum(out_of, 1)
    habit = Habit(
        what, shares[sort] > _MOST * shares[sort, hour], "some days", int(seen[0, hour]), int(out_of[0, hour])
    )
    overall, working, weekends, lately = shares[:, hour]
    if working >= _MOST and weekends <= _FEW and out_of[2, hour] >= 2:
        return habit._replace(days="working days")
    if weekends >= _MOST and working <= _FEW and seen[2, hour] > _LATEST_DAYS:
        return habit._replace(days="weekends")
    if overall >= _MOST:
        return habit._replace(days="every day" if lately else "no longer")
    running = int(hit[known[:, hour], hour][::-1].cumprod().sum())
    if running >= max(_LATEST_DAYS, _MOST * habit.seen):
        return habit._replace(days="lately", seen=running, out_of=running)
    return habit


def _chance_of_so_many(seen: int, out_of: int, rate: float) -> float:
    """
    >>> _chance_of_so_many(2, 3, 0.5)
    0.5
    """
    return sum(math.comb(out_of, k) * rate**k * (1 - rate) ** (out_of - k) for k in range(seen, out_of + 1))

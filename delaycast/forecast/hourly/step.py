"""A step to a new level that has held since, such as a change of route or a migration.

The members would take it for an event at that time of day, and expect it to end or to come again. So the hours before
it are moved to the new level, and the forecast is made as if the series had always been there.
"""

from typing import NamedTuple

import numpy as np

from delaycast.arrays import Bools, Floats, Ints
from delaycast.forecast.hourly.table import (
    DAYS,
    HISTORY,
    TINY,
    WEEK,
    Table,
    filled,
    median,
    ordinary_days,
    quantiles,
    ratio,
)

_YOUNGEST, _OLDEST, _SETTLED = 2, 2 * WEEK, 72
"""Known hours since a step. Until it has settled, the interval holds the old level too."""
_LASTING = 6
"""A step younger than this is about as likely to be a detour. It is kept for twice its age, and then let go."""
_BEFORE = 72
"""So many known hours before it give the old level."""
_CLEAR = 4
"""A step is this many times the spread of the hours about each level."""
_HABIT_HOURS = WEEK
"""An earlier stay at the new level that ended sooner than this shows a habit of returning."""
_FURTHEST = 3
"""A step in the quiet hours says little of the busy ones, so none moves by more than this many times the most seen."""
_OFFSET = 0.01
_AGES = np.arange(HISTORY)


class Step(NamedTuple):
    """`[series, 1]`, but for the history. Most series have no step, and then its size is 0."""

    history: Floats
    """`[series, HISTORY]`, all at the new level."""
    offset: Floats | None
    """A step adds to delay, which has None. It multiplies traffic, so there it adds to `log(rate + offset)`."""
    size: Floats
    doubt: Floats
    """How far off that size may be."""
    largest: Floats
    """The most that an hour has changed by, in the metric's unit."""
    age: Floats
    """In known hours; infinite where there is no step."""

    @classmethod
    def of(cls, table: Table, history: Floats, multiplies: bool) -> "Step":
        offset = _OFFSET * table.unit[:, None] + TINY**2 if multiplies else None
        days = (history if offset is None else np.log(history + offset)).reshape(-1, DAYS, 24)
        departures = (days - ordinary_days(days, table.weekend[:DAYS], 2)).reshape(history.shape)[:, ::-1]
        order = np.argsort(np.isnan(departures), kind="stable")
        age, size, spread, new_side = _newest_step(np.take_along_axis(departures, order, axis=1))
        ranks, since = order.argsort()[:, ::-1], _AGES[::-1] <= np.take_along_axis(order, age - 1, axis=1)
        stays = since | (size == 0) | np.take_along_axis(new_side, ranks, axis=1)
        moved = np.where(stays, history, _moved(history, size, offset))
        # Weeks at some third level must not be moved below anything that the series can be.
        floor = np.fmin.reduce(np.where(ranks < age + _BEFORE, moved, history), axis=1, keepdims=True)
        changes = np.where(since, np.abs(history - _moved(history, -size, offset)), 0)
        largest, doubt = np.fmax.reduce(changes, axis=1, keepdims=True), filled(spread) / np.sqrt(age)
        return cls(np.maximum(moved, floor), offset, size, doubt, largest, np.where(size != 0, age, np.inf))

    def spanning(self, band: Floats, leads: Ints | int) -> Floats:
        """`band[3, series, leads]` in the metric's unit, widened to hold the old level while the step is recent."""
        old, most = _moved(band, -self.size, self.offset), _FURTHEST * self.largest
        kept = np.where(self.age < _LASTING, (3 - leads / self.age).clip(0, 1), 1)
        centre = old[0] + kept * (band[0] - old[0]).clip(-most, most)
        lower = np.minimum(_moved(band[1], -self.doubt, self.offset), old[1])
        upper = np.maximum(_moved(band[2], self.doubt, self.offset), old[2])
        return np.where(self.age < _SETTLED, [centre, lower, upper], band)


def _moved(values: Floats, by: Floats, offset: Floats | None) -> Floats:
    return np.asarray((values + by if offset is None else (values + offset) * np.exp(by) - offset).clip(0))


def _newest_step(departures: Floats) -> tuple[Ints, Floats, Floats, Bools]:
    """From known hours, newest first: its age, its size, the spread about the levels, and the hours nearer the new.

    The size is 0 unless both levels are steady, the latest hours are at the new one, and returning is no habit.
    """
    near = departures[:, : _OLDEST + _BEFORE]
    ages, totals = np.arange(1, _OLDEST + 1), near.cumsum(axis=1)
    contrast = totals[:, ages - 1] / ages - (totals[:, ages - 1 + _BEFORE] - totals[:, ages - 1]) / _BEFORE
    age = 1 + filled(np.abs(contrast) / np.sqrt(1 / ages + 1 / _BEFORE)).argmax(axis=1, keepdims=True)
    after = np.where(_AGES[:_OLDEST] < age, near[:, :_OLDEST], np.nan)
    before = np.take_along_axis(near, age + _AGES[:_BEFORE], axis=1)
    new, old = median(after)[:, None], median(before)[:, None]
    # The hour in which it happened may lie between the levels.
    whole = np.where(_AGES[:_OLDEST] < np.maximum(age - 1, _YOUNGEST), after, np.nan)
    spread = np.maximum(*(quantiles(np.abs(off), 0.9)[0] for off in (whole - new, before - old)))[:, None]
    size = new - old
    progress = ratio((departures - old) * np.sign(size), np.abs(size))
    new_side = progress > 0.5
    clear = (np.abs(size) > _CLEAR * spread + TINY) & ~np.isnan(before[:, -1:]) & (age >= _YOUNGEST)
    # If the latest hours have left the new level, either way, the gate must see that this series moves.
    latest = np.abs(progress[:, :_YOUNGEST] - 1)
    holds = (latest.min(axis=1, keepdims=True) < 1 / _CLEAR) & new_side[:, :_YOUNGEST].all(axis=1, keepdims=True)
    habit = _has_returned(new_side & (age <= _AGES), ~np.isnan(departures), age)
    return age, np.where(clear & holds & ~habit, size, 0), spread, new_side


def _has_returned(away: Bools, known: Bools, age: Ints) -> Bools:
    """Whether an earlier stay `away` lasted at least half as long as this one has, and yet soon ended."""
    lengths = _AGES - np.maximum.accumulate(np.where(away, 0, _AGES), axis=1)
    whole = lengths[:, :-1] * (~away & known)[:, 1:]
    return np.asarray(((whole >= np.maximum(age / 2, _YOUNGEST)) & (whole < _HABIT_HOURS)).any(axis=1, keepdims=True))

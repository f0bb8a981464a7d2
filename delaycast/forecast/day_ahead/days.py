"""History as a table with a row for each day."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from delaycast.records import Bools, Floats, Ints

WEEK = 7 * 24
HISTORY = 10 * WEEK
"""The most hours of history that a forecast uses."""

LEADS = np.arange(24)
_MEMORY_DAYS = 14
_HEADROOM = 4
_SATURDAY = 5
_THURSDAY = 3
"""The weekday of 1 January 1970."""


@dataclass(frozen=True)
class Days:
    """Tables `[days, 24]`. The last row is the day to forecast, and every row starts at the same local hour.

    So each earlier row is a rehearsal of the forecast, and a column is both a time of day and a lead.
    `rates` is in multiples of `unit` and has a guess wherever `known` is false.
    """

    rates: Floats
    known: Bools
    weekdays: Ints
    unit: float

    @cached_property
    def rehearsed(self) -> Bools:
        """The known hours that had a whole day before them to be forecast from."""
        rehearsed = self.known.copy()
        rehearsed.flat[: self.known.argmax() + 24] = False
        return rehearsed

    @cached_property
    def memory(self) -> Floats:
        """`[days, days]`: for each day, the weights with which the days before it are remembered."""
        weights = self.fading(_MEMORY_DAYS) * self.rehearsed.mean(axis=1)
        return np.asarray(weights / (weights.sum(axis=1, keepdims=True) + 1e-12))

    def fading(self, span: float) -> Floats:
        """`[days, days]`: for each day, 1 on the day before it, fading over `span` days, and 0 from itself on."""
        order = np.arange(len(self.rates))
        return np.asarray(np.tril(np.exp(-np.abs(order[:, None] - 1 - order) / span), -1))

    def capped(self) -> "Days":
        """The table with its freak values cut down, so that one counter glitch cannot set the scale for weeks.

        The cap lies well above the highest rate that recurs once a fortnight, which spares a weekly job.
        """
        busy = np.sort(self.rates[self.known & (self.rates > 0)])[::-1]
        cap = _HEADROOM * busy[min(1 + self.known.sum() // (2 * WEEK), len(busy) - 1)] if len(busy) else 0
        if (self.rates <= cap).all():
            return self
        return _table(np.minimum(self.rates, cap) * self.known * self.unit, self.known, self.weekdays)


def tabulate(hours: Ints, values: Floats, origin: int) -> Days:
    """Lay out known values at ascending local `hours`, all before `origin` and at least one within HISTORY of it."""
    recent = hours >= origin - HISTORY
    hours, values = hours[recent], values[recent]
    first = origin + (int(hours.min()) - origin) // 24 * 24
    clock = np.arange(first, origin + 24).reshape(-1, 24)
    table, known = np.zeros(clock.shape), np.zeros(clock.shape, bool)
    table.flat[hours - first], known.flat[hours - first] = values, True
    return _table(table, known, (clock // 24 + _THURSDAY) % 7)


def nearby_hours(span: float) -> Floats:
    """`[24, 24]`: multiplying a table by it averages each hour with those within about `span` of it."""
    weights = np.exp(-np.abs(LEADS[:, None] - LEADS) / span)
    return np.asarray(weights / weights.sum(axis=0))


def earlier(table: Floats, days: int = 1) -> Floats:
    """Each row replaced by the one `days` before it, or by the first."""
    return table[..., np.maximum(np.arange(table.shape[-2]) - days, 0), :]


def is_weekend(weekdays: Ints) -> Bools:
    return weekdays >= _SATURDAY


def _table(values: Floats, known: Bools, weekdays: Ints) -> Days:
    unit = float(values[known].mean()) or 1.0
    return Days(_filled(values / unit, known, weekdays), known, weekdays, unit)


def _filled(rates: Floats, known: Bools, weekdays: Ints) -> Floats:
    """Each unknown hour becomes that hour on similar days nearby, plus what is left of the last known departure."""
    roots, order = np.sqrt(rates), np.arange(len(rates))
    near = np.exp(-np.abs(order[:, None] - order) / 7)
    total, weight = np.full(rates.shape, 1e-9 * roots[known].mean()), np.full(rates.shape, 1e-9)
    for likeness, kinds in ((0.02, weekdays * 0), (1, is_weekend(weekdays)), (2, weekdays)):
        for kind in np.unique(kinds):
            alike = kinds == kind
            total += likeness * alike * (near @ (roots * alike))
            weight += likeness * alike * (near @ (known * alike))
    usual = (total / weight).ravel()
    cells = np.arange(rates.size)
    last = np.maximum.accumulate(np.where(known.ravel(), cells, known.argmax()))
    guess = usual + (roots.ravel() - usual)[last] * np.exp(-np.abs(cells - last) / 24)
    return np.where(known, rates, np.maximum(guess, 0).reshape(rates.shape) ** 2)

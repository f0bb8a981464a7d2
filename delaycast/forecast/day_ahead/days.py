"""History as a table with a row for each day."""

from dataclasses import dataclass

import numpy as np

from delaycast.records import Bools, Floats, Ints

WEEK = 7 * 24
HISTORY = 10 * WEEK
"""The most hours of history that a forecast uses."""

LEADS = np.arange(24)
_SATURDAY = 5
_THURSDAY = 3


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

    @property
    def ages(self) -> Ints:
        """`[days, days]`: how many days the column's day lies before the row's."""
        order = np.arange(len(self.rates))
        return order[:, None] - order

    def memory(self, span: float) -> Floats:
        """`[days, days]`: for each day, weights on the days before it that fade over `span` days."""
        ages = self.ages
        weights = np.exp(-np.abs(ages) / span) * (ages > 0) * self.rehearsed.mean(axis=1)
        return np.asarray(weights / (weights.sum(axis=1, keepdims=True) + 1e-12))

    @property
    def rehearsed(self) -> Bools:
        """The known hours that had a whole day before them to be forecast from."""
        rehearsed = self.known.copy()
        rehearsed.flat[: self.known.argmax() + 24] = False
        return rehearsed


def tabulate(hours: Ints, values: Floats, origin: int) -> Days:
    """Lay out known values at ascending local `hours`, all before `origin` and at least one within HISTORY of it."""
    recent = hours >= origin - HISTORY
    hours, values = hours[recent], values[recent]
    first = origin + (int(hours.min()) - origin) // 24 * 24
    clock = np.arange(first, origin + 24).reshape(-1, 24)
    unit = float(values.mean()) or 1.0
    rates = np.zeros(clock.shape)
    known = np.zeros(clock.shape, bool)
    rates.flat[hours - first], known.flat[hours - first] = values / unit, True
    weekdays = (clock // 24 + _THURSDAY) % 7
    return Days(_filled(rates, known, weekdays), known, weekdays, unit)


def earlier(table: Floats, days: int = 1) -> Floats:
    """Each row replaced by the one `days` before it, or by the first."""
    return table[np.maximum(np.arange(len(table)) - days, 0)]


def is_weekend(weekdays: Ints) -> Bools:
    return weekdays >= _SATURDAY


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

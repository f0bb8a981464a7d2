"""How single replies will be spread in a coming hour, which is what a time-out has to allow for.

A reply is its hour's median, which is forecast with an interval, plus an excess like those of similar past hours.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats, Ints
from delaycast.forecast.distribution import Tails
from delaycast.records import Band

_ALIKE_SPREADS = 0.7
_MEMORY_HOURS = 10 * 24
_EXCESS_RATIO, _LEAST_EXCESS = 1.02, 1e-3
_NEGLIGIBLE_SPREAD = 0.5
_EDGES = 1 / (1 + np.exp(-np.linspace(-10, 10, 401)))
_LEVELS, _CHANCES = (_EDGES[1:] + _EDGES[:-1]) / 2, np.diff(_EDGES) / np.diff(_EDGES).sum()
_T = (2 * _LEVELS - 1) / np.sqrt(2 * _LEVELS * (1 - _LEVELS)) / 2.92
"""Student's t with two degrees of freedom at those levels, scaled to 1 at its 95% point."""
_LEAST_CHANCE = 1e-5
_FEWEST_LEVELS, _FAR = 5, 1.5
_BISECTIONS = 40


class Excesses(NamedTuple):
    """So many replies, in that hour since 1970 on the local clock, were this many ms slower than its median."""

    counts: Ints
    hours: Ints
    values: Floats


class Replies(NamedTuple):
    medians: Floats
    """`[hours, points]`: the values that each hour's median may take, with the chances `_CHANCES`."""
    p95s: Floats
    """`[hours]`: the forecast of each hour's p95, or NaN."""
    excesses: Floats
    """Ascending."""
    beyond: Floats
    """`[hours, excesses + 1]`: the share of replies with that excess or more, and last 0."""
    ceilings: Floats
    """`[hours]`: under one reply in a thousand is expected above this."""

    @classmethod
    def expected(
        cls, bands: NDArray[Band], p95s: Floats, hours: Ints, past: Excesses, levels: Floats, slowest: float
    ) -> "Replies":
        """`hours` are local, as the past's are. With no past replies, it is the spread of the medians alone.

        `levels` are recent hours' medians, and `slowest` is the longest delay known. The fewer replies that rests
        on, the further it may be passed.
        """
        allowance = 1.2 + 100 / (past.counts.sum() or 200)
        ceilings = allowance * np.fmax(np.fmax(bands["upper"].astype(float), p95s), slowest)
        medians = _medians(bands, np.sort(levels))
        if not len(past.counts):
            return cls(medians, p95s, np.zeros(1), np.tile([1.0, 0.0], (len(bands), 1)), ceilings)
        steps = np.rint(np.arcsinh(past.values / _LEAST_EXCESS) / np.log(_EXCESS_RATIO))
        steps, columns = np.unique(steps, return_inverse=True)
        weights = past.counts * np.exp((past.hours - past.hours.max()) / _MEMORY_HOURS)
        by_slot = np.zeros((48, len(steps)))
        np.add.at(by_slot, (_slots(past.hours), columns), weights)
        shares = (_likeness(past) @ by_slot)[_slots(hours)]
        excesses = _LEAST_EXCESS * np.sinh(steps * np.log(_EXCESS_RATIO))
        beyond = np.pad(shares, ((0, 0), (0, 1)))[:, ::-1].cumsum(axis=1)[:, ::-1]
        return cls(medians, p95s, excesses, beyond / beyond[:, :1], ceilings)

    def read(self, tails: Tails) -> dict[str, Floats]:
        """The answers for each hour, under their names in JSON."""
        questions = {"quantile": (self.quantile, tails.quantile), "chance_above": (self.chance_above, tails.above)}
        return {name: answer(asked) for name, (answer, asked) in questions.items() if asked is not None}

    def chance_above(self, value: Floats | float) -> Floats:
        """For each hour."""
        values = np.broadcast_to(value, len(self.medians))
        places = self.excesses.searchsorted(values[:, None] - self.medians, "right")
        chances = np.where(np.isnan(self.ceilings + self.medians[:, 0]), np.nan, 0)
        chances += np.take_along_axis(self.beyond, places, axis=1) @ _CHANCES
        # In half of such hours, the p95 is above its forecast.
        chances = np.maximum(chances, np.where(values < self.p95s, 0.025, _LEAST_CHANCE))
        beyond = 0.001 * self.ceilings / np.maximum(values, 1e-9)
        return np.asarray(np.minimum(chances, np.where(values > self.ceilings, beyond, 1)))

    def quantile(self, level: float) -> Floats:
        """For each hour, the delay that this share of replies stays under. `level` is from 0.5 to 0.999."""
        low, high = np.zeros(len(self.medians)), self.ceilings
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            too_low = self.chance_above(middle) > 1 - level
            low, high = np.where(too_low, middle, low), np.where(too_low, high, middle)
        return np.where(np.isnan(self.medians[:, 0]), np.nan, high)


def _medians(bands: NDArray[Band], levels: Floats) -> Floats:
    """Student's t on each side of the forecast, but the shape of the ascending past `levels` where a side is wide.

    An interval that reaches far to hold a rare state thus gives no weight to the delays in between.
    """
    forecast, lower, upper = (bands[name].astype(float)[:, None] for name in ("forecast", "lower", "upper"))
    points = forecast + _T * np.where(_T > 0, upper - forecast, forecast - lower)
    # Levels within a histogram's bin of the forecast count on both sides.
    for low, high, start in ((lower, forecast * 1.01, 0.05), (forecast / 1.01, upper, 0.5)):
        side = (start < _LEVELS) & (start + 0.45 > _LEVELS)
        first, end = levels.searchsorted(low), levels.searchsorted(high, "right")
        places = first + ((end - first) * (_LEVELS[side] - start) / 0.45).astype(int)
        if len(levels):
            seen = (np.maximum if start == 0.5 else np.minimum)(levels.take(places, mode="clip"), forecast)
            points[:, side] = np.where((end - first >= _FEWEST_LEVELS) & (high > _FAR * low), seen, points[:, side])
    return np.asarray(points)


def _slots(hours: Ints) -> Ints:
    """The hour of the day, plus 24 at weekends. 1 January 1970 was a Thursday."""
    return hours % 24 + 24 * ((hours // 24 + 3) % 7 >= 5)


def _likeness(past: Excesses) -> Floats:
    """`[slots, slots]`: they stand in for each other as far as their replies are as widely spread.

    That is judged by an hour's mean and largest excess, on the slot's worse days but not its worst. So a nightly job
    sets its hour apart, and one spike does not.
    """
    hours, owners = np.unique(past.hours, return_inverse=True)
    sizes, largest = np.bincount(owners, past.counts), np.zeros(len(hours))
    np.maximum.at(largest, owners, past.values)
    means = np.bincount(owners, past.counts * np.abs(past.values)) / sizes
    spreads = np.log(np.column_stack([means, largest]) + _NEGLIGIBLE_SPREAD)
    slots, typical = _slots(hours), np.full((48, 2), np.nan)
    for slot in range(48):
        # A weekend that has hardly been seen is taken to be like the working days, and the other way round.
        own = slots == slot if (slots == slot).sum() >= 2 else slots % 24 == slot % 24
        if own.sum() >= 2:
            typical[slot] = np.quantile(spreads[own], 0.7, axis=0, method="lower")
    distances = np.nan_to_num(np.abs(typical[:, None] - typical).max(axis=2))
    return np.asarray(np.exp(-((distances / _ALIKE_SPREADS) ** 2)) + 1e-12)

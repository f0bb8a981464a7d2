"""How single replies will be spread in a coming hour, which is what a time-out has to allow for.

A reply is its hour's median, which is forecast with an interval, plus an excess like those of similar past hours.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.forecast.distribution import Tails
from delaycast.records import Band, Floats, Ints

_ALIKE_SPREADS = 0.5
_MEMORY_HOURS = 7 * 24
_OTHER_DAY_TYPE = 0.2
"""The weight of a weekend's hour in a working day's forecast, and the other way round."""
_EXCESS_RATIO, _LEAST_EXCESS = 1.02, 1e-3
_T_AT_95 = 2.92
_BISECTIONS = 40


class Excesses(NamedTuple):
    """So many replies, in that hour since 1970 on the local clock, were this many ms slower than its median."""

    counts: Ints
    hours: Ints
    values: Floats


class Replies(NamedTuple):
    medians: NDArray[Band]
    """`[hours]`"""
    excesses: Floats
    """Ascending."""
    shares: Floats
    """`[hours, excesses]`: each row adds up to 1."""

    @classmethod
    def expected(cls, medians: NDArray[Band], hours: Ints, past: Excesses, *, daily: bool) -> "Replies":
        """`hours` are local, as the past's are. With no past replies, it is the spread of the medians alone."""
        if not len(past.counts):
            return cls(medians, np.zeros(1), np.ones((len(medians), 1)))
        steps = np.rint(np.arcsinh(past.values / _LEAST_EXCESS) / np.log(_EXCESS_RATIO))
        steps, columns = np.unique(steps, return_inverse=True)
        weights = past.counts * np.exp((past.hours - past.hours.max()) / _MEMORY_HOURS)
        by_slot = np.zeros((48, len(steps)))
        np.add.at(by_slot, (_slots(past.hours), columns), weights)
        likeness = _likeness(past) if daily else np.ones((48, 48))
        shares = (likeness @ by_slot)[_slots(hours)]
        excesses = _LEAST_EXCESS * np.sinh(steps * np.log(_EXCESS_RATIO))
        return cls(medians, excesses, shares / shares.sum(axis=1, keepdims=True))

    def read(self, tails: Tails) -> dict[str, Floats]:
        """The answers for each hour, under their names in JSON."""
        questions = {"quantile": (self.quantile, tails.quantile), "chance_above": (self.chance_above, tails.above)}
        return {name: answer(asked) for name, (answer, asked) in questions.items() if asked is not None}

    def chance_above(self, value: Floats | float) -> Floats:
        """For each hour. The median's own error follows Student's t with two degrees of freedom, on each side."""
        forecast, lower, upper = (self.medians[name].astype(float)[:, None] for name in ("forecast", "lower", "upper"))
        error = np.reshape(value, (-1, 1)) - self.excesses - forecast
        t = _T_AT_95 * error / np.maximum(np.where(error > 0, upper - forecast, forecast - lower), 1e-9)
        return np.asarray((self.shares * (0.5 - 0.5 * t / np.hypot(t, np.sqrt(2)))).sum(axis=1).clip(0, 1))

    def quantile(self, level: float) -> Floats:
        """For each hour, the delay that this share of replies stays under. `level` is from 0.5 to 0.999."""
        low, high = np.zeros(len(self.medians)), 10.0 * self.medians["upper"].astype(float) + self.excesses[-1]
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            too_low = self.chance_above(middle) > 1 - level
            low, high = np.where(too_low, middle, low), np.where(too_low, high, middle)
        return np.asarray(high)


def _slots(hours: Ints) -> Ints:
    """The hour of the day, plus 24 at weekends. 1 January 1970 was a Thursday."""
    return hours % 24 + 24 * ((hours // 24 + 3) % 7 >= 5)


def _likeness(past: Excesses) -> Floats:
    """`[slots, slots]`: hours of the day stand in for each other as far as their replies are as widely spread."""
    counts = np.bincount(past.hours % 24, past.counts, 24)
    # Square roots keep one spike from setting its hour apart.
    roots = np.bincount(past.hours % 24, past.counts * np.sqrt(np.abs(past.values)), 24)
    spreads = np.log(((roots + roots.sum() / counts.sum()) / (counts + 1)) ** 2 + _LEAST_EXCESS)
    alike = np.exp(-(((spreads[:, None] - spreads) / _ALIKE_SPREADS) ** 2)) + 1e-9
    return np.kron([[1, _OTHER_DAY_TYPE], [_OTHER_DAY_TYPE, 1]], alike)

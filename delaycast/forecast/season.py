"""Patterns that repeat: finding a series' period, and reading what happened whole periods ago."""

from dataclasses import dataclass

import numpy as np

from delaycast.forecast.state import WINDOW
from delaycast.records import Floats, Ints

LONGEST_PERIOD = 600
CYCLES = 3
LONGEST_BLOCK = WINDOW - CYCLES * LONGEST_PERIOD - 1
"""A block is written to the ring before it is read, so a longer one would overwrite cycles that it needs."""

_BACK = np.arange(1, CYCLES + 1)[:, None, None]
_SHORTEST_PERIOD = 2


@dataclass(frozen=True)
class Past:
    """Where a block's values lie: `slots[series, k]` of `rings[rows]`, counted from each series' start."""

    rings: Floats
    rows: Ints
    slots: Ints

    def read(self, offsets: Ints, fallback: Floats) -> Floats:
        """The values `offsets` slots after each of the block's, with `fallback` for gaps and before the start."""
        slots = self.slots + offsets
        values = self.rings.take((slots & (WINDOW - 1)) + self.rows[:, None] * WINDOW)
        return np.where((slots < 0) | np.isnan(values), fallback, values)

    def cycles(self, period: Ints, fallback: Floats) -> tuple[Floats, Floats]:
        """The slots that stood where the next one does in the last cycles, and those just before: `[CYCLES, ...]`."""
        back = _BACK * -np.maximum(period, 1)[:, None]
        both = self.read(np.stack([back + 1, back]), fallback)
        return both[0], both[1]


def middle(three: Floats) -> Floats:
    """The median along the first axis."""
    a, b, c = three
    median: Floats = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return median


def find_period(surprises: Floats, slots: Ints) -> int:
    """The lag at which the surprises, which fell in these slots, best repeat over the next cycles."""
    length = int(slots[-1]) + 1
    lags = np.arange(_SHORTEST_PERIOD, min(length // CYCLES, LONGEST_PERIOD) + 1)
    if not len(lags):
        return _SHORTEST_PERIOD
    spaced = np.zeros(length)
    spaced[slots] = surprises - surprises.mean()
    size = 2 << length.bit_length() - 1
    size *= 1 if size >= length + lags[-1] * CYCLES else 2
    covariance = np.fft.irfft(np.abs(np.fft.rfft(spaced, size)) ** 2)
    return int(lags[covariance[lags].argmax()])

"""Patterns that repeat: finding a series' period, and reading what happened whole periods ago."""

from dataclasses import dataclass

import numpy as np

from delaycast.forecast.baselines import ranked
from delaycast.forecast.state import ECHOES, WINDOW
from delaycast.records import Floats, Ints

LONGEST_PERIOD = 600
CYCLES = 3
LONGEST_BLOCK = WINDOW - CYCLES * LONGEST_PERIOD - 1
"""A block is written to the ring before it is read, so a longer one would overwrite cycles that it needs."""

_BACK = np.arange(1, CYCLES + 1)[:, None, None]
_STANDARD_ERRORS = 3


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

    def seasonal(self, period: Ints, fallback: Floats) -> Floats:
        """The slots that stood where the next one does in the last three cycles, from least to greatest."""
        return ranked(*self.read(1 - _BACK * np.maximum(period, 1)[:, None], fallback))


def find_lags(surprises: Floats, slots: Ints) -> tuple[int, Ints]:
    """The period and the echoes of a series, from its surprises and the slots that they fell in.

    The period is the lag at which the surprises best repeat, cycle after cycle. The echoes are the lags whose
    correlation is too strong for chance, padded with zeros. They catch second periods and those of no whole length.
    """
    length, surprises = int(slots[-1]) + 1, surprises.clip(-1, 1)
    spaced = np.zeros(WINDOW)
    spaced[slots] = surprises - surprises.mean()
    covariance = np.fft.irfft(np.abs(np.fft.rfft(spaced, 2 * len(spaced))) ** 2)

    lags = np.arange(2, min(length // CYCLES, LONGEST_PERIOD) + 1)
    period = lags[(covariance[lags] + (covariance[2 * lags] + covariance[3 * lags]) / 2).argmax()]
    lags = np.arange(2, min(length // 2, LONGEST_PERIOD) + 1)
    best = lags[np.argsort(-covariance[lags])[:ECHOES]]
    best *= covariance[best] > _STANDARD_ERRORS * covariance[0] / np.sqrt(length)
    return int(period), np.pad(best, (0, ECHOES - len(best)))

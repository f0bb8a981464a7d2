"""Patterns that repeat: finding a series' period, and reading what happened whole periods ago."""

from dataclasses import dataclass

import numpy as np

from delaycast.arrays import Floats, Ints
from delaycast.forecast.baselines import clip
from delaycast.forecast.state import LONG_LAGS, WINDOW, States

LONGEST_PERIOD = 600
CYCLES = 3
LONGEST_BLOCK = WINDOW - CYCLES * LONGEST_PERIOD - 1
"""A block is written to the ring before it is read, so a longer one would overwrite cycles that it needs."""

_CYCLE_OFFSETS = 1 - np.outer(np.arange(1, CYCLES + 1), np.arange(LONGEST_PERIOD + 1))
_LAST_SLOT = np.array(WINDOW - 1)
_STANDARD_ERRORS = 3


@dataclass(slots=True)
class Past:
    """Where a block's values lie: `slots[series, k]`, counted from each series' first.

    `starts[series, 1]` is where each one's ring begins in the flattened `rings`.
    """

    rings: Floats
    starts: Ints
    slots: Ints

    def of(self, series: Ints) -> "Past":
        return Past(self.rings, self.starts[series], self.slots[series])

    def places(self, slots: Ints) -> Ints:
        """Where these slots are in the flattened rings."""
        places: Ints = (slots & _LAST_SLOT) + self.starts
        return places

    def read(self, offsets: Ints, fallback: Floats) -> Floats:
        """The values `offsets` slots after each of the block's, with `fallback` for gaps and before the start."""
        slots = self.slots + offsets
        values = self.rings.take(self.places(slots))
        np.copyto(values, fallback, where=(slots < 0) | np.isnan(values))
        return values

    def seasonal(self, period: Ints, fallback: Floats) -> tuple[Floats, Floats, Floats]:
        """The slots that stood where the next one does in the last three cycles, from least to greatest."""
        cycles = self.read(_CYCLE_OFFSETS.take(period, axis=1), fallback)
        low, high = np.minimum(cycles[0], cycles[1]), np.maximum(cycles[0], cycles[1])
        return np.minimum(low, cycles[2]), clip(cycles[2], low, high), np.maximum(high, cycles[2])


def fit_lags(states: States, residuals: Floats, slots: Ints) -> None:
    """Find each series' period and long lags, from its `residuals[series, k]` and the slots that they fell in.

    The period is the lag at which the residuals best repeat, cycle after cycle. The long lags are those whose
    correlation is too strong for chance, padded with zeros. They catch second periods and those of no whole length.
    """
    length, residuals = slots[:, -1:] + 1, residuals.clip(-1, 1)
    spaced = np.zeros((len(slots), 2 << int(length.max() - 1).bit_length()))
    np.put_along_axis(spaced, slots, residuals - residuals.mean(axis=1, keepdims=True), axis=1)
    covariance = np.fft.irfft(np.abs(np.fft.rfft(spaced)) ** 2)

    lags = np.arange(2, min(length.max() // 2, LONGEST_PERIOD) + 1)
    repeats = covariance[:, lags] + (covariance[:, 2 * lags] + covariance[:, 3 * lags]) / 2
    states["period"] = lags[np.where(lags <= length // CYCLES, repeats, -np.inf).argmax(axis=1, keepdims=True)]
    strength = covariance[:, lags] * (lags <= length // 2)
    best = np.argsort(-strength)[:, :LONG_LAGS]
    strong = np.take_along_axis(strength, best, axis=1) > _STANDARD_ERRORS * covariance[:, :1] / np.sqrt(length)
    states["lags"] = 0
    states["lags"][: best.shape[1], :, 0] = (lags[best] * strong).T

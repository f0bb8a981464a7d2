"""Measurements into samples: each with the forecast that stood when its probe left, and in the order sent.

A loss is known only at its time-out, after the replies to later probes. Those wait here for it.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Ints, joined, locate, opaque, run_starts
from delaycast.outcomes import Outcome
from delaycast.records import SAMPLE, Measurement, Prediction, Sample

_ORDER_BITS = 40
_ABANDONED_MS = 120_000
"""Longer than any time-out. A probe that is pending for this long has been forgotten by its source."""


class Sequencer:
    """`series` holds rows of a fleet."""

    def __init__(self) -> None:
        self._waiting = np.zeros(0, SAMPLE)
        self._keys: Ints = np.zeros(0, np.int64)

    def add(self, measurements: NDArray[Measurement], freeze: Callable[[Ints], NDArray[Prediction]]) -> None:
        """`freeze` gives rows' standing forecasts. Of two measurements of one probe, the later counts."""
        keys = measurements["series"].astype(np.int64) << _ORDER_BITS | measurements["order"]
        order = np.argsort(keys, kind="stable")
        order = order[np.append(run_starts(keys[order])[1:], len(keys)) - 1]
        keys, measurements = keys[order], measurements.take(order)
        samples = np.empty(len(keys), SAMPLE)
        for name in ("time", "series", "actual", "outcome"):
            samples[name] = measurements[name]
        predicted = opaque(samples["predicted"])
        predicted[:] = opaque(freeze(keys >> _ORDER_BITS))
        if len(self._keys):
            places, known = locate(self._keys, keys)
            predicted[known] = opaque(self._waiting["predicted"])[places]
            unsettled = np.ones(len(self._keys), bool)
            unsettled[places] = False
            keys = np.concatenate([self._keys[unsettled], keys])
            order = np.argsort(keys, kind="stable")
            keys, samples = keys[order], joined([self._waiting.compress(unsettled), samples], SAMPLE).take(order)
        self._keys, self._waiting = keys, samples

    def release(self, flushed: Ints | None = None) -> Iterator[NDArray[Sample]]:
        """The samples that no earlier probe holds back, in waves that each hold a row once at most, by row.

        The probes in flight of `flushed` rows become unknown.
        """
        samples, keys = self._waiting, self._keys
        rows, outcomes = keys >> _ORDER_BITS, samples["outcome"]
        pending = outcomes == Outcome.PENDING
        if flushed is not None:
            pending &= ~np.isin(rows, flushed)
        starts = run_starts(rows)
        sizes = np.diff(starts, append=len(rows))
        pending &= keys[starts + sizes - 1].repeat(sizes) - keys < _ABANDONED_MS
        held = _count_within(pending, starts, sizes) > 0
        self._keys, self._waiting = keys[held], samples.compress(held)

        ready = ~held & (outcomes < Outcome.UNKNOWN)
        waves = _count_within(ready, starts, sizes)[ready]
        order = np.flatnonzero(ready)[np.argsort(waves, kind="stable")]
        ends = np.bincount(waves).cumsum().tolist()
        samples = samples.take(order)
        return (samples[start:stop] for start, stop in pairwise(ends))


def _count_within(flags: NDArray[np.bool_], starts: Ints, sizes: Ints) -> Ints:
    """How many flags are set up to and including each place, counted from the start of its run."""
    counts = flags.cumsum()
    return np.asarray(counts - (counts[starts] - flags[starts]).repeat(sizes))

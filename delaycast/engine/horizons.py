"""Issuing forecasts at a few fixed horizons, and holding each until its outcome arrives."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats, Ints, grown
from delaycast.records import AHEAD, BAND, SECOND, Ahead, Band, Sample, interpolate

_MOST_HORIZONS = 4
_OUTSTANDING = 4
_LEAST_STRIDE = 10
_STAGGER_ROWS = 256


class Horizons:
    """A horizon is issued four times in its own length, or every tenth sample if that is less often."""

    def __init__(self) -> None:
        self._steps = np.zeros((0, _MOST_HORIZONS), np.int32)
        self._strides = np.zeros((0, _MOST_HORIZONS), np.int32)
        self._origin = np.zeros(0, np.int64)
        self._pending = np.zeros((0, _MOST_HORIZONS, _OUTSTANDING), AHEAD)

    def configure(self, rows: Ints, steps: Sequence[Sequence[int]]) -> None:
        """Drops what was pending for the rows."""
        size = int(rows.max(initial=-1)) + 1
        self._steps, self._strides = grown(self._steps, size), grown(self._strides, size)
        self._origin, self._pending = grown(self._origin, size), grown(self._pending, size)
        padded = np.array([(*own, *[0] * (_MOST_HORIZONS - len(own))) for own in steps]).reshape(-1, _MOST_HORIZONS)
        self._steps[rows] = padded
        self._strides[rows] = np.maximum(-(-padded // _OUTSTANDING), padded.clip(1, _LEAST_STRIDE))
        self._origin[rows] = self._pending["time"][rows] = 0

    def advance(
        self, samples: NDArray[Sample], intervals: Floats, outlook: Callable[[Ints], NDArray[Band]]
    ) -> list[NDArray[Ahead]]:
        """The forecasts that these samples, one a row and already learnt, score and set off."""
        rows, times = samples["series"].astype(np.intp), samples["time"]
        origin = self._origin[rows]
        self._origin[rows] = origin = np.where(origin, origin, times)
        turn = (np.rint((times - origin) / (intervals * SECOND)).astype(np.int64) + rows // _STAGGER_ROWS)[:, None]
        steps, strides = self._steps.take(rows, axis=0), self._strides.take(rows, axis=0)
        found = []

        index, horizon = np.nonzero(((turn - steps) % strides == 0) & (steps > 0))
        if index.size:
            place = (turn[index, 0] - steps[index, horizon]) // strides[index, horizon] % _OUTSTANDING
            due = self._pending.reshape(-1).take((rows[index] * _MOST_HORIZONS + horizon) * _OUTSTANDING + place)
            due["actual"] = samples["actual"][index]
            on_time = np.abs(due["time"] - times[index]) < intervals[index] * SECOND / 2
            found.append(due.compress(on_time & ~np.isnan(due["actual"])))

        # A host that is down has no future to draw.
        index, horizon = np.nonzero((turn % strides == 0) & (steps > 0) & ~np.isnan(samples["actual"])[:, None])
        if index.size:
            ahead = steps[index, horizon]
            lengths, which = np.unique(ahead, return_inverse=True)
            bands = interpolate(outlook(rows[index]), lengths)[np.arange(len(index)), which]
            issued = np.empty(len(index), AHEAD)
            issued["series"], issued["horizon"] = rows[index], ahead * intervals[index]
            issued["time"] = times[index] + np.rint(ahead * intervals[index] * 1000).astype(np.int64) * 1000
            issued["actual"], issued["naive"] = np.nan, samples["actual"][index]
            for name in BAND.names or ():
                issued[name] = bands[name]
            self._pending[rows[index], horizon, turn[index, 0] // strides[index, horizon] % _OUTSTANDING] = issued
            found.append(issued)
        return found

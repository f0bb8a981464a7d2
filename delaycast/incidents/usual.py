"""Each series' recent delay and jitter, and what is usual: the hourly forecast, and a slow baseline beside it."""

import numpy as np

from delaycast.arrays import Bools, Floats, Ints, grown
from delaycast.incidents.batch import Batch
from delaycast.records import HOUR

_RECENT, _LEVELS, _HOURS = 16, 11, 32
_JITTER_OF_SPREAD = 0.5
"""Roughly the jitter of replies whose 95th percentile is one unit above their median."""


def _medians(rings: Floats) -> Floats:
    """Along the last axis, without NaN. Of an even number, the higher of the middle two."""
    middle = (~np.isnan(rings)).sum(axis=-1, keepdims=True) // 2
    return np.take_along_axis(np.sort(rings), middle, -1)[..., 0]


class Usual:
    """Wherever an axis has two entries, they are delay and jitter."""

    def __init__(self) -> None:
        self._recent = np.zeros((0, 2, _RECENT), np.float32)
        self._levels = np.zeros((0, 2, _LEVELS), np.float32)
        self._noted = np.zeros(0, np.int64)
        self._baseline = np.zeros((0, 2), np.float32)
        self.wander = np.zeros(0, np.float32)
        """How far its delay ordinarily strays: from one reply to the next, or from one noted level to another."""
        self.established = np.zeros(0, bool)
        """Whether the baseline rests on enough to count beside a forecast."""
        self._hours = np.zeros((0, _HOURS), np.int32)
        self._expected = np.zeros((0, _HOURS, 2), np.float32)

    def reset(self, rows: Ints, size: int) -> None:
        for name, array in list(vars(self).items()):
            setattr(self, name, array := grown(array, size))
            array[rows] = np.nan if array.dtype.kind == "f" else 0

    def expect(self, rows: Ints, times: Ints, medians: Floats, p95s: Floats, doubted: Bools) -> None:
        """Take forecasts of the hours from `times`, in order of row and time, and a day of them at most.

        Each hour gets the highest of its own and its neighbours', since a busy evening does not begin on the hour.
        Those that are `doubted` only fill in hours that have none.
        """
        hours = times // HOUR
        own = np.stack([medians, _JITTER_OF_SPREAD * (p95s - medians)], axis=1)
        highest, pairs = own.copy(), np.flatnonzero((np.diff(rows) == 0) & (np.diff(hours) == 1))
        highest[pairs] = np.fmax(highest[pairs], own[pairs + 1])
        highest[pairs + 1] = np.fmax(highest[pairs + 1], own[pairs])
        # The first hour's earlier neighbour is no longer forecast, so it keeps what it had if that is higher.
        first = np.setdiff1d(np.arange(len(rows)), pairs + 1, assume_unique=True)
        highest[first] = np.fmax(highest[first], self._forecast(rows[first], hours[first]))
        taken = ~doubted | np.isnan(self._forecast(rows, hours)[:, 0])
        places = rows[taken], hours[taken] % _HOURS
        self._hours[places], self._expected[places] = hours[taken], highest[taken]

    def _forecast(self, rows: Ints, hours: Ints) -> Floats:
        places = rows * _HOURS + hours % _HOURS
        found = self._expected.reshape(-1, 2).take(places, axis=0)
        found[self._hours.take(places) != hours] = np.nan
        return found

    def at(self, rows: Ints, times: Ints) -> Floats:
        """`[len(rows), 2]`. A forecast follows a dip within hours, and the baseline keeps its end from being slow."""
        forecast, baseline = self._forecast(rows, times // HOUR), self._baseline.take(rows, axis=0)
        baseline[~self.established[rows] & ~np.isnan(forecast[:, 0]), 0] = np.nan
        return np.fmax(forecast, baseline)

    def take(self, batch: Batch) -> None:
        at = np.flatnonzero(~batch.lost)
        places = batch.rows[at] * 2 * _RECENT + batch.replies[at] % _RECENT
        self._recent.put(places, batch.values[at])
        self._recent.put(places + _RECENT, batch.swings[at])

    def recent(self, rows: Ints) -> Floats:
        """`[len(rows), 2]`: the median of the latest values, and the mean difference between successive ones."""
        rings = self._recent.take(rows, axis=0)
        counts = (rings[:, 1] >= 0).sum(axis=1)
        jitter = np.fmax(rings[:, 1], 0).sum(axis=1) / np.where(counts, counts, np.nan)
        return np.stack([_medians(rings[:, 0]), jitter], axis=1)

    def note(self, rows: Ints, levels: Floats) -> None:
        """The baseline is the median of the last levels noted, which come to span more than a day."""
        self._levels[rows, :, self._noted[rows] % _LEVELS] = levels
        self._noted[rows] += 1
        self._baseline[rows] = baseline = _medians(self._levels[rows])
        deviation = _medians(np.abs(self._levels[rows, 0] - baseline[:, :1]))
        self.wander[rows] = np.fmax(baseline[:, 1], 2 * deviation)

    def accept(self, rows: Ints, levels: Floats) -> None:
        """These are the new levels, in place of all that was noted."""
        self._levels[rows], self._baseline[rows], self.established[rows] = levels[..., None], levels, True
        self.wander[rows] = levels[:, 1]

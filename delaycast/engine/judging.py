"""Saving up a tracker's samples for its detector, which costs the less the fewer times it is called."""

import math

import numpy as np
from numpy.typing import NDArray

from delaycast.forecast.fleet import Fleet
from delaycast.incidents.batch import OBSERVATION, Observation
from delaycast.records import HORIZONS, SAMPLE, SECOND, Floats, Ints, Sample, joined

_LATE_SHARE, _LATEST_SECONDS = 0.1, 5.0
"""Samples wait for at most this share of the hold, and so many seconds."""
_MOST_WAITING = 20_000
_FORESEEN_SECONDS = 60.0


class Waiting:
    def __init__(self) -> None:
        self._rows: list[Ints] = []
        self._waves: list[NDArray[Sample]] = []
        self._foreseen: list[Ints] = []
        self._count, self._taken_at = 0, -math.inf

    def add(self, rows: Ints, wave: NDArray[Sample], foreseen: Ints | None) -> None:
        """`foreseen` are places in the wave."""
        self._rows.append(rows)
        self._waves.append(wave)
        if foreseen is not None:
            self._foreseen.append(foreseen + self._count)
        self._count += len(rows)

    @property
    def full(self) -> bool:
        return self._count >= _MOST_WAITING

    def due(self, hold: float, intervals: Floats) -> bool:
        """Whether waiting for the next samples would take too long. `intervals` has each row's."""
        if not self._waves:
            return False
        waited = abs(int(self._waves[-1]["time"][0]) - self._taken_at) / SECOND
        return bool(waited + intervals[self._rows[-1]].max() / 2 >= min(_LATE_SHARE * hold, _LATEST_SECONDS))

    def take(self) -> NDArray[Observation]:
        samples, taken = joined(self._waves, SAMPLE), np.zeros(self._count, OBSERVATION)
        if self._count:
            for name in ("time", "actual", "outcome"):
                taken[name] = samples[name]
            taken["series"], self._taken_at = np.concatenate(self._rows), int(self._waves[-1]["time"][0])
        if self._foreseen:
            taken["foreseen"][np.concatenate(self._foreseen)] = True
        self._rows, self._waves, self._foreseen, self._count = [], [], [], 0
        return taken


def foreseen(fleet: Fleet, rows: Ints, values: Floats, intervals: Floats, thresholds: Floats) -> Ints:
    """The places of the rows that are under their threshold, but are forecast to pass it within the minute."""
    places = np.flatnonzero(fleet.over_threshold(rows) & (values <= thresholds))
    # The fleet looks 60 samples ahead, which for these is more than a minute.
    if len(sparse := places[intervals[places] > _FORESEEN_SECONDS / 60]):
        near = np.outer(intervals[sparse], np.subtract(HORIZONS, 1)) < _FORESEEN_SECONDS
        peaks = np.where(near, fleet.outlook(rows[sparse])["forecast"], 0).max(axis=1)
        places = np.setdiff1d(places, sparse[peaks <= thresholds[sparse]], assume_unique=True)
    return places

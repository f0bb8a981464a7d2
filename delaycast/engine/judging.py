"""A tracker's link to incident detection, which takes its samples in batches and tells of episodes by key."""

import math
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats, Ints, joined, opaque
from delaycast.engine.rows import Rows
from delaycast.forecast.fleet import Fleet
from delaycast.incidents.batch import OBSERVATION, Observation
from delaycast.incidents.detector import Detector
from delaycast.incidents.episode import Episode
from delaycast.records import HORIZONS, SAMPLE, SECOND, Latest, Sample
from delaycast.series import Metric

_LATE_SHARE, _LATEST_SECONDS = 0.1, 5.0
"""Samples wait for at most this share of the hold, and so many seconds."""
_MOST_WAITING = 20_000
_FORESEEN_SECONDS = 60.0


class Judge:
    """Whatever changes the detector lets it catch up first, so that a change applies only to later samples."""

    def __init__(self, metric: Metric, rows: Rows) -> None:
        self.on_episodes: Callable[[list[Episode]], None] = lambda _: None
        """Is told of episodes that have opened, changed their kind or ended, with keys in `series`."""
        self._rows, self._detector, self._waiting = rows, Detector(metric), _Waiting()

    def add(self, rows: Ints, wave: NDArray[Sample], foreseen: Ints | None) -> None:
        self._waiting.add(rows, wave, foreseen)
        if self._waiting.full:
            self.catch_up()

    def catch_up(self) -> None:
        """Have the detector look at the samples that are waiting for it."""
        if len(samples := self._waiting.take()):
            episodes = self._detector.take(samples)
            self._note_conditions(np.flatnonzero(np.bincount(samples["series"])))
            if episodes:
                self.on_episodes(self._keyed(episodes))

    def catch_up_if_due(self, intervals: Floats) -> None:
        if self._waiting.due(self._detector.hold, intervals):
            self.catch_up()

    def reset(self, rows: Ints) -> None:
        """These rows are new, or free. None of their samples may be waiting."""
        self._detector.reset(rows)

    def configure(self, rows: Ints, intervals: Floats, thresholds: Floats) -> None:
        self.catch_up()
        self._detector.configure(rows, intervals, thresholds)
        self._note_conditions(rows)

    def set_hold(self, seconds: float) -> None:
        self.catch_up()
        self._detector.set_hold(seconds)

    def expect(self, keys: Ints, times: Ints, medians: Floats, p95s: Floats) -> None:
        """Take what the hourly forecast calls usual. Each series' hours are together and in order."""
        self.catch_up()
        rows, own = self._rows.of(keys)
        self._detector.expect(rows, times[own], medians[own], p95s[own])

    def recall(self, rows: Ints, earlier: NDArray[Latest]) -> None:
        """Take up what an earlier run knew of these rows."""
        self.catch_up()
        self._detector.recall(rows, earlier["time"], earlier["condition"])
        self._note_conditions(rows)

    def resume(self, episodes: Iterable[Episode]) -> None:
        """Go on with those that an earlier run left open. Call it after `recall`."""
        self.catch_up()
        by_key = {episode.series: episode for episode in episodes}
        rows, own = self._rows.of(keys := np.fromiter(by_key, np.int64))
        pairs = zip(keys[own].tolist(), rows.tolist(), strict=True)
        self._detector.resume(by_key[key]._replace(series=row) for key, row in pairs)
        self._note_conditions(rows)

    def episodes(self, keys: Ints) -> list[Episode]:
        """Those that are open, with their figures up to now."""
        return self._keyed(self._detector.episodes(self._rows.of(keys)[0]))

    def brewing(self) -> tuple[Ints, Ints]:
        """The keys of the series that may be about to have an episode, and when that would have begun."""
        rows, starts = self._detector.brewing()
        return self._rows.keys(rows), starts

    def _keyed(self, episodes: list[Episode]) -> list[Episode]:
        keys = self._rows.keys(np.array([episode.series for episode in episodes], np.intp)).tolist()
        return [episode._replace(series=key) for episode, key in zip(episodes, keys, strict=True)]

    def _note_conditions(self, rows: Ints) -> None:
        opaque(self._rows.latest["condition"])[rows] = opaque(self._detector.conditions(rows))


class _Waiting:
    """Samples saved up for the detector, which costs the less the fewer times it is called."""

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

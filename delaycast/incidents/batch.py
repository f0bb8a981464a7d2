"""Samples of many series, laid out for judging, with each series' running counts beside them."""

# mypy: disable-error-code="misc"

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Floats, Ints, layout, run_starts
from delaycast.records import SECOND, Stamped, long_gaps


class Observation(Stamped):
    """A settled sample, in which `series` is a row. Without `actual`, it is a loss."""

    actual: np.float32
    outcome: np.uint8
    foreseen: np.bool_
    """Whether the forecast of the next minute was then above the threshold."""


class Mark(NamedTuple):
    """A place in a series, with its counts up to there. Two marks give the figures of the stretch between them."""

    time: float
    """That of the sample which comes next."""
    until: float
    """When what came before ended: the same, unless a long gap lies between."""
    sent: float
    lost: float
    above: float
    total: float
    """The sum of the values, and below it that of the differences between successive ones."""
    swing: float
    bursts: float
    """The runs of losses."""

    @property
    def replies(self) -> float:
        return self.sent - self.lost


TIME, UNTIL, SENT, LOST, ABOVE, TOTAL, SWING, BURSTS = range(len(Mark._fields))


class Tally(np.void):
    """What one batch hands on to the next, for each series."""

    interval: np.float64
    threshold: np.float32
    value: np.float32
    """Its last one."""
    run: np.int64
    """How many probes in a row it has lost, and below it when the first of those was sent."""
    run_start: np.int64
    outcome: np.uint8
    """The reason for its last loss."""


OBSERVATION, TALLY = layout(Observation), layout(Tally)


class Runs:
    """The places of samples that lie together by row."""

    def __init__(self, rows: Ints) -> None:
        self.starts = run_starts(rows)
        self.stops = np.append(self.starts[1:], len(rows))
        self.sizes, self.rows = self.stops - self.starts, rows[self.starts]

    def sums(self, numbers: NDArray[Any]) -> NDArray[Any]:
        """The running sum within each row."""
        sums = numbers.cumsum(axis=0)
        return np.asarray(sums - (sums[self.starts] - numbers[self.starts]).repeat(self.sizes, axis=0))

    def previous(self, values: NDArray[Any], carried: NDArray[Any]) -> NDArray[Any]:
        """For each place the one before, or what its row has carried over."""
        shifted = np.empty_like(values)
        shifted[1:], shifted[self.starts] = values[:-1], carried
        return shifted

    def last_where(self, flags: Bools) -> tuple[Ints, Bools]:
        """The last place so far in the same row that has its flag set, and whether there is one."""
        places = np.maximum.accumulate(np.where(flags, np.arange(len(flags)), -1))
        return places, places >= self.starts.repeat(self.sizes)


class Batch:
    """Its arrays have an entry for each sample. Making one moves `tallies` and `marks` on to its end."""

    def __init__(self, samples: NDArray[Observation], tallies: NDArray[Tally], marks: Floats, usual: Floats) -> None:
        self.usual = usual
        """`[samples, 2]`: delay and jitter."""
        self.rows = samples["series"].astype(np.intp)
        self.runs = runs = Runs(self.rows)
        self.times, self.values, self.foreseen = samples["time"], samples["actual"].copy(), samples["foreseen"]
        self.lost: Bools = np.isnan(self.values)
        own, carried, last = tallies.take(runs.rows), marks.take(runs.rows, axis=0), runs.stops - 1

        places, found = runs.last_where(~self.lost)
        held = np.where(found, self.values[places], own["value"].repeat(runs.sizes))
        self.swings: Floats = np.abs(self.values - runs.previous(held, own["value"]))
        self.above = self.values > own["threshold"].repeat(runs.sizes)

        self.run = np.arange(len(samples)) - np.where(found, places, (runs.starts - 1 - own["run"]).repeat(runs.sizes))
        """How many probes in a row have been lost, this one included, and below it how many had before it."""
        self.run_before = runs.previous(self.run, own["run"])
        places, found = runs.last_where(self.run == 1)
        self.run_starts = np.where(found, self.times[places], own["run_start"].repeat(runs.sizes))
        places, found = runs.last_where(self.lost)
        self.outcomes = np.where(found, samples["outcome"][places], own["outcome"].repeat(runs.sizes))

        self.after = self._marks(carried, own["interval"].repeat(runs.sizes))
        """The counts with each sample, and below it without. Both have that sample's times."""
        self.before = runs.previous(self.after, carried)
        self.before[:, :SENT] = self.after[:, :SENT]
        self.replies = (self.after[:, SENT] - self.after[:, LOST]).astype(np.int64)

        own["value"], own["run"], own["run_start"] = held[last], self.run[last], self.run_starts[last]
        own["outcome"] = self.outcomes[last]
        tallies.put(runs.rows, own)
        marks[runs.rows] = self.after[last]

    def _marks(self, carried: Floats, intervals: Floats) -> Floats:
        marks = np.zeros((len(self.rows), len(Mark._fields)))
        marks[:, SENT], marks[:, LOST], marks[:, ABOVE], marks[:, BURSTS] = 1, self.lost, self.above, self.run == 1
        marks[:, TOTAL], marks[:, SWING] = np.fmax(self.values, 0), np.fmax(self.swings, 0)
        marks[self.runs.starts, SENT:] += carried[:, SENT:]
        marks = self.runs.sums(marks)
        marks[:, TIME] = self.times
        last = self.runs.previous(marks[:, TIME], carried[:, TIME])
        after_gap = long_gaps((marks[:, TIME] - last) / SECOND, intervals) & (last > 0)
        marks[:, UNTIL] = np.where(after_gap, last + intervals * SECOND, marks[:, TIME])
        return marks

"""What speaks for and against each condition that is a matter of degree. docs/incidents.md gives the reasons."""

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Floats, Ints, grown
from delaycast.incidents.batch import ABOVE, BURSTS, LOST, SENT, Batch, Mark
from delaycast.incidents.latch import RESET, Latch
from delaycast.incidents.pace import Pace
from delaycast.incidents.usual import Usual
from delaycast.records import OUTAGE

_LOSSY_ONE_IN, _SOUND_ONE_IN = 20, 25
_ABOVE_ONE_IN, _BELOW_ONE_IN = 10, 14
"""A share beyond the first of each pair begins a condition, and one under the second ends it."""
_SPACINGS, _FEWEST_CLEAN, _MOST_CLEAN = 15, 20, 300
_NOTICED_MS, _NOTICED_SHARE, _ALWAYS_NOTICED_MS = 20.0, 0.5, 100.0
NOTICED_JITTER_MS, _JITTER_RATIO = 15.0, 3.0
_WANDERS = 2.0
"""A path that is always restless is slow only at so many times its ordinary wander."""
_RECOVERED = 0.75
"""Slowness is over once it is under this share of the margin that began it."""


def _clean_samples(good: Floats, bad: Floats) -> Floats:
    """How many it takes to tell that the bad ones have stopped, which is more the rarer those were."""
    return np.asarray(np.minimum(_SPACINGS * np.where(bad > 0, good / np.maximum(bad, 1), _SPACINGS), _MOST_CLEAN))


class Lossy(Latch):
    """More than 5% of probes are lost, not counting outages."""

    name, stirs_at = "lossy", 2 * _LOSSY_ONE_IN

    def bad(self, batch: Batch) -> Bools:
        return np.asarray(batch.lost & (batch.run <= OUTAGE))

    def rising(self, batch: Batch, at: Ints, bad: Bools) -> Ints:
        """A run of losses that turns out to be an outage takes back what it added."""
        run, loss = batch.run[at], _LOSSY_ONE_IN - 1
        return np.where(run == 0, -1, np.where(run == OUTAGE, (1 - OUTAGE) * loss, bad * loss))

    def may_begin(self, batch: Batch, at: Ints, bad: Bools) -> Bools:
        """At the reply which shows that a run was no outage."""
        return np.asarray(~batch.lost[at] & (batch.run_before[at] > 0) & (batch.run_before[at] < OUTAGE))

    def falling(self, batch: Batch, at: Ints, bad: Bools) -> Ints:
        return np.where(batch.lost[at], 1 - _SOUND_ONE_IN, 1)

    def limits(self, pace: NDArray[Pace], course: Floats) -> tuple[Ints, Floats]:
        clean = _clean_samples(course[:, SENT] - course[:, LOST], course[:, BURSTS])
        return np.maximum(pace["excess"] * _LOSSY_ONE_IN, pace["hold"]), np.maximum(clean, _FEWEST_CLEAN)


class Above(Latch):
    """More than a tenth of the values are above the user's threshold."""

    name, stirs_at = "above", 2 * _ABOVE_ONE_IN

    def bad(self, batch: Batch) -> Bools:
        return np.asarray(batch.above)

    def rising(self, batch: Batch, at: Ints, bad: Bools) -> Ints:
        return np.asarray((bad * _ABOVE_ONE_IN - 1) * ~batch.lost[at])

    def falling(self, batch: Batch, at: Ints, bad: Bools) -> Ints:
        return np.asarray((1 - bad * _BELOW_ONE_IN) * ~batch.lost[at])

    def limits(self, pace: NDArray[Pace], course: Floats) -> tuple[Ints, Floats]:
        clean = _clean_samples(course[:, SENT] - course[:, LOST] - course[:, ABOVE], course[:, ABOVE])
        return np.maximum((pace["excess"] // 2 + 1) * _ABOVE_ONE_IN, pace["hold"]), np.maximum(clean, pace["slow"])


class Foreseen(Latch):
    """The forecast of the next minute is above the user's threshold."""

    name, stirs_at = "foreseen", 1

    def bad(self, batch: Batch) -> Bools:
        return batch.foreseen

    def rising(self, batch: Batch, at: Ints, bad: Bools) -> Ints:
        return np.asarray(np.where(bad, 1, RESET) * ~(batch.lost[at] | batch.above[at]))

    def falling(self, batch: Batch, at: Ints, bad: Bools) -> Ints:
        return np.asarray(np.where(bad, RESET, 1) * ~batch.lost[at])

    def limits(self, pace: NDArray[Pace], course: Floats) -> tuple[Ints, Ints]:
        return pace["hold"], pace["slow"]


def noticeable(usual: Floats) -> Floats:
    """How much more delay a person would notice."""
    return np.asarray(np.clip(_NOTICED_SHARE * usual, _NOTICED_MS, _ALWAYS_NOTICED_MS))


class Slow(Latch):
    """Two replies in three are noticeably slower than usual."""

    name, stirs_at, column = "slow", 3, 0
    weights = (1, -2), (-2, 1)
    """Those of a bad and of a good reply, while it is off and while it is on."""

    def __init__(self, usual: Usual) -> None:
        super().__init__()
        self._usual, self.was_usual = usual, np.zeros(0, np.float32)
        """What was usual at its start is kept until its end, since forecasts soon follow it."""

    def reset(self, rows: Ints, size: int) -> None:
        super().reset(rows, size)
        self.was_usual = grown(self.was_usual, size)

    def measured(self, batch: Batch) -> Floats:
        return batch.values

    def margin(self, usual: Floats, rows: Ints) -> Floats:
        return np.asarray(np.fmax(noticeable(usual), _WANDERS * self._usual.wander[rows]))

    def recovered_under(self, rows: Ints) -> Floats:
        return np.asarray(self.was_usual[rows] + _RECOVERED * self.margin(self.was_usual[rows], rows))

    def bad(self, batch: Batch) -> Bools:
        usual = batch.usual[:, self.column]
        return self.measured(batch) > usual + self.margin(usual, batch.rows)

    def rising(self, batch: Batch, at: Ints, bad: Bools) -> Ints:
        return np.asarray(np.where(bad, *self.weights[0]) * ~batch.lost[at])

    def falling(self, batch: Batch, at: Ints, bad: Bools) -> Ints:
        bad = ~(self.measured(batch)[at] < self.recovered_under(batch.rows[at]))
        return np.asarray(np.where(bad, *self.weights[1]) * ~batch.lost[at])

    def limits(self, pace: NDArray[Pace], course: Floats) -> tuple[Ints, Ints]:
        return pace["slow"], 2 * pace["slow"]

    def begun(self, batch: Batch, at: Ints) -> None:
        self.was_usual[batch.rows[at]] = batch.usual[at, self.column]

    def resume(self, row: int, start: Mark, usual: Floats) -> None:
        super().resume(row, start, usual)
        self.was_usual[row] = usual[self.column]


class Jittery(Slow):
    """One reply in three differs from the one before by noticeably more than usual."""

    name, stirs_at, column = "jittery", 10, 1
    weights = (2, -1), (-3, 1)

    def measured(self, batch: Batch) -> Floats:
        return batch.swings

    def margin(self, usual: Floats, rows: Ints) -> Floats:
        return np.asarray(np.maximum((_JITTER_RATIO - 1) * usual, NOTICED_JITTER_MS))

    def limits(self, pace: NDArray[Pace], course: Floats) -> tuple[Ints, Ints]:
        return 2 * pace["jittery"], 2 * pace["jittery"]

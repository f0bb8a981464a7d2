"""What speaks for and against each condition that is a matter of degree. docs/incidents.md gives the reasons."""

import numpy as np
from numpy.typing import NDArray

from delaycast.incidents.batch import ABOVE, LOST, SENT, Batch
from delaycast.incidents.latch import RESET, Evidence, Latch
from delaycast.incidents.pace import Pace
from delaycast.incidents.usual import Usual
from delaycast.records import OUTAGE, Bools, Floats, Ints

_LOSSY_ONE_IN, _SOUND_ONE_IN = 20, 25
_ABOVE_ONE_IN, _BELOW_ONE_IN = 10, 14
"""A share beyond the first of each pair begins a condition, and one under the second ends it."""
_FEWEST_CLEAN, _MOST_CLEAN = 20, 300
_NOTICED_MS, _NOTICED_SHARE, _ALWAYS_NOTICED_MS = 20.0, 0.5, 100.0
NOTICED_JITTER_MS, _JITTER_RATIO = 15.0, 3.0
_WANDERS = 2.0
"""A path that is always restless is slow only at so many times its ordinary wander."""
_RECOVERED = 0.75
"""Slowness is over once it is under this share of the margin that began it."""


class Lossy(Latch):
    """More than 5% of probes are lost, not counting outages."""

    name, stirs_at = "lossy", 2 * _LOSSY_ONE_IN

    def bad(self, batch: Batch) -> Bools:
        return np.asarray(batch.lost & (batch.run <= OUTAGE))

    def rising(self, batch: Batch, at: Ints, pace: NDArray[Pace], bad: Bools) -> Evidence:
        run, before, loss = batch.run[at], batch.run_before[at], _LOSSY_ONE_IN - 1
        # A run that turns out to be an outage takes back what it added, so only a finished run can turn the latch.
        weights = np.where(run == 0, -1, np.where(run == OUTAGE, (1 - OUTAGE) * loss, bad * loss))
        limits = np.maximum(pace["excess"] * _LOSSY_ONE_IN, pace["hold"])
        return Evidence(weights, limits, (run == 0) & (before > 0) & (before < OUTAGE))

    def keep(self, batch: Batch, at: Ints, onsets: Floats) -> Floats:
        """How many samples there have been to a burst, if every burst is as long as the last."""
        counts = batch.after[at] - onsets
        return np.asarray(counts[:, SENT] / np.maximum(counts[:, LOST], 1) * batch.run_before[at])

    def falling(self, batch: Batch, at: Ints, pace: NDArray[Pace], bad: Bools) -> Evidence:
        # The rarer its losses were, the longer it takes to tell that they have stopped.
        clean = (pace["excess"] * self.kept[batch.rows[at]]).clip(_FEWEST_CLEAN, _MOST_CLEAN).astype(np.int64)
        return Evidence(np.where(batch.lost[at], 1 - _SOUND_ONE_IN, 1), np.maximum(clean, pace["hold"]))


class Above(Latch):
    """More than a tenth of the values are above the user's threshold."""

    name, stirs_at = "above", 2 * _ABOVE_ONE_IN

    def bad(self, batch: Batch) -> Bools:
        return batch.above

    def rising(self, batch: Batch, at: Ints, pace: NDArray[Pace], bad: Bools) -> Evidence:
        limits = np.maximum(pace["excess"] // 2 * _ABOVE_ONE_IN, pace["hold"])
        return Evidence((bad * _ABOVE_ONE_IN - 1) * ~batch.lost[at], limits, bad)

    def keep(self, batch: Batch, at: Ints, onsets: Floats) -> Floats:
        """How many samples there have been to each one above."""
        counts = batch.after[at] - onsets
        return np.asarray(counts[:, SENT] / np.maximum(counts[:, ABOVE], 1))

    def falling(self, batch: Batch, at: Ints, pace: NDArray[Pace], bad: Bools) -> Evidence:
        clean = np.minimum(pace["excess"] * self.kept[batch.rows[at]], _MOST_CLEAN).astype(np.int64)
        return Evidence((1 - bad * _BELOW_ONE_IN) * ~batch.lost[at], np.maximum(clean, pace["hold"]))


class Foreseen(Latch):
    """The forecast of the next minute is above the user's threshold."""

    name, stirs_at = "foreseen", 1

    def bad(self, batch: Batch) -> Bools:
        return batch.foreseen

    def rising(self, batch: Batch, at: Ints, pace: NDArray[Pace], bad: Bools) -> Evidence:
        return Evidence(np.where(bad, 1, RESET) * ~batch.lost[at], pace["hold"])

    def falling(self, batch: Batch, at: Ints, pace: NDArray[Pace], bad: Bools) -> Evidence:
        return Evidence(np.where(bad, RESET, 1) * ~batch.lost[at], pace["slow"])


def noticeable(usual: Floats) -> Floats:
    """How much more delay a person would notice."""
    return np.asarray(np.clip(_NOTICED_SHARE * usual, _NOTICED_MS, _ALWAYS_NOTICED_MS))


class Slow(Latch):
    """Two replies in three are noticeably slower than usual. What was usual at its start is kept until its end."""

    name, stirs_at = "slow", 3

    def __init__(self, usual: Usual) -> None:
        super().__init__()
        self._usual = usual

    def measured(self, batch: Batch) -> tuple[Floats, Floats]:
        """For each sample, what is judged and what is usual."""
        return batch.values, batch.usual[:, 0]

    def margin(self, usual: Floats, rows: Ints) -> Floats:
        return np.asarray(np.fmax(noticeable(usual), _WANDERS * self._usual.wander[rows]))

    def recovered_under(self, rows: Ints) -> Floats:
        return np.asarray(self.kept[rows] + _RECOVERED * self.margin(self.kept[rows], rows))

    def bad(self, batch: Batch) -> Bools:
        measured, usual = self.measured(batch)
        return measured > usual + self.margin(usual, batch.rows)

    def rising(self, batch: Batch, at: Ints, pace: NDArray[Pace], bad: Bools) -> Evidence:
        return Evidence(np.where(bad, 1, -2) * ~batch.lost[at], pace["slow"])

    def keep(self, batch: Batch, at: Ints, onsets: Floats) -> Floats:
        return self.measured(batch)[1][at]

    def falling(self, batch: Batch, at: Ints, pace: NDArray[Pace], bad: Bools) -> Evidence:
        good = self.measured(batch)[0][at] < self.recovered_under(batch.rows[at])
        return Evidence(np.where(good, 1, -2) * ~batch.lost[at], 2 * pace["slow"])


class Jittery(Slow):
    """Most replies differ from the one before by noticeably more than usual."""

    name, stirs_at = "jittery", 5

    def measured(self, batch: Batch) -> tuple[Floats, Floats]:
        return batch.swings, batch.usual[:, 1]

    def margin(self, usual: Floats, rows: Ints) -> Floats:
        return np.asarray(np.maximum((_JITTER_RATIO - 1) * usual, NOTICED_JITTER_MS))

    def rising(self, batch: Batch, at: Ints, pace: NDArray[Pace], bad: Bools) -> Evidence:
        return Evidence(np.where(bad, 1, -1) * ~batch.lost[at], pace["jittery"])

    def falling(self, batch: Batch, at: Ints, pace: NDArray[Pace], bad: Bools) -> Evidence:
        return super().falling(batch, at, pace, bad)._replace(limits=2 * pace["jittery"])

"""Each series' loss, and its share of values above the threshold, over its last few minutes."""

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats, Ints, grown
from delaycast.incidents.batch import ABOVE, SENT, Batch
from delaycast.incidents.pace import Pace

_STEPS = 30


class Window:
    """It keeps the counts as they stood at the last so many steps, and so moves on a step at a time."""

    def __init__(self) -> None:
        self._counts = np.zeros((0, _STEPS + 1, 3), np.uint32)

    def reset(self, rows: Ints, size: int, marks: Floats) -> None:
        self._counts = grown(self._counts, size)
        self._counts[rows] = _wrapped(marks[:, None, SENT : ABOVE + 1])

    def take(self, batch: Batch, paces: NDArray[Pace]) -> None:
        steps, within = np.divmod(batch.after[:, SENT].astype(np.int64), _step(paces["window"][batch.rows]))
        at = np.flatnonzero(within == 0)
        self._counts[batch.rows[at], steps[at] % (_STEPS + 1)] = _wrapped(batch.after[at, SENT : ABOVE + 1])

    def counts(self, rows: Ints, marks: Floats, sizes: Ints) -> Ints:
        """`[3, len(rows)]`: how many of the last `sizes` samples, or a few fewer, there were, lost, and above."""
        oldest = np.maximum(-((sizes - marks[:, SENT].astype(np.int64)) // _step(sizes)), 0)
        return np.asarray((_wrapped(marks[:, SENT : ABOVE + 1]) - self._counts[rows, oldest % (_STEPS + 1)]).T)


def _step(sizes: Ints) -> Ints:
    return -(-sizes // _STEPS)


def _wrapped(counts: Floats) -> Ints:
    """Only differences are used, which stay right when a count wraps round."""
    return counts.astype(np.int64).astype(np.uint32)

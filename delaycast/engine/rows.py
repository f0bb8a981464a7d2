"""Which row each watched series has, and how it stands."""

import numpy as np

from delaycast.arrays import Bools, Ints, blank, grown
from delaycast.records import LATEST


class Rows:
    """A series' key is never used again, but its row is."""

    def __init__(self) -> None:
        self.latest = np.zeros(0, LATEST)
        """By row. `series` is the key, or 0 where the row is free."""
        self._row_after = np.zeros(1, np.int32)  # for each key, its row plus one

    def of(self, keys: Ints) -> tuple[Ints, Bools]:
        """The rows of the keys that are watched here, and which those are."""
        rows = self._row_after.take(keys, mode="clip").astype(np.intp) - 1
        return rows[rows >= 0], rows >= 0

    def keys(self, rows: Ints) -> Ints:
        return self.latest["series"][rows]

    def add(self, keys: Ints, rows: Ints) -> None:
        self.latest = grown(self.latest, int(rows.max(initial=-1)) + 1)
        # The last entry stays 0, for all keys beyond.
        self._row_after = grown(self._row_after, int(keys.max(initial=0)) + 2)
        self._row_after[keys] = rows + 1
        self.latest.put(rows, blank(1, LATEST))
        self.latest["series"][rows], self.latest["total"][rows] = keys, 0

    def remove(self, rows: Ints) -> None:
        self._row_after[self.keys(rows)] = 0
        self.latest["series"][rows] = 0

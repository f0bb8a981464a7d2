"""One series' recent outages, and whether they keep coming."""

from collections import deque
from itertools import pairwise
from typing import NamedTuple

from delaycast.incidents.batch import Mark
from delaycast.records import OUTAGE, SECOND

_QUICK, _SLOW, _REMEMBERED = 3, 6, 32
"""So many outages at the quick pace, or at the slow one, are flapping."""


class Outage(NamedTuple):
    start: Mark
    end: Mark

    @property
    def lost(self) -> float:
        return self.end.lost - self.start.lost

    @property
    def seconds(self) -> float:
        return max(self.end.until - self.start.time, 0) / SECOND


class Outages:
    def __init__(self) -> None:
        self.past: deque[Outage] = deque(maxlen=_REMEMBERED)
        self.since: Mark | None = None
        """The start of the one under way."""

    def flapping(self, start: Mark, hold: int, quick: int, slow: int) -> list[Mark]:
        """The starts of the outages that make the one from `start` flapping, and its own. Otherwise none."""
        for enough, most in ((_QUICK, quick), (_SLOW, slow)):
            starts, lost = [start], float(OUTAGE)
            for outage in reversed(self.past):
                if starts[-1].replies - outage.start.replies > most:
                    break
                starts.append(outage.start)
                lost += outage.lost
            lasted = start.sent - starts[-1].sent >= hold or len(starts) > _REMEMBERED
            # Heavy scattered loss has runs of five by chance, but most of it lies outside them.
            if len(starts) >= enough and lasted and 2 * lost >= start.lost + OUTAGE - starts[-1].lost:
                return starts[::-1]
        return []


def longest_lull(starts: list[Mark]) -> float:
    """The most replies between two of these outages."""
    return max(later.replies - earlier.replies for earlier, later in pairwise(starts))

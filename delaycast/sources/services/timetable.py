"""When each target is probed, in seconds of the monotonic clock."""

import heapq
import math
import time
from collections.abc import Iterator

from delaycast.sources.icmp.hosts import GOLDEN
from delaycast.sources.services.target import Target
from delaycast.sources.shedding import Shedding

_SLOT = 0.02
_HANDSHAKES_AT_ONCE, _WIDEST_SLOT = 10, 0.1
"""No server process takes part in a handshake, so a few more of those can leave together without forming a queue."""
_FIRST_PROBE_AFTER, _WIDEST_SPACING = 0.05, 0.05
_LEAST_PATIENCE, _MOST_PATIENCE = 0.1, 1.0


def slot(moment: float, width: float = _SLOT) -> float:
    """The next of the moments at which the prober wakes by itself. Waking up costs more than a probe."""
    return math.ceil(moment / width) * width


class Timetable:
    def __init__(self, shedding: Shedding) -> None:
        self._shedding = shedding
        self.targets: dict[int, Target] = {}
        self._due: list[tuple[float, int]] = []

    @property
    def next_due(self) -> float:
        return self._due[0][0] if self._due else math.inf

    def replace(self, targets: dict[int, Target]) -> None:
        """New targets are spread over their interval, but a few do not wait long. The others keep their places."""
        due = [(moment, key) for moment, key in self._due if targets.get(key) is self.targets[key]]
        new = [target for key, target in targets.items() if target is not self.targets.get(key)]
        start = time.monotonic() + _FIRST_PROBE_AFTER
        for place, target in enumerate(new):
            span = min(target.host.interval, len(new) * _WIDEST_SPACING)
            spacing = span / len(new)
            moment = start + place * spacing
            if target.scheme == "tcp" and _SLOT < (width := _HANDSHAKES_AT_ONCE * spacing) <= _WIDEST_SLOT:
                moment = slot(moment, width)
            due.append((slot(moment), target.key))
        heapq.heapify(due)
        self._due, self.targets = due, targets

    def take_due(self, now: float) -> Iterator[tuple[Target, float]]:
        """Each with its moment. Those that are far behind are skipped, since catching up would be a burst."""
        while self.next_due <= now:
            due, key = self._due[0]
            target = self.targets[key]
            interval, target.turn = target.host.interval, target.turn + 1
            missed = int((now - due) / interval)
            heapq.heapreplace(self._due, (due + (missed + 1) * interval, key))
            late = now - due > min(max(interval / 2, _LEAST_PATIENCE), _MOST_PATIENCE)
            shed = not late and (target.turn + 7 * key) * GOLDEN % 1 >= self._shedding.share
            self._shedding.count(planned=missed + 1, late=missed + late, shed=shed)
            if not (late or shed):
                yield target, due

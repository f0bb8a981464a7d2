"""Owning up to a clock that jumped during an incident, whose length is then not what its times say."""

from collections.abc import Iterator, Sequence

from delaycast.incidents.board import Change
from delaycast.incidents.faults import Moment
from delaycast.local_time import format_length
from delaycast.records import SECOND

_NOTICED_SECONDS = 10.0


class ClockJumps:
    def __init__(self) -> None:
        self._offsets: dict[str, float] = {}
        """For each open incident, how far the wall clock was from the steady one when it was first seen."""

    def noted(self, changes: Sequence[Change], now: Moment) -> Iterator[Change]:
        offset = now.stamp / SECOND - now.steady
        for state, incident in changes:
            jump = offset - self._offsets.setdefault(incident.id, offset)
            if state == "closed":
                del self._offsets[incident.id]
            if state == "closed" and abs(jump) >= _NOTICED_SECONDS:
                how = "jumped ahead by {}, or the machine slept" if jump > 0 else "was set back by {}"
                note = f"Its length is uncertain: meanwhile the clock {how.format(format_length(abs(jump)))}."
                yield Change(state, incident._replace(summary=f"{incident.summary} {note}"))
            else:
                yield Change(state, incident)

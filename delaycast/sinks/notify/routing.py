"""Which incidents enter which outboxes."""

import time
from collections.abc import Iterable, Sequence

from delaycast.incidents.board import Change
from delaycast.incidents.incident import Incident
from delaycast.sinks.notify.destination import Destination
from delaycast.sinks.notify.message import Notice
from delaycast.sinks.notify.outbox import Outbox
from delaycast.store.silences import Silence, silenced

_SPARE_SAMPLES, _SPARE_SECONDS = 3, 3.0


class Router:
    def __init__(self) -> None:
        self.open: dict[str, Incident] = {}
        self._fresh: set[str] = set()
        """Those that opened in the latest changes, and so are news even if they have closed too."""
        self._unconfirmed: dict[str, float] = {}
        """Those that an earlier run opened may have ended since. Each is news only if it is still open at its time."""

    def follow(self, board: Iterable[Incident], changes: Sequence[Change], hold: float) -> dict[str, Incident]:
        """Take in the board's open incidents, and the changes up to a later moment. Returns those to route, by id."""
        now, moved = time.monotonic(), {incident.id: incident for _, incident in changes}
        moved |= {one.id: one for one in board if one.id not in self.open and one.id not in moved}
        self._fresh = {incident.id for state, incident in changes if state == "opened"}
        for id, incident in moved.items():
            if id in self._fresh:
                self._unconfirmed.pop(id, None)
            elif id not in self.open:
                interval = max((member.series.interval for member in incident.members), default=0)
                self._unconfirmed[id] = now + hold + _SPARE_SAMPLES * interval + _SPARE_SECONDS
            if incident.end is None:
                self.open[id] = incident
            else:
                self.open.pop(id, None)
                self._unconfirmed.pop(id, None)
        for id in [id for id, moment in self._unconfirmed.items() if moment < now]:
            del self._unconfirmed[id]
            moved[id] = self.open[id]
        return moved

    def route(
        self, incidents: Iterable[Incident], outboxes: Sequence[tuple[Destination, Outbox]], silences: Sequence[Silence]
    ) -> None:
        for incident in incidents:
            notice, is_open = Notice.of(incident), incident.end is None
            quiet = silenced(silences, [member.series for member in incident.members])
            news = incident.id in self._fresh or (
                is_open and incident.id not in self._unconfirmed and not incident.recovering
            )
            for destination, outbox in outboxes:
                outbox.update(notice)
                wanted = not quiet and destination.wants(incident)
                if wanted and news:
                    outbox.admit(notice)
                elif is_open and not wanted:
                    outbox.withdraw(incident.id)

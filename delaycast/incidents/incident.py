"""An incident, as it is stored, shown and sent."""

from typing import Any, NamedTuple

from delaycast.records import IncidentKind
from delaycast.series import Series
from delaycast.units import format_time


class Member(NamedTuple):
    """One series' part in an incident. Times are Unix microseconds, and `end` is None while it lasts."""

    series: Series
    kind: IncidentKind
    start: int
    end: int | None


class Incident(NamedTuple):
    """A bad episode of one series, or of several together. A fault of delaycast itself may have no members."""

    id: str
    kind: IncidentKind
    start: int
    end: int | None
    summary: str
    """Plain sentences that name the targets. They hold no time of day, since each reader has a zone of their own."""
    members: tuple[Member, ...] = ()
    cause: str = ""
    """For a fault, the part of the daemon that has it. "forecast" for a threshold that has yet to be passed."""

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(member.series.target for member in self.members))

    def document(self) -> dict[str, Any]:
        """Its JSON."""
        times = {"start": format_time(self.start), "end": None if self.end is None else format_time(self.end)}
        return {"id": self.id, "kind": self.kind, "targets": self.targets, **times, "summary": self.summary}

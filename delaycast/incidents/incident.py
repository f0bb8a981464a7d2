"""An incident, as it is stored, shown and sent."""

import base64
import hashlib
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

from delaycast.incidents.episode import Ending, Episode
from delaycast.records import IncidentKind
from delaycast.series import Series
from delaycast.units import format_time

Identity: TypeAlias = tuple[str, str, str]
Closing: TypeAlias = Ending | Literal["while stopped", "withdrawn", "superseded", "moved"]
UPLINK = "uplink"
"""The `cause` of an incident in which every host failed."""


class Expected(NamedTuple):
    """That a threshold will be passed at `time`, by the day-ahead forecast or by the link's growth."""

    basis: Literal["day ahead", "capacity"]
    issued: int
    time: int
    value: float
    threshold: float


class Traced(NamedTuple):
    """What a trace showed while a host had trouble of this kind. It has no text if it showed nothing."""

    kind: IncidentKind
    text: str = ""
    suspect: int = 0
    """The hop at which the trouble begins, and below it the first router from there on the usual path."""
    router: str = ""
    newest: int = 0
    """When the newest trouble in its incident had begun, at the time."""


class Member(NamedTuple):
    """One series' part in an incident. Times are Unix microseconds, and `end` is None while it lasts."""

    series: Series
    kind: IncidentKind
    start: int
    end: int | None
    closing: Closing | None = None
    episode: Episode | None = None
    """What was measured."""
    expected: Expected | None = None
    problem: str = ""
    """For a fault, what keeps the series from being measured."""
    traced: Traced | None = None

    @classmethod
    def of(cls, series: Series, episode: Episode) -> "Member":
        return cls(series, episode.kind, episode.start, episode.end, episode.ending, episode)

    @property
    def origin(self) -> str:
        """A series can be in one incident of each origin at a time, so that a standing forecast hides no outage."""
        return "fault" if self.kind == "fault" else "forecast" if self.expected and not self.episode else "measured"

    def ended(self, time: int, closing: Closing) -> "Member":
        return self._replace(end=max(time, self.start), closing=closing)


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
    """For a fault, the parts of the daemon that have it, a line each. Otherwise UPLINK, "forecast" or nothing."""
    shared: str = ""
    """What its targets have in common, such as "20 of 20 with upstream=east"."""

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(member.series.target for member in self.members))

    @property
    def recovering(self) -> bool:
        """Whether it is open only because its hosts have yet to answer for the hold."""
        lasting = [member.episode for member in self.members if member.end is None]
        return bool(lasting) and all(episode and episode.respite == "recovering" for episode in lasting)

    def with_ids(self, ids: Mapping[Identity, int]) -> "Incident":
        members = (one._replace(series=one.series._replace(id=ids.get(one.series.identity, 0))) for one in self.members)
        return self._replace(members=tuple(members))

    def document(self) -> dict[str, Any]:
        """Its JSON."""
        times = {"start": format_time(self.start), "end": None if self.end is None else format_time(self.end)}
        return {"id": self.id, "kind": self.kind, "targets": self.targets, **times, "summary": self.summary}


def make_id(*origin: object) -> str:
    """The same for the same beginning, so importing a file again gives the same ids.

    >>> make_id("web", 1_700_000_000_000_000)
    'py7u6fz3uh'
    """
    return base64.b32encode(hashlib.sha256(repr(origin).encode()).digest())[:10].decode().lower()

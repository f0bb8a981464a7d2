"""Which incidents there have been, for the command line, the page and reports."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from delaycast.incidents.incident import Incident, Member
from delaycast.incidents.summary import figures_of
from delaycast.query.json_values import times_or_none
from delaycast.query.snapshot import matches
from delaycast.records import INCIDENT_KINDS
from delaycast.series import Series
from delaycast.store import catalog, incidents
from delaycast.store.database import Database
from delaycast.store.history import EARLIEST, LATEST
from delaycast.store.silences import Silence, silenced
from delaycast.units import format_times


def find(
    db: Database, pattern: str | None = None, since: int = EARLIEST, until: int = LATEST, *, only_open: bool = False
) -> list[Incident]:
    """Those that overlap the range, oldest first. A group matches if any member does, and comes with all of them."""
    since = LATEST if only_open else since
    if pattern is None:
        return incidents.read(db, since, until)
    return of_series(db, (series for series in catalog.everything(db) if matches(series, pattern)), since, until)


def of_series(db: Database, series: Iterable[Series], since: int = EARLIEST, until: int = LATEST) -> list[Incident]:
    """Those that overlap the range and have any of these as a member. `since=LATEST` gives the open ones."""
    return incidents.read(db, since, until, of=[one.id for one in series])


def last_before(db: Database, series: Iterable[Series] | None, time: int) -> int | None:
    """When the last one before that time began, of these series or of any."""
    return incidents.last_start(db, time, None if series is None else [one.id for one in series])


def is_silenced(incident: Incident, silences: Sequence[Silence]) -> bool:
    """Whether these keep it from being told of: it is open, or came and went while they were in force."""
    own = [silence for silence in silences if incident.end is None or silence.start <= incident.start]
    return bool(own) and silenced(own, [member.series for member in incident.members])


def by_kind(found: Iterable[Incident]) -> str:
    counts = Counter(one.kind for one in found)
    return ", ".join(f"{counts[kind]:,} {kind}" for kind in INCIDENT_KINDS if counts[kind])


def _members(members: tuple[Member, ...]) -> list[dict[str, Any]]:
    starts, ends = format_times([one.start for one in members]), times_or_none([one.end or 0 for one in members])
    return [
        {"target": one.series.target, "direction": one.series.direction or None, "kind": one.kind}
        | {"start": start, "end": end, "detail": figures_of(one)}
        for one, start, end in zip(members, starts, ends, strict=True)
    ]


def documents(found: Iterable[Incident], silences: Sequence[Silence] = ()) -> list[dict[str, Any]]:
    """The entries of `incidents --json`."""
    return [
        one.document() | {"silenced": is_silenced(one, silences), "members": _members(one.members)} for one in found
    ]

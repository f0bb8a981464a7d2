"""Which incidents there have been, for the command line, the page and reports."""

from collections.abc import Iterable
from typing import Any

from delaycast.incidents.incident import Incident, Member
from delaycast.query.snapshot import matches
from delaycast.series import Series
from delaycast.store import catalog, incidents
from delaycast.store.database import Database
from delaycast.store.history import EARLIEST, LATEST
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


def _members(members: tuple[Member, ...]) -> list[dict[str, Any]]:
    starts, ends = format_times([one.start for one in members]), format_times([one.end or 0 for one in members])
    return [
        {"target": one.series.target, "direction": one.series.direction or None, "kind": one.kind}
        | {"start": start, "end": None if one.end is None else end}
        for one, start, end in zip(members, starts, ends, strict=True)
    ]


def documents(found: Iterable[Incident]) -> list[dict[str, Any]]:
    """The entries of `incidents --json`."""
    return [incident.document() | {"members": _members(incident.members)} for incident in found]

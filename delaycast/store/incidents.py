"""Keeping incidents, and reading them back."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable

from delaycast.incidents.incident import Incident, Member
from delaycast.store import catalog
from delaycast.store.database import IN_LIST, Database
from delaycast.store.history import EARLIEST, LATEST


def save(db: Database, incidents: Iterable[Incident], age: float, *, imported: bool = False) -> None:
    """Each takes the place of any with its id. Its members' series must have their ids."""
    with db.transaction(write=True) as sql:
        for incident in incidents:
            row = *incident[:5], incident.cause, imported, age
            db.rows("INSERT OR REPLACE INTO incidents VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)
            db.rows("DELETE FROM incident_members WHERE incident = ?", incident.id)
            rows = ((incident.id, member.series.id, *member[1:]) for member in incident.members)
            sql.executemany("INSERT INTO incident_members VALUES (?, ?, ?, ?, ?)", rows)


def read(
    db: Database, since: int = EARLIEST, until: int = LATEST, *, of: Collection[int] | None = None
) -> list[Incident]:
    """Those that overlap the range, oldest first, with all their members. `of` keeps those of any of these series."""
    where, parameters = "start <= ? AND (end IS NULL OR end >= ?)", list[object]((until, since))
    if of is not None:
        where += f" AND id IN (SELECT incident FROM incident_members WHERE series {IN_LIST})"
        parameters.append(json.dumps(list(of)))
    with db.transaction():
        columns = "id, kind, start, end, summary, cause"
        rows = db.rows(f"SELECT {columns} FROM incidents WHERE {where} ORDER BY start", *parameters)
        parts = db.rows(
            f"SELECT incident, series, kind, start, end FROM incident_members WHERE incident {IN_LIST}",
            json.dumps([row[0] for row in rows]),
        )
        known = {series.id: series for series in catalog.by_ids(db, {part[1] for part in parts})}
    members = defaultdict(list)
    for incident, series, *rest in parts:
        members[incident].append(Member(known[series], *rest))
    return [Incident._make((*row, tuple(members[row[0]]), cause)) for *row, cause in rows]


def still_open(db: Database) -> list[Incident]:
    return read(db, since=LATEST)

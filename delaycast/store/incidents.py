"""Keeping incidents, and reading them back."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from delaycast.incidents.episode import Episode
from delaycast.incidents.incident import Expected, Identity, Incident, Member, Traced
from delaycast.incidents.summary import summarised
from delaycast.records import IncidentKind
from delaycast.series import Series
from delaycast.store import catalog
from delaycast.store.database import IN_LIST, Database
from delaycast.store.history import EARLIEST, LATEST

_COLUMNS = "id, kind, start, end, summary, cause, shared"
_OF_SERIES = f"id IN (SELECT incident FROM incident_members WHERE series {IN_LIST})"
_EXPIRED_AT_ONCE = 100


def member_row(member: Member) -> tuple[IncidentKind, int, int | None, str]:
    """All but its series. Figures go by name, so a later version may have more or fewer."""
    details: dict[str, Any] = {"closing": member.closing, "problem": member.problem}
    details["expected"] = member.expected and member.expected._asdict()
    details["traced"] = member.traced and member.traced._asdict()
    if member.episode:
        known = zip(Episode._fields, member.episode, strict=True)
        # NaN, which JSON lacks, is the one value that differs from itself.
        details["episode"] = {name: x for name, x in known if x == x and name not in ("series", "start", "end")}
    text = json.dumps({name: value for name, value in details.items() if value}, separators=(",", ":"))
    return member.kind, member.start, member.end, text


def member_from(series: Series, kind: IncidentKind, start: int, end: int | None, text: str) -> Member:
    details = json.loads(text)
    figures = {name: value for name, value in details.get("episode", {}).items() if name in Episode._fields}
    episode = Episode(series=series.id, start=start, end=end, **figures) if figures else None
    expected = Expected(**details["expected"]) if "expected" in details else None
    traced = Traced(**details["traced"]) if "traced" in details else None
    closing, problem = details.get("closing"), details.get("problem", "")
    return Member(series, kind, start, end, closing, episode, expected, problem, traced)


def identified(db: Database, incident: Incident, ids: Mapping[Identity, int]) -> Incident:
    """With these ids for its members' series. The others are looked up by name, and have 0 if they are not stored."""
    unknown = [one.series for one in incident.members if not ids.get(one.series.identity)]
    return incident.with_ids({**ids, **{one.identity: one.id for one in catalog.stored_as(db, unknown) if one}})


def as_stored(db: Database, incident: Incident) -> Incident | None:
    """Under the names that its series now have, and without those that are forgotten. None if all are."""
    names = catalog.targets(db, (one.series.id for one in incident.members))
    if all(names.get(one.series.id) == one.series.target for one in incident.members):
        return incident
    kept = (one for one in incident.members if one.series.id in names)
    if not (members := tuple(one._replace(series=one.series._replace(target=names[one.series.id])) for one in kept)):
        return None
    ends = [one.end for one in members]
    end = None if None in ends else incident.end or max(filter(None, ends))
    return summarised(incident._replace(members=members, end=end))


def save(db: Database, incidents: Iterable[Incident], age: float, *, imported: bool = False) -> None:
    """Each takes the place of any with its id, and gets the highest rowid. Its members' series must have their ids."""
    with db.transaction(write=True) as sql:
        for given in incidents:
            db.rows("DELETE FROM incident_members WHERE incident = ?", given.id)
            if not (incident := as_stored(db, given)):
                db.rows("DELETE FROM incidents WHERE id = ?", given.id)
                continue
            row = *incident[:5], incident.cause, incident.shared, imported, age
            db.rows("INSERT OR REPLACE INTO incidents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *row)
            rows = ((incident.id, member.series.id, *member_row(member)) for member in incident.members)
            sql.executemany("INSERT INTO incident_members VALUES (?, ?, ?, ?, ?, ?)", rows)


@contextmanager
def following(db: Database, series: Sequence[int]) -> Iterator[None]:
    """A transaction in which these series are renamed or removed. Their incidents are then told anew."""
    with db.transaction(write=True):
        before = read(db, of=series)
        yield
        for incident in before:
            ((imported, stored),) = db.rows("SELECT imported, stored FROM incidents WHERE id = ?", incident.id)
            save(db, [incident], stored, imported=imported)


def drop_imported(db: Database, series: int) -> None:
    """Call it in a transaction."""
    _delete(db, imported_ids(db, series))


def imported_ids(db: Database, series: int) -> set[str]:
    return set(db.column(f"SELECT id FROM incidents WHERE imported AND {_OF_SERIES}", json.dumps([series])))


def _delete(db: Database, ids: Collection[str]) -> None:
    db.rows(f"DELETE FROM incident_members WHERE incident {IN_LIST}", json.dumps(list(ids)))
    db.rows(f"DELETE FROM incidents WHERE id {IN_LIST}", json.dumps(list(ids)))


def expire(db: Database, before: float) -> bool:
    """Delete some of those that closed before this, by the store's own clock. Returns whether there were any."""
    query = "SELECT id FROM incidents WHERE stored < ? AND end IS NOT NULL LIMIT ?"
    if ids := db.column(query, before, _EXPIRED_AT_ONCE):
        with db.transaction(write=True):
            _delete(db, ids)
    return bool(ids)


def _select(db: Database, where: str, *parameters: object) -> list[Incident]:
    with db.transaction():
        rows = db.rows(f"SELECT {_COLUMNS} FROM incidents WHERE {where} ORDER BY start", *parameters)
        columns, ids = "incident, series, kind, start, end, details", json.dumps([row[0] for row in rows])
        parts = db.rows(f"SELECT {columns} FROM incident_members WHERE incident {IN_LIST} ORDER BY rowid", ids)
        known = {series.id: series for series in catalog.by_ids(db, {part[1] for part in parts})}
    members = defaultdict(list)
    for incident, series, *rest in parts:
        # A salvage may have lost the series.
        if series in known:
            members[incident].append(member_from(known[series], *rest))
    return [Incident._make((*row[:5], tuple(members[row[0]]), *row[5:])) for row in rows]


def read(
    db: Database, since: int = EARLIEST, until: int = LATEST, *, of: Collection[int] | None = None
) -> list[Incident]:
    """Those that overlap the range, oldest first, with all their members. `of` keeps those of any of these series."""
    where = "start <= ? AND (end IS NULL OR end >= ?)"
    if of is None:
        return _select(db, where, until, since)
    return _select(db, f"{where} AND {_OF_SERIES}", until, since, json.dumps(list(of)))


def still_open(db: Database) -> list[Incident]:
    return read(db, since=LATEST)


def closed_thresholds(db: Database, since: int) -> list[Incident]:
    return _select(db, "kind = 'threshold' AND end >= ? AND NOT imported", since)


def last_start(db: Database, before: int, of: Collection[int] | None) -> int | None:
    query = f"SELECT max(start) FROM incidents WHERE start < ? AND (? OR {_OF_SERIES})"
    start: int | None = db.value(query, before, of is None, json.dumps(list(of or ())))
    return start

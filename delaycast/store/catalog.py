"""The series that the store knows."""

import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from delaycast.addresses import spellings
from delaycast.series import METRICS, Series
from delaycast.store.database import IN_LIST, Database


@lru_cache(maxsize=256)
def _table(text: str) -> Any:
    """Most series have the same labels and settings, so they are parsed once and shared."""
    return json.loads(text)


def to_row(series: Series) -> tuple[str, str, str, float, str, str]:
    return *series.identity, series.interval, json.dumps(series.labels), json.dumps(series.details)


def from_row(target: str, kind: str, direction: str, interval: float, labels: str, details: str, id: int = 0) -> Series:
    return Series(METRICS[kind], target, direction, interval, _table(labels), _table(details), id)


def _select(db: Database, where: str, *parameters: object) -> list[Series]:
    rows = db.rows(f"SELECT target, kind, direction, interval, labels, details, id FROM series {where}", *parameters)
    return [from_row(*row) for row in rows]


def everything(db: Database) -> list[Series]:
    return _select(db, "ORDER BY target, kind, direction")


def by_ids(db: Database, ids: Iterable[int]) -> list[Series]:
    return _select(db, f"WHERE id {IN_LIST}", json.dumps(list(ids)))


def targets(db: Database, ids: Iterable[int]) -> dict[int, str]:
    return dict(db.rows(f"SELECT id, target FROM series WHERE id {IN_LIST}", json.dumps(list(ids))))


def named(db: Database, target: str) -> list[Series]:
    return _select(db, "WHERE target = ? ORDER BY kind, direction", target)


def find(db: Database, target: str) -> list[Series]:
    """The series of that name or, failing that, of that name in another letter case or with that address."""
    matches = "target = ?", "target = ? COLLATE NOCASE", "json_extract(details, '$.address') = ? COLLATE NOCASE"
    found = (_select(db, f"WHERE {match}", spelt) for spelt in spellings(target) for match in matches)
    return next(filter(None, found), [])


def of_device(db: Database, device: str) -> list[Series]:
    """The interfaces that are named DEVICE/NAME."""
    return _select(db, "WHERE target >= ?1 || '/' AND target < ?1 || '0' AND direction != ''", device)


def imported(db: Database) -> list[Series]:
    return _select(db, "WHERE id IN (SELECT series FROM imports)")


def stored_as(db: Database, wanted: Sequence[Series]) -> list[Series | None]:
    """For each, the stored series with its identity."""
    targets = json.dumps([series.target for series in wanted])
    known = {series.identity: series for series in _select(db, f"WHERE target {IN_LIST}", targets)}
    return [known.get(series.identity) for series in wanted]


def register(db: Database, wanted: Sequence[Series]) -> list[Series]:
    """These series with their ids. One that comes with an id keeps it, even if it has since been renamed."""
    registered = []
    made: dict[object, int | None] = {}
    with db.transaction(write=True) as sql:
        changes = sql.total_changes
        for series, stored in zip(wanted, stored_as(db, wanted), strict=True):
            number = series.id or (stored.id if stored else made.get(series.identity))
            if not number:
                columns = "target, kind, direction, interval, labels, details"
                number = sql.execute(
                    f"INSERT INTO series ({columns}) VALUES (?, ?, ?, ?, ?, ?)", to_row(series)
                ).lastrowid
                made[series.identity] = number
            elif series._replace(id=number) != stored:
                sql.execute(
                    "UPDATE series SET (interval, labels, details) = (?, ?, ?) WHERE id = ?",
                    (*to_row(series)[3:], number),
                )
            registered.append(series._replace(id=number or 0))
        if sql.total_changes != changes:
            note_change(db)
    return registered


def amend(db: Database, number: int, interval: float | None, speed: float | None) -> None:
    """Set what an import knows of a series, and leave the rest, which a daemon may just have changed."""
    with db.transaction(write=True):
        for series in by_ids(db, [number]):
            speeds = {"speed_bps": speed, "imported_speed_bps": speed} if speed else {}
            register(db, [series._replace(interval=interval or series.interval, details=series.details | speeds)])


def revision(db: Database) -> int:
    """It grows whenever a series is added, changed or removed."""
    return int(db.get("catalog") or 0)


def note_change(db: Database) -> None:
    db.put("catalog", revision(db) + 1)


def spelt_otherwise(db: Database, target: str) -> str | None:
    """A stored name that differs from this one only in letter case, if this one is not stored itself."""
    names = db.column("SELECT target FROM series WHERE target = ? COLLATE NOCASE", target)
    return str(names[0]) if names and target not in names else None

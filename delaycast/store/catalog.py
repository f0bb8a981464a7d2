"""The series that the store knows, and their models."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from delaycast.records import Series
from delaycast.store.database import Database

_IN_LIST = "IN (SELECT value FROM json_each(?))"


class SavedModel(NamedTuple):
    series: int
    time: int
    actual: float | None
    interval: float
    state: bytes

    def suits(self, interval: float) -> bool:
        """Whether samples this far apart are like those that it learnt from."""
        return 0.8 < self.interval / interval < 1.25


@lru_cache(maxsize=256)
def _table(text: str) -> Any:
    """Most series have the same labels and settings, so they are parsed once and shared."""
    return json.loads(text)


def _select(db: Database, where: str, *parameters: object) -> list[Series]:
    rows = db.rows(f"SELECT kind, target, direction, interval, labels, details, id FROM series {where}", *parameters)
    return [Series(*row[:4], _table(row[4]), _table(row[5]), row[6]) for row in rows]  # type: ignore[call-arg]


def everything(db: Database) -> list[Series]:
    return _select(db, "ORDER BY target, kind, direction")


def by_ids(db: Database, ids: Iterable[int]) -> list[Series]:
    return _select(db, f"WHERE id {_IN_LIST}", json.dumps(list(ids)))


def named(db: Database, target: str) -> list[Series]:
    return _select(db, "WHERE target = ? ORDER BY kind, direction", target)


def find(db: Database, target: str) -> list[Series]:
    """The series of that name or, failing that, of that name in another letter case or with that address."""
    return named(db, target) or _select(
        db, "WHERE target = ?1 COLLATE NOCASE OR json_extract(details, '$.address') = ?1 COLLATE NOCASE", target
    )


def imported(db: Database) -> list[Series]:
    return _select(db, "WHERE id IN (SELECT series FROM imports)")


def register(db: Database, wanted: Sequence[Series]) -> list[Series]:
    """These series with their ids. Nothing is written unless one is new or changed, so a full disk is no obstacle."""
    targets = json.dumps([series.target for series in wanted])
    known = {series[:3]: series for series in _select(db, f"WHERE target {_IN_LIST}", targets)}
    changed = [series for series in wanted if known.get(series[:3], ())[:-1] != series[:-1]]
    if changed:
        with db.transaction(write=True) as sql:
            for series in changed:
                (number,) = sql.execute(
                    "INSERT INTO series (kind, target, direction, interval, labels, details) VALUES (?, ?, ?, ?, ?, ?)"
                    " ON CONFLICT DO UPDATE SET (interval, labels, details) = (?4, ?5, ?6) RETURNING id",
                    (*series[:4], json.dumps(series.labels), json.dumps(series.details)),
                ).fetchone()
                known[series[:3]] = series._replace(id=number)
    return [known[series[:3]] for series in wanted]


def models(db: Database, ids: Sequence[int]) -> Iterator[SavedModel]:
    for start in range(0, len(ids), 256):
        rows = db.rows(f"SELECT * FROM models WHERE series {_IN_LIST}", json.dumps(ids[start : start + 256]))
        yield from map(SavedModel._make, rows)


def save_model(db: Database, model: SavedModel) -> None:
    """Keeps its hands off a model that an import seeded and that the daemon has not yet taken."""
    db.rows(
        "INSERT INTO models VALUES (?1, ?2, ?3, ?4, ?5)"
        " ON CONFLICT DO UPDATE SET (time, actual, interval, state) = (?2, ?3, ?4, ?5) WHERE ?1 NOT IN seeded",
        *model,
    )


def save_models(db: Database, saved: Sequence[SavedModel]) -> None:
    if saved:
        with db.transaction(write=True):
            for model in saved:
                save_model(db, model)


def take_seeded(db: Database) -> list[SavedModel]:
    """The models that imports have seeded since the last call."""
    if not db.rows("SELECT 1 FROM seeded LIMIT 1"):
        return []
    with db.transaction(write=True):
        return list(models(db, [series for (series,) in db.rows("DELETE FROM seeded RETURNING series")]))

"""Keeping what is known of the way to each host: one row a host, of a few kB at most."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from delaycast.hops.path import Change, Hop, Known, Path
from delaycast.store.database import IN_LIST, Database


def _fields(path: Path | None) -> dict[str, Any] | None:
    return path and path._asdict()


def _path(fields: dict[str, Any]) -> Path:
    return Path(**fields)._replace(hops=tuple(Hop(*hop) for hop in fields["hops"]))


def save(db: Database, known: Mapping[int, Known]) -> None:
    """By series id. One that has been forgotten meanwhile is left out."""
    for series, (latest, usual, changes) in known.items():
        data = {"latest": _fields(latest), "changes": changes} | ({} if usual is latest else {"usual": _fields(usual)})
        text = json.dumps(data, separators=(",", ":"))
        db.rows("INSERT OR REPLACE INTO paths SELECT id, ? FROM series WHERE id = ?", text, series)


def read(db: Database, ids: Collection[int]) -> dict[int, Known]:
    found = {}
    for series, text in db.rows(f"SELECT series, data FROM paths WHERE series {IN_LIST}", json.dumps(list(ids))):
        data = json.loads(text)
        latest = _path(data["latest"])
        usual = (data["usual"] and _path(data["usual"])) if "usual" in data else latest
        found[series] = Known(latest, usual, tuple(Change(*change) for change in data["changes"]))
    return found

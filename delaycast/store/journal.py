"""The append-only journal, and each destination's place in it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from delaycast.records import JOURNAL, Records
from delaycast.store.database import Database


class Entry(NamedTuple):
    id: int
    topic: str
    records: Records


def end(db: Database) -> int:
    """How many records have ever been written."""
    return int(db.value("SELECT seq FROM sqlite_sequence WHERE name = 'journal'") or 0)


def compacted(db: Database) -> int:
    """The id up to which samples are in chunks and roll-ups."""
    return int(db.get("compacted") or 0)


def append(db: Database, now: int, entries: Iterable[tuple[str, Records]]) -> int:
    """Call inside a write transaction. Returns the journal's new end."""
    position = end(db)
    for topic, records in entries:
        position += len(records)
        db.rows("INSERT INTO journal VALUES (?, ?, ?, ?)", position, now, topic, records.view(np.uint8).data)
        if topic == "event":
            for event in records.tolist():
                db.rows("INSERT INTO events VALUES (?, ?, ?, ?, ?)", *event)
    return position


def after(db: Database, position: int, records: int) -> list[Entry]:
    """The entries that follow `position`: about that many records, but at least one entry if there is one."""
    rows = db.rows(
        "SELECT id, topic, data FROM journal WHERE id > ?1 AND id <= (SELECT min(id) FROM journal WHERE id > ?1) + ?2",
        position,
        records,
    )
    return [Entry(number, topic, np.frombuffer(data, JOURNAL[topic])) for number, topic, data in rows]


def cursor(db: Database, destination: str) -> int:
    """Where a destination has got to. A new one starts at the oldest entry that is still there."""
    position = db.value("SELECT position FROM cursors WHERE destination = ?", destination)
    if position is None:
        with db.transaction(write=True):
            position = next((entry.id - len(entry.records) for entry in after(db, 0, 0)), end(db))
            db.rows("INSERT INTO cursors VALUES (?, ?)", destination, position)
    return int(position)


def advance(db: Database, destination: str, position: int) -> None:
    db.rows("UPDATE cursors SET position = max(position, ?) WHERE destination = ?", position, destination)

"""The append-only journal, and each sink's place in it."""

import json
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.records import AHEAD, EVENT, HEALTH, INCIDENT, INCIDENT_MEMBER, SAMPLE, TRAINING, Sample
from delaycast.series import METRICS
from delaycast.store import layouts
from delaycast.store.database import IN_LIST, Database
from delaycast.store.issued import CAPACITY, ISSUED

TOPICS: dict[str, np.dtype[Any]] = {
    **dict.fromkeys(METRICS, SAMPLE),
    **dict.fromkeys((f"{name}_forecast" for name in METRICS), AHEAD),
    "day_ahead": ISSUED,
    "capacity": CAPACITY,
    "event": EVENT,
    "standing": EVENT,
    "incident": INCIDENT,
    "incident_member": INCIDENT_MEMBER,
    "training": TRAINING,
    "health": HEALTH,
}
"""What the daemon records. `standing` repeats the events whose conditions still hold."""

_DEFLATED_BYTES = 16_384
"""Entries up to this size are compressed, so that a small fleet's commits seldom need a new page."""
_NEWEST_ENTRIES = 500
_COLUMNS = "id, time, topic, layout, deflated, data"


class Entry(NamedTuple):
    id: int
    time: int
    """When it was written."""
    topic: str
    records: NDArray[Any]
    exact: bool = False
    """Whether it is from format 1, whose forecasts are never rounded."""


def compacted(db: Database) -> int:
    """The id up to which samples are in chunks and roll-ups."""
    return int(db.get("compacted") or 0)


def end(db: Database) -> int:
    """How many records have ever been written."""
    return int(db.value("SELECT max(id) FROM journal") or compacted(db))


def reaches(db: Database, mark: str, position: int) -> bool:
    """Whether this is the store with that mark, and no backup of it from before its journal got that far."""
    return mark == db.get("mark") and position <= end(db)


def last_stamp(db: Database) -> int:
    """When a daemon last wrote, by its clock."""
    journalled = db.value("SELECT time FROM journal ORDER BY id DESC LIMIT 1")
    return int(journalled or db.value("SELECT created FROM batches WHERE journal_id ORDER BY id DESC LIMIT 1") or 0)


def append(db: Database, now: int, entries: Iterable[tuple[str, NDArray[Any]]]) -> int:
    """Returns the journal's new end."""
    with db.transaction(write=True):
        position = end(db)
        for topic, records in entries:
            position += len(records)
            data, deflated = records.view(np.uint8), records.nbytes <= _DEFLATED_BYTES
            # The records' first bytes go together, then their second bytes, and so on, since those repeat.
            blob = zlib.compress(data.reshape(len(records), -1).T.tobytes(), 1) if deflated else data.data
            row = position, now, topic, layouts.register(db, records.dtype), deflated, blob
            db.rows(f"INSERT INTO journal ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)", *row)
    return position


def _entry(db: Database, id: int, time: int, topic: str, layout: str | None, deflated: int, data: bytes) -> Entry:
    """A damaged one has no records."""
    try:
        if deflated:
            planes = np.frombuffer(zlib.decompress(data), np.uint8)
            data = planes.reshape(layouts.look_up(db, layout or topic)[0].itemsize, -1).T.tobytes()
        return Entry(id, time, topic, layouts.read(db, layout or topic, data, TOPICS[topic]), layout is None)
    except (zlib.error, ValueError, KeyError, TypeError):
        return Entry(id, time, "delay", np.zeros(0, SAMPLE))


def after(db: Database, position: int, records: int) -> list[Entry]:
    """The entries that follow `position`: about that many records, but at least one entry if there is one."""
    where = "id > ?1 AND id <= (SELECT min(id) FROM journal WHERE id > ?1) + ?2"
    return [_entry(db, *row) for row in db.rows(f"SELECT {_COLUMNS} FROM journal WHERE {where}", position, records)]


def samples(
    db: Database, metrics: Iterable[str] = METRICS, stop: int = 1 << 62, *, start: int = 0, backwards: bool = False
) -> Iterator[Entry]:
    """These metrics' uncompacted entries, from after `start` to `stop`. Call it in a transaction."""
    where = f"id > ? AND id <= ? AND topic {IN_LIST} ORDER BY id {'DESC' if backwards else ''}"
    for number in db.column(
        f"SELECT id FROM journal WHERE {where}", max(start, compacted(db)), stop, json.dumps(list(metrics))
    ):
        yield _entry(db, *db.rows(f"SELECT {_COLUMNS} FROM journal WHERE id = ?", number)[0])


def has(db: Database, entry: Entry) -> bool:
    return bool(db.rows("SELECT 1 FROM journal WHERE id = ? AND time = ?", entry.id, entry.time))


def newest(db: Database, topic: str) -> NDArray[Any]:
    """The records of its last entry, if that is among the journal's last few."""
    where = f"id IN (SELECT id FROM journal ORDER BY id DESC LIMIT {_NEWEST_ENTRIES}) AND topic = ?"
    rows = db.rows(f"SELECT {_COLUMNS} FROM journal WHERE {where} ORDER BY id DESC LIMIT 1", topic)
    return _entry(db, *rows[0]).records if rows else np.zeros(0, TOPICS[topic])


def of_series(entry: Entry, first: int, last: int) -> NDArray[Sample]:
    return entry.records.compress((first <= entry.records["series"]) & (entry.records["series"] <= last))


def cursor(db: Database, destination: str) -> int:
    """Where a sink has got to. A new one starts at the oldest entry that is still there."""
    with db.transaction():
        position = db.value("SELECT position FROM cursors WHERE destination = ?", destination)
        if position is None:
            return next((entry.id - len(entry.records) for entry in after(db, 0, 0)), end(db))
    return int(position)


def advance(db: Database, destination: str, position: int) -> int:
    """Returns where the sink now is, which is further if retention has dropped what it had not delivered."""
    position = max(cursor(db, destination), position)
    if not db.rows("SELECT 1 FROM cursors WHERE destination = ? AND position = ?", destination, position):
        db.rows("INSERT OR REPLACE INTO cursors VALUES (?, ?)", destination, position)
    return position

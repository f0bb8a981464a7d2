"""What a store keeps from format 1, and the migration from it.

The migration is one small transaction, whatever the store's size. It rewrites no sample, roll-up or model: those stay
as they are, with their layouts described, and are read here until they expire.
"""

import json
import math
import time
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delaycast.records import DAY, HOUR, LATEST, SAMPLE, SECOND, Sample
from delaycast.store import layouts
from delaycast.store.database import IN_LIST, Database, schema
from delaycast.store.rollups import TOTALS, Rollups

_CHANGES = """
ALTER TABLE series ADD COLUMN released REAL
ALTER TABLE journal ADD COLUMN layout TEXT
ALTER TABLE journal ADD COLUMN deflated INTEGER NOT NULL DEFAULT 0
ALTER TABLE batches ADD COLUMN stored REAL NOT NULL DEFAULT 0
ALTER TABLE batches ADD COLUMN columns TEXT
ALTER TABLE batches ADD COLUMN imported INTEGER
ALTER TABLE imports ADD COLUMN format INTEGER NOT NULL DEFAULT 1
ALTER TABLE events ADD COLUMN stored REAL NOT NULL DEFAULT 0
ALTER TABLE day_ahead ADD COLUMN layout TEXT NOT NULL DEFAULT 'day_ahead'
ALTER TABLE day_ahead ADD COLUMN stored REAL NOT NULL DEFAULT 0
DROP INDEX IF EXISTS models_by_time
"""
_NEW_TABLES = (
    "TABLE layouts",
    "TABLE open_rollups",
    "TABLE rollups",
    "INDEX rollups_by_expiry",
    "TABLE coarse",
    "TABLE paths",
    "TABLE incidents",
    "INDEX incidents_by_end",
    "INDEX incidents_by_age",
    "TABLE incident_members",
    "INDEX members_by_incident",
    "INDEX members_by_series",
)
_LONGEST_BATCH_SECONDS = 1000
_HOURLY_DAYS, _GRACE_SECONDS = 400, 7 * 86400
_HOURLY = (
    "hour * 3600000000, series, 3600, count + lost, lost, NULL, total, low, high, scored, covered, error,"
    " naive_error, 0, NULL, NULL, NULL"
)


def _frozen() -> Any:
    """The layouts of format 1, with the fields under today's names."""
    return json.loads(Path(__file__).with_name("format1.json").read_text())


def migrate(db: Database) -> None:
    """Call it in a transaction, while no older program runs on the store."""
    frozen = _frozen()
    for statement in [
        *_CHANGES.split("\n"),
        *(one for one in schema() if any(f"{new} " in one for new in _NEW_TABLES)),
    ]:
        db.rows(statement)
    own_chunk = "SELECT id & 0xFFFFFFFF FROM chunks WHERE id >= batches.id << 32 AND id < (batches.id + 1) << 32"
    db.rows(f"UPDATE batches SET imported = ({own_chunk}) WHERE journal_id IS NULL")
    # AUTOINCREMENT costs a page each commit, and SQLite can drop it in no other way than this, which it documents.
    version = db.value("PRAGMA schema_version")
    db.rows("PRAGMA writable_schema = ON")
    db.rows("UPDATE sqlite_master SET sql = replace(sql, ' AUTOINCREMENT', '') WHERE name = 'journal'")
    db.rows(f"PRAGMA schema_version = {version + 1}")
    db.rows("PRAGMA writable_schema = OFF")

    for topic, record in frozen["topics"].items():
        db.rows("INSERT INTO layouts VALUES (?, ?, '')", topic, json.dumps(frozen["records"][record]))
    for name, signature in frozen["models"].items():
        db.rows("INSERT INTO layouts VALUES (?, ?, ?)", name, json.dumps(frozen["records"]["model"]), signature)
    if latest := db.get("latest"):
        old = np.frombuffer(latest, layouts.parse(json.dumps(frozen["records"]["latest"])))
        db.put("latest", layouts.conform(old, LATEST).tobytes())
        db.put("latest layout", layouts.register(db, LATEST))

    # No stamp is trusted to say how old a batch is: each is at most one batch's length older than the next.
    stored, batches = 0.0, db.rows("SELECT id, created FROM batches ORDER BY id DESC")
    for (batch, created), (_, following) in zip(batches[1:], batches, strict=False):
        stored -= min(max((following - created) / SECOND, 0), _LONGEST_BATCH_SECONDS)
        db.rows("UPDATE batches SET stored = ? WHERE id = ?", stored, batch)
    db.put("migrated", min(time.time_ns() // 1000, batches[0][1]) if batches else 0)
    db.mark_current()


def unpack_chunk(series: int, chunk: bytes) -> NDArray[Sample]:
    """One series' samples: the records' first bytes, then their second and so on, with differences for times."""
    stored = np.dtype([("time", "<i8"), ("actual", "<f4"), ("predicted", _PREDICTED)])
    planes = np.frombuffer(zlib.decompress(chunk), np.uint8).reshape(stored.itemsize, -1)
    samples = layouts.conform(np.ascontiguousarray(planes.T).view(stored)[:, 0], SAMPLE)
    samples["series"], samples["time"] = series, samples["time"].cumsum()
    return samples


_PREDICTED = [(name, "<f4") for name in ("forecast", "lower", "upper", "network", "naive", "loss_chance", "jitter")]


def _hour_list(db: Database, since: int = -(1 << 62), until: int = 1 << 62) -> str | None:
    """The hours in that range that the old table may have. It is in order of time, so each is looked up."""
    if db.get("migrated") is None or (first := db.value("SELECT min(hour) FROM hourly")) is None:
        return None
    first, last = max(first, -(-since // HOUR)), min(db.value("SELECT max(hour) FROM hourly"), (until - 1) // HOUR)
    return json.dumps(list(range(first, last + 1)))


def hours(db: Database, series: int, since: int, until: int) -> Rollups:
    listed = _hour_list(db, since, until)
    rows = (
        db.rows(f"SELECT {_HOURLY} FROM hourly WHERE hour {IN_LIST} AND series = ?", listed, series) if listed else []
    )
    return Rollups(np.array(rows, TOTALS))


def remove_hours(db: Database, series: int) -> None:
    if listed := _hour_list(db):
        db.rows(f"DELETE FROM hourly WHERE hour {IN_LIST} AND series = ?", listed, series)


def _expired_before(db: Database, age: float) -> float:
    """The store's own clock began at the migration. An import of old data just before it gets a week's grace."""
    migrated = db.get("migrated")
    return (
        -math.inf
        if migrated is None or age < _GRACE_SECONDS
        else (migrated + age * SECOND - _HOURLY_DAYS * DAY) // HOUR
    )


def has_expired_hours(db: Database, age: float) -> bool:
    before = _expired_before(db, age)
    return before > -math.inf and bool(db.rows("SELECT 1 FROM hourly WHERE hour < ? LIMIT 1", before))


def take_expired_hours(db: Database, age: float, most: int) -> Rollups:
    rows = []
    if has_expired_hours(db, age):
        oldest = "FROM hourly WHERE hour < ? ORDER BY hour, series LIMIT ?"
        rows = db.rows(f"SELECT {_HOURLY} {oldest}", _expired_before(db, age), most)
        db.rows(
            f"DELETE FROM hourly WHERE (hour, series) IN (SELECT hour, series {oldest})", _expired_before(db, age), most
        )
    return Rollups(np.array(rows, TOTALS))

"""Keeping the store within its age and size. Ages are those of the store's own clock, never the wall clock's."""

import json
from collections.abc import Collection, Iterator

from delaycast.series import METRICS
from delaycast.store import chunks, incidents, journal, rollup_tables, targets
from delaycast.store.database import IN_LIST, Database
from delaycast.store.folder import Lock

_DAY = 86400.0
_SLICE = 200_000
_ROWS_AT_ONCE = 10_000
_SPARE_PAGES = 32_768
_EVENT_BYTES = 70
"""About what one takes, with its index."""
_STAMPS = {"events": "time", "day_ahead": "issued"}
_FORECAST_SECONDS = 9 * _DAY
"""The daemon deletes those that it has scored. This is for series that it no longer watches."""
_MODEL_SECONDS = 30 * _DAY
_LIFETIMES_KEPT = 400


def _kept_from(db: Database) -> int:
    """The journal is needed after this id, by compaction or by some sink."""
    behind = db.value("SELECT min(position) FROM cursors")
    return min(journal.compacted(db), journal.end(db) if behind is None else int(behind))


def limited_bytes(db: Database) -> int:
    """The size of what `max_size` limits: chunks, events, and journal that waits for a sink."""
    size = db.value("SELECT total(bytes + iif(journal_id > ?, journal_bytes, 0)) FROM batches", _kept_from(db))
    events = db.value("SELECT (SELECT max(rowid) FROM events) - (SELECT min(rowid) FROM events) + 1") or 0
    return int(size + _EVENT_BYTES * events)


def _drop_rows(db: Database, table: str, before: float, created: int | None = None) -> Iterator[int]:
    """Rows were stored in the order of their rowids. Format 1's all count as stored at 0, so `created` sorts those."""
    oldest = f"SELECT rowid AS id, stored, {_STAMPS[table]} AS stamp FROM {table} ORDER BY rowid LIMIT ?"
    old = f"SELECT id FROM ({oldest}) WHERE stored < ? OR (stored = 0 AND stamp < ?)"
    while db.rows(old, 1, before, created):
        db.rows(f"DELETE FROM {table} WHERE rowid IN ({old})", _ROWS_AT_ONCE, before, created)
        yield 0


def _trim_journal(db: Database) -> Iterator[int]:
    position = _kept_from(db)
    while (first := db.value("SELECT min(id) FROM journal")) is not None and first <= position:
        db.rows("DELETE FROM journal WHERE id <= ?", min(position, first + _SLICE))
        yield 0


def enforce(db: Database, age: float, max_age: float, max_bytes: int, destinations: Collection[str]) -> Iterator[int]:
    """Drop what is too old, and then the oldest until the rest fits.

    A batch's age counts from when it was stored, so an import of old data is kept as long as anything else.
    This yields, after each short transaction, how many records went that had not reached one of the `destinations`.
    """
    listed = json.dumps(list(destinations))
    if limited_bytes(db) > max_bytes and db.rows(f"SELECT 1 FROM cursors WHERE destination NOT {IN_LIST}", listed):
        # Journal held for a sink that is no longer configured goes before any history does.
        db.rows(f"DELETE FROM cursors WHERE destination NOT {IN_LIST}", listed)
    yield from _trim_journal(db)
    yield from _drop_rows(db, "events", age - max_age)
    yield from _drop_rows(db, "day_ahead", age - _FORECAST_SECONDS)
    columns = "id, stored, created, coalesce(journal_id, 0)"
    while oldest := db.rows(f"SELECT {columns} FROM batches WHERE ready ORDER BY id LIMIT 1"):
        batch, stored, created, position = oldest[0]
        if limited_bytes(db) > max_bytes:
            yield from _drop_rows(db, "events", stored, created)
        if stored >= age - max_age and limited_bytes(db) <= max_bytes:
            break
        with db.transaction(write=True):
            db.rows(f"DELETE FROM cursors WHERE position < ? AND destination NOT {IN_LIST}", position, listed)
            undelivered = db.value("SELECT total(?1 - position) FROM cursors WHERE position < ?1", position)
            db.rows("UPDATE cursors SET position = ?1 WHERE position < ?1", position)
            chunks.drop_batch(db, batch)
        yield int(undelivered)
        yield from _trim_journal(db)
    while rollup_tables.expire_hours(db, age) or incidents.expire(db, age - rollup_tables.HOURLY_DAYS * _DAY):
        yield 0


def drop_failed_imports(db: Database) -> Iterator[int]:
    """A batch that is not ready, while no import runs, never will be."""
    if db.rows("SELECT 1 FROM batches WHERE NOT ready") and (lock := Lock.if_free(db.folder, "import")):
        with lock:
            for batch in db.column("SELECT id FROM batches WHERE NOT ready"):
                chunks.drop_batch(db, batch)
        yield 0


def expire_series(db: Database, age: float, max_age: float, watched: Collection[int]) -> Iterator[int]:
    """A series that is not watched loses its path after the retention, and its model after a month.

    A transient one, such as a container's interface, goes whole when it has been gone for 400 times as long as it was
    there, and for the retention. So passing ones never pile up, and one that was there for months stays for decades.
    """
    unwatched = set(db.column("SELECT id FROM series WHERE released IS NOT NULL"))
    released = [number for number in db.column("SELECT id FROM series WHERE released IS NULL") if number not in watched]
    for ids, moment in ((released, age), ([number for number in unwatched if number in watched], None)):
        if ids:
            db.rows(f"UPDATE series SET released = ? WHERE id {IN_LIST}", moment, json.dumps(ids))
            yield 0
    gone = "SELECT id FROM series WHERE released < ? AND id NOT IN (SELECT series FROM imports)"
    for series in db.column(f"SELECT series FROM models WHERE series IN ({gone})", age - max(max_age, _MODEL_SECONDS)):
        db.rows("DELETE FROM models WHERE series = ?", series)
        yield 0
    if ids := db.column(
        "SELECT series FROM paths WHERE series IN (SELECT id FROM series WHERE released < ?)", age - max_age
    ):
        db.rows(f"DELETE FROM paths WHERE series {IN_LIST}", json.dumps(ids))
        yield 0
    transient = json.dumps([name for name, metric in METRICS.items() if metric.transient])
    for series, interval, since in db.rows(
        f"SELECT id, interval, released FROM series WHERE kind {IN_LIST} AND id IN ({gone})", transient, age - max_age
    ):
        if age - since > _LIFETIMES_KEPT * interval * rollup_tables.samples_ever(db, series):
            targets.remove(db, [series])
        yield 0


def give_back(db: Database, max_bytes: int) -> Iterator[int]:
    """Free pages are soon used again, so only a surplus, such as an outage leaves, goes back to the file system."""
    spare = min(_SPARE_PAGES, max_bytes // 10 // db.value("PRAGMA page_size"))
    while db.value("PRAGMA freelist_count") > spare:
        db.shrink(64)
        yield 0

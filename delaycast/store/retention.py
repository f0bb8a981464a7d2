"""Keeping the store within its age and size."""

from delaycast.records import DAY, HOUR, SECOND
from delaycast.store import chunks, journal
from delaycast.store.database import Database

ROLLUP_DAYS = 400
_SLICE = 200_000
_ABANDONED = 6 * HOUR
_SPARE_PAGES = 32_768


def _kept_from(db: Database) -> int:
    """The journal is needed after this id, by compaction or by some destination."""
    behind = db.value("SELECT min(position) FROM cursors")
    return min(journal.compacted(db), journal.end(db) if behind is None else int(behind))


def _trim_journal(db: Database, position: int) -> None:
    while (first := db.value("SELECT min(id) FROM journal")) is not None and first <= position:
        db.rows("DELETE FROM journal WHERE id <= ?", min(position, first + _SLICE))


def raw_bytes(db: Database) -> int:
    """The size of the chunks, and of the journal that is compacted but not yet delivered."""
    return int(db.value("SELECT total(bytes + iif(journal_id > ?, journal_bytes, 0)) FROM batches", _kept_from(db)))


def file_bytes(db: Database) -> int:
    return int(db.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"))


def enforce(db: Database, now: int, max_age: float | None, max_bytes: int, destination: str | None) -> int:
    """Drop what is too old (unless `max_age` is None) and then the oldest until the rest fits.

    A batch's age counts from when it was stored, so an import of old data is kept as long as anything else.
    Returns how many records went that had not reached `destination`.
    """
    cutoff = None if max_age is None else now - round(max_age * SECOND)
    undelivered = 0
    for (batch,) in db.rows(
        "SELECT id FROM batches WHERE NOT ready AND (journal_id IS NOT NULL OR created < ?)", now - _ABANDONED
    ):
        chunks.drop_batch(db, batch)
    if raw_bytes(db) > max_bytes:
        # Journal held for a destination that is no longer configured goes before any history does.
        db.rows("DELETE FROM cursors WHERE destination IS NOT ?", destination)
    while oldest := db.rows("SELECT id, created, coalesce(journal_id, 0) FROM batches WHERE ready ORDER BY id LIMIT 1"):
        batch, created, position = oldest[0]
        if (cutoff is None or created >= cutoff) and raw_bytes(db) <= max_bytes:
            break
        with db.transaction(write=True):
            behind = db.value("SELECT ? - position FROM cursors WHERE destination = ?", position, destination)
            undelivered += max(behind or 0, 0)
            db.rows("DELETE FROM cursors WHERE position < ? AND destination IS NOT ?", position, destination)
            db.rows("UPDATE cursors SET position = ?1 WHERE position < ?1", position)
        chunks.drop_batch(db, batch)
    _trim_journal(db, _kept_from(db))
    if cutoff is not None:
        _expire(db, now, cutoff)
    # Free pages are soon used again, so only a surplus, such as an outage leaves, is given back.
    spare = min(_SPARE_PAGES, max_bytes // 10 // db.value("PRAGMA page_size"))
    while db.value("PRAGMA freelist_count") > spare:
        db.shrink(2048)
    return undelivered


def _expire(db: Database, now: int, cutoff: int) -> None:
    ancient = now - ROLLUP_DAYS * DAY
    with db.transaction(write=True):
        db.rows("DELETE FROM events WHERE rowid IN (SELECT rowid FROM events LIMIT 10000) AND time < ?", cutoff)
        db.rows(
            "DELETE FROM day_ahead WHERE rowid IN (SELECT rowid FROM day_ahead LIMIT 10000) AND issued < ?",
            min(cutoff, now - 2 * DAY),
        )
        db.rows(
            "DELETE FROM hourly WHERE (hour, series) IN (SELECT hour, series FROM hourly WHERE hour < ?"
            " AND series NOT IN (SELECT series FROM imports WHERE created >= ?) LIMIT 50000)",
            min(ancient, cutoff) // HOUR,
            cutoff,
        )
        db.rows(
            "DELETE FROM models WHERE time < ? AND series NOT IN (SELECT series FROM imports)",
            min(cutoff, now - 30 * DAY),
        )
        db.rows("DELETE FROM imports WHERE created < ?", min(ancient, cutoff))

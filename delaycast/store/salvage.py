"""Copying all that can still be read of a damaged store into a new one."""

import math
import os
import shutil
import sqlite3
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from delaycast.store import status
from delaycast.store.database import APPLICATION_ID, FILE_NAME, Cause, Database, StoreError, explained

_COPY_NAME = "salvaged.db"
_SMALL_TABLES = ("series", "state", "cursors", "batches", "events", "day_ahead", "imports", "seeded", "layouts")
_ROWS_AT_ONCE = 64
_LAST_KEY = 1 << 62
_PRAGMAS = "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF"
_MEND = """
INSERT OR IGNORE INTO state
    SELECT 'compacted', journal_id FROM batches WHERE ready AND journal_id ORDER BY id DESC LIMIT 1;
UPDATE cursors SET position = min(
    position, coalesce((SELECT max(id) FROM journal), (SELECT value FROM state WHERE key = 'compacted'), 0)
);
"""
"""Positions in the journal must agree with what is left of it."""


class Salvaged(NamedTuple):
    aside: Path
    """The folder to which the damaged store has been moved, whole."""
    incomplete: list[str] | None
    """The tables that have lost rows. None if nothing could be read, and there is no store now."""


def salvage(folder: Path) -> Salvaged:
    """The copy takes the store's place only when it is finished, so this can be cut short at any point."""
    path, copy = folder / FILE_NAME, folder / _COPY_NAME
    if (lacking := path.stat().st_size - shutil.disk_usage(folder).free) > 0:
        raise StoreError(path, Cause.FULL, f"it is damaged, and salvaging it needs {lacking // 10**6 + 1} MB more room")
    copy.unlink(missing_ok=True)
    incomplete = None
    try:
        with explained(path):
            incomplete = _copy(path, copy)
    except StoreError as error:
        copy.unlink(missing_ok=True)
        if error.cause not in (Cause.DAMAGED, Cause.OTHER):
            raise
    aside = folder / time.strftime("damaged-%Y%m%dT%H%M%SZ", time.gmtime())
    aside.mkdir()
    for suffix in ("-wal", "-shm"):
        with suppress(FileNotFoundError):
            (folder / (FILE_NAME + suffix)).rename(aside / (FILE_NAME + suffix))
    path.rename(aside / FILE_NAME)
    if incomplete is not None:
        copy.rename(path)
    return Salvaged(aside, incomplete)


def finish(folder: Path) -> None:
    """Put a copy in place that was finished, if the store had just been moved aside when the daemon died."""
    if (folder / _COPY_NAME).exists() and not (folder / FILE_NAME).exists():
        (folder / _COPY_NAME).rename(folder / FILE_NAME)


def verify(db: Database, *, whole: bool) -> None:
    """Raises if a page is damaged. Unless `whole`, only the small tables are read, which have the indexes."""
    checks = ["quick_check(1)"] if whole else [f"quick_check({table})" for table in _SMALL_TABLES]
    if any(db.value(f"PRAGMA {check}") != "ok" for check in checks):
        raise StoreError(db.path, Cause.DAMAGED)


def was_emptied(folder: Path) -> bool:
    """Whether a store that has held records has been cut to nothing, which SQLite would take for a new one."""
    path = folder / FILE_NAME
    left = status.read_file(folder, running=False) if path.exists() and not path.stat().st_size else None
    return bool(left and left.journal_end)


def _copy(path: Path, copy: Path) -> list[str]:
    incomplete = set()
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as old, closing(sqlite3.connect(copy)) as new:
        # Without this, SQLite reads nothing of a file that is shorter than its header says.
        old.execute("PRAGMA writable_schema = ON")
        new.executescript(_PRAGMAS)
        parts = old.execute(
            "SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL ORDER BY name = 'sqlite_sequence'"
        ).fetchall()
        for kind, table, sql in parts:
            if table == "sqlite_sequence":
                new.execute("DELETE FROM sqlite_sequence")
            else:
                new.execute(sql)
            if kind == "table":
                for rows in _Table(old, table, "WITHOUT ROWID" in sql).rows():
                    if rows:
                        new.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
                    else:
                        incomplete.add(table)
        with suppress(sqlite3.DatabaseError):
            # A series that is lost from its table is still named in the index. Its settings come with the next start.
            named = old.execute("SELECT id, target, kind, direction FROM series INDEXED BY sqlite_autoindex_series_1")
            columns = "id, target, kind, direction, interval, labels, details"
            new.executemany(f"INSERT OR IGNORE INTO series ({columns}) VALUES (?, ?, ?, ?, 1, '{{}}', '{{}}')", named)
        new.commit()
        (version,) = old.execute("PRAGMA user_version").fetchone()
        new.executescript(f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {version}; {_MEND}")
    with copy.open("rb") as file:
        os.fsync(file.fileno())
    return sorted(incomplete)


class _Table:
    """A table is read by its key, with no index, so a damaged page costs only the rows that are in or under it."""

    def __init__(self, db: sqlite3.Connection, name: str, without_rowid: bool) -> None:
        columns = db.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", (name,)).fetchall()
        self._db, self._name = db, name
        self._key = [column for (column,) in columns] if without_rowid else ["rowid"]

    def rows(self) -> Iterator[list[Any]]:
        """Its readable rows, a few at a time and some of them twice. An empty list stands for each damaged stretch."""
        start = -1
        while (last := (yield from self._scan((start,), ">"))) is not None:
            yield []
            # Leap ever further to find sound ground, and work back from there towards the damage.
            leaps = (last[0] + math.ceil(1.1**power) for power in range(440)) if isinstance(last[0], int) else ()
            start = next((leap for leap in leaps if self._fetch((leap,), ">", 1) is not None), _LAST_KEY)
            yield from self._scan((start + 1,), "<")
            if start >= _LAST_KEY:
                return

    def _scan(self, key: tuple[Any, ...], way: str) -> Generator[list[Any], None, tuple[Any, ...] | None]:
        """Yields the rows beyond `key`, one way. Returns the last key before any damage, or None at the end."""
        width = len(self._key)
        for count in (_ROWS_AT_ONCE, 1):
            while rows := self._fetch(key, way, count):
                if rows[-1][:width] == key:
                    break
                key = rows[-1][:width]
                yield [row[width:] for row in rows]
            if rows == []:
                return None
        return key

    def _fetch(self, start: tuple[Any, ...], way: str, count: int) -> list[Any] | None:
        order = ", ".join(column + " DESC" * (way == "<") for column in self._key)
        where = f"({', '.join(self._key[: len(start)])}) {way} ({', '.join('?' * len(start))})"
        query = f"SELECT {', '.join(self._key)}, * FROM {self._name} NOT INDEXED WHERE {where} ORDER BY {order}"
        try:
            return self._db.execute(f"{query} LIMIT {count}", start).fetchall()
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF != sqlite3.SQLITE_CORRUPT:
                raise
            return None

"""One connection to the store, with failures put in an operator's terms."""

import enum
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

from delaycast.errors import DelaycastError

FILE_NAME = "delaycast.db"
VERSION = 2
APPLICATION_ID = 0x444C4359
IN_LIST = "IN (SELECT value FROM json_each(?))"
"""SQL whose parameter is a JSON list."""


class Cause(enum.Enum):
    FULL = "the disk is full; free some space or lower store.max_size"
    FAILING = "the disk failed a read or a write; it may be full, over quota or faulty"
    READ_ONLY = "it is read-only to this user; check the folder's owner, its mode and its mount"
    CLOSED = "it cannot be opened: the folder is read-only or closed to this user, or the disk is full"
    LOCKED = "another program holds its write lock"
    DAMAGED = "it is damaged; start or restart its daemon, which salvages what it can"
    NEWER = "a newer version of delaycast wrote it; upgrade"
    OLDER = "an older version of delaycast wrote it"
    UPGRADING = "it is migrated as soon as the installer has finished"
    FOREIGN = "it is some other program's database"
    EMPTY = "it is still empty"
    OTHER = "SQLite failed"


_CAUSES = {
    sqlite3.SQLITE_FULL: Cause.FULL,
    sqlite3.SQLITE_IOERR: Cause.FAILING,
    sqlite3.SQLITE_READONLY: Cause.READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: Cause.CLOSED,
    sqlite3.SQLITE_BUSY: Cause.LOCKED,
    sqlite3.SQLITE_CORRUPT: Cause.DAMAGED,
    sqlite3.SQLITE_NOTADB: Cause.DAMAGED,
}


class StoreError(DelaycastError):
    def __init__(self, path: Path, cause: Cause, explanation: str = "") -> None:
        super().__init__(f"cannot use the store {path}: {explanation or cause.value}")
        self.cause, self.expected = cause, cause is Cause.UPGRADING

    @property
    def for_lack_of_space(self) -> bool:
        """SQLite reports a full disk in any of these ways."""
        return self.cause in (Cause.FULL, Cause.FAILING, Cause.CLOSED)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        cause = _CAUSES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, Cause.OTHER)
        raise StoreError(path, cause, str(error) * (cause is Cause.OTHER)) from None


def schema() -> list[str]:
    return Path(__file__).with_name("schema.sql").read_text().split(";\n")


class Database:
    """Use each from one thread at a time. Its SQL keeps to what SQLite 3.34 has, so no RETURNING."""

    def __init__(self, folder: Path, *, write: bool = False, patience: float = 10.0, oldest: int = VERSION) -> None:
        """A writer makes the store if there is none. A store of a format before `oldest` is refused untouched."""
        self.folder = folder.absolute()
        self.path = self.folder / FILE_NAME
        self._writer, self._patience = write, patience
        with explained(self.path):
            uri = f"{self.path.as_uri()}?mode={'rwc' if write else 'ro'}"
            self._db = sqlite3.connect(uri, uri=True, timeout=patience, isolation_level=None, check_same_thread=False)
            try:
                self._prepare(oldest)
            except BaseException:
                self._db.close()
                raise

    def _prepare(self, oldest: int) -> None:
        application, version, tables = self._db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and application != APPLICATION_ID:
            raise StoreError(self.path, Cause.FOREIGN)
        if version > VERSION:
            why = f"a newer version of delaycast wrote it (format {version}, and this one reads {VERSION}); upgrade"
            raise StoreError(self.path, Cause.NEWER, why)
        if tables and version < oldest:
            raise StoreError(self.path, Cause.OLDER)
        if not self._writer:
            if not tables:
                raise StoreError(self.path, Cause.EMPTY)
            return
        if not tables:
            self._db.executescript("PRAGMA auto_vacuum = INCREMENTAL")
        self._db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 33554432;"
            "PRAGMA secure_delete = OFF; PRAGMA cache_size = -512"
        )
        if not tables:
            with self.transaction(write=True):
                # Asked again under the lock, since an import and a daemon may both have found the store empty.
                if not self.value("PRAGMA user_version"):
                    for statement in schema():
                        self._db.execute(statement)
                    self._db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                    self.mark_current()

    def mark_current(self) -> None:
        """Set the format, and give the store a mark by which its status file knows it."""
        self.rows(f"PRAGMA user_version = {VERSION}")
        self.put("mark", os.urandom(8).hex())

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """All or nothing, on one view of the store. Keep it short: a writer blocks others and a reader pins the WAL."""
        with explained(self.path):
            if self._db.in_transaction:
                yield self._db
                return
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self._db:
                yield self._db

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        with explained(self.path):
            return self._db.execute(sql, parameters).fetchall()

    def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *parameters)]

    def get(self, key: str) -> Any:
        return self.value("SELECT value FROM state WHERE key = ?", key)

    def put(self, key: str, value: object) -> None:
        self.rows("INSERT INTO state VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET value = ?2", key, value)

    def shrink(self, pages: int) -> None:
        """Give up to this many free pages back to the file system."""
        with explained(self.path):
            self._db.executescript(f"PRAGMA incremental_vacuum({pages})")

    def copy_to(self, folder: Path) -> None:
        with explained(folder / FILE_NAME), closing(sqlite3.connect(folder / FILE_NAME)) as copy:
            self._db.backup(copy)

    def empty_wal(self) -> bool:
        """False if a reader is in the way."""
        return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")

    @property
    def file_bytes(self) -> int:
        return int(self.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"))

    @property
    def wal_bytes(self) -> int:
        wal = self.path.with_name(f"{FILE_NAME}-wal")
        return wal.stat().st_size if wal.exists() else 0

    def give_way(self) -> None:
        """Call between the transactions of a long job. SQLite has no queue, so the daemon would never get its turn."""
        time.sleep(0.02)

    def close(self) -> None:
        if not self._writer:
            self._db.close()
            return
        # The last writer to close would delete the -wal and -shm files, and without them a user who cannot write
        # to the folder cannot read the store. A read-only connection that outlasts the writer prevents that.
        try:
            with closing(Database(self.folder, patience=self._patience, oldest=1)):
                self._db.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)")
                self._db.close()
        except (StoreError, sqlite3.Error):
            self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

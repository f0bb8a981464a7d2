"""One connection to the store, with failures put in an operator's terms."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

from delaycast.errors import DelaycastError

FILE_NAME = "delaycast.db"
VERSION = 1
_APPLICATION_ID = 0x444C4359
_READ_ONLY = "it is read-only to this user; check the folder's owner, its mode and its mount"
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_CAUSES = {
    sqlite3.SQLITE_FULL: "the disk is full; free some space or lower store.max_size",
    sqlite3.SQLITE_IOERR: "the disk failed a read or a write; it may be full, over quota or faulty",
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened: the folder is read-only or closed to this user, or the disk is full",
    sqlite3.SQLITE_BUSY: "another program holds its write lock",
} | dict.fromkeys(_DAMAGED, "it is damaged")


class StoreError(DelaycastError):
    def __init__(self, path: Path, cause: str, *, damaged: bool = False) -> None:
        super().__init__(f"cannot use the store {path}: {cause}")
        self.damaged = damaged


class Database:
    """Use each from one thread at a time."""

    def __init__(self, folder: Path, *, write: bool = False, patience: float = 10.0) -> None:
        self.folder = folder.absolute()
        self.path = self.folder / FILE_NAME
        self._writer = write
        with self._explained():
            uri = f"{self.path.as_uri()}?mode={'rwc' if write else 'ro'}"
            self._db = sqlite3.connect(uri, uri=True, timeout=patience, isolation_level=None, check_same_thread=False)
            try:
                self._prepare()
            except BaseException:
                self._db.close()
                raise

    def _prepare(self) -> None:
        application, version, tables = self._db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if version > VERSION:
            cause = f"a newer version of delaycast wrote it (format {version}, and this one reads {VERSION}); upgrade"
            raise StoreError(self.path, cause)
        if tables and application != _APPLICATION_ID:
            raise StoreError(self.path, "it is some other program's database")
        if not self._writer:
            if not tables:
                raise StoreError(self.path, "it is still empty")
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
                    for statement in Path(__file__).with_name("schema.sql").read_text().split(";\n"):
                        self._db.execute(statement)
                    self._db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                    self._db.execute(f"PRAGMA user_version = {VERSION}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            raise StoreError(self.path, _CAUSES.get(code, str(error)), damaged=code in _DAMAGED) from None

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """All or nothing, on one view of the store. Keep it short: a writer blocks others and a reader pins the WAL."""
        with self._explained():
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self._db:
                yield self._db

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        with self._explained():
            return self._db.execute(sql, parameters).fetchall()

    def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def get(self, key: str) -> Any:
        return self.value("SELECT value FROM state WHERE key = ?", key)

    def put(self, key: str, value: object) -> None:
        self.rows("INSERT INTO state VALUES (?, ?) ON CONFLICT DO UPDATE SET value = excluded.value", key, value)

    def shrink(self, pages: int) -> None:
        """Give up to this many free pages back to the file system."""
        with self._explained():
            self._db.executescript(f"PRAGMA incremental_vacuum({pages})")

    def close(self) -> None:
        if not self._writer:
            self._db.close()
            return
        # The last writer to close would delete the -wal and -shm files, and without them a user who cannot write
        # to the folder cannot read the store. A read-only connection that outlasts the writer prevents that.
        try:
            with closing(Database(self.folder)):
                self._db.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)")
                self._db.close()
        except (StoreError, sqlite3.Error):
            self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def exists(folder: Path) -> bool:
    return os.access(folder / FILE_NAME, os.F_OK)


def make_folder(folder: Path) -> None:
    """Create the folder if need be. Raises unless this user can write to it and to the store in it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(folder / FILE_NAME, f"its folder cannot be made: {error.strerror}") from None
    if not os.access(folder, os.W_OK) or (exists(folder) and not os.access(folder / FILE_NAME, os.W_OK)):
        raise StoreError(folder / FILE_NAME, _READ_ONLY)


def set_aside(folder: Path) -> Path:
    """Move a damaged store, whole, to a new folder inside its own."""
    aside = folder / time.strftime("damaged-%Y%m%dT%H%M%SZ", time.gmtime())
    aside.mkdir()
    for suffix in ("-wal", "-shm", ""):
        if (file := folder / (FILE_NAME + suffix)).exists():
            file.rename(aside / file.name)
    return aside

"""The daemon's hold on its store: opening it, and noticing when it is damaged, deleted or replaced."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from delaycast.runtime.faults import Faults
from delaycast.store import age, chunks, journal, salvage
from delaycast.store.database import FILE_NAME, Cause, Database, StoreError
from delaycast.store.folder import Lock, Reserve, inode, make_folder
from delaycast.store.opening import open_store

MISHAP_SECONDS = 900.0
"""How long something that has happened to the store, and is over, stands as a fault."""
_PATIENCE = 0.2
_SMALL_WAL_BYTES = 500_000


class Connection:
    """Only the storing thread uses it, except for `reading`, `scrub`, `end` and `generation`."""

    def __init__(self, folder: Path, faults: Faults) -> None:
        """Takes the folder's lock."""
        self.folder, self._faults = folder, faults
        self._lock = self._take_folder()
        self.reserve = Reserve(folder)
        self._db: Database | None = None
        self._inode: int | None = None
        self._damaged, self._salvaged_at = False, -math.inf
        self.age, self.mark = age.AgeClock(0), ""
        self.end = self.generation = 0

    def _take_folder(self) -> Lock:
        make_folder(self.folder)
        # A command that is migrating the store holds the lock for a moment.
        for _ in range(10):
            if lock := Lock.if_free(self.folder, "daemon"):
                return lock
            time.sleep(0.05)
        return Lock(self.folder, "daemon")

    def open(self) -> Database:
        """The store as it now is on the disk."""
        if self._inode and inode(self.folder / FILE_NAME) != self._inode:
            self._let_go()
            why = "it was deleted or replaced while the daemon ran, so storing goes on in a new one"
            self._faults.report("the store", why, seconds=MISHAP_SECONDS)
        if not self._lock.in_place:
            old, self._lock = self._lock, self._take_folder()
            old.close()
        if not self._db and not self._damaged:
            try:
                self._connect()
            except StoreError as error:
                if error.cause is not Cause.DAMAGED:
                    raise
                self._damaged = True
        if self._damaged:
            self._salvage()
            chunks.adopt_orphans(self._connect(), self.age.now())
        assert self._db
        return self._db

    def _connect(self) -> Database:
        salvage.finish(self.folder)
        if salvage.was_emptied(self.folder):
            raise StoreError(self.folder / FILE_NAME, Cause.DAMAGED)
        try:
            db = open_store(self.folder, write=True, patience=_PATIENCE, as_daemon=True)
        except StoreError as error:
            if not error.for_lack_of_space:
                raise
            with self.reserve.released():
                db = open_store(self.folder, write=True, patience=_PATIENCE, as_daemon=True)
        try:
            if not self._inode:
                salvage.verify(db, whole=False)
                self.age, self.end = age.AgeClock(age.saved(db)), journal.end(db)
                self.mark = str(db.get("mark"))
                self._inode, self.generation = inode(db.path), self.generation + 1
        except BaseException:
            db.close()
            raise
        self._db = db
        return db

    def _salvage(self) -> None:
        if time.monotonic() - self._salvaged_at < MISHAP_SECONDS:
            raise StoreError(self.folder / FILE_NAME, Cause.DAMAGED, "it is damaged again; the disk may be failing")
        self._let_go()
        with Lock(self.folder, "import"):
            aside, incomplete = salvage.salvage(self.folder)
        self._damaged, self._salvaged_at = False, time.monotonic()
        if incomplete is None:
            outcome = "a new one started; restore a backup, or try sqlite3's .recover"
        else:
            lost = f"all but some rows of {', '.join(incomplete)}" if incomplete else "all of it"
            outcome = f"{lost} salvaged into a new one"
        why = f"it was damaged, so it has been moved to {aside} and {outcome}"
        self._faults.report("the store", why, seconds=MISHAP_SECONDS)

    def _let_go(self) -> None:
        self._disconnect()
        self._inode, self.end = None, 0

    def _disconnect(self) -> None:
        db, self._db = self._db, None
        if db:
            db.close()

    @contextmanager
    def writing(self) -> Iterator[Database]:
        try:
            yield (db := self.open())
            self.reserve.keep(db.wal_bytes)
        except StoreError as error:
            if error.for_lack_of_space and self._db and self._db.wal_bytes > _SMALL_WAL_BYTES:
                # Later, the reserve might no longer be enough for this, and until it is done nothing can be deleted.
                with self.reserve.released(), suppress(StoreError):
                    self._db.empty_wal()
            self._damaged |= error.cause is Cause.DAMAGED
            if error.cause is Cause.READ_ONLY:
                self._disconnect()  # a connection that began read-only stays so
            raise

    @contextmanager
    def reading(self) -> Iterator[Database]:
        """A connection of the calling thread's own."""
        read = self._inode
        try:
            with Database(self.folder, patience=_PATIENCE) as db:
                yield db
        except StoreError as error:
            self._damaged |= error.cause is Cause.DAMAGED and read is not None and read == self._inode
            raise

    def scrub(self) -> None:
        """Read every page, since storing alone may never meet the damage that readers do. The writer then salvages."""
        with suppress(StoreError), self.reading() as db:
            salvage.verify(db, whole=True)

    def close(self) -> None:
        self._disconnect()
        self._lock.close()

"""Opening a store of any released format."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from delaycast.store.database import FILE_NAME, VERSION, Cause, Database, StoreError
from delaycast.store.folder import Lock, daemon_running, has_store, upgrade_pending, writable


def open_store(folder: Path, *, write: bool = False, patience: float = 10.0, as_daemon: bool = False) -> Database:
    """An older format is migrated first or, where that must not be done, refused with what to do."""
    try:
        return Database(folder, write=write, patience=patience)
    except StoreError as error:
        if error.cause is not Cause.OLDER:
            raise
    from delaycast.store import format1

    def refusal(why: str) -> StoreError:
        return StoreError(folder / FILE_NAME, Cause.OLDER, f"{Cause.OLDER.value}, and {why}")

    if os.statvfs(folder).f_flag & os.ST_RDONLY:
        raise refusal("it cannot be migrated on a read-only mount; copy its folder to a writable one")
    if not writable(folder):
        raise refusal(
            f"this user may not migrate it; restart its daemon, or run: sudo delaycast status --state-dir {folder}"
        )
    if upgrade_pending(folder):
        raise StoreError(folder / FILE_NAME, Cause.UPGRADING)
    with ExitStack() as stack:
        # These keep out an older daemon and an older import, and make two commands that would migrate take turns.
        stack.enter_context(Lock(folder, "import", wait=not as_daemon))
        db = stack.enter_context(Database(folder, write=True, patience=patience, oldest=1))
        if db.value("PRAGMA user_version") < VERSION:
            if not as_daemon:
                if daemon_running(folder):
                    fix = "restart that with this version, which migrates it or logs why it cannot, such as a full disk"
                    raise refusal(f"a daemon is still running on it; {fix}")
                stack.enter_context(Lock(folder, "daemon"))
            with db.transaction(write=True):
                format1.migrate(db)
    return Database(folder, write=write, patience=patience)


@contextmanager
def open_untouched(folder: Path) -> Iterator[Database]:
    """For reading only. A temporary store stands in for one that would first have to be made or migrated."""
    from tempfile import TemporaryDirectory

    with ExitStack() as stack:
        try:
            db = stack.enter_context(Database(folder, oldest=1)) if has_store(folder) else None
        except StoreError as error:
            if error.cause is not Cause.EMPTY:
                raise
            db = None
        if db is None or db.value("PRAGMA user_version") < VERSION:
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix="delaycast-")))
            if db:
                db.copy_to(scratch)
            db = stack.enter_context(open_store(scratch, write=True))
        yield db

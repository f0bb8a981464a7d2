"""Locks on a state folder. The kernel frees them when their process dies, however it dies."""

import fcntl
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from delaycast.errors import DelaycastError
from delaycast.store.database import StoreError

_FLOCK = struct.Struct("hhqqi4x")
_WHOLE_FILE = _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)


@contextmanager
def hold(folder: Path, role: str, *, wait: bool = False) -> Iterator[None]:
    """Be the folder's only `role`."""
    path = folder / f"{role}.lock"
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o644)
    except OSError as error:
        raise StoreError(path, error.strerror or "it cannot be locked") from None
    try:
        if os.geteuid() == 0:
            # As SQLite does with its files: what root leaves here must not shut out the folder's owner.
            with suppress(OSError):
                os.fchown(descriptor, folder.stat().st_uid, folder.stat().st_gid)
        try:
            fcntl.fcntl(descriptor, fcntl.F_OFD_SETLKW if wait else fcntl.F_OFD_SETLK, _WHOLE_FILE)
        except (BlockingIOError, PermissionError):
            fix = "stop it, or give this one its own folder with --state-dir"
            raise DelaycastError(f"another {role} is already running on {folder}; {fix}") from None
        yield
    finally:
        os.close(descriptor)


def daemon_running(folder: Path) -> bool:
    """Asks without taking the lock, so it can never turn a starting daemon away."""
    try:
        with (folder / "daemon.lock").open("rb") as file:
            return bool(_FLOCK.unpack(fcntl.fcntl(file, fcntl.F_OFD_GETLK, _WHOLE_FILE))[0] != fcntl.F_UNLCK)
    except OSError:
        return False

"""The state folder: making it, locking it, and keeping room in it for deleting."""

import errno
import fcntl
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from delaycast.store.database import FILE_NAME, Cause, StoreError

_FLOCK = struct.Struct("hhqqi4x")
_WHOLE_FILE = _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)
_LEAST_RESERVE, _MOST_RESERVE = 2 << 20, 128 << 20
_JSON_ROOM = 32_768


def has_store(folder: Path) -> bool:
    return os.access(folder / FILE_NAME, os.F_OK)


def writable(folder: Path) -> bool:
    return os.access(folder, os.W_OK) and (not has_store(folder) or os.access(folder / FILE_NAME, os.W_OK))


def make_folder(folder: Path) -> None:
    """Create the folder if need be. Raises unless this user can write to it and to the store in it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(folder / FILE_NAME, Cause.READ_ONLY, f"its folder cannot be made: {error.strerror}") from None
    if not writable(folder):
        raise StoreError(folder / FILE_NAME, Cause.READ_ONLY)


def open_file(path: Path, mode: int = 0o644) -> int:
    """A descriptor for reading and writing. As with SQLite's files, what root makes belongs to the folder's owner."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, mode)
    if os.geteuid() == 0:
        with suppress(OSError):
            owner = path.parent.stat()
            os.fchown(descriptor, owner.st_uid, owner.st_gid)
    return descriptor


def replace_file(path: Path, json_text: str, mode: int = 0o644) -> None:
    """All or nothing, even on a full disk: the text is padded, and the old file's space is kept for the next time."""
    spare, old, text = path.with_suffix(".spare"), path.with_suffix(".old"), json_text.encode()

    def fill_spare() -> None:
        with os.fdopen(open_file(spare, mode), "r+b", buffering=0) as file:
            if (written := file.write(text.ljust(len(text) + _JSON_ROOM))) < len(text):
                raise OSError(errno.ENOSPC, f"the disk is too full for {path}")
            file.truncate(written)
            os.fsync(file.fileno())

    fill_spare()
    with suppress(OSError):
        old.unlink(missing_ok=True)
        old.hardlink_to(path)
    spare.replace(path)
    with suppress(OSError):
        if old.exists():
            old.replace(spare)
        else:
            fill_spare()


def inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except (FileNotFoundError, NotADirectoryError):
        return None


class Lock:
    """Being the folder's only `daemon`, or its only `import`. The kernel frees it however its process dies."""

    def __init__(self, folder: Path, role: str, *, wait: bool = False) -> None:
        self._path = folder / f"{role}.lock"
        try:
            self._descriptor = open_file(self._path)
        except OSError as error:
            raise StoreError(self._path, Cause.READ_ONLY, error.strerror or "it cannot be locked") from None
        try:
            fcntl.fcntl(self._descriptor, fcntl.F_OFD_SETLKW if wait else fcntl.F_OFD_SETLK, _WHOLE_FILE)
        except (BlockingIOError, PermissionError):
            self.close()
            fix = "stop it, or give this one its own folder with --state-dir"
            raise StoreError(folder, Cause.LOCKED, f"another {role} is already running on it; {fix}") from None

    @classmethod
    def if_free(cls, folder: Path, role: str) -> Self | None:
        with suppress(StoreError):
            return cls(folder, role)
        return None

    @property
    def in_place(self) -> bool:
        """False once its file has been deleted, after which it keeps nobody out."""
        return inode(self._path) == os.fstat(self._descriptor).st_ino

    def close(self) -> None:
        os.close(self._descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def daemon_running(folder: Path) -> bool:
    """Asks without taking the lock, so it can never turn a starting daemon away."""
    try:
        with (folder / "daemon.lock").open("rb") as file:
            return bool(_FLOCK.unpack(fcntl.fcntl(file, fcntl.F_OFD_GETLK, _WHOLE_FILE))[0] != fcntl.F_UNLCK)
    except OSError:
        return False


def upgrade_pending(folder: Path) -> bool:
    """Whether the installer may still put the previous version back. Until then it holds flock(1) on the folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False


class Reserve:
    """A file that only takes up space. To delete anything, SQLite first needs room for all that its WAL holds."""

    def __init__(self, folder: Path) -> None:
        self._path, self._wanted = folder / "reserve", _LEAST_RESERVE

    def keep(self, wal_bytes: int = 0, had: int = 0) -> None:
        """Take the space. Beyond what it `had`, it leaves as much free as it holds, or nothing could be stored."""
        self._wanted = max(self._wanted, min(_LEAST_RESERVE + (wal_bytes >> 20 << 20), _MOST_RESERVE))
        with suppress(OSError), os.fdopen(open_file(self._path), "rb") as file:
            held, disk = os.fstat(file.fileno()).st_size, os.fstatvfs(file.fileno())
            room = held + disk.f_bavail * disk.f_frsize
            if (size := max(min(self._wanted, room // 2), min(had, room))) > held:
                os.posix_fallocate(file.fileno(), 0, size)

    @contextmanager
    def released(self, *, partly: bool = False) -> Iterator[None]:
        """If `partly`, enough stays for deleting."""
        had = 0
        with suppress(OSError):
            had = self._path.stat().st_size
            os.truncate(self._path, min(had, _LEAST_RESERVE // 2) * partly)
        try:
            yield
        finally:
            self.keep(had=had)

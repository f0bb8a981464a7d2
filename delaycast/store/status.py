"""How things stand, which is all that `predict` and `status` need.

The daemon rewrites a file beside the store about once a second, in place. That costs the disk almost nothing, and works
while the store is locked or the disk is full. The store gets a copy now and then, for backups.
"""

import json
import os
import struct
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.records import LATEST, Latest
from delaycast.series import Model, Phases, Problem, Series
from delaycast.store import catalog, journal, layouts
from delaycast.store.database import Database
from delaycast.store.folder import daemon_running, open_file

FIRST_UNSTORED_ID = 1 << 31
"""A series that the store has not taken yet goes by a number from here up."""
_FILE_NAME = "status"
_HEAD = struct.Struct("<III")
"""The checksum of what follows it, and the sizes of the JSON and of the records."""
_ROOM = 16_384
_SILENT_SECONDS = 30


class Notes(NamedTuple):
    """What the daemon says of itself."""

    probe: str = ""
    model: Model = "auto"
    timezone: str | None = None
    retention: float = 0
    max_size: int = 0
    faults: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()
    shard: str = ""
    """I/N, if it is one."""
    phases: tuple[Phases, ...] = ()


class Status(NamedTuple):
    notes: Notes
    latest: NDArray[Latest]
    """A record for each series that the daemon watches, or watched when it last ran."""
    unstored: tuple[Series, ...] = ()
    mark: str = ""
    """The store's, and below it the end of its journal then. They tell when a backup has taken its place."""
    journal_end: int = 0

    def is_of(self, db: Database) -> bool:
        return journal.reaches(db, self.mark, self.journal_end)


def _notes(fields: dict[str, Any]) -> Notes:
    problems = fields.get("problems")
    fields["problems"] = tuple(map(Problem._make, problems)) if isinstance(problems, list) else ()
    fields["phases"] = tuple(map(Phases._make, fields.get("phases", ())))
    return Notes(**{name: fields[name] for name in fields.keys() & Notes._fields})


def write_file(folder: Path, status: Status) -> None:
    unstored = [(*catalog.to_row(series), series.id) for series in status.unstored]
    about = {"layout": layouts.describe(LATEST), "unstored": unstored, "mark": status.mark, "end": status.journal_end}
    text = json.dumps(status.notes._asdict() | about | {"written": time.monotonic()}).encode()
    records = status.latest.view(np.uint8).data
    head = _HEAD.pack(zlib.crc32(records, zlib.crc32(text)), len(text), len(records))
    with os.fdopen(open_file(folder / _FILE_NAME), "rb") as file:
        size = len(head) + len(text) + len(records)
        if os.fstat(file.fileno()).st_size < size + _ROOM:
            # Room for the faults that a full disk will bring.
            with suppress(OSError):
                os.posix_fallocate(file.fileno(), 0, size + 2 * _ROOM)
        if os.pwritev(file.fileno(), [head, text, records], 0) < size:
            raise OSError(f"the disk is too full for {folder / _FILE_NAME}")


def take_over_file(folder: Path) -> Status | None:
    """What the last daemon left. Its faults are taken out, so that they do not pass for the new one's."""
    if left := read_file(folder, running=False):
        with suppress(OSError):
            write_file(folder, left._replace(notes=left.notes._replace(faults=(), problems=())))
    return left


def read_file(folder: Path, *, running: bool) -> Status | None:
    """`running` is whether a daemon is."""
    for _ in range(20 if running else 1):
        try:
            data = memoryview((folder / _FILE_NAME).read_bytes())
            checksum, text, records = _HEAD.unpack_from(data)
        except (OSError, struct.error):
            return None
        data = data[_HEAD.size :][: text + records]
        if text and zlib.crc32(data) == checksum:
            fields = json.loads(bytes(data[:text]))
            if running and time.monotonic() - fields["written"] > _SILENT_SECONDS:
                fields["faults"].append("the daemon has stopped reporting; it is suspended, or its disk has hung")
            latest = layouts.conform(np.frombuffer(data[text:], layouts.parse(fields["layout"])), LATEST)
            unstored = tuple(catalog.from_row(*row) for row in fields["unstored"])
            return Status(_notes(fields), latest, unstored, fields["mark"], fields["end"])
        time.sleep(0.01 * running)  # it is being rewritten
    return None


def save(db: Database, status: Status) -> None:
    with db.transaction(write=True):
        db.put("notes", json.dumps(status.notes._asdict()))
        db.put("latest", status.latest.compress(status.latest["series"] < FIRST_UNSTORED_ID).tobytes())
        db.put("latest layout", layouts.register(db, LATEST))


def saved(db: Database) -> Status:
    with db.transaction():
        name, notes = db.get("latest layout"), _notes(json.loads(db.get("notes") or "{}"))
        return Status(notes, layouts.read(db, name, db.get("latest"), LATEST) if name else np.zeros(0, LATEST))


def current(db: Database) -> Status:
    status = read_file(db.folder, running=(running := daemon_running(db.folder)))
    return status if status and (running or status.is_of(db)) else saved(db)

"""Records that a stopping daemon could not store. They wait in a file for the next one."""

import json
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.errors import DelaycastError
from delaycast.records import Ints
from delaycast.series import Series
from delaycast.store import catalog, journal, layouts
from delaycast.store.database import Database
from delaycast.store.folder import open_file


class Spill(NamedTuple):
    series: Mapping[int, Series]
    """By the keys that the records have in place of ids. One that the store had not taken has the id 0."""
    topics: Mapping[str, NDArray[Any]]
    mark: str
    """The store's, and below it the end of its journal then. They tell whether the ids still hold."""
    journal_end: int

    def register(self, db: Database) -> Ints:
        """For each key, its series' id, whatever its name is now. 0 if it has since been forgotten."""
        same_store = journal.reaches(db, self.mark, self.journal_end)
        known = {key: one.id for key, one in self.series.items() if one.id and same_store}
        kept = catalog.targets(db, known.values())
        others = {key: one._replace(id=0) for key, one in self.series.items() if key not in known}
        stored = catalog.stored_as(db, list(others.values()))
        found = catalog.register(db, [own or new for own, new in zip(stored, others.values(), strict=True)])
        ids = np.zeros(max(self.series, default=0) + 1, np.int64)
        ids[[*known, *others]] = [*(number * (number in kept) for number in known.values()), *(one.id for one in found)]
        return ids


def write(folder: Path, spill: Spill) -> Path:
    path = folder / f"unstored-{os.urandom(4).hex()}.npz"
    rows = {key: (*catalog.to_row(one), one.id) for key, one in spill.series.items()}
    about = np.frombuffer(json.dumps([rows, spill.mark, spill.journal_end]).encode(), np.uint8)
    draft = path.with_suffix(".part")
    try:
        with os.fdopen(open_file(draft), "wb") as file:
            np.savez_compressed(file, allow_pickle=False, about=about, **spill.topics)
            file.flush()
            os.fsync(file.fileno())
        return draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)


def waiting(folder: Path) -> list[Path]:
    return sorted(folder.glob("unstored-*.npz"), key=lambda path: path.stat().st_mtime)


def read(path: Path) -> Spill:
    try:
        with np.load(path) as file:
            rows, mark, end = json.loads(file["about"].tobytes())
            topics = {
                name: layouts.conform(file[name], dtype) for name, dtype in journal.TOPICS.items() if name in file
            }
            return Spill({int(key): catalog.from_row(*row) for key, row in rows.items()}, topics, mark, end)
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError):
        raise DelaycastError(f"{path} is damaged, so its samples cannot be stored; delete it") from None

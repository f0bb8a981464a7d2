"""Records that a stopping daemon could not store. They wait in a file for the next one."""

import json
import os
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Ints
from delaycast.errors import DelaycastError
from delaycast.incidents.incident import Incident
from delaycast.series import METRICS, Series
from delaycast.store import catalog, incidents, journal, layouts
from delaycast.store.database import Database
from delaycast.store.folder import open_file


class Spill(NamedTuple):
    series: Mapping[int, Series]
    """By the keys that the records have in place of ids. One that the store had not taken has the id 0."""
    topics: Mapping[str, NDArray[Any]]
    mark: str
    """The store's, and below it the end of its journal then. They tell whether the ids still hold."""
    journal_end: int
    incidents: Sequence[Incident] = ()
    """Their members' series have ids as `series` do."""

    @property
    def last_stamp(self) -> int:
        return max(
            (int(self.topics[name]["time"].max(initial=0)) for name in METRICS if name in self.topics), default=0
        )

    def incidents_in(self, db: Database) -> list[Incident]:
        """With the ids and names that their series have in this store. One that it never took keeps the id 0."""
        found, same_store = [], journal.reaches(db, self.mark, self.journal_end)
        for spilt in self.incidents:
            ids = {one.series.identity: one.series.id for one in spilt.members if same_store}
            incident = incidents.identified(db, spilt, ids)
            found.append(
                incidents.as_stored(db, incident) if all(one.series.id for one in incident.members) else incident
            )
        return [incident for incident in found if incident]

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


def _incident_row(incident: Incident) -> tuple[Any, ...]:
    members = [((*catalog.to_row(one.series), one.series.id), *incidents.member_row(one)) for one in incident.members]
    return *incident[:5], members, *incident[6:]


def _incident_from(row: list[Any]) -> Incident:
    members = tuple(incidents.member_from(catalog.from_row(*series), *rest) for series, *rest in row[5])
    return Incident._make((*row[:5], members, *row[6:]))


def write(folder: Path, spill: Spill) -> Path:
    path = folder / f"unstored-{os.urandom(4).hex()}.npz"
    rows = {key: (*catalog.to_row(one), one.id) for key, one in spill.series.items()}
    told = [_incident_row(incident) for incident in spill.incidents]
    about = np.frombuffer(json.dumps([rows, spill.mark, spill.journal_end, *told]).encode(), np.uint8)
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
            rows, mark, end, *told = json.loads(file["about"].tobytes())
            topics = {
                name: layouts.conform(file[name], dtype) for name, dtype in journal.TOPICS.items() if name in file
            }
            series = {int(key): catalog.from_row(*row) for key, row in rows.items()}
            return Spill(series, topics, mark, end, [_incident_from(row) for row in told])
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError):
        raise DelaycastError(f"{path} is damaged, so its samples cannot be stored; delete it") from None

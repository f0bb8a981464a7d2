"""The small record of how things stand, which is all that `predict` and `status` need."""

import json
from typing import NamedTuple

import numpy as np

from delaycast.records import LATEST, Model, Records
from delaycast.store.database import Database


class Notes(NamedTuple):
    """What the daemon says of itself. `problems` gives, by series id, why a series cannot be measured."""

    probe: str = ""
    model: Model = "auto"
    timezone: str | None = None
    retention: float = 0
    max_size: int = 0
    faults: tuple[str, ...] = ()
    problems: dict[str, str] | None = None

    def problem(self, series: int) -> str:
        return (self.problems or {}).get(str(series), "")

    def encode(self) -> str:
        return json.dumps(self._asdict())


def notes(db: Database) -> Notes:
    return Notes(**json.loads(db.get("notes") or "{}"))


def last_stamp(db: Database) -> int:
    """When a daemon last wrote, by its clock."""
    journalled = db.value("SELECT time FROM journal ORDER BY id DESC LIMIT 1")
    return int(journalled or db.value("SELECT created FROM batches WHERE journal_id ORDER BY id DESC LIMIT 1") or 0)


def records(db: Database) -> Records:
    """A LATEST record for each series that the daemon watches, or watched when it last ran."""
    return np.frombuffer(db.get("latest") or b"", LATEST)

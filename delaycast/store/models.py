"""Each series' saved model."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from delaycast.records import CHECKPOINT, Models
from delaycast.store import layouts
from delaycast.store.database import IN_LIST, Database

_NAME_BYTES = 4
_AT_ONCE = 256


def save(db: Database, models: Models, *, seeding: bool = False) -> None:
    """The daemon's checkpoints keep their hands off a model that an import is `seeding`, until it has been taken."""
    with db.transaction(write=True) as sql:
        name = bytes.fromhex(layouts.register(db, models.states.dtype, models.signature))
        states = models.states.view(np.uint8).reshape(len(models.states), models.states.itemsize)
        sql.executemany(
            "INSERT OR REPLACE INTO models SELECT id, ?1, ?3, ?4, ?5 FROM series"
            " WHERE id = ?2 AND (?6 OR id NOT IN seeded)",
            (
                (*checkpoint, name + state.tobytes().rstrip(b"\0"), seeding)
                for checkpoint, state in zip(models.checkpoints.tolist(), states, strict=True)
            ),
        )
        if seeding:
            sql.executemany("INSERT OR IGNORE INTO seeded VALUES (?)", models.checkpoints[["series"]].tolist())


def load(db: Database, ids: Sequence[int], signature: str, dtype: np.dtype[np.void]) -> Iterator[Models]:
    """Those of these series' models that have this signature and all of these fields, a few at a time."""
    for start in range(0, len(ids), _AT_ONCE):
        alike = defaultdict(list)
        for *checkpoint, state in db.rows(
            f"SELECT time, series, actual, interval, state FROM models WHERE series {IN_LIST}",
            json.dumps(ids[start : start + _AT_ONCE]),
        ):
            alike[state[:_NAME_BYTES].hex()].append((tuple(checkpoint), state[_NAME_BYTES:]))
        for name, rows in alike.items():
            with suppress(ValueError):
                stored, stored_signature = layouts.look_up(db, name)
                if stored_signature == signature:
                    states = b"".join(state[: stored.itemsize].ljust(stored.itemsize, b"\0") for _, state in rows)
                    checkpoints = np.array([checkpoint for checkpoint, _ in rows], CHECKPOINT)
                    yield Models(
                        signature, checkpoints, layouts.conform(np.frombuffer(states, stored), dtype, strict=True)
                    )


def take_seeded(db: Database) -> list[int]:
    """The series whose models imports have seeded since the last call."""
    if not db.rows("SELECT 1 FROM seeded LIMIT 1"):
        return []
    with db.transaction(write=True):
        ids = db.column("SELECT series FROM seeded")
        db.rows("DELETE FROM seeded")
    return ids

"""Renaming targets, and forgetting them."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress

from delaycast.errors import DelaycastError
from delaycast.series import Series
from delaycast.store import catalog, chunks, rollup_tables
from delaycast.store.database import IN_LIST, Database


def rename(db: Database, names: Mapping[str, str]) -> None:
    """Give each old target its new name, or change nothing."""
    with db.transaction(write=True):
        for old, new in names.items():
            if catalog.named(db, new):
                fix = f"choose another name or, to give up its history, run `delaycast forget {new}`"
                raise DelaycastError(f"the store already has a target {new}; {fix}")
            db.rows("UPDATE series SET target = ? WHERE target = ?", new, old)
        catalog.note_change(db)


def remove(db: Database, ids: Sequence[int]) -> None:
    """Remove series and all but their samples, which nothing can reach any more, since ids are never used again."""
    with db.transaction(write=True):
        db.rows(f"DELETE FROM series WHERE id {IN_LIST}", json.dumps(ids))
        for table in ("models", "seeded", "events", "day_ahead", "imports"):
            db.rows(f"DELETE FROM {table} WHERE series {IN_LIST}", json.dumps(ids))
        rollup_tables.remove(db, ids)
        catalog.note_change(db)


def forget(db: Database, forgotten: Sequence[Series]) -> None:
    """Remove series, and then their samples, in short transactions."""
    for series in forgotten:
        remove(db, [series.id])
        db.give_way()
    for batch in chunks.batches(db):
        for series in forgotten:
            with suppress(chunks.UnreadableError):
                chunks.remove_series(db, batch, series.id)
        db.give_way()

"""Renaming targets, and forgetting them."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from delaycast.errors import DelaycastError
from delaycast.series import Series
from delaycast.store import catalog, chunks, incidents, rollup_tables
from delaycast.store.database import IN_LIST, Database, StoreError
from delaycast.store.folder import Reserve


def rename(db: Database, found: Sequence[Series], names: Mapping[str, str]) -> None:
    """Give each series the new name of its target, or change nothing."""
    renamed = [series._replace(target=names[series.target]) for series in found]
    with incidents.following(db, [series.id for series in found]):
        for new in renamed:
            if any(series.metric is new.metric for series in catalog.named(db, new.target)):
                fix = f"choose another name or, to give up its history, run `delaycast forget {new.target}`"
                raise DelaycastError(f"the store already has a target {new.target}; {fix}")
        for new in renamed:
            db.rows("UPDATE series SET target = ? WHERE id = ?", new.target, new.id)
        catalog.note_change(db)


def remove(db: Database, ids: Sequence[int]) -> None:
    """Remove series and all but their samples, which nothing can reach any more, since ids are never used again."""
    with incidents.following(db, ids):
        db.rows(f"DELETE FROM series WHERE id {IN_LIST}", json.dumps(ids))
        for table in ("models", "seeded", "events", "day_ahead", "imports", "coarse", "paths"):
            db.rows(f"DELETE FROM {table} WHERE series {IN_LIST}", json.dumps(ids))
        rollup_tables.remove(db, ids)
        catalog.note_change(db)


def forget(db: Database, forgotten: Sequence[Series]) -> None:
    """Remove series, and then their samples, in short transactions. On a full disk each borrows the reserve."""

    def step(work: Callable[..., None], *arguments: object) -> None:
        try:
            work(db, *arguments)
        except StoreError as error:
            if not error.for_lack_of_space:
                raise
            with Reserve(db.folder).released():
                db.empty_wal()
                work(db, *arguments)
                db.empty_wal()

    for series in forgotten:
        step(remove, [series.id])
        db.give_way()
    for batch in chunks.batches(db):
        for series in forgotten:
            with suppress(chunks.UnreadableError):
                step(chunks.remove_series, batch, series.id)
        db.give_way()

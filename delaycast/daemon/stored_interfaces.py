"""Telling a source what the store has of its interfaces, so that they keep their names and speeds."""

from pathlib import Path

from delaycast.series import Series
from delaycast.sources.interface import Stored
from delaycast.store import catalog, status
from delaycast.store.database import VERSION, Cause, Database, StoreError
from delaycast.store.folder import has_store

_PATIENCE = 0.2


def _is_local(series: Series) -> bool:
    return bool(series.direction) and "/" not in series.target


def recall(folder: Path, device: str) -> list[Stored] | None:
    """A `Recall`, once the folder is given. A store that awaits its migration is read as it is."""
    if not has_store(folder):
        return []
    try:
        with Database(folder, patience=_PATIENCE, oldest=1) as db:
            found = catalog.of_device(db, device) if device else list(filter(_is_local, catalog.everything(db)))
            imported = set()
            if db.value("PRAGMA user_version") == VERSION:
                imported = {series.id for series in found} & {series.id for series in catalog.imported(db)}
            if imported:
                imported.difference_update(status.saved(db).latest["series"].tolist())
            return [Stored(series, series.id not in imported) for series in found]
    except StoreError as error:
        return [] if error.cause is Cause.EMPTY else None

"""Giving a series a history, and a model that has learnt it, whether or not a daemon is running."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from delaycast import readers
from delaycast.config import Config
from delaycast.errors import DelaycastError
from delaycast.forecast.backtest import trained
from delaycast.forecast.grid import to_grid
from delaycast.records import SAMPLE, SECOND, Model, Records, Series, blank
from delaycast.store import catalog, database, imports, latest, lock
from delaycast.store.catalog import SavedModel
from delaycast.store.database import Database
from delaycast.store.history import History, in_order
from delaycast.units import format_size, unix_microseconds

_LEARNT_SAMPLES = 4000
_BYTES_A_SAMPLE = 12  # at most, packed: an imported sample has a time and a value, and no forecast


class Outcome(NamedTuple):
    added: int
    skipped: int
    seeded: bool
    retention: float


def seed(folder: Path, target: str, read: readers.Series, config: Config) -> Outcome:
    # For traffic, NaN is unknown, and an unknown sample is never stored.
    measured = np.flatnonzero((read.kind == "delay") | ~np.isnan(read.values))
    if not len(measured):
        raise DelaycastError("the file has no samples to import")
    samples = blank(len(measured), SAMPLE)
    samples["time"], samples["actual"] = read.times[measured] // 1000 * 1000, read.values[measured]
    # Made-up times differ from one import to the next, so such a file is known again by its values alone.
    digest = hashlib.sha256(samples["actual"].tobytes() + samples["time"].tobytes() * read.stamped).hexdigest()

    database.make_folder(folder)
    with lock.hold(folder, "import", wait=True), Database(folder, write=True) as db:
        notes = latest.notes(db)
        if not notes.retention:
            notes = notes._replace(model=config.forecast.model, **config.store.model_dump())
        if (size := len(samples) * _BYTES_A_SAMPLE) > notes.max_size / 2:
            raise DelaycastError(
                f"these samples may take {format_size(size)}, and retention would soon drop them from a store "
                f"limited to {format_size(notes.max_size)}; raise store.max_size, or import less"
            )
        wanted = Series(read.kind, target, (read.direction or "") * (read.kind == "traffic"), read.interval, {}, {})
        known = [series for series in catalog.named(db, target) if series[:3] == wanted[:3]]
        (series,) = known or catalog.register(db, [wanted])
        history = History(db, series.kind)
        repeated = not read.stamped and imports.already_taken(db, series.id, digest)
        new = samples[:0] if repeated else imports.new_samples(history, series, samples, read.interval)
        model = None
        if len(new):
            model = _model(db, history, series, new, read.interval, notes.model)
            imports.add(db, series.id, new, model, digest, unix_microseconds())
    return Outcome(len(new), len(samples) - len(new), model is not None, notes.retention)


def _model(
    db: Database, history: History, series: Series, new: Records, interval: float, name: Model
) -> SavedModel | None:
    """A model of the newest samples, stored and new together. None if the one in the store is the better guide."""
    saved = next(catalog.models(db, [series.id]), None)
    if saved and series.kind == "traffic" and not saved.suits(interval):
        return None
    new, later = new[-_LEARNT_SAMPLES:], 0
    parts = [new]
    for stored in history.stream(series.id, int(new["time"][-1] - _LEARNT_SAMPLES * interval * SECOND)):
        parts.append(stored)
        if (later := later + int((stored["time"] > new["time"][-1]).sum())) >= _LEARNT_SAMPLES:
            return None
    samples = in_order(parts)[-_LEARNT_SAMPLES:]
    values = to_grid(samples["time"], samples["actual"])[0] if series.kind == "traffic" else samples["actual"]
    (state,) = trained(values, series.kind, name).save(np.array([0]))
    last = samples[-1]
    return SavedModel(
        series.id, int(last["time"]), float(last["actual"]), series.interval if later else interval, state
    )

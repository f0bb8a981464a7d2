"""Giving a series a history, and a model that has learnt it, whether or not a daemon is running."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.config import Config
from delaycast.engine.rebuilding import LEARNT_SAMPLES, model_of
from delaycast.errors import DelaycastError, UsageError
from delaycast.readers import Recording
from delaycast.records import SAMPLE, SECOND, Models, Sample, alike_intervals, blank
from delaycast.series import Model, Series
from delaycast.store import catalog, imports, status
from delaycast.store.folder import Lock, make_folder
from delaycast.store.history import History, in_order
from delaycast.store.opening import open_store
from delaycast.units import format_age, format_size, format_time, unix_microseconds

_BYTES_A_SAMPLE = 12  # at most, packed: an imported sample has a time and a value, and no forecast
_CLOCK_SLACK = 60 * SECOND


class Seeded(NamedTuple):
    added: int
    skipped: int
    model: bool
    retention: float


def seed(folder: Path, target: str, read: Recording, config: Config) -> Seeded:
    samples, now = _samples(read), unix_microseconds()
    if (ahead := int(samples["time"][-1]) - now) > _CLOCK_SLACK:
        raise UsageError(
            f"the last sample is dated {format_time(now + ahead)}, which is {format_age(ahead / SECOND)} ahead of this "
            "machine's clock; if the file has local times, give their zone with --timezone"
        )
    # Made-up times differ from one import to the next, so such a file is known again by its values alone.
    digest = hashlib.sha256(samples["actual"].tobytes() + samples["time"].tobytes() * read.stamped).hexdigest()

    make_folder(folder)
    with open_store(folder, write=True) as db, Lock(folder, "import", wait=True):
        notes = status.current(db).notes
        if not notes.retention:
            notes = notes._replace(model=config.forecast.model, **config.store.model_dump())
        if (size := len(samples) * _BYTES_A_SAMPLE) > notes.max_size / 2:
            raise DelaycastError(
                f"these samples may take {format_size(size)}, and retention would soon drop them from a store "
                f"limited to {format_size(notes.max_size)}; raise store.max_size, or import less"
            )
        wanted = Series(
            read.metric, target, (read.direction or "") * bool(read.metric.directions), read.interval, {}, {}
        )
        series = catalog.stored_as(db, [wanted])[0] or catalog.register(db, [wanted])[0]
        history = History(db, series.metric)
        repeated = not read.stamped and imports.already_taken(db, series.id, digest)
        new = samples[:0] if repeated else imports.new_samples(history, series, samples, read.interval)
        model = None
        if len(new):
            model = _model(history, series, new, read.interval, notes.model)
            imports.add(db, series, new, model, digest, now, notes.retention)
    return Seeded(len(new), len(samples) - len(new), model is not None, notes.retention)


def _samples(read: Recording) -> NDArray[Sample]:
    """An unknown sample is never stored."""
    measured = np.flatnonzero(read.metric.counts_losses | ~np.isnan(read.values))
    if not len(measured):
        raise DelaycastError("the file has no samples to import")
    samples = blank(len(measured), SAMPLE)
    samples["time"], samples["actual"] = read.times[measured] // 1000 * 1000, read.values[measured]
    return samples


def _model(history: History, series: Series, new: NDArray[Sample], interval: float, name: Model) -> Models | None:
    """A model of the newest samples, stored and new together. None if the series' own is the better guide."""
    on_grid = not series.metric.counts_losses
    if on_grid and not alike_intervals(series.interval, interval) and len(history.last_samples(series, 1)):
        return None
    new, later = new[-LEARNT_SAMPLES:], 0
    parts = [new]
    for stored in history.stream(series.id, int(new["time"][-1] - LEARNT_SAMPLES * interval * SECOND)):
        parts.append(stored)
        if (later := later + int((stored["time"] > new["time"][-1]).sum())) >= LEARNT_SAMPLES:
            return None
    return model_of(series if later else series._replace(interval=interval), in_order(parts)[-LEARNT_SAMPLES:], name)

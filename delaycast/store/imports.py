"""Adding samples from a user's file to a series' history."""

import numpy as np

from delaycast.records import HOUR, SECOND, Records, Series
from delaycast.store import catalog, chunks
from delaycast.store.catalog import SavedModel
from delaycast.store.database import Database
from delaycast.store.history import History

_BATCH_RECORDS = 50_000
_NEAR = 0.75


def already_taken(db: Database, series: int, digest: str) -> bool:
    return bool(db.rows("SELECT 1 FROM imports WHERE series = ? AND digest = ?", series, digest))


def new_samples(history: History, series: Series, samples: Records, interval: float) -> Records:
    """Those samples, `interval` apart, that fall where the store has none.

    An hour whose roll-up holds samples that have expired is closed whole, as there is no telling where they were.
    """
    times = samples["time"]
    first, last = int(times[0]) // HOUR, int(times[-1]) // HOUR
    pieces = history.stream(series.id, (first - 1) * HOUR, (last + 2) * HOUR)
    stored = np.concatenate([[-(2**62)], *(piece["time"].copy() for piece in pieces), [2**62]])
    after = np.searchsorted(stored, times)
    distance = np.minimum(stored[after] - times, times - stored[after - 1])
    # The finer spacing decides, or a log of seconds would be hollowed out around each stored hourly sample.
    spacing = float(np.median(np.diff(stored[1:-1]))) if len(stored) > 3 else np.inf
    near = distance < _NEAR * max(min(spacing, interval * SECOND), 1000)
    # Between two stored samples that follow each other as usual, nothing is missing.
    near |= (stored[after].astype(float) - stored[after - 1] <= 1.5 * spacing) & np.isfinite(spacing)

    rollups = history.rollups(series.id, first, last)
    held = np.diff(np.searchsorted(stored, (rollups["hour"][:, None] + (0, 1)) * HOUR))[:, 0]
    closed = rollups["hour"][rollups["count"] + rollups["lost"] > held]
    return samples.compress(~near & ~np.isin(times // HOUR, closed))


def add(db: Database, series: int, samples: Records, model: SavedModel | None, digest: str, now: int) -> None:
    """All or nothing: the chunks go in unseen, a short transaction each, and one last transaction shows them all.

    The journal is bypassed, so nothing here reaches InfluxDB.
    """
    samples["series"] = series
    batches = []
    for start in range(0, len(samples), _BATCH_RECORDS):
        batches.append(chunks.begin_batch(db, now))
        chunks.add_part(db, batches[-1], samples[start : start + _BATCH_RECORDS])
    hourly = chunks.roll_up(samples)
    with db.transaction(write=True) as sql:
        chunks.publish(sql, batches, hourly)
        db.rows("INSERT INTO imports VALUES (?, ?, ?)", series, now, digest)
        # The forecast in hand was made without this history.
        db.rows("DELETE FROM day_ahead WHERE series = ? AND issued >= ?", series, now // HOUR * HOUR)
        if model:
            db.rows("DELETE FROM seeded WHERE series = ?", series)
            catalog.save_model(db, model)
            db.rows("INSERT INTO seeded VALUES (?)", series)

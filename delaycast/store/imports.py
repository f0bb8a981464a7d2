"""Adding samples from a user's file to a series' history."""

import numpy as np
from numpy.typing import NDArray

from delaycast.records import DAY, HOUR, SECOND, Models, Sample
from delaycast.series import Series
from delaycast.store import age, chunks, models, rollup_tables, rollups
from delaycast.store.database import Database
from delaycast.store.history import History

_BATCH_RECORDS = 50_000
_NEAR = 0.75


def already_taken(db: Database, series: int, digest: str) -> bool:
    return bool(db.rows("SELECT 1 FROM imports WHERE series = ? AND digest = ?", series, digest))


def new_samples(history: History, series: Series, samples: NDArray[Sample], interval: float) -> NDArray[Sample]:
    """Those samples, `interval` apart, that fall where the store has none.

    An hour or a day whose roll-up holds samples that have expired is closed whole: there is no telling where they were.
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

    hours = history.rollups(series.id, first * HOUR - DAY, last * HOUR + DAY).totals
    held = np.diff(np.searchsorted(stored, hours["time"][:, None] + (0, HOUR)))[:, 0]
    near |= np.isin(times - times % HOUR, hours["time"][hours["sent"] > held])
    days = history.rollups(series.id, first * HOUR - DAY + 1, last * HOUR, DAY).totals
    held = np.diff(np.append(0, hours["sent"].cumsum())[hours["time"].searchsorted(days["time"][:, None] + (0, DAY))])
    return samples.compress(~near & ~np.isin(times - times % DAY, days["time"][days["sent"] > held[:, 0]]))


def add(
    db: Database,
    series: Series,
    samples: NDArray[Sample],
    model: Models | None,
    digest: str,
    now: int,
    retention: float,
) -> None:
    """All or nothing: the chunks go in unseen, a short transaction each, and one last transaction shows them all.

    The journal is bypassed, so nothing here reaches a sink. However old they are, its hours stay for the retention.
    """
    samples["series"], stored, batches = series.id, age.saved(db), []
    for start in range(0, len(samples), _BATCH_RECORDS):
        batches.append(chunks.begin_batch(db, now, stored))
        chunks.add(db, batches[-1], samples[start : start + _BATCH_RECORDS])
    parts = rollups.summarise(samples, rollups.loss_runs(samples, 0), series.metric.percentile_seconds)
    hours = rollups.merge([parts], HOUR)
    lives = np.maximum((hours.totals["time"] - now + rollup_tables.HOURLY_DAYS * DAY) // SECOND, round(retention))
    with db.transaction(write=True):
        for batch in batches:
            chunks.publish(db, batch)
        rollup_tables.add(db, hours, round(stored) + lives)
        db.rows("INSERT INTO imports VALUES (?, ?, ?)", series.id, now, digest)
        # The forecast in hand was made without this history.
        db.rows("DELETE FROM day_ahead WHERE series = ? AND issued >= ?", series.id, now // HOUR * HOUR)
        if model:
            models.save(db, model, seeding=True)

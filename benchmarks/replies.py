"""How often replies pass the hourly quantiles: python -m benchmarks.replies FILE...

Each file is CSV of Unix seconds and ms. From its fifth day on, a day ahead is forecast every 31 hours.
"""

import sys
import tempfile
from datetime import UTC
from pathlib import Path

import numpy as np

from benchmarks.tables import print_table
from delaycast.arrays import blank
from delaycast.query.day_ahead import expected_replies
from delaycast.query.hours import Method, forecast, past_hours
from delaycast.records import DAY, HOUR, SAMPLE, SECOND
from delaycast.series import DELAY
from delaycast.store.database import Database
from delaycast.store.history import History
from tests.store.samples import bring, hosts

LEVELS = (0.5, 0.9, 0.99, 0.999)


def passed(path):
    """For each level, the share of replies above it."""
    seconds, values = np.genfromtxt(path, delimiter=",", skip_header=1, usecols=(0, 1), unpack=True)
    samples, found = blank(len(values), SAMPLE), []
    samples["series"], samples["time"], samples["actual"] = 1, seconds * SECOND, np.where(values > 0, values, np.nan)
    with tempfile.TemporaryDirectory() as folder, Database(Path(folder), write=True) as db:
        (series,) = hosts(db)
        bring(db, series, samples)
        history = History(db, DELAY)
        for now in range(int(samples["time"][0]) // HOUR * HOUR + 4 * DAY, int(samples["time"][-1]) - DAY, 31 * HOUR):
            day = samples[(samples["time"] >= now) & (samples["time"] < now + DAY) & (samples["actual"] > 0)]
            past = past_hours(history, series, now)
            made = forecast([(series, past)], now, 24, Method(UTC, "auto"))
            replies, _ = expected_replies(history, series, past, made, UTC)
            found.append([day["actual"] > replies.quantile(level)[(day["time"] - now) // HOUR] for level in LEVELS])
    return np.hstack(found).mean(axis=1)


if __name__ == "__main__":
    shares = np.array([passed(path) for path in sys.argv[1:]])
    rows = [
        (str(level), *(f"{share:.2%}" for share in (own.mean(), np.median(own), own.max())))
        for level, own in zip(LEVELS, shares.T, strict=True)
    ]
    print_table(("quantile", "passed by", "median series", "worst series"), rows)

"""Made-up samples, and the steps that put them in a store."""

import numpy as np

from delaycast.arrays import blank
from delaycast.periods import PERIOD
from delaycast.records import SAMPLE, SECOND
from delaycast.series import DELAY, Series
from delaycast.store import catalog, compaction, imports, journal, retention, rollup_tables

START = 1_799_971_200 * SECOND
"""A midnight."""
WEEK = 7 * 86400


def hosts(db, count=1, interval=1.0, metric=DELAY):
    return catalog.register(db, [Series(metric, f"host-{n}", "", interval, {}, {}) for n in range(count)])


def made(series, seconds, values=None):
    """A sample of each series at each of these seconds after START."""
    samples = blank(len(seconds) * len(series), SAMPLE)
    samples["series"] = np.tile([one.id for one in series], len(seconds))
    samples["time"] = START + np.repeat(np.array(seconds, np.int64), len(series)) * SECOND
    noise = np.random.default_rng(len(samples)).gamma(9, size=len(samples)).round(3)
    samples["actual"] = noise if values is None else np.repeat(values, len(series))
    predicted = samples["predicted"]
    predicted["forecast"], predicted["naive"], predicted["lower"], predicted["upper"] = 9, 8, 5, 15
    return samples


def record(db, samples, topic="delay"):
    return journal.append(db, int(samples["time"][-1]), [(topic, samples)])


def bring(db, series, samples, now=START):
    """Import them as they are."""
    staged = imports.stage(db, series.id, samples, now)
    hours = imports.roll_up(samples, series.metric)
    addition = imports.Addition(samples, hours, np.zeros(0, PERIOD), None, "digest")
    with db.transaction(write=True):
        imports.publish(db, series.id, addition, staged, now, WEEK)


def compact(db, seconds=0, max_records=compaction.BATCH_RECORDS):
    """Compact all of the journal, so many seconds after START by both clocks."""
    while compaction.compact(db, START + seconds * SECOND, seconds, 0, max_records):
        while rollup_tables.close_hours(db, START + seconds * SECOND, seconds):
            pass


def enforce(db, seconds=0, max_age=WEEK, max_bytes=10**9, destinations=()):
    """Returns how many records were dropped undelivered."""
    undelivered = sum(retention.enforce(db, seconds, max_age, max_bytes, destinations))
    sum(retention.give_back(db, max_bytes))
    return undelivered


def kept(samples):
    """What a store keeps of each sample."""
    predicted = samples["predicted"][["forecast", "lower", "upper", "network"]]
    return [
        repr(pair) for pair in zip(samples[["time", "actual", "outcome"]].tolist(), predicted.tolist(), strict=True)
    ]

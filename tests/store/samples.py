"""Made-up samples, and the steps that put them in a store."""

import numpy as np

from delaycast.records import SAMPLE, SECOND, Series, blank
from delaycast.store import catalog, journal

START = 1_800_000_000 * SECOND


def hosts(db, count=1, interval=1.0):
    return catalog.register(db, [Series("delay", f"host-{n}", "", interval, {}, {}) for n in range(count)])


def made(series, seconds, values=None):
    """A sample of each series at each of these seconds after START."""
    samples = blank(len(seconds) * len(series), SAMPLE)
    samples["series"] = np.tile([one.id for one in series], len(seconds))
    samples["time"] = START + np.repeat(np.array(seconds, np.int64), len(series)) * SECOND
    noise = np.random.default_rng(len(samples)).gamma(9, size=len(samples))
    samples["actual"] = noise if values is None else np.repeat(values, len(series))
    samples["forecast"], samples["naive"], samples["lower"], samples["upper"] = 9, 8, 5, 15
    return samples


def record(db, samples, topic="delay"):
    with db.transaction(write=True):
        return journal.append(db, int(samples["time"][-1]), [(topic, samples)])

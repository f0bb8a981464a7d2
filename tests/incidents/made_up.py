"""Made-up paths, and what a detector says of them."""

import numpy as np

from delaycast.incidents.batch import OBSERVATION
from delaycast.incidents.detector import Detector
from delaycast.records import SECOND
from delaycast.series import DELAY

START = 1_700_006_400 * SECOND
"""A UTC midnight."""


def calm(count, level=22.0, noise=0.5, seed=0):
    return level + noise * np.random.default_rng(seed).exponential(size=count)


def dead(count):
    return np.full(count, np.nan)


def losing(count, share, level=22.0, seed=0):
    return np.where(np.random.default_rng(seed).random(count) < share, np.nan, calm(count, level))


def cycles(up, down, times):
    return np.tile(np.append(dead(down), calm(up)), times)


def observations(values, interval=1.0, row=0, start=START):
    samples = np.zeros(len(values), OBSERVATION)
    samples["series"], samples["actual"] = row, values
    samples["time"] = start + np.arange(len(values)) * round(interval * SECOND)
    return samples


def detector(interval=1.0, hold=30.0, threshold=np.nan, metric=DELAY, count=1):
    made, rows = Detector(metric, hold), np.arange(count)
    made.reset(rows)
    made.configure(rows, np.full(count, interval), np.full(count, threshold))
    return made


def outcomes(told, interval=1.0):
    """Each episode's last word, as its kind and the samples at which it began and ended."""
    last = [one for one, after in zip(told, [*told[1:], None], strict=False) if one.end or not after]

    def place(time):
        return time and round((time - START) / SECOND / interval)

    return [(one.kind, place(one.start), place(one.end)) for one in last]


def judged(*parts, interval=1.0, **settings):
    told = detector(interval, **settings).take(observations(np.concatenate(parts), interval))
    return outcomes(told, interval)

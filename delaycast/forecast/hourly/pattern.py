"""Whether a series repeats itself from day to day."""

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Floats, blank
from delaycast.forecast.hourly.table import DAYS, TINY, WEEK, Table, filled, median, pick, quantiles
from delaycast.records import BAND, Band

_CONVINCING = 4.5
_SMALLEST_SWING = 0.02
"""From the quietest hour to the busiest, as a share of the quietest."""


def daily_evidence(table: Table, days: int) -> Floats:
    """`[series]`: how alike the last days' curves are, in standard deviations of what chance would give.

    Chance is the same curves, each turned round the clock by a random number of hours. That keeps every spike and
    slow wave, and loses only their time of day. Each day has one vote, however large its swings.
    """
    logs = table.logs[:, -days:]
    curves: Floats = logs - median(logs)[..., None]
    # A steady drift would tilt every day alike.
    drift = filled(median(np.diff(median(logs))))
    curves = filled(curves - drift[:, None, None] * np.linspace(-0.5, 0.5, 24, dtype=np.float32))
    waves = np.fft.rfft(np.sign(curves) * np.abs(curves) ** 0.7)[..., 1:12]
    waves /= np.linalg.norm(waves, axis=2, keepdims=True) + 10 * TINY
    power = np.abs(waves) ** 2
    agreement = (np.abs(waves.sum(axis=1)) ** 2 - power.sum(axis=1)).sum(axis=1)
    variance = (power.sum(axis=1) ** 2 - (power**2).sum(axis=1)).sum(axis=1)
    return np.asarray(agreement / np.sqrt(np.abs(variance) + 1e-3))


def has_daily_pattern(table: Table, evidence: Floats, negligible: float) -> Bools:
    """Whether the days are more alike than chance allows, over a swing that is large enough to matter."""
    logs = table.logs[:, -7:]
    levels = median(logs)
    profile = filled(median((logs - levels[..., None]).mT))
    level = filled(median(levels))
    low, high = table.values(level + profile.min(axis=1)), table.values(level + profile.max(axis=1))
    alike = evidence.max(axis=1) > _CONVINCING
    return np.asarray(alike & (high - low > np.maximum(negligible, _SMALLEST_SWING * low)))


def usual_range(table: Table) -> NDArray[Band]:
    """The median of the last week's worth of known hours, and their 5% and 95% points."""
    latest = pick(table.logs, table.latest(WEEK, np.array([DAYS])))[:, 0]
    usual = blank(len(latest), BAND)
    usual["forecast"], usual["lower"], usual["upper"] = map(table.values, quantiles(latest, 0.5, 0.05, 0.95))
    return usual

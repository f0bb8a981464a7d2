"""How much time each sample stands for, which tells measured time from gaps and gives outages their length."""

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats, Ints
from delaycast.records import OUTAGE, SECOND, Sample

_GAP = 1.9
"""A step this many times as long as those around it has had a sample left out."""
_NEIGHBOURS = 2


def of_samples(samples: NDArray[Sample], intervals: Floats | float | None = None) -> Floats:
    """The seconds from each sample to its series' next or, if that comes after a gap, the usual step around it.

    The usual step is the median of five, so it follows a change of interval. Beyond a series' first and last samples,
    steps are taken to be its interval, or else the median of them all.

    >>> samples = np.zeros(9, [("series", int), ("time", int)])
    >>> samples["time"] = np.array([0, 1, 2, 3, 60, 61, 62, 67, 72]) * SECOND
    >>> of_samples(samples, 5).tolist()
    [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 5.0, 5.0, 5.0]
    """
    steps, series = np.diff(samples["time"]) / SECOND, samples["series"]
    last = np.ones(len(samples), bool)
    last[:-1] = series[1:] != series[:-1]
    if intervals is None:
        intervals = float(np.median(own)) if len(own := steps[~last[:-1]]) else 0.0
    spans = np.where(last, intervals, np.append(steps, 0)[: len(samples)])
    # Only a step that is much longer than another near it can be a gap, and those are few.
    shortest = np.minimum(spans, intervals)
    for shift in range(1, _NEIGHBOURS + 1):
        np.minimum(shortest[shift:], spans[:-shift], out=shortest[shift:])
        np.minimum(shortest[:-shift], spans[shift:], out=shortest[:-shift])
    long = np.flatnonzero(spans > _GAP * shortest)
    around = long[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)
    alike = (around >= 0) & (around < len(spans)) & (series.take(around, mode="clip") == series[long, None])
    beyond = np.broadcast_to(intervals, len(spans))[long, None]
    usual = np.sort(np.where(alike, spans.take(around, mode="clip"), beyond))[:, _NEIGHBOURS]
    spans[long] = np.where(spans[long] > _GAP * usual, usual, spans[long])
    return spans


def downtime(series: Ints, runs: Ints, spans: Floats, losses: int = OUTAGE) -> Floats:
    """The seconds of outage that each sample adds. The loss that makes a run an outage brings those before it.

    >>> downtime(np.zeros(8, int), np.array([1, 0, 1, 2, 3, 4, 5, 6]), np.ones(8)).tolist()
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 5.0, 1.0]
    """
    down, deciding = np.where(runs > losses, spans, 0), np.flatnonzero(runs == losses)[:, None]
    earlier = np.maximum(deciding - np.arange(losses), 0)
    down[deciding[:, 0]] = spans[np.where(series[earlier] == series[deciding], earlier, deciding)].sum(axis=1)
    return down

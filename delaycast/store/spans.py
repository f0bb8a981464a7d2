"""How much time each sample stands for, which tells measured time from gaps and gives outages their length."""

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Floats, Ints
from delaycast.records import OUTAGE, SECOND, Sample

_GAP = 1.9
"""A step this many times as long as those around it has had a sample left out."""
_NEIGHBOURS = 2
_ALIKE, _LONGEST_ROUND = 0.25, 3700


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
    gaps, usual = long[spans[long] > _GAP * usual], usual[spans[long] > _GAP * usual]
    spans[gaps] = np.where(_between_rounds(samples, gaps, spans[gaps]), spans[gaps], usual)
    return spans


def _between_rounds(samples: NDArray[Sample], before: Ints, pauses: Floats) -> Bools:
    """Which pauses are among three in a row that are alike, and longer than the bursts of probes between them.

    Such rounds are how a log that cron writes samples the time. `before` is the sample before each pause.
    """
    periods, series = np.diff(samples["time"][before]) / SECOND, samples["series"][before]
    alike = (np.abs(np.diff(pauses)) < _ALIKE * pauses[1:]) & (series[1:] == series[:-1])
    alike &= (periods < 2 * pauses[1:]) & (periods < _LONGEST_ROUND)
    found, firsts = np.zeros(len(pauses), bool), np.flatnonzero(alike[1:] & alike[:-1])
    found[firsts[:, None] + np.arange(3)] = True
    return found


def downtime(series: Ints, runs: Ints, spans: Floats, losses: int = OUTAGE) -> Floats:
    """The seconds of outage that each sample adds. The loss that makes a run an outage brings those before it.

    >>> downtime(np.zeros(8, int), np.array([1, 0, 1, 2, 3, 4, 5, 6]), np.ones(8)).tolist()
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 5.0, 1.0]
    """
    down, deciding = np.where(runs > losses, spans, 0), np.flatnonzero(runs == losses)[:, None]
    earlier = np.maximum(deciding - np.arange(losses), 0)
    down[deciding[:, 0]] = spans[np.where(series[earlier] == series[deciding], earlier, deciding)].sum(axis=1)
    return down

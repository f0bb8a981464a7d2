"""Coarse history: means over minutes, hours or days, as other tools keep them. They are never samples."""

# mypy: disable-error-code="misc"

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Floats, Ints, blank, joined, layout, run_starts
from delaycast.records import HOUR, SECOND

SHOWS_HOURS = 7200
"""Means over at most this many seconds still show the shape of a day."""


class Period(np.void):
    """The `seconds` from `time`. NaN is unknown."""

    time: np.int64
    seconds: np.int64
    value: np.float64
    """The mean rate or delay; from SmokePing, the mean of its medians."""
    peak: np.float64
    """The highest of the values that were averaged."""
    loss: np.float64
    """The share of probes that were lost."""


PERIOD = layout(Period)


def of_means(starts: Ints, seconds: float, means: Floats) -> NDArray[Period]:
    periods = blank(len(starts), PERIOD)
    periods["time"], periods["seconds"], periods["value"] = starts, max(round(seconds), 1), means
    return periods


def known(periods: NDArray[Period]) -> NDArray[Period]:
    return periods.compress(~(np.isnan(periods["value"]) & np.isnan(periods["loss"])))


def _weighted_means(values: Floats, weights: Floats | Ints, starts: Ints) -> Floats:
    """The mean of the known values in each run that begins at one of `starts`."""
    weights = np.where(np.isnan(values), 0, weights)
    total = np.add.reduceat(weights, starts)
    return np.asarray(np.add.reduceat(np.nan_to_num(values) * weights, starts) / np.where(total, total, np.nan))


def _firsts(periods: NDArray[Period]) -> Ints:
    """Where each run with one time and one length begins."""
    changes = np.ones(len(periods), bool)
    changes[1:] = (np.diff(periods["time"]) != 0) | (np.diff(periods["seconds"]) != 0)
    return np.flatnonzero(changes)


def cut(periods: NDArray[Period], length: int) -> tuple[NDArray[Period], Ints]:
    """A piece for each hour or day that each period touches, stamped with its start; and each piece's microseconds."""
    ends = periods["time"] + periods["seconds"] * SECOND
    counts = (ends - 1) // length - periods["time"] // length + 1
    pieces, ends = periods.repeat(counts), ends.repeat(counts)
    starts = (pieces["time"] // length + np.arange(len(pieces)) - (counts.cumsum() - counts).repeat(counts)) * length
    spans = np.minimum(ends, starts + length) - np.maximum(pieces["time"], starts)
    pieces["time"] = starts
    return pieces, spans


def consolidate(periods: NDArray[Period], length: int) -> tuple[NDArray[Period], Ints]:
    """A record without a peak for each hour or day that these touch, in order; and the microseconds of it covered.

    Each comes from periods of one length, which its `seconds` give: those that cover the most of it, and of these the
    shortest. Periods longer than two such hours or days are the last resort.

    >>> day, halves = of_means([0], 86400, [5]), of_means(np.arange(3) * HOUR // 2, 1800, [1, 3, 9])
    >>> consolidate(np.concatenate([day, halves]), HOUR)[0][["seconds", "value"]][:3].tolist()
    [(1800, 2.0), (1800, 9.0), (86400, 5.0)]
    """
    pieces, spans = cut(periods, length)
    order = np.lexsort((pieces["seconds"], pieces["time"]))
    pieces, spans = pieces[order], spans[order]
    starts = _firsts(pieces)
    made: NDArray[Period] = pieces[starts]
    made["value"], made["loss"] = (_weighted_means(pieces[name], spans, starts) for name in ("value", "loss"))
    made["peak"], covered = np.nan, np.minimum(np.add.reduceat(spans, starts), length)
    order = np.lexsort((made["seconds"], -covered, made["seconds"] * SECOND > 2 * length, made["time"]))
    best = order[run_starts(made["time"][order])]
    return made.take(best), covered[best]


def within(periods: NDArray[Period], times: Ints) -> Bools:
    """Which touch no hours but those in which these times lie."""
    first, last = periods["time"] // HOUR, (periods["time"] + periods["seconds"] * SECOND - 1) // HOUR
    numbers = np.unique(times // HOUR)
    return np.asarray(numbers.searchsorted(last, "right") - numbers.searchsorted(first) > last - first)


def beyond(periods: NDArray[Period], times: Ints) -> NDArray[Period]:
    """Those that add to samples at these times: they touch an hour that has none, or begin before the first.

    >>> (beyond(of_means(np.arange(5) * HOUR // 2, 1800, 0), [HOUR + 600 * SECOND])["time"] / HOUR).tolist()
    [0.0, 0.5, 1.0, 2.0]
    """
    if not (len(periods) and len(times)):
        return periods
    return periods[~within(periods, np.asarray(times)) | (periods["time"] < np.min(times))]


def distinct(*parts: NDArray[Period]) -> NDArray[Period]:
    """In order of length and time. Of two with the same length and time, the earlier part's stays."""
    periods = joined(parts, PERIOD)
    periods = periods[np.lexsort((periods["time"], periods["seconds"]))]
    return periods.take(_firsts(periods))

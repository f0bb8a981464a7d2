"""Logarithmic histograms. They add up, so any percentile of any range of them is right to within 0.5%.

Many are held together, as the filled bins of each, in order.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from delaycast.arrays import Floats, Ints, run_starts

_BIN_RATIO = 1.01
_LEAST = 1e-6
"""Bin 0 holds all below this, and stands for zero."""
_BIN_BITS = 13
_FEW_BINS = 1000


class Histograms(NamedTuple):
    owners: Ints
    """For each filled bin, the number of the histogram that it is in."""
    bins: Ints
    counts: Ints


NONE = Histograms(*np.zeros((3, 0), np.int64))


def collect(owners: Ints, bins: Ints, counts: Ints) -> Histograms:
    """Sort the bins, and add up those that come twice."""
    if len(bins) > _FEW_BINS:
        lowest = int(bins.min())
        width = int(bins.max()) + 1 - lowest
        # When many are added into a few, counting them in a grid is quicker than sorting.
        if int(owners.max()) * width < len(bins):
            grid = np.bincount(owners * width + (bins - lowest), counts)
            filled = np.flatnonzero(grid)
            return Histograms(filled // width, filled % width + lowest, grid[filled].astype(np.int64))
    keys = owners.astype(np.int64) << _BIN_BITS | bins
    order = np.argsort(keys, kind="stable")
    starts = run_starts(keys := keys[order])
    keys = keys[starts]
    return Histograms(keys >> _BIN_BITS, keys & (1 << _BIN_BITS) - 1, np.add.reduceat(counts[order], starts))


def of_values(owners: Ints, values: Floats) -> Histograms:
    logs = np.log(np.maximum(values.astype(float) / _LEAST, 1 / _BIN_RATIO)) / math.log(_BIN_RATIO)
    bins = (logs + 1).clip(0, (1 << _BIN_BITS) - 1).astype(np.int64)
    return collect(owners, bins, np.ones(len(bins), np.int64))


def chained(parts: Sequence[Histograms], sizes: Sequence[int]) -> Histograms:
    """Those of all the parts, numbered on. `sizes` are how many histograms each part has."""
    if len(parts) == 1:
        return parts[0]
    whole = Histograms(*map(np.concatenate, zip(NONE, *parts, strict=True)))
    ends = np.cumsum([0, *(len(part.owners) for part in parts)])
    for start, stop, first in zip(ends, ends[1:], np.cumsum([0, *sizes]), strict=False):
        whole.owners[start:stop] += first
    return whole


def summed(parts: Iterable[Histograms]) -> Histograms:
    """One histogram of all the values in these."""
    counts = np.zeros(1 << _BIN_BITS)
    for part in parts:
        counts += np.bincount(part.bins, part.counts, len(counts))
    bins = np.flatnonzero(counts)
    return Histograms(np.zeros_like(bins), bins, counts[bins].astype(np.int64))


def quantiles(histograms: Histograms, count: int, share: float) -> Floats:
    """For each of `count` histograms, the least value that this share of its values do not exceed; NaN if it is empty.

    >>> quantiles(of_values(np.zeros(100, int), np.arange(1.0, 101)), 2, 0.95).round().tolist()
    [95.0, nan]
    """
    owners, bins, counts = histograms
    sizes, found = np.bincount(owners, counts, count), np.full(count, np.nan)
    ranks = sizes.cumsum() - sizes + np.maximum(np.ceil(share * sizes - 1e-9), 1)
    chosen = bins[counts.cumsum().searchsorted(ranks[sizes > 0])]
    found[sizes > 0] = (chosen > 0) * _LEAST * _BIN_RATIO ** (chosen - 0.5)
    return found


def encode(histograms: Histograms, count: int) -> tuple[bytes, list[int]]:
    """The bytes of `count` histograms, and where each one's end.

    Each filled bin is two varints, its distance from the one before and its count. Two zeros end a histogram.
    """
    owners, bins, counts = histograms
    gaps, firsts = np.diff(bins, prepend=0), run_starts(owners)
    gaps[firsts] = bins[firsts]
    numbers = np.zeros((len(bins) + count, 2), np.int64)
    places = np.arange(len(bins)) + owners
    numbers[places, 0], numbers[places, 1] = gaps, counts
    flat = numbers.ravel()
    widths = np.ones(len(flat), np.int64)
    long = np.flatnonzero(flat > 127)
    widths[long] = np.frexp(flat[long])[1].astype(np.int64) + 6
    widths[long] //= 7
    ends = widths.cumsum()
    data = np.empty(ends[-1] if count else 0, np.uint8)
    data[ends - 1] = flat & 127
    for place in range(1, int(widths.max(initial=1))):
        long = long[widths[long] > place]
        data[ends[long] - 1 - place] = flat[long] >> 7 * place & 127 | 128
    return data.tobytes(), ends[1::2][numbers[:, 1] == 0].tolist()


def decode(data: bytes, count: int) -> Histograms:
    """ValueError unless the bytes are those of `count` histograms."""
    raw = np.frombuffer(data, np.uint8)
    leading = np.flatnonzero(raw > 127)
    flat = np.delete(raw, leading).astype(np.int64)
    # A leading byte belongs to the number that the next plain byte ends.
    numbers = leading - np.arange(len(leading))
    if len(flat) % 2 or numbers.max(initial=-1) >= len(flat):
        raise ValueError("a histogram is cut short")
    distance = numbers.searchsorted(numbers, "right") - np.arange(len(numbers))
    np.add.at(flat, numbers, (raw[leading] & 127).astype(np.int64) << 7 * distance)
    gaps, counts = flat[::2], flat[1::2]
    ends = np.flatnonzero(counts == 0)
    if len(ends) != count or (count and ends[-1] != len(counts) - 1):
        raise ValueError("histograms have run together")
    gaps[ends] = -np.add.reduceat(gaps, np.append(0, ends[:-1] + 1))[:count] if count else 0
    filled = counts != 0
    owners = np.arange(count).repeat(np.diff(ends, prepend=-1) - 1)
    return Histograms(owners, gaps.cumsum()[filled], counts[filled])

"""What a series' whole window says of the long run: how its values are spread, and how soon it forgets the latest.

Sorting a window is dear, so it is surveyed only now and then, at slots that depend on nothing but the count of slots.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from delaycast.arrays import Floats, Ints
from delaycast.forecast.state import SURVEY, TINY, WINDOW, ZERO, Survey
from delaycast.records import HORIZONS, LEVELS
from delaycast.series import Metric

_LONGEST_STRIDE = 256
_SPAN = WINDOW - _LONGEST_STRIDE
"""The slots that a survey reads. They stay in the ring until the next survey, so it can be made late."""
_STRIDES = np.array([1 << max(slots.bit_length() - 3, 0) for slots in range(4 * _LONGEST_STRIDE + 1)])
_AT_ONCE = 65_536
"""Slots worked on at once. More would not fit the processor's cache."""

_STEPS = np.array(HORIZONS[1:])
_PAIR_STRIDE = 3
_EXTREMES = np.array([0.02, 0.98])
_DRIFT, _DRIFT_MIXED = 2.8, 2.3
_RISK = 0.09
"""The chance of lying beyond `far_bounds`, on each side."""
_MARGIN_OF_RANGE, _MARGIN_OF_LEVEL = 0.09, 0.008 * np.sqrt(_STEPS / _STEPS[-1])
"""The size of a change that the window has not shown. A steady path's next route differs by a share of its delay."""
_YOUNG, _YOUNG_MARGIN = 600, 3
"""With fewer values than this the risk is cut, and any metric's `horizon_margin` grows towards the second number."""


def last_due(slots: Ints) -> Ints:
    """The count of slots at which a series with so many was last due for a survey.

    >>> last_due(np.array([5, 45, 100, 1000])).tolist()
    [5, 40, 96, 896]
    """
    due: Ints = slots & -_STRIDES.take(slots, mode="clip")
    return due


def survey(metric: Metric, rings: Floats, rows: Ints, slots: Ints) -> NDArray[Survey]:
    """Of each of these rows, which may repeat, as it was when it had so many slots."""
    found, filled = np.zeros(len(rows), SURVEY), int(np.clip(slots.max(initial=0), 1, WINDOW))
    width, size = min(filled, _SPAN), _AT_ONCE // filled
    for part in (slice(at, at + size) for at in range(0, len(rows), size)):
        twice = np.tile(rings[rows[part], :filled], 2)
        windows = sliding_window_view(twice, width, axis=1)[np.arange(len(twice)), (slots[part] - width) % filled]
        if slots[part].min() < width:
            windows[np.arange(width) < width - slots[part, None]] = np.nan
        _describe(metric, windows, found[part])
    found["surveyed_at"] = slots
    return found


def _describe(metric: Metric, windows: Floats, found: NDArray[Survey]) -> None:
    """`windows[series, slots]` has NaN for gaps and before the start."""
    ordered, counts = np.sort(windows), np.maximum(windows.shape[1] - _count(np.isnan(windows)), 1)

    def quantiles(levels: Floats) -> Floats:
        ranks = np.minimum(levels * counts, counts - 1).astype(int)
        return np.fmax(np.take_along_axis(ordered, ranks, axis=1), ZERO)

    least, most = quantiles(_EXTREMES).T[..., None]
    span = most - least + TINY
    moves, mixing = _moves((windows.clip(least, most) - least) / span, counts)
    # A state that has lasted for n samples may well end within the next n.
    unseen = _STEPS / counts
    found["mixing"] = mixing = np.where(unseen < 0.5, np.clip(mixing, unseen, 1), 1)
    # As far as a series forgets where it was, `far_bounds` already allow for its moves.
    found["drift"] = (_DRIFT - _DRIFT_MIXED * mixing) * span * np.maximum(moves[:, 1:] - moves[:, :1], 0)
    risk = np.minimum(_RISK * np.clip(counts / _YOUNG, 0.5, 1) / mixing, 1)
    found["far_bounds"][:, 0], found["far_bounds"][:, 1] = quantiles(risk), quantiles(1 - risk)
    found["marginal"] = quantiles(np.array(LEVELS))
    low, median, high = quantiles(np.array([0.05, 0.5, 0.95])).T[..., None]
    change = _MARGIN_OF_RANGE * mixing * (high - low) + _MARGIN_OF_LEVEL * median
    caution = np.maximum(metric.tuning.horizon_margin, np.minimum(_YOUNG / counts, _YOUNG_MARGIN))
    found["margin"] = caution * np.sqrt(unseen) * change


def _moves(values: Floats, counts: Ints) -> tuple[Floats, Floats]:
    """The typical change over each of HORIZONS and, for those beyond the first, 1 - the autocorrelation.

    The values are from 0 to 1. A horizon longer than half the window takes the change over the one before it.
    """
    known = np.fmax(values, ZERO)
    variance = (np.vecdot(known, known)[:, None] - known.sum(axis=1, keepdims=True) ** 2 / counts) / counts
    ends = values[:, ::-_PAIR_STRIDE]
    changes = np.full((len(values), len(HORIZONS), ends.shape[1]), np.nan, np.float32)
    for at, lag in enumerate(HORIZONS):
        starts = values[:, :-lag][:, ::-_PAIR_STRIDE]
        changes[:, at, : starts.shape[1]] = starts
    changes -= ends.copy()[:, None]
    pairs = np.maximum(ends.shape[1] - _count(np.isnan(changes))[..., 0], 1)
    np.fmax(np.abs(changes, out=changes), ZERO, out=changes)
    squares = np.vecdot(changes, changes) / pairs
    # The mean of the roots, squared, lets the rare change of state count for little.
    typical = np.square(np.sqrt(changes, out=changes).sum(axis=-1) / pairs)
    longest = np.maximum(np.searchsorted(HORIZONS, counts / 2) - 1, 0)
    typical = np.take_along_axis(typical, np.minimum(np.arange(len(HORIZONS)), longest), axis=1)
    return typical, squares[:, 1:] / (2 * np.maximum(variance, TINY))


def _count(flags: NDArray[np.bool_]) -> Ints:
    """Along the last axis. `np.count_nonzero` is several times slower at that."""
    return np.asarray(flags.view(np.uint8).sum(axis=-1, dtype=np.uint16, keepdims=True), int)

"""From each day's peak to a typical week's. Series are rows, the newest day comes last, and NaN is unknown."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from delaycast.arrays import Bools, Floats

_RECENT_WEEKS = 13
_ENOUGH_DAYS = 0.7
"""A week counts if it has this share of the days that the series' weeks usually have."""
_ENOUGH_RATIOS = 4
_SIGMAS = 2
_LEAST_SPREAD = 0.02
MAD_TO_SIGMA = 1.483


class Weeks(NamedTuple):
    highest: Floats
    """`[series, week]`: the highest of its days."""
    typical: Floats
    """`[series, week]`: what that would be in a typical week, going by all the week's busy days. It is far steadier."""
    error: Floats
    """`[series]`: the standard error, in logs, of the scale of `typical`."""


def medians(values: Floats) -> Floats:
    """Along the last axis, of those that are known. It is several times as fast as `np.nanmedian`, and never warns."""
    ordered, count = np.sort(values), (~np.isnan(values)).sum(axis=-1, keepdims=True)
    return np.asarray(np.take_along_axis(ordered, np.concatenate([(count - 1) // 2, count // 2], -1), -1).mean(-1))


def running_medians(values: Floats, width: int) -> Floats:
    """Of one series, around each value.

    >>> running_medians(np.array([1.0, 9, 2, 3, np.nan]), 3).tolist()
    [5.0, 2.0, 3.0, 2.5, 3.0]
    """
    return medians(sliding_window_view(np.pad(values, width // 2, constant_values=np.nan), width))


def spliced(peaks: Floats) -> Floats:
    """One series' daily peaks, from `peaks[span, day]`, which are of means over ever longer spans.

    Where only a longer span's peak is known, that is scaled by the ratio between the two on the days that have both.
    So a change of resolution is no step.

    >>> spliced(np.array([[np.nan] * 5 + [18, 21], [1, 2, 3, 4, 5, 6, 7]])).tolist()
    [3.0, 6.0, 9.0, 12.0, 15.0, 18.0, 21.0]
    """
    made, *longer = peaks[np.isfinite(peaks).any(axis=1).argmax() :]
    for coarser in longer:
        if (both := (made > 0) & (coarser > 0)).any():
            ratios = np.where(both, made, np.nan) / np.where(both, coarser, 1)
            # A weekend's days have another shape.
            enough = both.reshape(-1, 7).sum(axis=0) >= _ENOUGH_RATIOS
            by_weekday = np.where(enough, medians(ratios.reshape(-1, 7).T), medians(ratios))
            made = np.where(np.isnan(made), (coarser.reshape(-1, 7) * by_weekday).ravel(), made)
    return np.asarray(made)


def _last(chosen: Bools) -> Bools:
    return np.asarray(chosen & (chosen[:, ::-1].cumsum(axis=1)[:, ::-1] <= _RECENT_WEEKS))


def weekly(peaks: Floats, seen: Bools) -> Weeks:
    """From `peaks[series, day]`, for whole weeks. Those that were not `seen` were scaled up from a day's mean."""
    days = peaks.reshape(len(peaks), -1, 7)
    counts = np.isfinite(days).sum(axis=2)
    whole = counts >= _ENOUGH_DAYS * medians(np.where(counts, counts, np.nan))[:, None]
    highest = np.where(whole, np.fmax.reduce(days, axis=2), np.nan)
    logs = np.log(np.where((days > 0) & whole[..., None], days, np.nan))

    offsets = logs - medians(logs)[..., None]
    profile = medians(offsets.swapaxes(1, 2))[:, None]
    spread = (
        MAD_TO_SIGMA * medians(np.abs(np.diff(offsets, axis=1, append=np.nan)).reshape(len(peaks), -1)) / np.sqrt(2)
    )
    margin = _SIGMAS * np.fmax(spread, _LEAST_SPREAD)[:, None, None]
    # Only the weekdays that could lately have had a week's peak say anything about it.
    lately = medians(np.where(_last(highest > 0)[..., None], offsets, np.nan).swapaxes(1, 2))[:, None]
    busy = np.where(lately >= np.fmax.reduce(lately, axis=2, keepdims=True) - margin, logs - profile, np.nan)
    middle = medians(busy)
    clipped = np.clip(busy - middle[..., None], -margin, margin)
    level = middle + np.nansum(clipped, axis=2) / np.maximum(np.isfinite(clipped).sum(axis=2), 1)

    # Days that were scaled up are too even to show how far the highest of seven lies above the rest.
    real = np.isfinite(level) & (seen.reshape(days.shape) | np.isnan(days)).all(axis=2)
    telling = _last(np.where(real.any(axis=1, keepdims=True), real, np.isfinite(level)))
    excess = np.where(telling, np.fmax.reduce(logs, axis=2) - level, np.nan)
    usual = medians(excess)[:, None]
    error = 1.25 * MAD_TO_SIGMA * medians(np.abs(excess - usual)) / np.sqrt(np.maximum(telling.sum(axis=1), 1))
    return Weeks(highest, np.exp(level + usual), error)

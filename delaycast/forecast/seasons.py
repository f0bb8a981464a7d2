"""When a link that follows the calendar will next be over its limit, going by its last two years."""

import numpy as np

from delaycast.arrays import Floats
from delaycast.forecast.peaks import MAD_TO_SIGMA, medians, running_medians

_YEAR = 52
_LEAST_OVERLAP = 20
_ALIKE = 0.7
"""The correlation from which two years count as following one season."""
_QUARTER = 13
_SLACK_WEEKS = 2


def next_over(peaks: Floats, limit: float) -> tuple[float, float, float] | None:
    """From one series' weekly peaks: the weeks until they are expected to reach the limit, at the earliest and latest.

    The coming year is the last one, changed by as much as the last quarter differs from the one a year before. It is
    None unless the two years before were alike and the coming one reaches the limit.
    """
    logs = running_medians(np.log(np.where(peaks > 0, peaks, np.nan)), 3)
    before, last = np.append(np.full(2 * _YEAR, np.nan), logs)[-2 * _YEAR :].reshape(2, _YEAR)
    changes = last - before
    both = ~np.isnan(changes)
    if both.sum() < _LEAST_OVERLAP:
        return None
    # Growth alone would make any two years alike.
    first, second = (
        own - np.polyval(np.polyfit(np.flatnonzero(both), own, 1), np.flatnonzero(both))
        for own in (before[both], last[both])
    )
    if first @ second <= _ALIKE * np.linalg.norm(first) * np.linalg.norm(second) + 1e-6:
        return None
    coming = last + medians(changes[-_QUARTER:]) - np.log(limit)
    doubt = 1.645 * MAD_TO_SIGMA * medians(np.abs(changes - medians(changes)))
    expected, earliest, latest = (
        float(np.where(coming + more >= 0, np.arange(_YEAR), np.inf).min()) for more in (0, doubt, -doubt)
    )
    return None if np.isinf(expected) else (expected, earliest - _SLACK_WEEKS, latest + _SLACK_WEEKS)

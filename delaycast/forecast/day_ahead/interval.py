"""The 90% interval, from the errors that the same forecaster made on earlier days."""

import numpy as np

from delaycast.forecast.day_ahead.days import Days, nearby_hours
from delaycast.records import Floats

_TAIL = 0.05
_USUAL_DAYS, _RECENT_DAYS = 40, 1.5
_RECENT_SHARE, _DISAGREEMENT_SHARE = 0.4, 0.15
_NEARBY_HOURS = nearby_hours(1.5)

_FIRST_ERROR = 0.3
"""The error assumed before any is seen, in square roots of the mean rate."""
_FIRST_BOUNDS, _FIRST_HOURS = np.array([-2.3, 2.3]), 48
"""The bounds assumed at first, in mean absolute errors (a Laplace distribution's), and the hours they count for."""

_STALE_WIDENING, _STALE_HOURS = 1.4, 12
_FLOOR = 1e-4


def interval(days: Days, forecasts: Floats, members: Floats) -> tuple[Floats, Floats]:
    """Bounds `[24]` on the last row of `forecasts[days, 24]`, which blends `members[..., days, 24]`.

    Each earlier error, in square roots, is divided by the size expected of it beforehand. The quantiles of those
    ratios, each side on its own, are then multiplied by the size expected now.
    """
    roots = np.sqrt(forecasts)
    errors = np.sqrt(days.rates) - roots
    expected = _expected(days, np.abs(errors), np.abs(np.sqrt(members) - roots).mean(axis=0))
    ratios = (errors / expected)[days.rehearsed][_FIRST_HOURS:]
    bounds = _FIRST_BOUNDS
    if len(ratios):
        # A day's errors go together, so a few days show too little of the tails.
        tail = _TAIL * len(ratios) / (len(ratios) + _FIRST_HOURS)
        bounds = np.average([np.quantile(ratios, [tail, 1 - tail]), bounds], 0, [len(ratios), _FIRST_HOURS])
    # After a silence even the first hours are a long lead.
    staleness = 1 - np.exp(-days.known[:-1].ravel()[::-1].argmax() / _STALE_HOURS)
    size = expected[-1] + staleness * (_STALE_WIDENING * np.maximum(expected[-1], expected[-1].mean()) - expected[-1])
    lower, upper = np.maximum(roots[-1] + bounds[:, None] * size, 0) ** 2
    return np.minimum(lower, forecasts[-1]), np.maximum(upper, forecasts[-1])


def _expected(days: Days, errors: Floats, disagreement: Floats) -> Floats:
    """The hour's usual error, raised if the last days were hard to forecast or the members disagree unusually."""
    unseen = np.exp(-3 * np.arange(len(errors)))[:, None] + 1e-9

    def average(table: Floats, span: float, first: Floats | float) -> Floats:
        fading = days.fading(span)
        total, weight = fading @ (table * days.rehearsed) @ _NEARBY_HOURS, fading @ days.rehearsed @ _NEARBY_HOURS
        return np.asarray((total + unseen * first) / (weight + unseen) + _FLOOR)

    usual = average(errors, _USUAL_DAYS, _FIRST_ERROR)
    recent = average(errors, _RECENT_DAYS, usual).mean(axis=1, keepdims=True) / usual.mean(axis=1, keepdims=True)
    today = disagreement @ _NEARBY_HOURS
    # Members agree exactly on the first days, so the ratio is bounded.
    discord = np.minimum((today + _FLOOR) / average(disagreement, _USUAL_DAYS, today), 10)
    return np.asarray(usual * (1 + _RECENT_SHARE * (recent - 1)) * (1 + _DISAGREEMENT_SHARE * (discord - 1)))

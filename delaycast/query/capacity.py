"""When each link will be full: the day on which a typical week's busiest hour reaches its threshold."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from delaycast.arrays import Floats
from delaycast.forecast import growth, peaks, seasons
from delaycast.forecast.growth import YEAR, Growth
from delaycast.periods import SHOWS_HOURS
from delaycast.query.link import ENDED_AFTER, STATES, Full, Link, State
from delaycast.records import DAY
from delaycast.series import Series
from delaycast.store import usage
from delaycast.store.database import Database
from delaycast.store.usage import SPANS, Usage

DEFAULT_THRESHOLD = 0.8
REACH = 2
"""A date is given up to this many times as far ahead as the history is long."""
_NEVER_WEEKS = 20 * YEAR
_RECENT_WEEKS = 5
_SHORT_WEEKS = 40
"""With fewer, growth that is only likelier than not is put down to a short history."""
_LEAST_GROWTH = 0.005
_LASTING_WEEKS = 3
_FALLEN = 0.75
"""A link has stepped down after _LASTING_WEEKS under this share of its trend and of the weeks before."""
_AT_ONCE = 64


def _threshold(series: Series) -> float:
    return float(series.details.get("threshold_bps", DEFAULT_THRESHOLD * series.speed))


class _Peaks(NamedTuple):
    """One link's, of means over `span` seconds. The newest comes last."""

    days: Floats
    """Of the last week's days, and today."""
    highest: Floats
    """Of each week, as in `peaks.Weeks`."""
    typical: Floats
    span: int


def links(db: Database, series: Sequence[Series], now: int) -> list[Link]:
    """The outlook of these stored traffic series, soonest full first."""
    return judged(usage.read(db, series, now), now)


def judged(usages: Sequence[Usage], now: int) -> list[Link]:
    """As `links`, from what has been read."""
    found = []
    for first in range(0, len(usages), _AT_ONCE):
        some = usages[first : first + _AT_ONCE]
        known = np.isfinite([one.peaks for one in some])
        start = known.any(axis=(0, 1)).argmax() // 7 * 7
        days = np.array([peaks.spliced(one.peaks[:, start:]) for one in some])
        weeks = peaks.weekly(days, known[:, np.less_equal(SPANS, SHOWS_HOURS), start:].max(axis=1))
        projected = growth.project(weeks.typical, weeks.error, np.array([_threshold(one.series) for one in some]))
        spans = np.take(SPANS, known.any(axis=2).argmax(axis=1)).tolist()
        for one, own, highest, typical, span, *figures in zip(
            some, days, weeks.highest, weeks.typical, spans, *projected, strict=True
        ):
            found.append(
                _link(one, _Peaks(np.append(own[-7:], one.today), highest, typical, span), Growth(*figures), now)
            )
    return sorted(found, key=_urgency)


def _known(values: Floats) -> list[float]:
    """In rising order."""
    return sorted(value for value in values.tolist() if not math.isnan(value))


def _present(own: _Peaks, level: float, recent: float, threshold: float) -> float:
    """A typical week's busiest hour now: the trend's level, as far as the last weeks bear that out."""
    level = recent if math.isnan(level) else level
    if level > 0 and (typical := _known(own.typical[-_LASTING_WEEKS:])):
        level = min(max(level, typical[0]), typical[-1])
    # Bursts may have it over in most weeks, though not on a typical day.
    if recent >= threshold > level:
        level = recent
    level = min(level, max(_known(own.highest[-_LASTING_WEEKS:]), default=level))
    # What it reached on four days of the last week is no spike.
    return max([level, *_known(own.days)[-4:-3]])


def _weeks_since_over(highest: Floats, threshold: float) -> float:
    """Since the last week of the past year that was over along with most of the five around it, or NaN."""
    year = highest[-round(YEAR) :]
    if not (over := year >= threshold).any():
        return math.nan
    over &= np.convolve(over, np.ones(_RECENT_WEEKS))[_RECENT_WEEKS // 2 :][: len(over)] > _RECENT_WEEKS / 2
    return float(over[::-1].argmax()) if over.any() else math.nan


def _link(past: Usage, own: _Peaks, projected: Growth, now: int) -> Link:
    level, rate, trend, rising, earliest, expected, latest, stepped = map(float, projected)
    threshold, weeks = _threshold(past.series), int(np.isfinite(own.highest).sum())
    last = _known(own.highest[-_RECENT_WEEKS:])
    recent = last[(len(last) - 1) // 2] if last else math.nan
    if not recent > 0:
        # It has fallen idle, or has only just come back after a gap. Either way its old trend says nothing.
        level, rate, trend = math.nan, math.nan, 0
    peak = _present(own, level, recent, threshold)
    if 0 < peak < _FALLEN * min([level, *_known(own.typical[: -_LASTING_WEEKS - 1][-_LASTING_WEEKS:])]):
        rate, trend, rising, stepped = 0, 0, 0, _LASTING_WEEKS
    since_over = math.nan if peak >= threshold else _weeks_since_over(own.highest, threshold)
    by_trend = (expected, earliest, latest) if trend > 0 and expected <= REACH * weeks else None
    by_season = seasons.next_over(own.typical, threshold) if since_over > 0 else None

    def ahead(count: float) -> int:
        return max(past.midnight + round(count * 7) * DAY, now)

    def ago(count: float) -> int | None:
        return None if math.isnan(count) else past.midnight - round(count) * 7 * DAY

    dates = None
    state: State
    if past.end and now - past.end > ENDED_AFTER:
        state = "ended"
    elif peak == 0:
        state = "idle"
    elif math.isnan(threshold):
        state = "no_speed"
    elif peak >= threshold:
        state = "over"
    elif own.span > SHOWS_HOURS:
        state = "too_coarse"
    elif by_season and not (by_trend and by_trend < by_season):
        state, dates = "seasonal", by_season
    elif by_trend:
        state, dates = "filling", by_trend
    elif since_over >= 0:
        state = "was_over"
    elif math.isnan(rate):
        state = "too_short"
    elif trend:
        state = "too_far" if trend > 0 else "shrinking"
    else:
        state = "may_grow" if rising >= 0.5 and rate >= _LEAST_GROWTH and weeks < _SHORT_WEEKS else "no_trend"
    full = Full(now, now, now) if state == "over" else None
    if dates:
        full = Full(ahead(dates[0]), ahead(dates[1]), ahead(dates[2]) if dates[2] < _NEVER_WEEKS else None)
    fine, seen = own.span <= SHOWS_HOURS, np.flatnonzero(np.isfinite(own.highest) & (own.span <= SHOWS_HOURS))
    return Link(
        past.series,
        state,
        threshold,
        past.p95,
        past.p95_seconds,
        peak if fine else math.nan,
        own.span * (fine and not math.isnan(peak)),
        max(_known(own.days), default=math.nan) if fine else math.nan,
        rate,
        abs(trend) == 1,
        full,
        weeks,
        past.end or None,
        ago(stepped),
        ago(since_over),
        (past.midnight - (len(own.highest) - seen) * 7 * DAY, own.highest[seen]),
    )


def _urgency(link: Link) -> tuple[float, ...]:
    """What was over last week follows what is over. Links without a date come fullest first, or else busiest first."""
    load = max(_known(np.array([link.peak, link.last_week])), default=0 if math.isnan(link.p95) else link.p95)
    share = load if math.isnan(link.threshold) else load / link.threshold
    if link.state not in ("over", "ended") and link.last_week >= link.threshold:
        return 0.5, 0, -share
    state = "filling" if link.state == "seasonal" else link.state
    return STATES.index(state), link.full.expected if link.full else 0, -share

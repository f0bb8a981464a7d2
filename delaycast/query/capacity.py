"""When each link will be full: the day on which a typical week's busiest hour reaches its threshold."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, TypeVar, get_args

import numpy as np

from delaycast.forecast import growth, peaks
from delaycast.forecast.growth import LEAST_WEEKS, YEAR, Growth
from delaycast.periods import SHOWS_HOURS
from delaycast.query.documents import number
from delaycast.records import DAY, Floats
from delaycast.series import Series
from delaycast.store import usage
from delaycast.store.database import Database
from delaycast.store.usage import SPANS, Usage
from delaycast.units import format_time

if TYPE_CHECKING:
    from delaycast.config import Config
    from delaycast.config.links import Rule

T = TypeVar("T")

DEFAULT_THRESHOLD = 0.8
REACH = 2
"""A date is given up to this many times as far ahead as the history is long."""
_NEVER_WEEKS = 20 * YEAR
_ENDED_AFTER = 30 * DAY
_RECENT_WEEKS = 5
_AT_ONCE = 64

State: TypeAlias = Literal[
    "over", "filling", "too_far", "no_speed", "no_trend", "shrinking", "idle", "too_short", "too_coarse", "ended"
]
STATES: tuple[State, ...] = get_args(State)
"""In the order in which links are listed."""
_REASONS: dict[State, str] = {
    "over": "a typical week's busiest hour is already over the threshold",
    "filling": "it is growing towards the threshold",
    "too_far": "it is growing, but the history is too short for a date that far ahead",
    "no_speed": "its speed is unknown",
    "no_trend": "growth cannot be told from noise",
    "shrinking": "its traffic is shrinking",
    "idle": "it has lately carried nothing",
    "too_short": f"the history is too short: growth takes {LEAST_WEEKS} weeks to tell",
    "too_coarse": "the history has no means short enough to show a busiest hour",
    "ended": f"its history ended over {_ENDED_AFTER // DAY} days ago",
}


class Full(NamedTuple):
    """With a 90% range. `latest` is None if the link may never fill."""

    expected: int
    earliest: int
    latest: int | None


class Link(NamedTuple):
    """One direction of an interface. Rates are in bit/s, and NaN is unknown."""

    series: Series
    state: State
    threshold: float
    p95: float
    p95_seconds: int
    """The length of the longest means that the percentile rests on."""
    peak: float
    """A typical week's busiest hour, when the history ends."""
    peak_seconds: int
    """More than an hour, if the history has no shorter means."""
    growth: float
    """A share a year. It is about 0 unless it is `trending`."""
    trending: bool
    full: Full | None
    """For a link that is over, all three times are now."""
    weeks: int
    """How many weeks of history the answer rests on."""
    end: int | None
    """When the history ends, and below it about when its level last stepped."""
    stepped: int | None

    @property
    def reason(self) -> str:
        return _REASONS[self.state]

    def document(self) -> dict[str, Any]:
        return {
            "target": self.series.target,
            "direction": self.series.direction,
            "speed": number(self.series.speed),
            "p95": number(self.p95),
            "growth_per_year": number(self.growth),
            "full": self.full and {name: _time(time) for name, time in self.full._asdict().items()},
            "state": self.state,
            "reason": self.reason,
            "threshold": number(self.threshold),
            "busiest_hour": number(self.peak),
            "busiest_hour_seconds": self.peak_seconds or None,
            "p95_seconds": self.p95_seconds or None,
            "history_weeks": self.weeks,
            "history_end": _time(self.end),
            "stepped": _time(self.stepped),
        }


def _time(time: int | None) -> str | None:
    return None if time is None else format_time(time)


def as_configured(config: "Config", series: Series) -> Series:
    """With the speed and threshold that this config gives it, which no daemon may have stored yet.

    What is only imported goes by [traffic], unless it is named after a device. A setting for all interfaces gives way
    to `import --speed`, and to what is stored of a device that the config does not have.
    """
    from delaycast.sources.counters.patterns import setting_for

    device = next((one for one in config.snmp if series.target.startswith(f"{one.name}/")), None)
    settings, details = device or config.traffic, dict(series.details)
    names = [series.target.removeprefix(f"{device.name}/") if device else series.target]
    names += [details["port"]["plain_name"]] if "port" in details else []
    foreign = "/" in series.target and not device

    def setting(rules: Sequence["Rule[T]"], has_own: bool) -> T | None:
        return setting_for([rule for rule in rules if not has_own or rule.pattern != "*"], names, series.direction)

    imported = details.get("imported_speed_bps") == series.speed
    if (speed := setting(settings.speed, imported or (foreign and series.speed > 0))) and speed != series.speed:
        details["speed_bps"] = speed
        details.pop("threshold_bps", None)
    threshold = setting(settings.threshold, foreign and "threshold_bps" in details)
    if threshold and (rate := threshold.on(details.get("speed_bps", math.nan))) > 0:
        details["threshold_bps"] = rate
    return series._replace(details=details)


def _threshold(series: Series) -> float:
    return float(series.details.get("threshold_bps", DEFAULT_THRESHOLD * series.speed))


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
        for one, highest, span, *figures in zip(some, weeks.highest, spans, *projected, strict=True):
            found.append(_link(one, highest, span, Growth(*figures), now))
    return sorted(found, key=_urgency)


def _link(past: Usage, highest: Floats, span: int, projected: Growth, now: int) -> Link:
    level, rate, trend, earliest, expected, latest, stepped = map(float, projected)
    threshold, weeks = _threshold(past.series), int(np.isfinite(highest).sum())
    last = highest[-_RECENT_WEEKS:]
    last = np.sort(last[~np.isnan(last)])
    recent = float(last[(len(last) - 1) // 2]) if len(last) else math.nan
    if not recent > 0:
        # It has fallen idle, or has only just come back after a gap. Either way its old trend says nothing.
        level, rate, trend = math.nan, math.nan, 0
    # A busy season, or a rise too young to count as a step, may have it over while its trend is not.
    peak = recent if math.isnan(level) or recent >= threshold > level else level

    def date(weeks_ahead: float) -> int:
        return max(past.midnight + round(weeks_ahead * 7) * DAY, now)

    full = None
    state: State
    if past.end and now - past.end > _ENDED_AFTER:
        state = "ended"
    elif recent == 0:
        state = "idle"
    elif math.isnan(threshold):
        state = "no_speed"
    elif peak >= threshold:
        state, full = "over", Full(now, now, now)
    elif span > SHOWS_HOURS:
        state = "too_coarse"
    elif math.isnan(rate):
        state = "too_short"
    elif trend <= 0:
        state = "shrinking" if trend else "no_trend"
    elif expected > REACH * weeks:
        state = "too_far"
    else:
        state, full = "filling", Full(date(expected), date(earliest), date(latest) if latest < _NEVER_WEEKS else None)
    shown = span <= SHOWS_HOURS and not math.isnan(peak)
    return Link(
        past.series,
        state,
        threshold,
        past.p95,
        past.p95_seconds,
        peak if shown else math.nan,
        span * shown,
        rate,
        abs(trend) == 1,
        full,
        weeks,
        past.end or None,
        None if math.isnan(stepped) else past.midnight - round(stepped) * 7 * DAY,
    )


def _urgency(link: Link) -> tuple[float, ...]:
    """Links without a date come fullest first, or busiest first if their speed is unknown."""
    load = next((rate for rate in (link.peak, link.p95) if not math.isnan(rate)), 0)
    share = load if math.isnan(link.threshold) else load / link.threshold
    return STATES.index(link.state), link.full.expected if link.full else 0, -share

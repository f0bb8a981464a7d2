"""When each link will be full: the day on which a typical week's busiest hour reaches its threshold."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, TypeVar, get_args

import numpy as np

from delaycast.arrays import Floats, Ints
from delaycast.forecast import growth, peaks, seasons
from delaycast.forecast.growth import LEAST_WEEKS, YEAR, Growth
from delaycast.periods import SHOWS_HOURS
from delaycast.query.json_values import number, numbers, time_or_none
from delaycast.records import DAY
from delaycast.series import Series
from delaycast.store import usage
from delaycast.store.database import Database
from delaycast.store.usage import SPANS, Usage
from delaycast.units import format_times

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
_SHORT_WEEKS = 40
"""With fewer, growth that is only likelier than not is put down to a short history."""
_LASTING_WEEKS = 3
_FALLEN = 0.75
"""A link has stepped down after _LASTING_WEEKS under this share of its trend and of the weeks before."""
_AT_ONCE = 64

State: TypeAlias = Literal[
    "over",
    "filling",
    "seasonal",
    "was_over",
    "too_far",
    "may_grow",
    "no_speed",
    "no_trend",
    "shrinking",
    "idle",
    "too_short",
    "too_coarse",
    "ended",
]
STATES: tuple[State, ...] = get_args(State)
"""In the order in which links are listed, but that all dates are in one order."""
_REASONS: dict[State, str] = {
    "over": "a typical week's busiest hour is already over the threshold",
    "filling": "it is growing towards the threshold",
    "seasonal": "it was over the threshold in its last busy season, and is expected to be in the next",
    "was_over": "it was over the threshold for weeks during the last year",
    "may_grow": "it may be growing, but the history is too short to tell",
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
    last_week: float
    """The busiest hour of the history's last seven days and of the day on which it ends."""
    growth: float
    """A share a year. It is a guess unless it is `trending`."""
    trending: bool
    full: Full | None
    """For a link that is over, all three times are now."""
    weeks: int
    """How many weeks of history the answer rests on."""
    end: int | None
    """When the history ends, and below it about when its level last stepped."""
    stepped: int | None
    last_over: int | None
    """About when it was last over for weeks, if that was within a year and has ended."""
    weekly: tuple[Ints, Floats]
    """The start of each week that has history, and its busiest hour."""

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
            "full": self.full and {name: time_or_none(time) for name, time in self.full._asdict().items()},
            "state": self.state,
            "reason": self.reason,
            "threshold": number(self.threshold),
            "busiest_hour": number(self.peak),
            "busiest_hour_seconds": self.peak_seconds or None,
            "last_week": number(self.last_week),
            "last_over": time_or_none(self.last_over),
            "p95_seconds": self.p95_seconds or None,
            "history_weeks": self.weeks,
            "history_end": time_or_none(self.end),
            "stepped": time_or_none(self.stepped),
        }

    def weeks_document(self) -> dict[str, Any]:
        return {"time": format_times(self.weekly[0]), "busiest_hour": numbers(self.weekly[1])}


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
    if past.end and now - past.end > _ENDED_AFTER:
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
        state = "may_grow" if rising >= 0.5 and weeks < _SHORT_WEEKS else "no_trend"
    full = Full(now, now, now) if state == "over" else None
    if dates:
        full = Full(ahead(dates[0]), ahead(dates[1]), ahead(dates[2]) if dates[2] < _NEVER_WEEKS else None)
    fine, seen = own.span <= SHOWS_HOURS, np.flatnonzero(np.isfinite(own.highest))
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

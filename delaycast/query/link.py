"""What `capacity` says of one link."""

from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from delaycast.arrays import Floats, Ints
from delaycast.forecast.growth import LEAST_WEEKS
from delaycast.query.json_values import number, numbers, time_or_none
from delaycast.records import DAY
from delaycast.series import Series
from delaycast.units import format_times

ENDED_AFTER = 30 * DAY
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
    "ended": f"its history ended over {ENDED_AFTER // DAY} days ago",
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

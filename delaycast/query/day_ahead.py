"""The coming hours or days of one series, from its store, with how such forecasts have done."""

import math
from collections.abc import Callable
from datetime import tzinfo
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Floats, joined
from delaycast.forecast.distribution import NO_TAILS, Tails
from delaycast.forecast.hourly import HISTORY
from delaycast.forecast.hourly.clock import local_hours
from delaycast.forecast.replies import Excesses, Replies
from delaycast.local_time import zone_named
from delaycast.periods import SHOWS_HOURS
from delaycast.query.capacity import links
from delaycast.query.configured import as_configured
from delaycast.query.habits import Habit, habits
from delaycast.query.hours import Forecast, Method, first_hour, forecast, is_coarse, past_hours, scored, values
from delaycast.query.link import Link
from delaycast.records import DAY, HOUR, SECOND
from delaycast.series import Series
from delaycast.store import histograms, issued, status
from delaycast.store.database import Database
from delaycast.store.folder import daemon_running
from delaycast.store.histograms import Histograms
from delaycast.store.history import History
from delaycast.store.issued import DAY_HOURS, ISSUED, WEEK_HOURS, Issued, Part
from delaycast.store.overview import Overview

if TYPE_CHECKING:
    from delaycast.config import Config

PATTERN_DAYS = 5
"""It takes so many days of history to tell that a series has no daily pattern."""
_OLD = 7 * DAY
_WARM_HOURS = 6 * 24
_REPLY_DAYS = 28


class Question(NamedTuple):
    """So many `hours` or, given one, all the hours up to a `horizon` in seconds. `tails` are of a host's replies."""

    hours: int = DAY_HOURS
    horizon: float | None = None
    tails: Tails = NO_TAILS


class Scores(NamedTuple):
    scored: int
    mae: float
    naive_mae: float
    coverage: float

    @classmethod
    def of(cls, outcomes: NDArray[Issued]) -> "Scores":
        actual = outcomes["actual"]
        inside = (outcomes["lower"] <= actual) & (actual <= outcomes["upper"])
        columns = np.abs(actual - outcomes["forecast"]), np.abs(actual - outcomes["naive"]), inside
        return cls(len(actual), *(float(column.mean(dtype=float)) if len(actual) else math.nan for column in columns))


class Coming(NamedTuple):
    series: Series
    question: Question
    method: Method
    source: str
    """It is `daemon`, or `live` if it was made just now."""
    past: NDArray[Overview]
    made: Forecast
    records: NDArray[Issued]
    """Each hour, and last the peak."""
    outcomes: NDArray[Issued]
    """The same forecast as it would have been made on earlier days, scored."""
    tails: dict[str, Floats]
    """The answers about single replies for each hour, and below them how many stored replies they rest on."""
    reply_count: int
    habits: list[Habit]
    """A host's."""
    link: Link | None
    """What `capacity` says of an interface, if the forecast is long enough for growth to matter."""

    @property
    def hours(self) -> NDArray[Issued]:
        return self.records[:-1]

    @property
    def peak(self) -> Any:
        return self.records[-1]

    @property
    def history_hours(self) -> int:
        """Those that have a value of their own, and not a slice of a longer mean."""
        known = ~np.isnan(values(self.series.metric, self.past)) & (self.past["resolution"] <= SHOWS_HOURS)
        return int(known.sum())

    @property
    def measured(self) -> Bools:
        """For each coming hour, whether that time of day is in the history at all."""
        seen, coming = (local_hours(one["time"], self.method.zone) % 24 for one in (self.past, self.hours))
        return np.isin(coming, seen)

    @property
    def coarse(self) -> bool:
        return is_coarse(self.past)

    @property
    def warming(self) -> bool:
        return self.history_hours < _WARM_HOURS

    @property
    def short_of_replies(self) -> bool:
        """Whether under three of those that an hour's quantile rests on lie beyond it."""
        alike = self.reply_count / (24 if self.pattern == "daily" else 1)
        return alike * (1 - (self.question.tails.quantile or 0.5)) < 3

    @property
    def pattern(self) -> Literal["daily", "none", "unknown"]:
        if self.made.daily[0] or self.habits:
            return "daily"
        return "none" if self.history_hours >= PATTERN_DAYS * 24 else "unknown"

    @property
    def scores(self) -> Scores:
        """Of all the hours or, if the question has a horizon, of those that were as far ahead."""
        alike = self.outcomes["horizon"] == len(self.hours) * 3600 if self.question.horizon else True
        return Scores.of(self.outcomes[(self.outcomes["part"] == Part.HOUR_OF_DAY) & alike])

    @property
    def peak_scores(self) -> Scores:
        return Scores.of(self.outcomes[self.outcomes["part"] == Part.PEAK_OF_DAY])


def as_set(db: Database, series: list[Series], load: Callable[[], "Config | None"]) -> tuple[list[Series], Method]:
    """With the speeds, zone and model of the store's daemon or, if none is running, of any config."""
    notes = status.current(db).notes
    if daemon_running(db.folder) or not (config := load()):
        return series, Method(zone_named(notes.timezone), notes.model)
    series = [as_configured(config, one) for one in series]
    return series, Method(zone_named(config.timezone or notes.timezone), config.forecast.model)


def coming(db: Database, series: Series, question: Question, method: Method, now: int) -> Coming | None:
    """None if the series has no history. For the next 24 hours, it is the daemon's forecast if it has this hour's."""
    metric, history = series.metric, History(db, series.metric, only=[series.id])
    recent = past_hours(history, series, now)
    if not len(recent) or recent["time"][-1] < now - _OLD:
        # Old history says little about today, so the forecast is of the time that followed it.
        if not len(ever := past_hours(history, series, now, now // HOUR)):
            return None
        now = int(ever["time"][-1]) + HOUR
        recent = past_hours(history, series, now)
    start, count = first_hour(recent, now), question.hours
    if question.horizon:
        count = max((now + round(question.horizon * SECOND) - start) // HOUR + 1, 1)
    made = forecast([(series, recent)], start, count, method)
    records, source = made.records(now)[0], "live"
    for _, own in issued.between(db, series.id, now // HOUR * HOUR, now) if question == Question() else ():
        day = own.compress(np.isin(own["part"], (Part.HOUR_OF_DAY, Part.PEAK_OF_DAY)))
        if np.array_equal(day["time"], records["time"]):
            records, source = day, "daemon"
    outcomes = _replayed(history, series, start, count, method, 14 if question.horizon else 7)
    tails, reply_count = {}, 0
    if question.tails.asked:
        replies, reply_count = expected_replies(history, series, recent, made, method.zone)
        tails = replies.read(question.tails)
    usually = habits(recent, values(metric, recent), local_hours(recent["time"], method.zone)) if made.p95 else []
    link = links(db, [series], now)[0] if series.direction and count >= WEEK_HOURS else None
    return Coming(series, question, method, source, recent, made, records, outcomes, tails, reply_count, usually, link)


def _replayed(history: History, series: Series, start: int, count: int, method: Method, most: int) -> NDArray[Issued]:
    """The same hours of up to `most` earlier periods that do not overlap, each forecast from what came before it."""
    days = max(math.ceil((count - 1) / 24), 1)
    periods = min(max(28 // days, 3), most)
    past = past_hours(history, series, start - 1, HISTORY + periods * days * 24)
    outcomes = []
    for origin in range(start - periods * days * DAY, start, days * DAY):
        # A forecast from far less history than its own length would say nothing of one from today's.
        if (past["time"] < origin).sum() >= 24 * min(days, 14):
            records = forecast([(series, past)], origin, count, method, whole=False).records(origin)[0]
            outcomes.append(scored(series.metric, records, past))
    found = joined(outcomes, ISSUED)
    return found.compress(~np.isnan(found["actual"] + found["forecast"]))


def expected_replies(
    history: History, series: Series, recent: NDArray[Overview], made: Forecast, zone: tzinfo
) -> tuple[Replies, int]:
    """In each hour of one host's forecast; and how many stored replies that rests on."""
    start = int(made.main.times[0])
    rollups = history.rollups(series.id, start - _REPLY_DAYS * DAY, start - 1)
    owners, bins, counts = rollups.histograms
    delays = histograms.quantiles(Histograms(np.arange(len(bins)), bins, counts), len(bins), 0.5)
    excesses = delays - histograms.quantiles(rollups.histograms, len(rollups.totals), 0.5)[owners]
    past = Excesses(counts, local_hours(rollups.totals["time"], zone)[owners], excesses)
    hours = local_hours(made.main.times, zone)
    slowest = float(np.fmax.reduce(np.fmax(recent["peak"], recent["mean"])))
    levels = values(series.metric, recent[-2 * WEEK_HOURS :])
    assert made.p95
    return Replies.expected(
        made.main.hours[0], made.p95.hours["forecast"][0], hours, past, levels[~np.isnan(levels)], slowest
    ), int(counts.sum())

"""The next 24 hours of a series: the daemon's forecast if it has made this hour's, else one made on the spot."""

import math
from datetime import UTC, tzinfo
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from delaycast.forecast.hourly import HISTORY, forecast_hours, history_row
from delaycast.query.documents import bands, number
from delaycast.records import AHEAD, BAND, DAY, HOUR, Ahead, Floats, Ints, blank, joined
from delaycast.series import TRAFFIC, Model, Series
from delaycast.store import history
from delaycast.store.database import Database
from delaycast.store.history import History
from delaycast.store.status import Notes

_WEEK = 7 * DAY
_WARM_HOURS = 6 * 24


def zone_named(name: str | None) -> tzinfo:
    """That time zone or, with no name, this machine's."""
    from tzlocal import get_localzone

    try:
        return ZoneInfo(name) if name else get_localzone()
    except (KeyError, ValueError):
        return UTC


def forecast(hours: Ints, means: Floats, now: int, zone: str | None, model: Model) -> NDArray[Ahead]:
    """24 hours, from this one on, or from the next if this one is all the history there is."""
    start = max(now // HOUR * HOUR, int(hours[0]) + HOUR)
    made = forecast_hours(TRAFFIC, history_row(hours, means, start)[None], start, 24, zone_named(zone), model).hours[0]
    ahead = blank(len(made), AHEAD)
    ahead["time"] = start + np.arange(len(made)) * HOUR
    ahead["horizon"] = (ahead["time"] // HOUR - now // HOUR + 1) * 3600
    for name in (*(BAND.names or ()), "naive"):
        ahead[name] = made[name]
    return ahead


def scored(
    issues: list[tuple[int, NDArray[Ahead]]], hours: Ints, means: Floats, since: int, now: int
) -> NDArray[Ahead]:
    """The issued forecasts of the known hours that have ended, from the one that holds `since` on, with outcomes."""
    ahead = joined((records for _, records in issues), AHEAD)
    ended = (ahead["time"] + HOUR > since) & (ahead["time"] + HOUR <= now)
    ahead = ahead.compress(np.isin(ahead["time"], hours) & ended)
    ahead["actual"] = means[np.searchsorted(hours, ahead["time"])]
    return ahead


class Day(NamedTuple):
    series: Series
    source: str
    ahead: NDArray[Ahead]
    outcomes: NDArray[Ahead]
    """The last week's forecasts, scored."""
    hours: Ints
    means: Floats

    @property
    def peak(self) -> Any:
        return self.ahead[np.argmax(self.ahead["forecast"])]

    @property
    def warming(self) -> bool:
        return len(self.hours) < _WARM_HOURS

    @property
    def scores(self) -> dict[str, float]:
        outcomes, actual = self.outcomes, self.outcomes["actual"]
        columns = {
            "mae": np.abs(actual - outcomes["forecast"]),
            "naive_mae": np.abs(actual - outcomes["naive"]),
            "coverage": (outcomes["lower"] <= actual) & (actual <= outcomes["upper"]),
        }
        return {name: float(column.mean()) if len(column) else math.nan for name, column in columns.items()}

    def document(self) -> dict[str, Any]:
        (peak,) = bands([self.peak["time"]], self.peak.reshape(1))
        return {
            "direction": self.series.direction,
            "source": self.source,
            "history_hours": len(self.hours),
            "warming_up": self.warming,
            "forecasts": bands(self.ahead["time"], self.ahead),
            "peak": peak | {"utilisation": number(self.peak["forecast"] / self.series.speed)},
            "speed": number(self.series.speed),
            "error": {"scored": len(self.outcomes)} | {name: number(x) for name, x in self.scores.items()},
        }


def next_day(db: Database, past: History, series: Series, notes: Notes, now: int) -> Day | None:
    """None if the series has no history."""
    hours, means = past.hourly_means(series.id, now, HISTORY)
    if not len(hours) or hours[-1] < now - _WEEK:
        # Old history says little about today, so the forecast is of the day that followed it.
        if not len(ever := past.overview(series.id, until=now)):
            return None
        now = int(ever["time"][-1]) + HOUR
        hours, means = past.hourly_means(series.id, now, HISTORY)
    issues = history.day_ahead(db, series.id, now - _WEEK, now)
    outcomes = scored(issues, hours, means, now - _WEEK, now)
    if issues and issues[-1][0] // HOUR == now // HOUR:
        return Day(series, "daemon", issues[-1][1], outcomes, hours, means)
    return Day(series, "live", forecast(hours, means, now, notes.timezone, notes.model), outcomes, hours, means)

"""`delaycast traffic --day-ahead`: the daemon's forecast if it has made this hour's, else one made on the spot."""

import math
import time
from datetime import datetime
from typing import Any

import numpy as np

from delaycast.cli import outlook, terminal
from delaycast.cli.chart import chart
from delaycast.cli.stores import Stores
from delaycast.daemon.day_ahead import forecast, scored, zone_named
from delaycast.errors import DelaycastError
from delaycast.forecast.day_ahead import HISTORY
from delaycast.publish import report
from delaycast.records import DAY, HOUR, SECOND, Records, Series
from delaycast.store import history, latest
from delaycast.store.database import Database
from delaycast.units import format_age, format_time, format_value, unix_microseconds

_WEEK = 7 * DAY
_WARM_HOURS = 6 * 24
_NAIVE = "the same hour the day before"


def answer(stores: Stores, interface: str, as_json: bool) -> None:
    known = False
    for db, found in stores.holding(interface, "traffic"):
        known, past, notes = True, history.History(db, "traffic"), latest.notes(db)
        days = [day for series in found if (day := _Day.of(db, past, series, notes))]
        if days and as_json:
            shared = {"target": found[0].target, "source": days[0].source, "model": notes.model, "unit": "bit/s"}
            terminal.print_json(shared | {"directions": {day.series.direction: day.document() for day in days}})
        elif days:
            for place, day in enumerate(days):
                print("\n" * bool(place), end="")
                day.show(notes.timezone)
        if days:
            return
    if known:
        raise DelaycastError(f"{interface} has no history yet; let the daemon poll it, or use `delaycast import`")
    raise stores.missing(interface, "traffic")


class _Day:
    def __init__(
        self, series: Series, ahead: Records, outcomes: Records, hours: Records, means: Records, source: str
    ) -> None:
        self.series, self.source = series, source
        self._ahead, self._hours, self._means = ahead, hours, means
        self._peak = ahead[np.argmax(ahead["forecast"])]
        actual = outcomes["actual"]
        columns = {
            "mae": np.abs(actual - outcomes["forecast"]),
            "naive_mae": np.abs(actual - outcomes["naive"]),
            "coverage": (outcomes["lower"] <= actual) & (actual <= outcomes["upper"]),
        }
        self._scored = len(outcomes)
        self._scores = {name: float(column.mean()) if len(column) else math.nan for name, column in columns.items()}

    @classmethod
    def of(cls, db: Database, past: history.History, series: Series, notes: latest.Notes) -> "_Day | None":
        now = unix_microseconds()
        hours, means = past.hourly(series.id, now, HISTORY)
        if not len(hours) or hours[-1] < now - _WEEK:
            # Old history says little about today, so the forecast is of the day that followed it.
            if (last := int(hours[-1]) if len(hours) else history.last_hour(db, series.id)) is None:
                return None
            now = last + HOUR
            hours, means = past.hourly(series.id, now, HISTORY)
        issues = history.day_ahead(db, series.id, now - _WEEK, now)
        outcomes = scored(issues, hours, means, now - _WEEK, now)
        if issues and issues[-1][0] // HOUR == now // HOUR:
            return cls(series, issues[-1][1], outcomes, hours, means, "daemon")
        return cls(
            series, forecast(series.id, hours, means, now, notes.timezone, notes.model), outcomes, hours, means, "live"
        )

    def document(self) -> dict[str, Any]:
        (peak,) = report.bands([self._peak["time"]], self._peak.reshape(1))
        return {
            "direction": self.series.direction,
            "source": self.source,
            "history_hours": len(self._hours),
            "warming_up": len(self._hours) < _WARM_HOURS,
            "forecasts": report.bands(self._ahead["time"], self._ahead),
            "peak": peak | {"utilisation": report.number(self._peak["forecast"] / self.series.speed)},
            "speed": report.number(self.series.speed),
            "error": {"scored": self._scored} | {name: report.number(x) for name, x in self._scores.items()},
        }

    def show(self, zone: str | None) -> None:
        start, series = int(self._ahead["time"][0]), self.series
        terminal.say(f"{series.title}: 24 hours from {format_time(start)}", bold=True)
        local = datetime.fromtimestamp(self._peak["time"] / SECOND, zone_named(zone))
        terminal.facts(
            [
                ("Peak", outlook.band(series, self._peak)),
                ("Peak hour", f"{format_time(int(self._peak['time']))} ({local:%A %H:%M %Z})"),
                ("Mean", format_value("traffic", float(self._ahead["forecast"].mean()))),
            ]
        )
        before = (self._hours >= start - DAY) & (self._hours < start)
        offsets = (self._hours[before] - start) / SECOND, (self._ahead["time"] - start) / SECOND
        if drawn := chart("traffic", offsets[0], self._means[before], offsets[1], self._ahead):
            print(drawn)
        facts = outlook.accuracy(series, self._scores, _NAIVE)
        if len(self._hours) < _WARM_HOURS:
            facts.append(("Warming up", f"with {len(self._hours)} h of history at most, the curve is rough"))
        if (age := time.time() - self._hours[-1] / SECOND) > DAY / SECOND:
            facts.append(("Old history", f"the last sample is {format_age(age)} old"))
        terminal.facts(facts)

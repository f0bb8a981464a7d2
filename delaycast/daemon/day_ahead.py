"""Making each traffic series' day-ahead forecast from the store's roll-ups, and scoring earlier ones."""

from collections.abc import Callable
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from delaycast.daemon.trainer import Trainer
from delaycast.forecast.day_ahead import HISTORY, forecast_day
from delaycast.records import AHEAD, BAND, DAY, HOUR, Floats, Ints, Model, Records, Series, blank, joined
from delaycast.store import history
from delaycast.store.database import Database

EVERY = 20.0


def zone_named(name: str | None) -> tzinfo:
    """That time zone or, with no name, this machine's."""
    from tzlocal import get_localzone

    try:
        return ZoneInfo(name) if name else get_localzone()
    except (KeyError, ValueError):
        return UTC


def forecast(series: int, hours: Ints, means: Floats, now: int, zone: str | None, model: Model) -> Records:
    """24 AHEAD records, from this hour on, or from the next if this one is all the history there is."""
    start = max(now // HOUR * HOUR, int(hours[0]) + HOUR)
    made = forecast_day(hours, means, start, zone_named(zone), model)
    ahead = blank(len(made), AHEAD)
    ahead["series"], ahead["time"] = series, start + np.arange(len(made)) * HOUR
    ahead["horizon"] = (ahead["time"] // HOUR - now // HOUR + 1) * 3600
    for name in (*(BAND.names or ()), "naive"):
        ahead[name] = made[name]
    return ahead


def scored(issues: list[tuple[int, Records]], hours: Ints, means: Floats, since: int, now: int) -> Records:
    """The issued forecasts of the known hours that have ended, from the one that holds `since` on, with outcomes."""
    ahead: Records = joined((records for _, records in issues), AHEAD)
    ahead = ahead.compress(
        np.isin(ahead["time"], hours) & (ahead["time"] + HOUR > since) & (ahead["time"] + HOUR <= now)
    )
    ahead["actual"] = means[np.searchsorted(hours, ahead["time"])]
    return ahead


class DayAhead:
    def __init__(self, folder: Path, trainer: Trainer, emit: Callable[[str, Records], Any]) -> None:
        self._db, self._trainer, self._emit = Database(folder, write=True), trainer, emit

    def run(self, watched: list[Series], now: int, zone: str | None, model: Model) -> None:
        """Issue a forecast for each series that has none from this hour."""
        past = None
        for series in watched:
            if history.day_ahead(self._db, series.id, now // HOUR * HOUR, now):
                continue
            past = past or history.History(self._db, "traffic")
            hours, means = past.hourly(series.id, now, HISTORY)
            if not len(hours):
                continue
            ahead, _ = self._trainer.call(forecast, series.id, hours, means, now, zone, model)
            issues = history.day_ahead(self._db, series.id, now - 2 * DAY, now)
            history.keep_day_ahead(self._db, now, ahead)
            if issues and len(outcomes := scored(issues, hours, means, issues[-1][0], now)):
                self._emit("day_ahead", outcomes)
            self._emit("day_ahead", ahead)

    def close(self) -> None:
        self._db.close()

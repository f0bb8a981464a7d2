"""A series' hours, laid out by the day and hour of a local clock."""

from datetime import tzinfo
from typing import Any

import numpy as np

from delaycast.arrays import Floats, copied
from delaycast.forecast.hourly.clock import utc_offsets
from delaycast.periods import SHOWS_HOURS
from delaycast.query.json_values import numbers
from delaycast.records import DAY, HOUR, SECOND
from delaycast.series import Series
from delaycast.store import overview, rollups
from delaycast.store.database import Database
from delaycast.store.history import History
from delaycast.store.rollup_tables import HOURLY_DAYS
from delaycast.units import unix_microseconds


def heat_map(
    db: Database, series: Series, since: int, until: int, zone: tzinfo, history: History | None = None
) -> dict[str, Any]:
    """The whole hours that touch the range, as grids `[hour][day]` from the first day with any to the last.

    History is kept by UTC hours, so where a zone is off by half an hour, the rows begin at half past. An hour that the
    clock skipped is null, and one that it repeated holds both. Only the last 400 days are given.
    """
    history, until = history or History(db, series.metric, only=[series.id]), min(until, unix_microseconds())
    since = since // HOUR * HOUR if since < until else until
    with history.held_still():
        sampled, coarse = history.rollups(series.id, since, until - 1), history.coarse(series.id, since, until)
    means = overview.hours(series.metric, sampled.between(0, 0), coarse[coarse["seconds"] <= SHOWS_HOURS])
    means = means[(since <= means["time"]) & (means["time"] < until) & ~np.isin(means["time"], sampled.totals["time"])]
    latest = np.sort(np.append(sampled.totals["time"], means["time"]))[-1:]
    minute = int(utc_offsets(latest, zone).sum() % HOUR // (60 * SECOND))
    sampled = sampled._replace(totals=copied(sampled.totals))
    for times in (sampled.totals["time"], means["time"]):
        times[:] = (times + utc_offsets(times, zone)) // HOUR * HOUR
    hours = np.concatenate([means, overview.of_samples(rollups.merge([sampled]))])
    hours = hours[hours["time"] // DAY >= hours["time"].max(initial=0) // DAY - HOURLY_DAYS]
    days, rows = np.divmod(hours["time"] // HOUR, 24)
    dates = np.arange(days.min(), days.max() + 1) if len(days) else days

    def grid(values: Floats) -> list[list[float | None]]:
        cells = np.full((24, len(dates)), np.nan)
        cells[rows, days - dates[:1]] = values
        return numbers(cells)

    coarse_rows = hours["resolution"] > 0
    grids = {"mean": hours["mean"], "max": hours["peak"]}
    if series.metric.counts_losses:
        grids |= {"p50": np.where(coarse_rows, np.nan, hours["median"]), "p95": hours["p95"], "loss": hours["loss"]}
    return {
        "target": series.target,
        "kind": series.metric.name,
        "direction": series.direction or None,
        "unit": series.metric.unit,
        "timezone": str(zone),
        "days": np.datetime_as_string(dates.astype("datetime64[D]")).tolist(),
        "hours": [f"{hour:02}:{minute:02}" for hour in range(24)],
        **{name: grid(values) for name, values in grids.items()},
    }

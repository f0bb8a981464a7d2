"""A series' history cut to a range: exactly while its samples are there, and otherwise to whole hours or days."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast import periods
from delaycast.arrays import Floats, locate, run_starts
from delaycast.periods import SHOWS_HOURS, Period
from delaycast.records import DAY, HOUR, OUTAGE, SECOND
from delaycast.series import Series
from delaycast.store import rollup_tables, rollups, spans
from delaycast.store.database import Database
from delaycast.store.history import History
from delaycast.store.rollups import Rollups, Totals

MOST_REREAD = 20_000_000
"""How many samples one answer may read to make up for roll-ups of format 1."""
_REREAD_AT_ONCE = 500_000


class Cut(NamedTuple):
    since: int
    """The range that it really covers, which holds the one that was asked for."""
    until: int
    parts: list[Rollups]
    """Days whose hours have expired, and then hours, in order of time."""
    means: NDArray[Period]
    """An entry for each hour that rests on coarse means, and below it how many seconds of the range each covers."""
    mean_seconds: Floats


def cut(db: Database, history: History, series: Series, since: int, until: int, now: int, reread: int = 0) -> Cut:
    """From `since` up to `until`, or up to `now` if that is sooner. `reread` is this series' share of MOST_REREAD."""
    until = max(min(until, now), since)
    if since == until:
        return Cut(since, until, [], np.zeros(0, periods.PERIOD), np.zeros(0))
    with history.held_still():
        days = rollup_tables.expired_days(db, series.id, since, until)
        if len(starts := days.totals["time"]):
            since, until = min(since, int(starts[0])), max(until, min(int(starts[-1]) + DAY, now))
        hours = history.rollups(series.id, since // HOUR * HOUR, until - 1)
        coarse = history.coarse(series.id, since // HOUR * HOUR, until)
    hours = _completed(history, series, hours, reread)
    sampled = np.append(hours.totals["time"], starts[:, None] + np.arange(0, DAY, HOUR))
    ends: dict[int, Rollups] = {}
    for place in sorted({0, len(hours.totals) - 1} if len(hours.totals) else ()):
        hour = hours.totals[place]
        start, end = int(hour["time"]), min(int(hour["time"]) + HOUR, now)
        # An edge on the hour matters too, if a run of losses may cross it.
        crossed = bool(hour["lost"])
        if start - crossed < since or (until < end + crossed and not start <= history.end < until):
            if (exact := _from_samples(history, series, hour, since, until)) is not None:
                ends[place] = exact
            else:
                since, until = min(since, start), max(until, end)
    first, last = ends.pop(0, None), ends.pop(len(hours.totals) - 1, None)
    whole = hours.between(int(first is not None), len(hours.totals) - (last is not None))
    parts = [part for part in (days, first, whole, last) if part is not None and len(part.totals)]
    return Cut(since, until, parts, *_means(coarse, sampled, hours.totals, since, until))


def _completed(history: History, series: Series, hours: Rollups, most: int) -> Rollups:
    """Format 1 kept no outages or percentiles, so its newest hours are summed again if they have all their samples."""
    old = hours.totals[np.isnan(hours.totals["seconds"])][::-1]
    old = old[old["sent"].cumsum() <= most][::-1]
    if not len(old):
        return hours
    parts = []
    for part in np.split(old, run_starts(old["sent"].cumsum().astype(int) // _REREAD_AT_ONCE)[1:]):
        margin = _margin(series, part[0])
        samples = history.samples(series.id, int(part["time"][0]) - margin, int(part["time"][-1]) + HOUR + margin)
        if len(samples):
            summed = rollups.summarise(samples, rollups.loss_runs(samples, 0), series.metric.percentile_seconds)
            summed, sent = rollups.merge([summed], HOUR), dict(part[["time", "sent"]].tolist())
            whole = [sent.get(time) == count for time, count in summed.totals[["time", "sent"]].tolist()]
            parts.append(summed.where(np.array(whole)))
    again = rollups.merge(parts)
    places = hours.totals["time"].searchsorted(again.totals["time"])
    # Samples do not keep the naive forecast.
    for name in ("scored", "covered", "error", "naive_error"):
        again.totals[name] = hours.totals[name][places]
    return rollups.merge([hours.where(~np.isin(hours.totals["time"], again.totals["time"])), again])


def _margin(series: Series, hour: Totals) -> int:
    """How far beyond an hour its outages can be decided."""
    step = np.fmin(hour["seconds"], hour["period"]) / hour["sent"]
    return int((OUTAGE + 1) * np.fmax(series.interval, step) * SECOND)


def _from_samples(history: History, series: Series, hour: Totals, since: int, until: int) -> Rollups | None:
    """The part of an hour that is in the range, or None if some of that part's samples have gone."""
    if hour["unsampled"]:
        return None
    start, end = int(hour["time"]), int(hour["time"]) + HOUR
    margin, damaged = _margin(series, hour), len(history.unreadable)
    samples = history.samples(series.id, start - margin, end + margin)
    times = samples["time"]
    in_hour = (start <= times) & (times < end)
    # The oldest samples go first, so one from before the range shows that those in it are still there.
    if len(history.unreadable) > damaged or not (in_hour.sum() >= hour["sent"] or (in_hour & (times <= since)).any()):
        return None
    in_range = (since <= times) & (times < until)
    runs, seconds, own = rollups.loss_runs(samples, 0), spans.of_samples(samples, series.interval), in_range & in_hour
    part = rollups.summarise(samples.compress(own), runs[own], series.metric.percentile_seconds, seconds[own])
    part = rollups.merge([part], HOUR)
    if own.any() and runs.any():
        # An outage's first losses count in the hour of its fifth, as in whole hours, but only those in the range do.
        fifths = np.minimum(np.arange(len(runs)) + np.maximum(OUTAGE - runs, 0), len(runs) - 1)
        in_outage = in_range & (runs > 0) & (runs[fifths] >= OUTAGE)
        counted = np.minimum(times[fifths], until - 1)
        here = in_outage & (start <= counted) & (counted < end)
        part.totals["down"] = seconds[here].sum()
        part.totals["outages"] += (here & (times[fifths] >= until)).any()
    # Polls that were too far apart for five-minute means give no percentile in part of an hour either.
    return part.without_percentiles() if np.isnan(hour["outages"]) and not np.isnan(hour["seconds"]) else part


def _means(
    coarse: NDArray[Period], sampled: NDArray[np.int64], hours: NDArray[Totals], since: int, until: int
) -> tuple[NDArray[Period], Floats]:
    """Of an hour with samples, coarse means stand only for the rest of the one in which samples take over.

    A peak counts only if all of its period is in the range.
    """
    if not len(coarse):
        return coarse, np.zeros(0)
    means, covered = periods.consolidate(coarse, HOUR)
    whole = coarse[(since <= coarse["time"]) & (coarse["time"] + coarse["seconds"] * SECOND <= until)]
    np.fmax.at(means["peak"], means["time"].searchsorted(whole["time"], "right") - 1, whole["peak"])
    overlap = np.minimum(means["time"] + HOUR, until) - np.maximum(means["time"], since)
    kept = (overlap > 0) & ~np.isin(means["time"], sampled)
    seconds = np.minimum(overlap, covered) / SECOND
    places, found = locate(hours["time"], means["time"])
    rest = np.zeros(len(means))
    rest[found] = HOUR / SECOND - hours["seconds"][places]
    handover = np.append(False, kept[:-1]) & (rest >= 1) & (overlap == HOUR) & (means["seconds"] <= SHOWS_HOURS)
    return means[kept | handover], np.where(handover, np.minimum(rest, seconds), seconds)[kept | handover]

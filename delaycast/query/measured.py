"""How much of a range was measured, without which "no incidents" would mean nothing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from delaycast.query.report.ranges import cut
from delaycast.records import HOUR, SECOND
from delaycast.series import METRICS, Series
from delaycast.store.database import Database
from delaycast.store.history import History

_SERIES_READ = 16
_COMPLETE = 0.998


class Measured(NamedTuple):
    seconds: float
    """In which something was sampled, and below it in which there is only history that has no record of incidents."""
    unexamined_seconds: float
    gap: tuple[int, int] | None
    """The longest stretch that has nothing at all, of those that hold a clock hour."""
    complete: bool


def measured(db: Database, series: Sequence[Series], since: int, until: int) -> Measured:
    """Of many series a few are read, the first stored and the last among them, so it can only err on the low side."""
    ordered, length = sorted(series, key=lambda one: one.id), (until - since) / SECOND
    places = np.unique(np.linspace(0, len(ordered) - 1, min(len(ordered), _SERIES_READ)).round().astype(int))
    chosen, starts = [ordered[place] for place in places], np.arange(since // HOUR * HOUR, until, HOUR)
    room = (np.minimum(starts + HOUR, until) - np.maximum(starts, since)) / SECOND
    sampled, unexamined = np.zeros((2, len(starts)))
    read: list[tuple[History, Series]] = []
    for metric in METRICS.values():
        if not (own := [one for one in chosen if one.metric is metric]):
            continue
        history = History(db, metric, only=[one.id for one in own], forecasts=False)
        read += [(history, one) for one in own]
        for one in own:
            if sampled.sum() >= _COMPLETE * length:
                break
            found = cut(db, history, one, since, until, until)
            np.maximum.at(unexamined, (found.means["time"] - starts[0]) // HOUR, found.mean_seconds)
            for part in found.parts:
                totals = part.totals[(part.totals["period"] * SECOND <= HOUR) & (part.totals["time"] >= starts[0])]
                hours, old = (totals["time"] - starts[0]) // HOUR, np.isnan(totals["seconds"])
                np.maximum.at(sampled, hours[~old], np.minimum(totals["seconds"], room[hours])[~old])
                np.maximum.at(unexamined, hours[old], totals["sent"][old] * one.interval)
                # Incidents expire with the hours, and days outlive both.
                for day in part.totals[part.totals["period"] * SECOND > HOUR]:
                    unexamined[(day["time"] <= starts) & (starts < day["time"] + 24 * HOUR)] = HOUR / SECOND
    unexamined = np.minimum(unexamined, room) * (sampled == 0)
    edges = np.flatnonzero(np.diff(sampled + unexamined == 0, prepend=False, append=False)).reshape(-1, 2)
    gaps = np.clip(starts[0] + edges * HOUR, since, until).tolist()
    gap = max(gaps, key=lambda ends: ends[1] - ends[0], default=None)
    # The newest probes are still in flight, or on their way to the store.
    slack = min(30 + 2 * max((one.interval for one in chosen), default=0), length / 2)
    seconds = float(sampled.sum())
    complete = seconds + slack >= _COMPLETE * length
    widened = _to_the_samples(read, gap[0], gap[1], since, until) if gap else None
    return Measured(seconds, float(unexamined.sum()), widened, complete)


def _to_the_samples(
    read: list[tuple[History, Series]], start: int, end: int, since: int, until: int
) -> tuple[int, int]:
    """A gap of whole hours, widened to the samples on each side of it if they are still stored."""
    before, after = list[int](), list[int]()
    for history, series in read:
        earlier = history.samples(series.id, max(start - HOUR, since), start - 1)["time"]
        before += (earlier[-1:] + round(series.interval * SECOND)).tolist()
        after += history.samples(series.id, end, min(end + HOUR, until) - 1)["time"][:1].tolist()
    return min(max(before, default=start), start), min(after, default=end)

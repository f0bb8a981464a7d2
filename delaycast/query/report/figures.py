"""One series' figures for a range. docs/report.md defines them."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats, joined
from delaycast.periods import SHOWS_HOURS
from delaycast.query.json_values import number
from delaycast.query.report.ranges import MOST_REREAD, Cut, cut
from delaycast.records import HOUR, SECOND
from delaycast.series import Series
from delaycast.store import histograms
from delaycast.store.database import Database
from delaycast.store.histograms import Histograms
from delaycast.store.history import History
from delaycast.store.rollups import TOTALS, Totals
from delaycast.store.usage import weighted_percentile
from delaycast.units import format_time, unix_microseconds

NOTABLE_LOSS = 0.01
_WORST_HOURS = 3
_MOST_OF_THE_TIME = 0.99


class Hour(NamedTuple):
    """The part of an hour that is in the range."""

    start: int
    end: int
    loss: float
    down_seconds: float
    mean: float
    p95: float
    max: float


class Means(NamedTuple):
    """The part of a range that has only imported means, which show neither outages nor percentiles."""

    seconds: float
    mean: float
    loss: float
    peak: float
    silent_seconds: float
    """Of the hours in which nothing answered."""


class Approximate(NamedTuple):
    """An interface's 95th percentile, with longer means standing in where there are none over five minutes."""

    p95: float
    resolution: float
    """The seconds of the longest of those means."""
    seconds: float
    """How much of the range it is of."""


class Errors(NamedTuple):
    """Of the forecasts of each next sample."""

    scored: int
    mae: float
    naive_mae: float
    coverage: float


class Figures(NamedTuple):
    """NaN is unknown. All but `coarse`, `approximate`, `measured_seconds` and `volume_bytes` are of samples alone."""

    series: Series
    since: int
    """The range that they really cover."""
    until: int
    measured_seconds: float
    unknown_seconds: float
    """The part whose roll-ups have neither outages nor percentiles, and which those figures leave out."""
    sent: int
    lost: int
    outages: float
    down_seconds: float
    availability: float
    min: float
    mean: float
    p50: float
    p95: float
    p99: float
    max: float
    volume_bytes: float
    worst_hours: list[Hour]
    coarse: Means | None
    approximate: Approximate | None
    error: Errors

    @property
    def loss(self) -> float:
        return _ratio(self.lost, self.sent)

    @property
    def detailed_seconds(self) -> float:
        """The measured time that availability, outages and percentiles are of."""
        return self.measured_seconds - self.unknown_seconds - (self.coarse.seconds if self.coarse else 0)

    @property
    def partial(self) -> bool:
        """Whether those figures are known, but leave out a notable part of the measured time."""
        return self.outages >= 0 and self.detailed_seconds < _MOST_OF_THE_TIME * self.measured_seconds

    @property
    def averaged(self) -> bool:
        """Whether it has samples, but imported means stand for a notable part of the measured time."""
        return bool(self.sent and self.coarse and self.coarse.seconds > (1 - _MOST_OF_THE_TIME) * self.measured_seconds)

    @property
    def rough(self) -> Approximate | None:
        """What is shown in place of a 95th percentile that is unknown or partial."""
        return self.approximate if self.partial or math.isnan(self.p95) else None

    @property
    def starred(self) -> bool:
        """Whether the percentiles that are shown leave out a notable part of the measured time."""
        return self.rough.seconds < _MOST_OF_THE_TIME * self.measured_seconds if self.rough else self.partial

    @property
    def peak(self) -> float:
        return float(np.fmax(self.max, self.coarse.peak if self.coarse else math.nan))

    @property
    def unmeasured_seconds(self) -> float:
        return (self.until - self.since) / SECOND - self.measured_seconds

    @property
    def unmeasured(self) -> float:
        return _ratio(self.unmeasured_seconds, (self.until - self.since) / SECOND)

    def document(self) -> dict[str, Any]:
        """Its JSON."""
        series = self.series
        if series.metric.counts_losses:
            outages = None if math.isnan(self.outages) else int(self.outages)
            own: dict[str, Any] = {"sent": self.sent, "lost": self.lost, "outages": outages}
            own |= _numbers(self, "loss down_seconds min mean p50 p95 p99 max")
            own["availability"] = None if math.isnan(self.availability) else round(self.availability, 10)
            of_hours = "loss down_seconds mean p95 max"
        else:
            own = {"direction": series.direction, "speed": number(series.speed), "samples": self.sent}
            own |= _numbers(self, "volume_bytes p95 peak")
            own["mean"], of_hours = number(_ratio(8 * self.volume_bytes, self.measured_seconds)), "mean max"
            own["approximate"] = self.approximate and _numbers(self.approximate, "p95 resolution seconds")
        return {
            "target": series.target,
            "kind": series.metric.name,
            "unit": series.metric.unit,
            "since": format_time(self.since),
            "until": format_time(self.until),
            **own,
            **_numbers(self, "measured_seconds unmeasured_seconds unmeasured unknown_seconds"),
            "worst_hours": [
                {"start": format_time(hour.start), "end": format_time(hour.end), **_numbers(hour, of_hours)}
                for hour in self.worst_hours
            ],
            "coarse": self.coarse and _numbers(self.coarse, "seconds mean loss peak silent_seconds"),
            "error": {"scored": self.error.scored, **_numbers(self.error, "mae naive_mae coverage")},
        }


def figures(
    db: Database, series: Series, since: int, until: int, history: History | None = None, among: int = 1
) -> Figures:
    """From `since` up to `until` or now, as one `among` so many. Series of one metric can share a `history`."""
    history = history or History(db, series.metric, only=[series.id])
    found = cut(db, history, series, since, until, unix_microseconds(), MOST_REREAD // among)
    totals = joined((part.totals for part in found.parts), TOTALS)
    # Format 1 did not keep how long its samples stood for.
    seconds = np.where(
        np.isnan(totals["seconds"]), np.minimum(totals["sent"] * series.interval, totals["period"]), totals["seconds"]
    )
    known, values = ~np.isnan(totals["outages"]), totals["sent"] - totals["lost"]
    least, most = np.fmin.reduce(totals["minimum"], initial=np.nan), np.fmax.reduce(totals["maximum"], initial=np.nan)
    binned = histograms.summed([part.histograms for part in found.parts])
    p50, p95, p99 = (float(histograms.quantiles(binned, 1, share).clip(least, most)[0]) for share in (0.5, 0.95, 0.99))
    bits = totals["total"] / np.maximum(values, 1) @ seconds + np.nansum(found.means["value"] * found.mean_seconds)
    measured = min(float(seconds.sum() + found.mean_seconds.sum()), (found.until - found.since) / SECOND)
    scored, *sums = (totals[name].sum() for name in ("scored", "error", "naive_error", "covered"))
    return Figures(
        series,
        found.since,
        found.until,
        measured,
        float(seconds[~known].sum()),
        int(totals["sent"].sum()),
        int(totals["lost"].sum()),
        *_outages(totals[known], seconds[known], measured),
        float(least),
        _ratio(totals["total"].sum(), values.sum()),
        p50,
        p95,
        p99,
        float(most),
        float(bits / 8) if measured else math.nan,
        _worst_hours(series, found, totals, seconds),
        _coarse(found),
        None if series.metric.counts_losses else _approximate(series, found, totals, seconds, binned),
        Errors(int(scored), *(_ratio(one, scored) for one in sums)),
    )


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


def _numbers(source: object, names: str) -> dict[str, float | None]:
    return {name: number(getattr(source, name)) for name in names.split()}


def _outages(totals: NDArray[Totals], seconds: Floats, measured: float) -> tuple[float, float, float]:
    """How many touch the range, their seconds within it, and the availability."""
    if not len(totals):
        return (math.nan if measured else 0), math.nan, math.nan
    count, whole = float(totals["outages"].sum() + np.nan_to_num(totals["resumed"][0])), float(seconds.sum())
    silent = count and (totals["lost"] == totals["sent"]).all()
    down = whole if silent else min(float(np.nansum(totals["down"])), whole)
    return count, min(down, measured), 1 - _ratio(down, whole)


def _coarse(found: Cut) -> Means | None:
    def mean(values: Floats) -> float:
        known = ~np.isnan(values)
        return _ratio(float(values[known] @ found.mean_seconds[known]), found.mean_seconds[known].sum())

    if not len(means := found.means):
        return None
    peak = float(np.fmax.reduce(means["peak"]))
    silent = float(found.mean_seconds[means["loss"] >= _MOST_OF_THE_TIME].sum())
    return Means(float(found.mean_seconds.sum()), mean(means["value"]), mean(means["loss"]), peak, silent)


def _approximate(
    series: Series, found: Cut, totals: NDArray[Totals], seconds: Floats, binned: Histograms
) -> Approximate | None:
    """As in `capacity`, means that hide the shape of a day are left out."""
    exact = ~np.isnan(totals["outages"])
    hourly = ~exact & (totals["period"] * SECOND == HOUR) & (totals["sent"] > 0)
    short = (found.means["seconds"] <= SHOWS_HOURS) & ~np.isnan(found.means["value"])
    values = np.append(totals["total"][hourly] / totals["sent"][hourly], found.means["value"][short])
    if not len(values):
        return None
    hour, hours = HOUR // SECOND, histograms.of_values(np.zeros(len(values), int), values)
    p95 = weighted_percentile([(series.metric.percentile_seconds, binned), (hour, hours)])[0]
    covered = seconds[exact | hourly].sum() + found.mean_seconds[short].sum()
    return Approximate(p95, float(found.means["seconds"][short].max(initial=hour)), float(covered))


def _worst_hours(series: Series, found: Cut, totals: NDArray[Totals], seconds: Floats) -> list[Hour]:
    """A host's by the time lost, if it had an outage or notable loss, and then by p95. An interface's by volume."""
    hourly, averaged = totals["period"] * SECOND == HOUR, found.means["seconds"] * SECOND <= HOUR
    averaged &= ~np.isin(found.means["time"], totals["time"])
    means, unknown = found.means[averaged], np.full(averaged.sum(), np.nan)

    def both(sampled: Floats, coarse: Floats) -> Floats:
        return np.append(sampled[hourly], coarse)

    starts, lengths = both(totals["time"], means["time"]), both(seconds, found.mean_seconds[averaged])
    loss = both(totals["lost"] / totals["sent"], means["loss"])
    down = both(np.minimum(totals["down"], seconds), unknown)
    mean = both(np.concatenate([[], *(part.means() for part in found.parts)]), means["value"])
    p95 = both(np.concatenate([[], *(part.quantiles(0.95) for part in found.parts)]), unknown)
    if series.metric.counts_losses:
        lost = np.where((loss >= NOTABLE_LOSS) | (down > 0), loss * lengths, 0)
        order = np.lexsort((-np.where(np.isnan(p95), mean, p95), -lost.round(1)))
    else:
        order = np.argsort(-mean * lengths, kind="stable")
    columns = loss, down, mean, p95, both(totals["maximum"], means["peak"])
    return [
        Hour(max(start, found.since), min(start + HOUR, found.until), *(float(column[place]) for column in columns))
        for place in order[:_WORST_HOURS]
        for start in [int(starts[place])]
    ]

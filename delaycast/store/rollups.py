"""Roll-ups: what is kept of a period once its samples have gone. Any two of one series add up exactly."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Floats, Ints, joined, layout, run_starts
from delaycast.records import HOUR, OUTAGE, SECOND, Sample, Stamped
from delaycast.store import histograms, spans
from delaycast.store.histograms import Histograms


class Totals(Stamped):  # type: ignore[misc]
    """One series over the `period` seconds from `time`."""

    period: np.uint32
    sent: np.float64
    lost: np.float64
    outages: np.float64
    """Each counts where its fifth loss falls. NaN if it is unknown, as in format 1, and then so is the histogram."""
    total: np.float64
    """The sum of the values, and below it their exact extremes."""
    minimum: np.float64
    maximum: np.float64
    scored: np.float64
    """Values that had a forecast: how many, how many of them fell in its interval, and their absolute errors' sums."""
    covered: np.float64
    error: np.float64
    naive_error: np.float64
    unsampled: np.float64
    """How many of those sent have had no sample of their own, since a round of pings has only its median."""
    seconds: np.float64
    """The time that its samples stand for, and below it how much of that was in outages. NaN in format 1."""
    down: np.float64
    resumed: np.float64
    """1 if it begins in an outage that an earlier period has counted."""


TOTALS = layout(Totals)
_SUMS = ("sent", "lost", "outages", "total", "scored", "covered", "error", "naive_error", "seconds", "down")


class Rollups(NamedTuple):
    """In order of series and time, with a histogram for each.

    Where a metric's percentiles are of means, its periods are at first as short as those, and have no histogram.
    """

    totals: NDArray[Totals]
    histograms: Histograms = histograms.NONE

    def where(self, chosen: Bools) -> "Rollups":
        owners, bins, counts = self.histograms
        kept = chosen[owners]
        return Rollups(self.totals[chosen], Histograms((chosen.cumsum() - 1)[owners[kept]], bins[kept], counts[kept]))

    def between(self, start: int, stop: int) -> "Rollups":
        """Those from one place up to another, at less cost than `where`."""
        owners, bins, counts = self.histograms
        kept = slice(*owners.searchsorted((start, stop)))
        return Rollups(self.totals[start:stop], Histograms(owners[kept] - start, bins[kept], counts[kept]))

    def without_percentiles(self) -> "Rollups":
        totals = self.totals.copy()
        totals["outages"] = np.nan
        return Rollups(totals)

    def means(self) -> Floats:
        values = self.totals["sent"] - self.totals["lost"]
        return np.asarray(self.totals["total"] / np.where(values, values, np.nan))

    def quantiles(self, share: float) -> Floats:
        """NaN where there was no value, and where it is unknown."""
        found = histograms.quantiles(self.histograms, len(self.totals), share)
        found = found.clip(self.totals["minimum"], self.totals["maximum"])
        return np.where(np.isnan(self.totals["outages"]), np.nan, found)


def loss_runs(samples: NDArray[Sample], before: Ints | int) -> Ints:
    """How many losses in a row each sample ends. `before` is, for each, the run that its series had come to."""
    places, lost, starts = np.arange(len(samples)), np.isnan(samples["actual"]), run_starts(samples["series"])
    first = starts.repeat(np.diff(starts, append=len(samples)))
    answered = np.maximum.accumulate(np.where(lost, -1, places))
    return np.where(answered < first, places - first + 1 + before, places - answered)


def summarise(
    samples: NDArray[Sample], runs: Ints, percentile_seconds: Ints | int, seconds: Floats | None = None
) -> Rollups:
    """The roll-ups of samples that are sorted by series and time, with their `loss_runs` and their metrics' setting.

    `seconds` are their spans, where more is known of those than the samples show.
    """
    seconds = spans.of_samples(samples) if seconds is None else seconds
    periods = np.broadcast_to(np.where(percentile_seconds, percentile_seconds, HOUR // SECOND), len(samples))
    times = samples["time"] - samples["time"] % (periods * SECOND)
    starts = run_starts(_keys(samples["series"], times))
    actual, predicted = samples["actual"].astype(float), samples["predicted"]
    known = ~np.isnan(actual)
    error, naive_error = np.abs(actual - predicted["forecast"]), np.abs(actual - predicted["naive"])
    scored = ~np.isnan(error + naive_error)
    covered = scored & (predicted["lower"] <= actual) & (actual <= predicted["upper"])
    sums = np.ones(len(actual)), ~known, runs == OUTAGE, np.where(known, actual, 0), scored, covered
    totals = np.zeros(len(starts), TOTALS)
    totals["time"], totals["series"], totals["period"] = times[starts], samples["series"][starts], periods[starts]
    errors = np.where(scored, error, 0), np.where(scored, naive_error, 0)
    lengths = seconds, spans.downtime(samples["series"], runs, seconds)
    for name, column in zip(_SUMS, (*sums, *errors, *lengths), strict=True):
        totals[name] = np.add.reduceat(column, starts, dtype=float)
    totals["resumed"] = runs[starts] > OUTAGE
    totals["minimum"], totals["maximum"] = np.fmin.reduceat(actual, starts), np.fmax.reduceat(actual, starts)
    owners, binned = np.arange(len(starts)).repeat(totals["sent"].astype(int)), known & (percentile_seconds == 0)
    return Rollups(totals, histograms.of_values(owners[binned], actual[binned]))


def summarise_rounds(medians: NDArray[Sample], size: int, lost: Floats, replies: Floats) -> Rollups:
    """The hours of one series' rounds of `size` pings, from each one's median, losses and `replies[round, size]`.

    A round's order is unknown, so only rounds without any reply count towards an outage.
    """
    silent, replies = np.isnan(medians["actual"]), replies.copy()
    replies[silent], unlisted = np.nan, np.isnan(replies).all(axis=1)
    replies[unlisted, 0] = medians["actual"][unlisted]
    listed, starts = ~np.isnan(replies), run_starts(medians["time"] // HOUR)
    runs, needed, seconds = loss_runs(medians, 0), -(-OUTAGE // size), spans.of_samples(medians)
    totals = summarise(medians, np.where(runs >= needed, runs - needed + OUTAGE, 0), 0, seconds).totals
    totals["down"] = np.add.reduceat(spans.downtime(medians["series"], runs, seconds, needed), starts)
    rounds, answered = totals["sent"].copy(), totals["sent"] > totals["lost"]
    totals["sent"], totals["unsampled"] = rounds * size, rounds * (size - 1)
    # A round that is shared between two rows leaves fractions, which are carried over from hour to hour.
    whole = np.diff(np.add.reduceat(lost, starts).cumsum().round(), prepend=0)
    totals["lost"] = np.where(answered, np.minimum(whole, totals["sent"] - 1), totals["sent"])
    sums, counts = (np.add.reduceat(part.sum(axis=1), starts) for part in (np.nan_to_num(replies), listed))
    totals["total"] = sums / np.maximum(counts, 1) * (totals["sent"] - totals["lost"])
    for name, extreme in (("minimum", np.fmin), ("maximum", np.fmax)):
        totals[name] = extreme.reduceat(extreme.reduce(replies, axis=1), starts)
    return Rollups(totals, histograms.of_values(np.arange(len(starts)).repeat(counts), replies[listed]))


def merge(parts: Sequence[Rollups], period: int | None = None) -> Rollups:
    """One roll-up for each series and time or, given one in microseconds, for each series and such period."""
    parts = [_with_means_binned(part) if period else part for part in parts if len(part.totals)]
    totals = joined((part.totals for part in parts), TOTALS)
    if period:
        totals["time"] -= totals["time"] % period
        totals["period"] = period // SECOND
    owners, bins, counts = histograms.chained([part.histograms for part in parts], [len(part.totals) for part in parts])
    keys = _keys(totals["series"], totals["time"])
    if (np.diff(keys) > 0).all():
        return Rollups(totals, Histograms(owners, bins, counts))

    order = np.argsort(keys, kind="stable")
    starts = run_starts(keys[order])
    merged = totals.take(order[starts])
    for name, combine in {
        **dict.fromkeys((*_SUMS, "unsampled"), np.add),
        "minimum": np.fmin,
        "maximum": np.fmax,
    }.items():
        merged[name] = combine.reduceat(totals[name][order], starts)
    places = keys[order[starts]].searchsorted(keys)
    return Rollups(merged, histograms.collect(places[owners], bins, counts))


def _with_means_binned(rollups: Rollups) -> Rollups:
    means = rollups.means()
    short = np.flatnonzero((rollups.totals["period"] < HOUR // SECOND) & ~np.isnan(means))
    if not short.size:
        return rollups
    both = zip(rollups.histograms, histograms.of_values(short, means[short]), strict=True)
    return Rollups(rollups.totals, histograms.collect(*map(np.concatenate, both)))


def _keys(series: Ints, times: Ints) -> Ints:
    """Numbers that sort as series and then time do. Periods begin on whole minutes."""
    return (series.astype(np.int64) << 34) + times // (60 * SECOND)

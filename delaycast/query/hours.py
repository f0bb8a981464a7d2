"""From a store's hours to forecasts of hours, and back to their outcomes. The daemon and the commands share this."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Floats, blank, locate
from delaycast.forecast.hourly import HISTORY, Hourly, forecast_delay, forecast_hours, history_row
from delaycast.periods import SHOWS_HOURS
from delaycast.records import BAND, HOUR, SECOND
from delaycast.series import Metric, Model, Series
from delaycast.store.history import History
from delaycast.store.issued import ISSUED, Issued, Part, ends
from delaycast.store.overview import Overview

_ONE_BIN = 1.0105
_SPEED_TOLERANCE = 1.05
_WHOLE_ENOUGH = 0.8
"""A peak is known if this share of its period's hours are."""


class Method(NamedTuple):
    zone: tzinfo
    model: Model


def values(metric: Metric, past: NDArray[Overview]) -> Floats:
    """What stands for each hour. One that has no median, as in format 1, has its mean."""
    own = past[metric.hourly]
    return np.where(np.isnan(own), past["mean"], own)


def past_hours(history: History, series: Series, until: int, count: int = HISTORY) -> NDArray[Overview]:
    """Those of the last so many hours that have a value or, for a host, losses."""
    past = history.hours(series.id, until, count)
    return past if series.metric.counts_losses else past.compress(~np.isnan(past["mean"]))


def is_coarse(past: NDArray[Overview]) -> bool:
    """Whether most of these hours are slices of means too long to show the shape of a day."""
    return bool(2 * (past["resolution"] > SHOWS_HOURS).sum() > len(past))


def first_hour(past: NDArray[Overview], now: int) -> int:
    """A forecast begins with this hour, or with the next if this one is all the history there is."""
    return max(now // HOUR * HOUR, int(past["time"][0]) + HOUR)


class Forecast(NamedTuple):
    """A row for each series. The last two are for hosts only."""

    main: Hourly
    p95: Hourly | None = None
    loss: Floats | None = None

    @property
    def daily(self) -> Bools:
        """Whether it has a daily pattern. A path can be congested in its p95 alone."""
        return self.main.daily | self.p95.daily if self.p95 else self.main.daily

    def records(self, now: int, hour: Part = Part.HOUR_OF_DAY, peak: Part = Part.PEAK_OF_DAY) -> NDArray[Issued]:
        """`[series, hours + 1]`, as issued `now`: each hour, and last the peak."""
        times, made = self.main.times, self.main.hours
        records = blank((len(made), len(times) + 1), ISSUED)
        hours, peaks = records[:, :-1], records[:, -1]
        hours["part"], hours["time"], hours["horizon"] = hour, times, (times + HOUR - now // HOUR * HOUR) // SECOND
        peaks["part"], peaks["time"], peaks["horizon"] = peak, times[0], hours["horizon"][:, -1]
        peaks["span"] = len(times)
        for name in BAND.names or ():
            # Adding zero turns a negative zero into the plain one.
            hours[name], peaks[name] = made[name] + 0.0, self.main.peak[name] + 0.0
        hours["naive"], peaks["naive"] = made["naive"], made["naive"].max(axis=1)
        if self.p95:
            hours["p95"], hours["loss"] = self.p95.hours["forecast"], self.loss
        return records


def forecast(
    batch: Sequence[tuple[Series, NDArray[Overview]]], start: int, count: int, method: Method, *, whole: bool = True
) -> Forecast:
    """The `count` hours from `start`, from each series' hours before it. Unless `whole`, only their main values."""
    metric, pasts = batch[0][0].metric, [past for _, past in batch]
    history = np.array([history_row(past["time"], values(metric, past), start) for past in pasts])
    if metric.counts_losses and whole:
        p95s, losses = (
            np.array([history_row(one["time"], one[name], start) for one in pasts]) for name in ("p95", "loss")
        )
        made = Forecast(*forecast_delay(history, p95s, losses, start, count, *method))
    else:
        made = Forecast(forecast_hours(metric, history, start, count, *method))
    if metric.hourly == "median":
        # Medians are read off histograms, so a very steady path seems steadier still, at a level that is a little off.
        for band in (made.main.hours, made.main.peak):
            band["lower"] = np.minimum(band["lower"], band["forecast"] / _ONE_BIN)
            band["upper"] = np.maximum(band["upper"], band["forecast"] * _ONE_BIN)
    speeds = np.array([series.speed for series, _ in batch])
    # No link carries more than its speed, unless its history shows that speed to be wrong.
    limits = np.where(np.fmax.reduce(history, axis=1) <= _SPEED_TOLERANCE * speeds, speeds, np.inf)
    # A day's mean may be half of its busiest hour, and nothing in it says so.
    peakless = [not metric.counts_losses and is_coarse(past) for past in pasts]
    for name in BAND.names or ():
        made.main.hours[name] = np.minimum(made.main.hours[name], limits[:, None])
        made.main.peak[name] = np.where(peakless, np.nan, np.minimum(made.main.peak[name], limits))
    return made


def scored(metric: Metric, records: NDArray[Issued], past: NDArray[Overview]) -> NDArray[Issued]:
    """Those of one series' records whose outcome the past holds, with it. Give it only hours that have ended."""
    past = past.compress(past["resolution"] <= SHOWS_HOURS)
    records, known, peaks = records.copy(), values(metric, past), records["part"] >= Part.PEAK_OF_DAY
    places, found = locate(past["time"], np.where(peaks, -1, records["time"]))
    records["actual"][found] = known[places]
    if metric.counts_losses:
        records["actual_p95"][found], records["actual_loss"][found] = past["p95"][places], past["loss"][places]
    for place, start, end in zip(np.flatnonzero(peaks), records["time"][peaks], ends(records[peaks]), strict=True):
        inside = known[(start <= past["time"]) & (past["time"] < end) & ~np.isnan(known)]
        if len(inside) >= _WHOLE_ENOUGH * (end - start) / HOUR:
            records["actual"][place] = inside.max()
    return records.compress(~(np.isnan(records["actual"]) & np.isnan(records["actual_loss"])))

"""The incidents in a recording, found by the daemon's detector."""

import math
from datetime import tzinfo
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats, Ints, run_starts
from delaycast.forecast.hourly import forecast_hours, history_row, hourly_values
from delaycast.forecast.hourly.clock import local_hours
from delaycast.incidents.batch import OBSERVATION, Observation
from delaycast.incidents.correlation import group
from delaycast.incidents.detector import Detector
from delaycast.incidents.episode import Episode
from delaycast.incidents.incident import Incident
from delaycast.incidents.rules import NOTICED_JITTER_MS, noticeable
from delaycast.readers import Recording
from delaycast.records import DAY, DEFAULT_HOLD, HOUR, SECOND
from delaycast.series import DELAY, Model, Series

_ROW = np.zeros(1, np.intp)
_AT_ONCE = 8192


class Judging(NamedTuple):
    """The settings that a daemon would have had."""

    zone: tzinfo
    model: Model
    hold: float = DEFAULT_HOLD
    threshold: float = math.nan


def incidents_in(read: Recording, series: Series, judging: Judging) -> list[Incident]:
    return group(episodes_in(read, judging), {0: series})


def episodes_in(read: Recording, judging: Judging) -> list[Episode]:
    """One that is open at the recording's end is ended there. Coarse means have none."""
    if read.coarse or not (read.metric.counts_losses or judging.threshold > 0):
        return []
    repeats = read.rounds.size if read.rounds else 1
    detector, interval = Detector(read.metric, judging.hold, repeats), read.interval / repeats
    detector.reset(_ROW)
    detector.configure(_ROW, np.array([interval]), np.array([judging.threshold]))
    starts = run_starts(days := read.times // DAY)
    usual, told = _usual_hours(read, days[starts], judging) if read.metric.counts_losses else {}, []
    for day, own in zip(days[starts].tolist(), np.split(np.arange(len(days)), starts[1:]), strict=True):
        if day in usual:
            detector.expect(_ROW.repeat(24), day * DAY + HOUR * np.arange(24), *usual[day])
        for at in range(0, len(own), _AT_ONCE):
            told += detector.take(_observations(read, own[at : at + _AT_ONCE]))
    last = int(read.times[-1]) + round(interval * (repeats - 1) * SECOND)
    return [one for one in told if one.end is not None] + detector.finish(0, last)


def _observations(read: Recording, places: Ints) -> NDArray[Observation]:
    """A round's probes are spread over its interval, and its losses evenly among them. Each reply has its median."""
    size, times, values = read.rounds.size if read.rounds else 1, read.times[places], read.values[places]
    samples = np.zeros((len(places), size), OBSERVATION)
    samples["time"] = (times - times % 1000)[:, None] + np.arange(size) * round(read.interval * SECOND / size)
    samples["actual"] = values[:, None]
    if read.rounds:
        shares = np.rint(read.rounds.lost[places])[:, None] * np.arange(size + 1) // size
        samples["actual"][np.diff(shares) > 0] = np.nan
    return samples.ravel()


def _restless_days(read: Recording, lowest: Floats) -> Ints:
    """Forecasts take most of the time, and these are the only days on which one can decide anything."""
    times, values = (own[~np.isnan(read.values)] for own in (read.times, read.values))
    odd = (values > lowest + noticeable(lowest)) | (np.abs(np.diff(values, prepend=values[:1])) > NOTICED_JITTER_MS)
    return np.unique(times[2:][odd[2:] & odd[1:-1] & odd[:-2]] // DAY)


def _usual_hours(read: Recording, days: Ints, judging: Judging) -> dict[int, Floats]:
    """For those of these UTC days that need it: each hour's median and 95th percentile, as forecast at its start."""
    times, values = read.with_archives()
    if not len(days := days[days * DAY > times[0]]):
        return {}
    (hours, medians), (_, highs) = (hourly_values(DELAY, times, values, level) for level in (0.5, 0.95))
    days = np.intersect1d(days, _restless_days(read, np.fmin.reduce(medians)))
    # On the local clock and a whole number of weeks apart, days can be forecast together as if they were series.
    hours, origins = local_hours(hours, judging.zone) * HOUR, local_hours(days * DAY, judging.zone) * HOUR
    found: dict[int, Floats] = {}
    for phase in np.unique(origins % (7 * DAY)).tolist():
        alike = origins % (7 * DAY) == phase
        pasts = [history_row(hours, own, origin) for origin in origins[alike].tolist() for own in (medians, highs)]
        made = forecast_hours(DELAY, np.array(pasts), phase, model=judging.model).hours["forecast"]
        found |= zip(days[alike].tolist(), made.reshape(-1, 2, 24), strict=True)
    return found

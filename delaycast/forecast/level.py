"""Level shifts and departures.

The forecast follows any change within a few samples, so neither can be judged against it. They are judged against a
slow level, in units of its deviation: how far the median of the last few samples usually strays from it on that side.
"""

import numpy as np

from delaycast.arrays import Bools, Floats
from delaycast.forecast.baselines import clip
from delaycast.forecast.events import Log
from delaycast.forecast.interval import SIDES
from delaycast.forecast.state import ONE, RECENT, THREE, TINY, TWO, WARM, ZERO, States, constant
from delaycast.series import Metric

_RUN = 8
_SHIFT_DEVIATIONS, _DEPARTURE_DEVIATIONS = constant(6), constant(5)
_DEVIATION_PER_STEP = constant(0.35)
"""About what independent noise gives, and so the least that is assumed."""

_LEAST_CHANGE = constant(0.01)

_COMMON = 0.14
"""Values that made up more than this share of the level before are its noise, however far they lie from it."""

_MEMORY, _TO_DEPART = 10, np.array([6, 3], np.uint8)
"""A departure begins when 6 of the last 10 values are outside the usual band, and lasts while 3 are."""
_ALL_OUTSIDE = np.array((1 << _MEMORY) - 1, np.uint32)
_LEVEL_RATE, _DEVIATION_RATE, _BAND_RATE = constant(0.02), constant(0.01), constant(0.005)
_YOUTH = constant(40)
"""At this age a series' deviation counts double, since it rests on so little."""
_WARM, _UNLIMITED = constant(WARM), constant(np.inf)


def watch_level(log: Log, metric: Metric, states: States, samples: Floats) -> None:
    known, age = ~np.isnan(samples), np.maximum(states["age"].astype(np.float32), ONE)
    grown = age - _RUN
    ready, young = known & (age > _WARM), grown <= ZERO
    run = np.sort(states["recent"][:, -_RUN:])
    now = _median(run)[:, None]
    level = np.where(young, now, states["level"])
    change = SIDES * (now - level)
    least = np.maximum(_LEAST_CHANGE * level, metric.tuning.negligible_change)
    deviation = np.maximum(states["level_deviation"], _DEVIATION_PER_STEP * np.square(states["root_step"])) + TINY
    unit = deviation * (ONE + _YOUTH / age)

    far = change > np.maximum(_SHIFT_DEVIATIONS * unit, least)
    shifted = ready & (far[0] | far[1])
    if np.count_nonzero(shifted):
        rows = shifted.nonzero()[0]
        shifted[rows] = _lasting(states.select(rows), run[rows], now[rows])
        log.add("shift", shifted, now, level)

    band, departed = states["usual_band"], states["departed"]
    bounds = np.maximum(band, least)
    beyond = SIDES * (samples - level) > bounds
    states["outside"] = (states["outside"] << known | ready & (beyond[0] | beyond[1])) & _ALL_OUTSIDE
    count = np.bitwise_count(states["outside"])
    log.switch(("departure", "return"), departed, count >= _TO_DEPART.take(departed), now, level)

    # Each step is limited, so that a change is not absorbed before it is reported, yet none stands for ever.
    limit, weight = np.where(ready, THREE, _UNLIMITED), known.astype(np.float32)
    states["level_age"] = level_age = (states["level_age"] + weight) * ~(shifted | young)
    furthest = limit * deviation
    steps = clip(change, ZERO, furthest)
    rate = weight * np.maximum(ONE / (level_age + TWO), _LEVEL_RATE)
    states["level"] = np.where(shifted, now, level + rate * (steps[1] - steps[0]))
    # Until a series is warm, each side learns from both.
    change = np.where(ready, change, np.abs(change))
    rate = weight * np.maximum(TWO / np.maximum(grown, TWO), _DEVIATION_RATE) * (change >= ZERO)
    states["level_deviation"] += rate * (np.minimum(change, TWO * furthest) - states["level_deviation"])
    widths = np.minimum(states["band"][1:] + _DEPARTURE_DEVIATIONS * unit, limit * bounds)
    band += weight * np.maximum(THREE / (level_age + THREE), _BAND_RATE) * (widths - band)


def rebase(states: States) -> None:
    """Take the level and its deviation from the recent values, after samples went by unwatched."""
    medians = _median(np.sort(states["recent"].reshape(-1, RECENT // _RUN, _RUN)))
    states["level"], states["level_age"], states["outside"] = medians[:, -1:], RECENT, 0
    deviation = np.abs(medians - medians[:, -1:]).mean(axis=1, keepdims=True)
    states["level_deviation"] = np.maximum(deviation, _DEVIATION_PER_STEP * states["root_step"] ** 2)
    states["usual_band"] = states["usual_widths"] + _DEPARTURE_DEVIATIONS * states["level_deviation"]


def resume(states: States, departed: Bools) -> None:
    """Make the record of recent outliers agree with a departure that is known to hold, or to have ended."""
    states["outside"] = np.where(states["departed"] == departed, states["outside"], departed * _ALL_OUTSIDE)


def _median(runs: Floats) -> Floats:
    """Of runs that are sorted along the last axis."""
    return (runs[..., _RUN // 2 - 1] + runs[..., _RUN // 2]) / TWO


def _lasting(states: States, run: Floats, now: Floats) -> Bools:
    """Whether all but one of the sorted run are over halfway to `now`, and few values before came near it.

    The second test tells a shift from a slope, and from noise that takes only a few distinct values.
    """
    level = states["level"]
    side, size = np.sign(now - level), np.abs(now - level)
    nearest = np.maximum(run[:, 1, None] - level, level - run[:, -2, None])
    before = np.arange(RECENT, _RUN, -1) <= states["level_age"]
    as_far = before & (side * (states["recent"][:, :-_RUN] - level) >= size * 2 / 3)
    rare = as_far.sum(axis=1, keepdims=True) <= _COMMON * before.sum(axis=1, keepdims=True)
    return np.asarray((nearest > size / 2) & rare)

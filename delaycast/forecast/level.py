"""Level shifts and departures.

The forecast follows any change within a few samples, so neither can be judged against it. They are judged against a
slow level, in units of its wander: how far the median of the last few samples usually strays from it on that side.
"""

import numpy as np

from delaycast.forecast.events import Log
from delaycast.forecast.state import RECENT, TINY, WARM
from delaycast.records import Bools, Floats, Kind, Records

_SIDES = np.array([[-1], [1]], np.float32)
_RUN = 8
_SHIFT_WANDERS = 6.0
_DEPARTURE_WANDERS = 5.0
_WANDER_PER_STEP = 0.35
"""About what independent noise gives, and so the least that is assumed."""

_LEAST_CHANGE = 0.01
_NEGLIGIBLE = {"delay": 0.1, "traffic": TINY}
"""A delay moves by tens of microseconds with the load on either end's processor, which says nothing of the path."""

_COMMON = 0.14
"""Values that made up more than this share of the level before are its noise, however far they lie from it."""

_MEMORY, _DEPARTED, _RETURNED = 10, 6, 2
_LEVEL_RATE, _WANDER_RATE, _BAND_RATE = 0.02, 0.01, 0.005
_YOUTH = 40
"""At this age a series' wander counts double, since it rests on so little."""


def watch_level(log: Log, kind: Kind, states: Records, samples: Floats) -> None:
    known, age = ~np.isnan(samples), np.maximum(states["age"], 1).astype(np.float32)
    ready, young = known & (age > WARM), age <= _RUN
    run = np.sort(states["recent"][:, -_RUN:]).T
    now = (run[_RUN // 2 - 1] + run[_RUN // 2]) / 2
    level = np.where(young, now, states["level"])
    change = _SIDES * (now - level)
    least = np.maximum(_LEAST_CHANGE * level, _NEGLIGIBLE[kind])
    wander = np.maximum(states["wander"].T, _WANDER_PER_STEP * states["root_step"] ** 2) + TINY
    unit = wander * (1 + _YOUTH / age)

    shifted = ready & (change > np.maximum(_SHIFT_WANDERS * unit, least)).any(axis=0)
    if shifted.any():
        shifted[shifted] = _lasting(states[shifted], run[:, shifted], now[shifted])
        log.add("shift", shifted, now, level)

    band = states["usual_band"].T
    bounds = np.maximum(band, least)
    outside = ready & (_SIDES * (samples - level) > bounds).any(axis=0)
    states["outside"] = (states["outside"] << known | outside) & (1 << _MEMORY) - 1
    count, departed = np.bitwise_count(states["outside"]), states["departed"]
    log.switch(("departure", "return"), departed, (count >= _DEPARTED) | departed & (count > _RETURNED), now, level)

    # Each step is limited, so that a change is not absorbed before it is reported, yet none stands for ever.
    free = np.where(ready, np.float32(1), np.float32(np.inf))
    level_age = (states["level_age"] + known) * ~(shifted | young)
    down, up = np.minimum(np.maximum(change, 0), 3 * wander * free)
    states["level"] = np.where(shifted, now, level + known * np.maximum(1 / (level_age + 2), _LEVEL_RATE) * (up - down))
    states["level_age"] = level_age
    # Until a series is warm, each side learns from both.
    change = np.where(ready, change, np.abs(change))
    rate = known * (change >= 0) * np.maximum(2 / np.maximum(age - _RUN, 2), _WANDER_RATE)
    states["wander"] += (rate * (np.minimum(change, 6 * wander * free) - states["wander"].T)).T
    reach = np.minimum(states["band"][:, 1:].T + _DEPARTURE_WANDERS * unit, 3 * bounds * free)
    band += known * np.maximum(3 / (level_age + 3), _BAND_RATE) * (reach - band)


def rebase(states: Records) -> None:
    """Take the level and its wander from the recent values, after samples went by unwatched."""
    medians = np.median(states["recent"].reshape(len(states), -1, _RUN), axis=-1)
    states["level"], states["level_age"], states["outside"] = medians[:, -1], RECENT, 0
    wander = np.abs(medians - medians[:, -1:]).mean(axis=1)
    states["wander"] = np.maximum(wander, _WANDER_PER_STEP * states["root_step"] ** 2)[:, None]
    states["usual_band"] = states["usual_reach"] + _DEPARTURE_WANDERS * states["wander"]


def _lasting(states: Records, run: Floats, now: Floats) -> Bools:
    """Whether all but one of the sorted run are over halfway to `now`, and few values before came near it.

    The second test tells a shift from a slope, and from noise that takes only a few distinct values.
    """
    level = states["level"]
    side, size = np.sign(now - level), np.abs(now - level)
    nearest = np.maximum(run[1] - level, level - run[-2])
    before = np.arange(RECENT, _RUN, -1)[:, None] <= states["level_age"]
    as_far = before & (side * (states["recent"][:, :-_RUN].T - level) >= size * 2 / 3)
    return np.asarray((nearest > size / 2) & (as_far.sum(axis=0) <= _COMMON * before.sum(axis=0)))

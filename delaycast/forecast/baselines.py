"""What the latest values say without any training: medians, a local scale, and the analogue forecast."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from delaycast.arrays import Floats, Ints
from delaycast.forecast.smoothing import ewma
from delaycast.forecast.state import LAGS, LARGEST, ONE, RECENT, THREE, TINY, ZERO, States, constant

_SCALE_RATE, _LEAST_SCALE = constant(0.03), constant(1e-5)
_JITTER_RATE = constant(1 / 16)  # as in RFC 3550
_RECENCY = 1 / np.arange(RECENT + 1, 1, -1, dtype=np.float32)
_RANKS = np.array([0, 15, 31, 47, 63, 3, 60])[:, None]
"""Of the quartiles, and then of the bounds, among the RECENT values."""
_QUANTILES = constant([0.05, 0.5, 0.95])[:, None, None]
_CUMULATIVE = np.tri(RECENT, dtype=np.float32)
"""A product with this is a cumulative sum, in half the time."""

_VOTES, _MAJORITY, _HALF = constant(250), np.array(125, np.uint8), constant(0.5)
"""Shares are rounded to 250ths, which can be summed as bytes."""

_CACHED = 512
"""How many windows are sorted at once. More would not fit the processor's cache."""
_PLACES = np.arange(_CACHED * RECENT, dtype=np.uint32).reshape(_CACHED, RECENT)
_STARTS, _COLUMNS = _PLACES - _PLACES % RECENT, _PLACES % RECENT
_PLACE_BITS, _VALUE_BITS = np.array(RECENT - 1, np.uint32), np.array(2**32 - RECENT, np.uint32)

_TURNS = np.maximum(2 * np.arange(-1, RECENT + 1), 1)[:, None]
_MIRRORED = RECENT - np.minimum(np.arange(RECENT, -1, -1) % _TURNS, np.arange(-RECENT, 1) % _TURNS)
"""For each age, the places in a window that fill it by going back and forth over the values so far."""


@dataclass(slots=True)
class View:
    """A block of series as seen just after each of its values. Every array ends in `[series, k]`."""

    value: Floats
    lags: Floats
    """`lags[0]` is the value itself, `lags[1]` the one before, and so on."""
    warm_rate: Floats
    """1 / the count of values so far: as a floor on an EWMA's rate, it makes a young mean a plain one."""
    scored: Floats
    """0 at a series' first value, which had no forecast, and then 1."""
    scale: Floats
    """The typical step from one value to the next."""
    unit: Floats
    """Three typical steps."""
    jitter: Floats
    median3: Floats
    median15: Floats
    quartiles: Floats
    """The least of the last 64 values, their three quartiles, and the greatest."""
    bounds: Floats
    """Their 5% and 95% points."""
    analogue: Floats
    """The 5%, 50% and 95% points of what followed values like this one."""

    def squash(self, distance: Floats) -> Floats:
        """Linear within a few typical steps and logarithmic beyond, so that no spike dominates a fit."""
        return arcsinh(distance / self.unit)

    def residuals(self, forecast: Floats) -> Floats:
        """The squashed error `[series, k - 1]` of each forecast whose outcome is in the view."""
        return self.squash(np.roll(self.value, -1, axis=-1) - forecast)[:, :-1]

    def unsquash(self, z: Floats, centre: Floats) -> Floats:
        """`centre` plus the unsquashed `z`, kept near the recent range: sinh can make a small slip huge."""
        x = centre + self.unit * np.sinh(z)
        least = np.maximum(np.minimum(self.quartiles[0], centre) - self.unit, ZERO)
        return clip(x, least, np.maximum(self.quartiles[-1], centre) + self.unit)


def observe(states: States, values: Floats) -> View:
    """Take in finite `values[series, k]`."""
    ages = states["age"] + np.arange(1, values.shape[1] + 1)
    windows = _windows(np.concatenate([states["recent"], values], axis=1), ages)
    states["recent"], states["age"] = windows[:, -1, 1:], ages[:, -1:]
    warm_rate = ONE / ages.astype(np.float32)
    lags = windows[..., : -LAGS - 1 : -1].transpose(2, 0, 1).copy()
    step = np.abs(values - lags[1])
    # The mean of the roots, squared, lets a spike count for little.
    root = ewma(states["root_step"], np.sqrt(step) + TINY, np.maximum(warm_rate, _SCALE_RATE))
    median15 = np.sort(windows[..., -15:])[..., 7].copy()
    scale = root * root + _LEAST_SCALE * median15 + TINY
    flat, scales = windows.reshape(-1, RECENT + 1), scale.reshape(-1, 1)
    parts = [_analogues(flat[at : at + _CACHED], scales[at : at + _CACHED]) for at in range(0, len(flat), _CACHED)]
    points = np.concatenate(parts, axis=1).reshape(-1, *values.shape)
    # The first value makes no step, so the jitter's plain mean is over one fewer.
    jitter_rate = np.maximum(warm_rate / np.maximum(ONE - warm_rate, warm_rate), _JITTER_RATE)
    return View(
        value=values,
        lags=lags,
        warm_rate=warm_rate,
        scored=np.sign(ONE - warm_rate),
        scale=scale,
        unit=THREE * scale,
        jitter=ewma(states["jitter"], step, jitter_rate),
        median3=clip(values, np.minimum(lags[1], lags[2]), np.maximum(lags[1], lags[2])),
        median15=median15,
        quartiles=points[:5],
        bounds=points[5 : len(_RANKS)],
        analogue=points[len(_RANKS) :],
    )


def arcsinh(x: Floats) -> Floats:
    """Few processors get a vectorised `np.arcsinh`, so over many numbers its formula is quicker."""
    if x.size < 500:
        return np.asarray(np.arcsinh(x))
    size = np.minimum(np.abs(x), LARGEST)
    return np.asarray(np.copysign(np.log(size + np.sqrt(size * size + ONE)), x))


def clip(x: Floats, least: Floats, most: Floats) -> Floats:
    """`np.clip`, without its cost for each call."""
    clipped: Floats = np.minimum(np.maximum(x, least), most)
    return clipped


def weighted_median(x: Floats, shares: Floats) -> Floats:
    """Of numbers that are not negative, along a short first axis over which the shares sum to one.

    >>> weighted_median(np.array([9.0, 1.0, 2.0]), np.array([0.4, 0.4, 0.2])).item()
    2.0
    """
    votes = (_VOTES * shares + _HALF).astype(np.uint8)
    below = np.add.reduce((x[:, None] > x).view(np.uint8) * votes, axis=1, dtype=np.uint8)
    median: Floats = np.maximum.reduce(x * (below < _MAJORITY))
    return median


def _windows(history: Floats, ages: Ints) -> Floats:
    """Each value with the RECENT before it, oldest first: `[series, k, RECENT + 1]`.

    A young series is mirrored to fill its window. Repeating its first value would do harm: a first ping is often slow.
    """
    windows = sliding_window_view(history, RECENT + 1, axis=1).copy() if ages.shape[1] > 1 else history[:, None]
    series, at = (ages <= RECENT).nonzero()
    if len(series):
        windows[series, at] = history.take(_MIRRORED[ages[series, at]] + (series * history.shape[1] + at)[:, None])
    return windows


def _analogues(windows: Floats, scale: Floats) -> Floats:
    """The _RANKS of each window's values, and then their weighted quantiles: `[10, windows]`.

    A value weighs more the newer it is, and the closer the value before it was to the latest. So after a lone spike
    the forecast is what followed earlier spikes, and after a route change it is the new level.
    """
    count = len(windows)
    weights = windows[:, :-1] - windows[:, -1:]
    np.abs(weights, out=weights)
    weights /= scale + scale
    weights += ONE
    weights *= weights
    np.divide(_RECENCY, weights, out=weights)

    # Non-negative floats sort as their bits do. With its place in each one's lowest bits, a sort does the work of
    # argsort in a fraction of the time.
    values = windows[:, 1:].copy()
    order = values.view(np.uint32) & _VALUE_BITS
    order |= _COLUMNS[:count]
    order.sort()
    order &= _PLACE_BITS
    order |= _STARTS[:count]

    mass = _CUMULATIVE @ weights.take(order, mode="wrap").T
    ranks = np.empty((len(_RANKS) + len(_QUANTILES), count), np.intp)
    ranks[: len(_RANKS)] = _RANKS
    ranks[len(_RANKS) :] = np.add.reduce((mass < _QUANTILES * mass[-1]).view(np.uint8), axis=1, dtype=np.uint8)
    return values.take(order.take(ranks + _STARTS[:count, 0]))

"""What the latest values say without any training: medians, a local scale, and the analogue forecast."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from delaycast.forecast.smoothing import smooth
from delaycast.forecast.state import LAGS, RECENT, TINY
from delaycast.records import Floats, Ints, Records

_SCALE_RATE = 0.03
_JITTER_RATE = 1 / 16  # as in RFC 3550
_RECENCY = 1 / np.arange(RECENT + 1, 1, -1, dtype=np.float32)
_PLACES = np.arange(RECENT, dtype=np.uint32)
_QUARTILES = np.linspace(0, RECENT - 1, 5).astype(int)[:, None, None]
_QUANTILES = (0.05, 0.5, 0.95)


@dataclass(frozen=True)
class View:
    """A block of series as seen just after each of its values. Every array ends in `[series, k]`."""

    lags: Floats
    """`lags[0]` is the value itself, `lags[1]` the one before, and so on."""
    pace: Floats
    """1 / the count of values so far: as a floor on a smoothing rate, it makes a young mean a plain one."""
    scale: Floats
    """The typical step from one value to the next."""
    jitter: Floats
    median3: Floats
    median15: Floats
    quartiles: Floats
    """The least of the last 64 values, their three quartiles, and the greatest."""
    analogue: Floats
    """The 5%, 50% and 95% points of what followed values like this one."""

    def squash(self, distance: Floats) -> Floats:
        """Linear within a few typical steps and logarithmic beyond, so that no spike dominates a fit."""
        squashed: Floats = np.arcsinh(distance / (3 * self.scale))
        return squashed

    def surprises(self, forecast: Floats) -> Floats:
        """For a view of one series, the squashed error `[k - 1]` of each forecast whose outcome is in the view."""
        return self.squash(np.roll(self.lags[0], -1) - forecast)[0, :-1]

    def unsquash(self, z: Floats, centre: Floats) -> Floats:
        """`centre` plus the unsquashed `z`, kept near the recent range: sinh can make a small slip huge."""
        x = centre + 3 * self.scale * np.sinh(np.minimum(np.maximum(z, -30), 30))
        least = np.maximum(np.minimum(self.quartiles[0], centre) - 3 * self.scale, 0)
        bounded: Floats = np.minimum(np.maximum(x, least), np.maximum(self.quartiles[-1], centre) + 3 * self.scale)
        return bounded


def observe(states: Records, values: Floats) -> View:
    """Take in finite `values[series, k]`."""
    ages = states["age"][:, None] + np.arange(1, values.shape[1] + 1)
    windows = _windows(np.concatenate([states["recent"], values], axis=1), ages)
    states["recent"], states["age"] = windows[:, -1, 1:], ages[:, -1]
    pace = 1 / ages.astype(np.float32)
    lags = np.ascontiguousarray(windows[..., : -LAGS - 1 : -1].transpose(2, 0, 1))
    step = np.abs(values - lags[1])
    # The mean of the roots, squared, lets a spike count for little.
    root = smooth(states["root_step"], np.sqrt(step) + TINY, np.maximum(pace, _SCALE_RATE))
    median15 = np.sort(windows[..., -15:])[..., 7].copy()
    scale = root * root + 1e-5 * median15 + TINY
    quartiles, analogue = _analogues(windows, scale)
    # The first value makes no step, so the jitter's plain mean is over one fewer.
    jitter_rate = np.maximum(pace / np.maximum(1 - pace, pace), _JITTER_RATE)
    return View(
        lags=lags,
        pace=pace,
        scale=scale,
        jitter=smooth(states["jitter"], step, jitter_rate),
        median3=ranked(*lags[:3])[1],
        median15=median15,
        quartiles=quartiles,
        analogue=analogue,
    )


def ranked(a: Floats, b: Floats, c: Floats) -> Floats:
    """The least, the median and the greatest of three, much sooner than by sorting."""
    low, high = np.minimum(a, b), np.maximum(a, b)
    return np.array([np.minimum(low, c), np.maximum(low, np.minimum(high, c)), np.maximum(high, c)])


def weighted_median(x: Floats, shares: Floats) -> Floats:
    """Along a short first axis, over which the shares sum to one.

    >>> weighted_median(np.array([9.0, 1.0, 2.0]), np.array([0.4, 0.4, 0.2])).item()
    2.0
    """
    below = ((x[:, None] >= x) * np.ascontiguousarray(shares)).sum(axis=1)
    return np.asarray(np.where(below >= 0.5, x, np.inf).min(axis=0))


def _windows(history: Floats, ages: Ints) -> Floats:
    """Each value with the RECENT before it, oldest first: `[series, k, RECENT + 1]`.

    A young series is mirrored to fill its window. Repeating its first value would do harm: a first ping is often slow.
    """
    windows = sliding_window_view(history, RECENT + 1, axis=1) if ages.shape[1] > 1 else history[:, None]
    young = ages <= RECENT
    if young.any():
        turn = np.maximum(2 * (ages[young, None] - 1), 1)
        back = np.arange(RECENT, -1, -1) % turn
        windows = windows.copy()
        windows[young] = np.take_along_axis(windows[young], RECENT - np.minimum(back, turn - back), axis=1)
    return windows


def _analogues(windows: Floats, scale: Floats) -> tuple[Floats, Floats]:
    """The quartiles of the recent values, and their weighted quantiles.

    A value weighs more the newer it is, and the closer the value before it was to the latest. So after a lone spike
    the forecast is what followed earlier spikes, and after a route change it is the new level.
    """
    weights = windows[..., :-1] - windows[..., -1:]
    np.abs(weights, out=weights)
    weights *= 0.5 / scale[..., None]
    weights += 1
    weights *= weights
    np.divide(_RECENCY, weights, out=weights)

    # Non-negative floats sort as their bits do. With its place in each one's lowest bits, a sort does the work of
    # argsort in a fraction of the time.
    values = np.ascontiguousarray(windows[..., 1:])
    keys = values.view(np.uint32) & ~np.uint32(RECENT - 1)
    keys |= _PLACES
    keys.sort()
    keys &= RECENT - 1
    starts = np.arange(0, values.size, RECENT).reshape(scale.shape)
    order = keys + starts[..., None]

    mass = weights.take(order).cumsum(axis=-1)
    ranks = np.empty((len(_QUARTILES) + len(_QUANTILES), *scale.shape), np.intp)
    ranks[: len(_QUARTILES)] = _QUARTILES
    for rank, quantile in zip(ranks[len(_QUARTILES) :], _QUANTILES, strict=True):
        (mass >= quantile * mass[..., -1:]).argmax(axis=-1, out=rank)
    picked = values.take(order.take(ranks + starts))
    return picked[: len(_QUARTILES)], picked[len(_QUARTILES) :]

"""Learning the shape of the next sample's distribution: inside its interval, and in the tail above it."""

import numpy as np

from delaycast.arrays import Floats
from delaycast.forecast.smoothing import ewma
from delaycast.forecast.state import TINY, ZERO, States, constant
from delaycast.records import BODY_LEVELS, TAIL_LEVELS

BODY_PRIOR = np.array([-0.6, -0.3, 0.2, 0.5], np.float32)
"""Where each of BODY_LEVELS lies, as a share of the interval's width on its side, until a series' own are fitted."""

_RATES = constant([0.05, 0.004])[:, None, None]
_RECENT_WEIGHTS = constant([100, 70])[:, None, None]
"""What each mean root excess, squared, adds to the 99% point. They are large because 19 in 20 excesses are zero."""

_WHOLE_SHARE, _LEAST_SHARE = 0.92, 0.55
"""A tail is usually the first of these shares of its window's, and the fitted part at least the second."""

# Each of these has an entry for each of TAIL_LEVELS.
_RECENT_SHARE = constant([0.5, 1, 1.5, 3])[:, None, None]
_WIDTH_SHARE = constant([0.05, 0.1, 0.15, 0.5])[:, None, None]
_DOUBT_SHARE = constant([1.5, 3, 5, 15])[:, None, None]
_FLOOR_LEVELS = tuple(1 - 2 * (1 - level) for level in TAIL_LEVELS)
"""Where slow replies all take the same time, a bound just short of the window's would be passed by every one."""
_CHANCES = 1 - constant(TAIL_LEVELS)[:, None, None]


def track(states: States, samples: Floats, upper: Floats) -> Floats:
    """Learn how far `samples[series, k]` passed the upper bounds that stood for them. Returns the means after each."""
    excess = samples - upper
    return ewma(states["root_excess"], np.sqrt(np.fmax(excess, ZERO)), _RATES * np.isfinite(excess))


def excesses(states: States, root_excess: Floats, width: Floats) -> Floats:
    """How far above the upper bound each of TAIL_LEVELS lies: `[levels, series, k]`. `width` is the upper side's."""
    # With few values to expect beyond a level, the window may well have shown none.
    doubt = _DOUBT_SHARE / (1 + np.square(_CHANCES * states["tail_values"]))
    found: Floats = states["excesses"] + _running(root_excess, width) + doubt * width
    for level in range(1, len(found)):
        np.maximum(found[level], found[level - 1], out=found[level])
    return found


def _running(root_excess: Floats, width: Floats) -> Floats:
    """The part of the excesses that follows the series between trainings."""
    return np.asarray(_RECENT_SHARE * np.add.reduce(_RECENT_WEIGHTS * np.square(root_excess)) + _WIDTH_SHARE * width)


def fit_shape(states: States, errors: Floats, widths: Floats) -> None:
    """From a window's `errors[series, k]`, and the `widths[2, series, k]` of the intervals that stood for them."""
    count = errors.shape[1]

    def quantiles(x: Floats, levels: tuple[float, ...]) -> Floats:
        return np.sort(x)[:, (np.array(levels) * count).astype(int)].T[..., None]

    prior = BODY_PRIOR[:, None, None]
    shares = quantiles(errors / (np.where(errors < 0, *widths) + TINY), BODY_LEVELS)
    shares = shares.clip(np.where(prior < 0, -1, 0), prior > 0)
    states["body"] = shares + (prior - shares) * 50 / (50 + count)
    points = quantiles(errors - widths[1], (0.95, *TAIL_LEVELS, *_FLOOR_LEVELS))
    whole, floors = np.split(points[1:] - points[0], 2)
    running = _running(track(states, errors, widths[1] + points[0])[..., ::8], widths[1, :, ::8])
    usual = np.sort(running)[..., running.shape[-1] // 2, None]
    states["excesses"] = np.maximum(np.maximum(_WHOLE_SHARE * whole - usual, _LEAST_SHARE * whole), floors)
    states["tail_values"] = count + 1

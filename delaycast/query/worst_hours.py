"""Which of the coming hours stand out."""

from typing import Literal, NamedTuple

import numpy as np

from delaycast.arrays import Bools, Floats
from delaycast.query.day_ahead import Coming
from delaycast.records import HOUR

_RISE_WITHOUT_PATTERN = 0.5
_STANDS_OUT = 1.3
_LEAST_LOSS = 0.005
"""Loss stands out from this much, and twice as much, above that of the other hours."""


class Stretch(NamedTuple):
    start: int
    end: int


class Worst(NamedTuple):
    stretches: list[Stretch]
    """In order of time."""
    place: int
    """Of the very worst among the hours."""
    good: float
    """The value of the good hours, and below it that of the very worst."""
    top: float

    @property
    def rise(self) -> float:
        return self.top / max(self.good, 1e-9) - 1


def runs(chosen: Bools) -> list[tuple[int, int]]:
    """
    >>> runs(np.array([True, False, True, True]))
    [(0, 1), (2, 4)]
    """
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def stretches(coming: Coming, chosen: Bools) -> list[Stretch]:
    start = int(coming.hours["time"][0])
    return [Stretch(start + first * HOUR, start + end * HOUR) for first, end in runs(chosen)]


def _worst(coming: Coming, curve: Floats, usual: float) -> Worst:
    """The runs of hours that are more than half way from the good hours to the worst.

    Less than a day may hold no good hour, so there the usual value stands for them.
    """
    good, top = float(np.quantile(curve, 0.25)) if len(curve) >= 24 else usual, float(curve.max())
    return Worst(stretches(coming, curve > (good + top) / 2), int(curve.argmax()), good, top)


def _by_delay(coming: Coming) -> list[Worst]:
    curves = ("forecast", coming.made.main), ("p95", coming.made.p95)
    return [_worst(coming, coming.hours[name], float(one.usual["forecast"][0])) for name, one in curves if one]


def _noticeable(worst: Worst) -> bool:
    """A tenth more or, on a long path, 5 ms more if that is at least 3%."""
    return worst.rise >= 0.1 or (worst.rise >= 0.03 and worst.top - worst.good >= 5)


def level(coming: Coming) -> bool:
    """Whether all the hours are much alike."""
    return not any(map(_noticeable, _by_delay(coming))) and not lossiest(coming)


def slowest(coming: Coming) -> Worst | None:
    """By the median or the p95, whichever rises more.

    Without a pattern, a rise would be chance unless it is large and also leaves the other hours' intervals.
    """
    found = list(filter(_noticeable, _by_delay(coming)))
    if coming.pattern != "daily":
        hours = coming.hours
        apart = hours["forecast"].max() > np.median(hours["upper"])
        found = [worst for worst in found if apart and worst.rise >= _RISE_WITHOUT_PATTERN]
    return max(found, key=lambda worst: worst.rise, default=None)


def lossiest(coming: Coming) -> Worst | None:
    loss = coming.hours["loss"]
    usual = float(np.median(loss))
    return _worst(coming, loss, usual) if loss.max() > usual + max(usual, _LEAST_LOSS) else None


def peak_timing(coming: Coming) -> Literal["regular", "unsure", "bursts", "none"]:
    """How far a link's busiest hour can be named. A weekly job stands out without a daily pattern."""
    curve = coming.hours["forecast"]
    if coming.coarse or (coming.pattern == "none" and curve.max() <= _STANDS_OUT * np.median(curve)):
        return "none"
    if coming.peak["forecast"] > _STANDS_OUT * coming.hours["upper"].max():
        return "bursts"
    return "unsure" if coming.pattern == "unknown" else "regular"

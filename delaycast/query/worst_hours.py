"""Which of a host's coming hours stand out."""

from typing import NamedTuple

import numpy as np

from delaycast.query.day_ahead import Coming
from delaycast.records import HOUR, Floats

_MOST_STRETCHES = 3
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


def _worst(coming: Coming, curve: Floats) -> Worst:
    """The runs of hours that are more than half way from the good hours to the worst."""
    good, top = float(np.quantile(curve, 0.25)), float(curve.max())
    edges = np.flatnonzero(np.diff(curve > (good + top) / 2, prepend=False, append=False)).reshape(-1, 2).tolist()
    highest = sorted(edges, key=lambda run: -curve[slice(*run)].max())[:_MOST_STRETCHES]
    start = int(coming.hours["time"][0])
    stretches = [Stretch(start + first * HOUR, start + end * HOUR) for first, end in sorted(highest)]
    return Worst(stretches, int(curve.argmax()), good, top)


def slowest(coming: Coming) -> Worst | None:
    """By the median or the p95, whichever has a daily pattern and rises more. Without one, they would be chance."""
    made, hours = coming.made, coming.hours
    curves = [hours[name] for name, one in (("forecast", made.main), ("p95", made.p95)) if one and one.daily[0]]
    found = (_worst(coming, curve) for curve in curves)
    return max(filter(_noticeable, found), key=lambda worst: worst.rise, default=None)


def _noticeable(worst: Worst) -> bool:
    """A tenth more or, on a long path, 5 ms more if that is at least 3%."""
    return worst.rise >= 0.1 or (worst.rise >= 0.03 and worst.top - worst.good >= 5)


def lossiest(coming: Coming) -> Worst | None:
    loss = coming.hours["loss"]
    usual = float(np.median(loss))
    return _worst(coming, loss) if loss.max() > usual + max(usual, _LEAST_LOSS) else None

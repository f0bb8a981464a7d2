"""How many samples each rule takes. Rules count samples, so neither a gap nor a step of the clock is evidence."""

# mypy: disable-error-code="misc"

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats, layout
from delaycast.records import LOSS_WINDOW, OUTAGE

_FLAP_HOLDS, _FLAP_SAMPLES, _FLAP_SECONDS = 10, 30, 20.0
_SLOW_FLAP_RATIO, _SLOW_FLAP_SECONDS = 6, 3600.0
_FEWEST_SLOW, _FEWEST_JITTERY, _FEWEST_COUNTED = 5, 20, 20
_FIRST_LEVEL, _FIRST_LEVEL_SECONDS = 10, 10.0
_LEVEL_SAMPLES, _LEVEL_SECONDS = 16, 3 * 3600.0


class Pace(np.void):
    """One series' time constants, in samples."""

    hold: np.int64
    down: np.int64
    """The losses in a row that make it down."""
    flap: np.int64
    """The most replies between outages that keep coming, and below it between those that do so slowly."""
    slow_flap: np.int64
    excess: np.int64
    """How many bad samples beyond the tolerated share are no accident. More samples give chance more tries."""
    slow: np.int64
    jittery: np.int64
    first_level: np.int64
    """The replies before its usual level is first noted, and below it the most between two such notes."""
    level: np.int64
    window: np.int64
    """Those over which recent loss is counted."""


PACE = layout(Pace)


def paces(intervals: Floats, hold: float, repeats: int = 1) -> NDArray[Pace]:
    """`repeats` is how many samples in a row share one measured value.

    >>> paces(np.array([1.0, 60.0]), hold=30)[["hold", "down", "flap", "excess"]].tolist()
    [(30, 30, 300, 11), (1, 5, 30, 6)]
    """

    def samples(seconds: float, fewest: int = 1) -> Floats:
        return np.asarray(np.maximum(np.ceil(seconds / intervals - 1e-3), fewest))

    made = np.zeros(len(intervals), PACE)
    made["hold"], made["down"] = samples(hold), samples(hold, OUTAGE)
    made["flap"] = flap = samples(max(_FLAP_HOLDS * hold, _FLAP_SECONDS), _FLAP_SAMPLES * repeats)
    made["slow_flap"] = np.maximum(flap, np.minimum(_SLOW_FLAP_RATIO * flap, samples(_SLOW_FLAP_SECONDS)))
    made["excess"] = 6 + 1.5 * np.log(samples(hold))
    made["slow"], made["jittery"] = samples(hold, _FEWEST_SLOW * repeats), samples(hold, _FEWEST_JITTERY * repeats)
    made["first_level"] = samples(min(hold, _FIRST_LEVEL_SECONDS), _FIRST_LEVEL * repeats)
    made["level"] = samples(_LEVEL_SECONDS, _LEVEL_SAMPLES * repeats)
    made["window"] = samples(LOSS_WINDOW, _FEWEST_COUNTED)
    return made

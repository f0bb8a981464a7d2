"""Making saved states safe to run: they may be damaged, or be from a release that kept fewer fields."""

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Floats
from delaycast.forecast.season import LONGEST_PERIOD
from delaycast.forecast.state import LARGEST, Saved, State, States
from delaycast.records import RELEARNT

_LARGEST_COUNT = 1 << 48


def repaired(saved: NDArray[Saved], untrained: NDArray[State]) -> tuple[States, Floats, Bools]:
    """The states with every count and index in range, their windows, and which of them have only finite numbers."""
    states, sound = States.of(_completed(saved, untrained)), np.ones(len(saved), bool)
    states["threshold"] = states["threshold_steps"] = 0
    for name, field in states.items():
        if field.dtype == np.int64:
            field.clip(0, _LARGEST_COUNT, out=field)
        elif field.dtype == np.bool_:
            field[...] = field.view(np.uint8) > 0
        elif field.dtype == np.float32 and name != "next":
            sound &= np.isfinite(field).all(axis=(*range(field.ndim - 2), -1))
    states["period"] = states["period"].clip(1, LONGEST_PERIOD)
    states["lags"] = states["lags"].clip(0, LONGEST_PERIOD)
    states["trained_at"] = np.minimum(states["trained_at"], states["values"])
    windows = saved["window"].copy()
    np.putmask(windows, ~((windows >= 0) & (windows <= LARGEST)), np.nan)
    return states, windows, sound


def _completed(saved: NDArray[Saved], untrained: NDArray[State]) -> NDArray[Saved]:
    """States that were saved without the RELEARNT fields get untrained ones, and fall due for training."""
    if not (lacking := np.isnan(saved["fitted"]["tail_values"])).any():
        return saved
    saved = saved.copy()
    for own, fresh in ((saved, untrained), (saved["fitted"], untrained["fitted"])):
        for name in RELEARNT.intersection(own.dtype.names or ()):
            own[name][lacking] = fresh[name]
    saved["recent_bounds"][lacking] = saved["forecast"][lacking, None]
    saved["due_at"][lacking] = saved["values"][lacking]
    return saved

"""Traffic samples onto an even time grid, so that a missed poll does not shift the seasons."""

import numpy as np

from delaycast.arrays import Floats, Ints
from delaycast.forecast.state import WINDOW

_GROWTH = 8


def to_grid(times_us: Ints, values: Floats) -> tuple[Floats, Ints]:
    """The grid, with NaN in its gaps, and the slot of each sample. `times_us` is in order.

    Each sample has a slot of its own. A gap is cut to the length of a window, beyond which nothing is remembered,
    and further if the grid would be many times the size of the data.

    >>> grid, index = to_grid(np.array([0, 11, 20, 50]), np.array([1.0, 2.0, 3.0, 4.0]))
    >>> grid.tolist(), index.tolist()
    ([1.0, 2.0, 3.0, nan, nan, 4.0], [0, 1, 2, 5])
    """
    steps = np.diff(times_us)
    forward = steps[steps > 0]
    spacing = np.quantile(forward, 0.5, method="lower") if len(forward) else 1
    # A late stamp lengthens one step and shortens its neighbour; judged together, they leave no gap.
    short = np.pad(np.maximum(1 - steps / spacing, 0), 1)
    slots = np.rint(steps / spacing - short[:-2] - short[2:]).clip(1, WINDOW).astype(np.int64)
    longest = WINDOW
    while np.minimum(slots, longest).sum() > _GROWTH * (len(values) + WINDOW):
        longest //= 2
    index = np.concatenate([[0], np.minimum(slots, longest).cumsum()])[: len(values)]
    grid = np.full(index[-1] + 1 if len(index) else 0, np.nan)
    grid[index] = values
    return grid, index

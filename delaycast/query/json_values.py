"""Numbers and times as JSON has them. NaN, and a time of 0, become null."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from delaycast.arrays import Floats, Ints
from delaycast.units import format_time, format_times


def number(value: Any) -> float | None:
    """A stored float without the noise that widening it adds, or None for NaN."""
    return float(f"{value:.7g}") if math.isfinite(value) else None


def numbers(values: Floats | Ints) -> list[Any]:
    """As `number` gives them, in lists of the same shape, and with no loop over them.

    >>> numbers(np.array([0.1, np.nan, 0, 123_456_789], np.float32))
    [0.1, None, 0.0, 123456800.0]
    """
    if values.dtype.kind != "f":
        return list(values.tolist())
    known = np.isfinite(values)
    exact = np.where(known, values, 0).astype(float)
    decimals = (6 - np.floor(np.log10(np.abs(exact) + (exact == 0)))).clip(max=300)
    up, down = 10 ** decimals.clip(0), 10 ** (-decimals).clip(0)
    cells = (np.rint(exact * up / down) * down / up).astype(object)
    cells[~known] = None
    return list(cells.tolist())


def time_or_none(stamp: int | None) -> str | None:
    return format_time(stamp) if stamp else None


def times_or_none(stamps: ArrayLike) -> list[str | None]:
    return list(np.where(stamps, np.array(format_times(stamps), object), np.array(None)).tolist())

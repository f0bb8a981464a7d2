"""Running statistics over a block `[..., series, k]`, each carried to the next block in a field `[..., series, 1]`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Floats
from delaycast.forecast.state import ONE, constant

_NEGLIGIBLE, _LEAST_KEPT = constant(1e-20), constant(1e-12)


def ewma(field: Floats, x: Bools | Floats, rate: Floats) -> Floats:
    """The exponentially weighted mean after each sample, which starts from `field` and is left there.

    A rate of 1 / count gives the plain mean, and a rate of zero skips the sample.

    >>> ewma(np.array([[8.0]]), np.array([[0.0, 0.0, 6.0]]), np.array([[0.5, 0.5, 0.5]])).tolist()
    [[4.0, 2.0, 4.0]]
    """
    # Working on the change from the carried mean keeps float32's digits for the change, and a flat series flat.
    change = (x - field) * rate
    if x.shape[-1] > 1:
        # The recurrence in closed form. In float64, a rate of up to 0.2 can decay over a whole window.
        kept = np.maximum(ONE - rate, _LEAST_KEPT).cumprod(axis=-1, dtype=float)
        change = ((change / kept).cumsum(axis=-1) * kept).astype(np.float32)
    # No mean is negative, bar rounding, and none may decay into subnormal numbers, which are slow.
    mean: Floats = np.maximum(field + change, _NEGLIGIBLE) - _NEGLIGIBLE
    field[...] = mean[..., -1:]
    return mean


def total(field: NDArray[Any], x: Bools | Floats) -> NDArray[Any]:
    """The count after each sample, which starts from `field` and is left there."""
    counts: NDArray[Any] = field + (x.cumsum(axis=-1, dtype=field.dtype) if x.shape[-1] > 1 else x.astype(field.dtype))
    field[...] = counts[..., -1:]
    return counts


def previous(field: Floats, x: Floats) -> Floats:
    """`x` one sample late: the first comes from `field`, and the last is left there."""
    if x.shape[-1] > 1:
        late, field[...] = np.concatenate([field, x[..., :-1]], axis=-1), x[..., -1:]
    else:
        late, field[...] = field.copy(), x
    return late

"""Running statistics over a block `[..., series, k]`, each carried from block to block in a field `[series, ...]`."""

import numpy as np

from delaycast.records import Floats


def smooth(field: Floats, x: Floats, rate: Floats) -> Floats:
    """The exponentially weighted mean after each sample, which starts from `field` and is left there.

    A rate of 1 / count gives the plain mean, and a rate of zero skips the sample.

    >>> smooth(np.array([8.0]), np.array([[0.0, 0.0, 6.0]]), np.array([[0.5, 0.5, 0.5]])).tolist()
    [[4.0, 2.0, 4.0]]
    """
    # Working on the change from the carried mean keeps float32's digits for the change, and a flat series flat.
    start = field.T[..., None]
    mean = (x - start) * rate
    if x.shape[-1] > 1:
        # A prefix scan: log2(k) passes over the block in place of k steps in Python.
        keep, reach = 1 - rate, 1
        while reach < x.shape[-1]:
            mean[..., reach:] += keep[..., reach:] * mean[..., :-reach]
            keep[..., reach:] *= keep[..., :-reach]
            keep[keep < 1e-12] = 0  # subnormal numbers are slow
            reach *= 2
    mean += start
    mean[mean < 1e-20] = 0  # nothing smoothed is negative, bar rounding, and nothing may decay into subnormals
    field.T[...] = mean[..., -1]
    return mean


def previous(field: Floats, x: Floats) -> Floats:
    """`x` one sample late: the first comes from `field`, and the last is left there."""
    late = np.empty_like(x)
    late[..., 0] = field.T
    late[..., 1:] = x[..., :-1]
    field.T[...] = x[..., -1]
    return late

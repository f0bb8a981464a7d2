"""Trust in forecasters by their earlier errors."""

import numpy as np

from delaycast.records import Floats


def weigh(errors: Floats, memory: Floats, pooling: Floats, sharpness: float) -> Floats:
    """Shares for `errors[forecasters, ..., days, 24]` that sum to one over the forecasters.

    A share is the forecaster's absolute error to the power of minus `sharpness`, the error being averaged over earlier
    days by `memory[days, days]` and over columns by `pooling[24, 24]`.
    """
    record = memory @ np.abs(errors) @ pooling + 1e-12
    shares = (record.min(axis=0) / record) ** sharpness
    return np.asarray(shares / shares.sum(axis=0))

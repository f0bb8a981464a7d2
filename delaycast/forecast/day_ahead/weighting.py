"""Trust in forecasters by their earlier errors."""

import numpy as np

from delaycast.forecast.day_ahead.days import Days
from delaycast.records import Floats


def weigh(errors: Floats, days: Days, pooling: Floats, sharpness: float) -> Floats:
    """Shares for `errors[forecasters, ..., days, 24]` that sum to one over the forecasters.

    A share goes as the forecaster's absolute error to the power of minus `sharpness`. That error is averaged over
    the earlier days only, and over the columns by `pooling[24, 24]`.
    """
    record = days.memory @ np.abs(errors) @ pooling + 1e-12
    shares = (record.min(axis=0) / record) ** sharpness
    return np.asarray(shares / shares.sum(axis=0))

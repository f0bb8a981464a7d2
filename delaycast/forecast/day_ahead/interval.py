"""The 90% interval, from the errors that the same forecaster made on earlier days."""

import numpy as np

from delaycast.forecast.day_ahead.days import Days
from delaycast.records import Floats


def interval(days: Days, forecasts: Floats, members: Floats) -> tuple[Floats, Floats]:
    roots = np.sqrt(forecasts)
    errors = (np.sqrt(days.rates) - roots)[days.rehearsed]
    low, high = np.quantile(errors[-500:], [0.05, 0.95]) if len(errors) > 10 else (-0.5, 0.5)
    return np.maximum(roots[-1] + min(low, 0), 0) ** 2, (roots[-1] + max(high, 0)) ** 2

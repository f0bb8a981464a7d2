"""A model from a series' samples."""

import numpy as np
from numpy.typing import NDArray

from delaycast.forecast.backtest import rebuild
from delaycast.forecast.fleet import Fleet
from delaycast.forecast.grid import to_grid
from delaycast.records import CHECKPOINT, Models, Sample
from delaycast.series import Model, Series

LEARNT_SAMPLES = 4000


def model_of(series: Series, samples: NDArray[Sample], model: Model, start: Models | None = None) -> Models:
    """One that has learnt these samples, which are in order: afresh, or on top of what `start` had learnt."""
    metric, times = series.metric, samples["time"]
    values = samples["actual"] if metric.counts_losses else to_grid(times, samples["actual"])[0]
    checkpoints = np.array([(times[-1], series.id, samples["actual"][-1], series.interval)], CHECKPOINT)
    return Models(
        Fleet(metric, model).signature, checkpoints, rebuild(metric, model, values, start.states if start else None)
    )

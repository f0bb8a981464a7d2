"""One series' history, replayed through the daemon's forecaster."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delaycast.arrays import Floats
from delaycast.forecast import distribution
from delaycast.forecast.fleet import Fleet
from delaycast.forecast.season import LONGEST_BLOCK
from delaycast.forecast.state import Saved
from delaycast.forecast.training import FEWEST
from delaycast.records import LEVELS, PREDICTION, Prediction
from delaycast.series import METRICS, Kind, Metric, Model

_PROGRESS_EVERY = 4096
_WITH_QUANTILE = np.dtype([*PREDICTION.descr, ("quantile", np.float32)])
_REPLAYED = LONGEST_BLOCK
"""How many of its last values a rebuilt series is taken through. Earlier ones only fill its window."""


def backtest(
    values: ArrayLike,
    kind: Kind = "delay",
    model: Model = "auto",
    seed: int = 0,
    progress: Callable[[int], None] | None = None,
    quantile: float | None = None,
) -> NDArray[Prediction]:
    """A PREDICTION record for each value, made from the values before it. NaN is a lost probe or a gap in traffic.

    `progress` is called now and then with the number of samples just done. With `quantile`, the records gain a field
    of that name: the value that this share of replies was expected to stay at or under.

    >>> backtest([20, 20, np.nan, 20])["forecast"].tolist()
    [nan, 20.0, 20.0, 20.0]
    """
    samples, fleet = as_series(values), Fleet(metric_named(kind), model, seed)
    fleet.add(1)
    if quantile is not None:
        distribution.check_quantile(quantile)
    made: NDArray[Any] = np.empty(len(samples), PREDICTION if quantile is None else _WITH_QUANTILE)
    for at in range(0, len(samples), _PROGRESS_EVERY):
        part = samples[at : at + _PROGRESS_EVERY]
        records, points = made[at : at + len(part)], np.empty((len(part), len(LEVELS)))
        records[list(PREDICTION.names or ())] = fleet.replay(0, part, points=points if quantile else None)
        if quantile:
            records["quantile"] = distribution.quantile(points, quantile)
        if progress:
            progress(len(part))
    return made


def rebuild(metric: Metric, model: Model, values: ArrayLike, saved: NDArray[Saved] | None = None) -> NDArray[Saved]:
    """One series' state after these values: `saved` carried on without training, or a new state trained once."""
    samples, fleet = as_series(values), Fleet(metric, model)
    rows = fleet.add(1)
    if saved is not None:
        fleet.load(rows, saved)
        fleet.replay(0, samples, train=False)
        return fleet.save(rows)
    known = np.flatnonzero(np.isfinite(samples))
    first = known[-_REPLAYED] if len(known) > _REPLAYED else 0
    # The scores are of values that training has not seen, so a long series is trained first and a short one last.
    cut = first if len(known) > 2 * _REPLAYED else known.max(initial=-1) + 1
    fleet.skip(0, samples[:first])
    fleet.replay(0, samples[first:cut], train=False)
    if len(known) >= FEWEST and fleet.trains:
        fleet.retrain(rows)
    fleet.replay(0, samples[cut:], train=False)
    return fleet.save(rows)


def metric_named(kind: Kind) -> Metric:
    if kind not in METRICS:
        raise ValueError(f"{kind!r} is not a kind; choose from {', '.join(METRICS)}")
    return METRICS[kind]


def as_series(values: ArrayLike) -> Floats:
    samples = np.asarray(values, float)
    if samples.ndim != 1:
        raise ValueError(f"a series is one row of numbers, not an array of shape {samples.shape}")
    return samples

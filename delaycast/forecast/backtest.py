"""One series' history, replayed through the daemon's forecaster."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from delaycast.forecast.fleet import Fleet
from delaycast.forecast.state import WINDOW
from delaycast.forecast.training import FEWEST
from delaycast.records import FORECAST, Floats, Kind, Model, Records

_PROGRESS_EVERY = 4096


def backtest(
    values: ArrayLike,
    kind: Kind = "delay",
    model: Model = "auto",
    seed: int = 0,
    progress: Callable[[int], None] | None = None,
) -> Records:
    """A FORECAST record for each value, made from the values before it. NaN is a lost probe or a gap in traffic.

    `progress` is called now and then with the number of samples just done.

    >>> backtest([20, 20, np.nan, 20])["forecast"].tolist()
    [nan, 20.0, 20.0, 20.0]
    """
    samples, fleet = as_series(values), Fleet(kind, model, seed)
    fleet.add(1)
    made = np.empty(len(samples), FORECAST)
    for at in range(0, len(samples), _PROGRESS_EVERY):
        part = samples[at : at + _PROGRESS_EVERY]
        made[at : at + len(part)] = fleet.replay(0, part)
        if progress:
            progress(len(part))
    return made


def trained(values: ArrayLike, kind: Kind, model: Model = "auto") -> Fleet:
    """A fleet whose row 0 has learnt the tail of these values and, given a dozen, has been trained on them."""
    samples, fleet = as_series(values), Fleet(kind, model)
    rows = fleet.add(1)
    known = np.flatnonzero(np.isfinite(samples))[-2 * WINDOW :]
    fleet.replay(0, samples[known[0] if len(known) == 2 * WINDOW else 0 :])
    summary = fleet.summary(rows)[0]
    if model != "naive" and summary["model_age"] >= FEWEST:
        fleet.retrain(rows)
    return fleet


def as_series(values: ArrayLike) -> Floats:
    samples = np.asarray(values, float)
    if samples.ndim != 1:
        raise ValueError(f"a series is one row of numbers, not an array of shape {samples.shape}")
    return samples

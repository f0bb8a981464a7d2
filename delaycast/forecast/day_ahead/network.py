"""Forecasts `[days, 24]` by the 5-10-1 network, as delaycast uses it and as it was published."""

import numpy as np

from delaycast.forecast.day_ahead.baselines import type_median, weekday_median
from delaycast.forecast.day_ahead.days import LEADS, Days, earlier
from delaycast.learn.network import Network
from delaycast.learn.recipes import PAPERS, train
from delaycast.records import Floats
from delaycast.series import TRAFFIC

_NETWORK = Network(TRAFFIC.tuning.network_inputs)
_LOG_FLOOR = 0.2
_DECAY = 1.0
"""Far above the usual weight decay: the 24 hours of a day are far from 24 independent samples."""

_PAPER = PAPERS[TRAFFIC.tuning.optimiser]
_PAPER_DAYS = 15


def network_forecast(days: Days, rng: np.random.Generator, method: str = TRAFFIC.tuning.optimiser) -> Floats:
    """The network forecasts how far, in logs, an hour will depart from its median on recent days of the same type."""
    typical = type_median(days)
    seen = days.rehearsed
    if not seen.any():
        return typical
    logs, usual, weekly = (np.log(rates + _LOG_FLOOR) for rates in (days.rates, typical, weekday_median(days)))
    departure = logs - usual
    yesterday = earlier(departure)
    clues = np.broadcast_arrays(
        yesterday,
        weekly - usual,
        yesterday[:, -2:].mean(axis=1, keepdims=True) * np.exp(-LEADS / 8),
        yesterday[:, -12:].mean(axis=1, keepdims=True),
        earlier(logs).mean(axis=1, keepdims=True) - usual,
    )
    spread = 2 * np.abs(departure[seen]).mean() + 1e-6
    inputs = np.arcsinh(np.stack(clues, axis=-1) / spread)
    weights = train(method, _NETWORK, inputs[seen], departure[seen] / spread, rng, decay=_DECAY)
    return np.asarray(np.maximum(np.exp(usual + spread * _NETWORK.predict(weights, inputs)) - _LOG_FLOOR, 0))


def paper_forecast(days: Days, rng: np.random.Generator) -> Floats:
    """The same hour on five days running gives it on the sixth: min-max scaled, and trained on the last 15 days."""
    window = days.rates[-1 - _PAPER_DAYS : -1]
    low, span = window.min(), np.ptp(window) or 1.0
    scaled = (days.rates - low) / span
    inputs = np.stack([earlier(scaled, back) for back in range(5, 0, -1)], axis=-1)
    seen = days.rehearsed.copy()
    seen[: -1 - (_PAPER_DAYS - 5)] = False
    if not seen.any():
        return earlier(days.rates)
    weights = _PAPER.train(inputs[seen], scaled[seen], rng)
    return np.asarray(np.maximum(low + span * _PAPER.network.predict(weights, inputs), 0))

"""One series, for a program that feeds in its own samples."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from delaycast.forecast.backtest import as_series, metric_named
from delaycast.forecast.fleet import Fleet
from delaycast.records import EVENTS, HORIZONS, Ints, interpolate
from delaycast.series import Kind, Model


@dataclass(frozen=True)
class Forecast:
    """A forecast and its 90% interval, in the samples' unit. `loss_chance` and `jitter` are NaN for traffic."""

    forecast: float
    lower: float
    upper: float
    loss_chance: float
    jitter: float
    warming: bool


@dataclass(frozen=True)
class Event:
    """`value` is what was seen or forecast, and `reference` what it was held against."""

    name: str
    value: float
    reference: float


class Forecaster:
    """The daemon's forecaster for one evenly sampled series. It retrains in-line when that is due.

    >>> forecaster = Forecaster("delay")
    >>> forecaster.extend([20.0, 21.0, 20.0, 19.0] * 50)
    >>> forecaster.update(20.0)
    []
    >>> round(forecaster.forecast().forecast)
    21
    """

    def __init__(self, kind: Kind = "delay", model: Model = "auto", seed: int = 0) -> None:
        self._fleet = Fleet(metric_named(kind), model, seed)
        self._rows = self._fleet.add(1)

    def update(self, value: float | None) -> list[Event]:
        """Feed the next sample, and get the events that it causes. None or NaN is a lost probe or a missed poll."""
        fleet = self._fleet
        events = fleet.settle(self._rows, as_series([np.nan if value is None else value]), None)
        if len(fleet.due(1)):
            fleet.retrain(self._rows)
        return [Event(EVENTS[event], value, reference) for *_, event, value, reference in events.tolist()]

    def extend(self, values: ArrayLike) -> None:
        """Feed a history at once. This is much quicker than `update`, and reports no events."""
        self._fleet.replay(0, as_series(values))

    def forecast(self, horizon: int = 1) -> Forecast:
        """The sample `horizon` samples from now. Its numbers are NaN until a value has been fed."""
        forecast, lower, upper, *_, loss_chance, jitter = self._fleet.next(self._rows).item()
        if horizon != 1:
            forecast, lower, upper = interpolate(self._fleet.outlook(self._rows), _steps(horizon)).item()
        return Forecast(forecast, lower, upper, loss_chance, jitter, self._fleet.warming(0))

    def set_threshold(self, value: float | None, horizon: int = 1) -> None:
        """Have `update` report when the forecast up to `horizon` samples ahead passes `value`. None turns this off."""
        self._fleet.set_threshold(self._rows, np.nan if value is None else value, _steps(horizon))


def _steps(horizon: int) -> Ints:
    if not 1 <= horizon <= HORIZONS[-1]:
        raise ValueError(f"the horizon must be from 1 to {HORIZONS[-1]} samples, not {horizon}")
    return np.array([horizon])

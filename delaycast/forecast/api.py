"""One series, for a program that feeds in its own samples."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from secrets import token_hex
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from delaycast.arrays import Ints
from delaycast.forecast import distribution, saving
from delaycast.forecast.backtest import as_series, metric_named
from delaycast.forecast.distribution import Tails
from delaycast.forecast.fleet import Fleet
from delaycast.records import EVENTS, HORIZONS, interpolate
from delaycast.series import Kind, Model


@dataclass(frozen=True)
class Forecast:
    """A forecast and its 90% interval, in the samples' unit. `loss_chance` and `jitter` are NaN for traffic.

    `quantile` and `chance_above` are None unless they were asked for, and are of replies: losses come on top.
    `short_history` is set when there have been too few values to know them, and they have been raised for that.
    """

    forecast: float
    lower: float
    upper: float
    loss_chance: float
    jitter: float
    warming: bool
    quantile: float | None = None
    chance_above: float | None = None
    short_history: bool = False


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

    def forecast(self, horizon: int = 1, *, quantile: float | None = None, above: float | None = None) -> Forecast:
        """The sample `horizon` samples from now. Its numbers are NaN until a value has been fed.

        `quantile`, from 0.5 to 0.999, asks for the value that this share of replies stays at or under, and `above`
        for the chance that a reply is greater than this.
        """
        fleet, rows, steps = self._fleet, self._rows, _steps(horizon)
        forecast, lower, upper, *_, loss_chance, jitter = fleet.next(rows).item()
        if horizon != 1:
            forecast, lower, upper = interpolate(fleet.outlook(rows), steps).item()
        made = Forecast(forecast, lower, upper, loss_chance, jitter, fleet.warming(0))
        if quantile is None and above is None:
            return made
        if quantile is not None:
            distribution.check_quantile(quantile)
        if above is not None and math.isnan(above):
            raise ValueError("`above` must be a number, not NaN")
        answer = distribution.answer(Tails(quantile, above), fleet.outlook(rows)[0], fleet.shape(rows)[0], steps)
        numbers: dict[str, Any] = {name: column.item() for name, column in answer.columns.items()}
        return replace(made, **numbers, short_history=answer.short_history)

    def set_threshold(self, value: float | None, horizon: int = 1) -> None:
        """Have `update` report when the forecast up to `horizon` samples ahead passes `value`. None turns this off."""
        self._fleet.set_threshold(self._rows, np.nan if value is None else value, _steps(horizon))

    def to_bytes(self) -> bytes:
        """All that it has learnt, and its threshold, in about 10 kB."""
        return saving.encode(self._fleet)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """One that carries on exactly as the saved one would have. Data that is not such raises ValueError."""
        return cls._decoded(bytes(data), "the data")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `to_bytes` to a file. An earlier file is replaced only once the new one is whole on disk."""
        target = Path(path).resolve()
        partial = target.with_name(f".{token_hex(8)}.partial")
        try:
            with partial.open("xb") as file:
                file.write(self.to_bytes())
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """`from_bytes`, of a file."""
        with Path(path).open("rb") as file:
            return cls._decoded(file.read(saving.MOST_BYTES), os.fspath(path))

    @classmethod
    def _decoded(cls, data: bytes, name: str) -> Self:
        forecaster = cls()
        try:
            forecaster._fleet = saving.decode(data)
        except ValueError as error:
            raise ValueError(f"{name} {error}") from None
        return forecaster


def _steps(horizon: int) -> Ints:
    if horizon not in range(1, HORIZONS[-1] + 1):
        raise ValueError(f"the horizon must be from 1 to {HORIZONS[-1]} samples, not {horizon!r}")
    return np.array([horizon])

"""Measure and forecast network delay and traffic. docs/python-api.md describes the names exported here."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from delaycast.forecast.api import Event, Forecast, Forecaster
    from delaycast.forecast.backtest import backtest
    from delaycast.forecast.scores import score

__all__ = ["Event", "Forecast", "Forecaster", "backtest", "score"]

_MODULES = {"Event": "api", "Forecast": "api", "Forecaster": "api", "backtest": "backtest", "score": "scores"}


def __getattr__(name: str) -> object:
    """Import on first use: every command imports this package, and numpy would slow those that do not need it."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"delaycast.forecast.{_MODULES[name]}"), name)

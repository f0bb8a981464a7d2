"""The coming hours and days of delay or traffic, from hourly values. docs/day-ahead.md describes the method."""

from delaycast.forecast.hourly.delay import DelayHours, forecast_delay
from delaycast.forecast.hourly.forecaster import Hourly, forecast_hours, history_row
from delaycast.forecast.hourly.replay import Replayed, backtest_hours, hourly_values, score_peaks
from delaycast.forecast.hourly.table import HISTORY

__all__ = [
    "HISTORY",
    "DelayHours",
    "Hourly",
    "Replayed",
    "backtest_hours",
    "forecast_delay",
    "forecast_hours",
    "history_row",
    "hourly_values",
    "score_peaks",
]

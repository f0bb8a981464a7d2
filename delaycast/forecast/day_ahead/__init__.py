"""The next 24 hours of traffic, from hourly means. docs/day-ahead.md describes the method."""

from delaycast.forecast.day_ahead.days import HISTORY
from delaycast.forecast.day_ahead.forecaster import forecast_day
from delaycast.forecast.day_ahead.replay import backtest_days

__all__ = ["HISTORY", "backtest_days", "forecast_day"]

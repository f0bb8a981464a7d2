"""Forecasts, intervals, scores and events. No I/O and no clock."""

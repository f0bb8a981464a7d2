"""Puts measurements in order, freezes and scores forecasts, and keeps one fleet for each metric."""

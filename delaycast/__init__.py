"""Measure and forecast network delay and traffic."""

"""Scores of a run of forecasts."""

import numpy as np
import pytest

from delaycast.arrays import blank
from delaycast.forecast.scores import score
from delaycast.records import BAND


def bands(forecast, reach=np.nan):
    made = blank(len(forecast), BAND)
    made["forecast"], made["lower"], made["upper"] = forecast, forecast - reach, forecast + reach
    return made


def test_losses_and_missing_forecasts_are_left_out():
    actual = np.array([10.0, np.nan] + [10.0] * 10)
    forecast = np.array([np.nan, 99] + [11, 13] * 5)
    expected = {"samples": 10, "mae": 2, "rmse": 5**0.5, "mape": 20, "to_naive": 0.5, "coverage": 0.5}
    assert score(actual, bands(forecast, 2), actual + 4) == pytest.approx(expected)


def test_what_is_undefined_is_none():
    zeros = np.zeros(20)
    scores = score(zeros, bands(zeros), zeros)
    assert (scores["mape"], scores["to_naive"], scores["coverage"]) == (None, None, None)
    assert score(zeros[:9], bands(zeros[:9]), zeros[:9]) is None


def test_float32_rounding_is_no_error():
    actual = np.full(20, 0.1)
    scores = score(actual, bands(actual, 0), actual)
    assert (scores["mae"], scores["coverage"]) == (0, 1)

"""Quantiles, and the chance of passing a value."""

import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import delaycast
from delaycast.forecast.scores import score_quantile
from tests.forecast.test_horizons import two_states

pytestmark = pytest.mark.filterwarnings("error")
QUANTILES = (0.5, 0.6, 0.75, 0.9, 0.95, 0.97, 0.99, 0.997, 0.999)
MAKERS = {
    "gamma": lambda rng, count: 20 + rng.gamma(2, 1, count),
    "heavy": lambda rng, count: 20 + rng.lognormal(0, 1.2, count),
    "spikes": lambda rng, count: 20 + rng.normal(0, 0.3, count) + (rng.random(count) < 0.03) * rng.gamma(4, 20, count),
    "whole ms": lambda rng, count: np.round(5 + rng.gamma(1, 0.4, count)),
    "flat": lambda rng, count: np.full(count, 7.0),
    "idle": lambda rng, count: 1e9 * (rng.random(count) < 0.02),
    "lossy": lambda rng, count: np.where(rng.random(count) < 0.4, np.nan, 90 + rng.gamma(2, 3, count)),
    "two states": lambda rng, count: two_states(rng.integers(99), count),
}


def fed(values, kind="delay", model="auto"):
    forecaster = delaycast.Forecaster(kind, model)
    forecaster.extend(values)
    return forecaster


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from(list(MAKERS)),
    st.sampled_from([0, 1, 5, 40, 300, 900]),
    st.sampled_from([1, 2, 10, 60, 600]),
    st.sampled_from(["delay", "traffic"]),
    st.sampled_from(["auto", "naive"]),
)
def test_quantiles_rise_and_agree_with_the_interval_and_the_chances(maker, count, horizon, kind, model):
    forecaster = fed([*MAKERS[maker](np.random.default_rng(count), count), 7.0], kind, model)
    band = forecaster.forecast(horizon)
    bounds = {level: forecaster.forecast(horizon, quantile=level).quantile for level in QUANTILES}
    assert all(low <= high for low, high in pairwise(bounds.values()))
    assert (bounds[0.5], bounds[0.95]) == pytest.approx((band.forecast, band.upper), rel=1e-6)

    def chance(value):
        return forecaster.forecast(horizon, above=value).chance_above

    for level, bound in bounds.items():
        # Where many replies are equal, the chance falls in a step at that value.
        assert chance(bound * (1 + 1e-6) + 1e-9) - 1e-6 <= 1 - level <= chance(bound * (1 - 1e-6) - 1e-9) + 1e-6
    chances = [chance(value) for value in (-1, *np.linspace(0, 2 * bounds[0.999], 15), math.inf)]
    assert (chances[0], chances[-1]) == (1, 0)
    assert all(high >= low for high, low in pairwise(chances))


@pytest.mark.parametrize("maker", ["gamma", "heavy", "spikes", "lossy"])
@pytest.mark.parametrize(("level", "least", "most"), [(0.75, 0.22, 0.28), (0.99, 0.005, 0.014), (0.999, 0, 0.002)])
def test_a_bound_is_passed_about_as_often_as_it_says(maker, level, least, most):
    values = MAKERS[maker](np.random.default_rng(1), 8000)
    found = score_quantile(values, delaycast.backtest(values, quantile=level)["quantile"], level, time_out=True)
    assert least <= found["exceeded"] <= most
    assert found["to_tcp"] < 1


@pytest.mark.parametrize("share", [0.03, 0.005])
def test_a_far_bound_clears_slow_replies_that_all_take_the_same_time(share):
    rng = np.random.default_rng(1)
    values = 20 + rng.gamma(2, 0.3, 6000) + 290 * (rng.random(6000) < share)
    assert np.mean(values[3000:] > delaycast.backtest(values, quantile=0.999)["quantile"][3000:]) <= 0.002


def test_with_little_history_a_far_tail_errs_high_and_says_so():
    rng = np.random.default_rng(0)
    young = [fed(MAKERS["gamma"](rng, 50)).forecast(quantile=0.999) for _ in range(10)]
    true = np.quantile(MAKERS["gamma"](rng, 100_000), 0.999)
    assert all(made.short_history and made.quantile > true for made in young)
    grown = fed(MAKERS["gamma"](rng, 1300))
    assert not grown.forecast(quantile=0.999, above=1e6).short_history
    assert grown.forecast(600, quantile=0.9).short_history


def test_on_a_link_with_two_states_the_chance_of_the_other_grows_with_the_horizon():
    values = two_states(0, 2000, stay=60)
    forecaster = fed(values[: np.flatnonzero(np.convolve(values < 100, np.ones(30), "valid") == 30)[-1] + 30])
    soon, later = (forecaster.forecast(horizon, above=100).chance_above for horizon in (1, 300))
    assert soon < 0.04
    assert later == pytest.approx(np.mean(values > 100), abs=0.15)


def test_one_by_one_at_once_and_in_a_backtest_the_bounds_are_the_same():
    values = MAKERS["lossy"](np.random.default_rng(0), 500)
    single, bounds = delaycast.Forecaster(), []
    for value in values:
        bounds.append(single.forecast(quantile=0.99).quantile)
        single.update(value)
    assert bounds == pytest.approx(delaycast.backtest(values, quantile=0.99)["quantile"], rel=2e-3, nan_ok=True)
    one, other = (own.forecast(60, quantile=0.99).quantile for own in (single, fed(values)))
    assert one == pytest.approx(other, rel=2e-3)


def test_before_any_value_the_answers_are_nan_and_unasked_they_are_none():
    made = fed([None]).forecast(30, quantile=0.99, above=5)
    assert np.isnan([made.quantile, made.chance_above]).all()
    assert (fed([5]).forecast().quantile, fed([5]).forecast().chance_above) == (None, None)


@pytest.mark.parametrize("level", [0, 0.49, 0.9991, 99, math.nan])
def test_a_quantile_out_of_range_names_the_range(level):
    with pytest.raises(ValueError, match=r"0\.5 to 0\.999"):
        delaycast.Forecaster().forecast(quantile=level)
    with pytest.raises(ValueError, match=r"0\.5 to 0\.999"):
        delaycast.backtest([1, 2], quantile=level)

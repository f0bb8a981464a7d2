"""Series that are not as they were: steps, growth, new habits, and hours that were never measured."""

import numpy as np
import pytest

from delaycast.forecast.hourly import HISTORY, forecast_hours
from delaycast.records import DAY
from delaycast.series import DELAY, TRAFFIC

pytestmark = pytest.mark.filterwarnings("error")

MONDAY = 4 * DAY
LEAD = np.arange(-HISTORY, 30 * 24)
HOUR_OF_DAY, WEEKEND = LEAD % 24, LEAD // 24 % 7 >= 5
EVENING = (HOUR_OF_DAY >= 19) & (HOUR_OF_DAY < 23)
OFFICE = 1e8 * (0.3 + 0.7 * np.exp(-(((HOUR_OF_DAY - 14) / 4) ** 2))) * np.where(WEEKEND, 0.6, 1)


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(0, size, (12, len(LEAD)))


def forecast(metric, values, count=24, known=True):
    return forecast_hours(metric, np.where(known, values, np.nan)[:, :HISTORY], MONDAY, count)


def coming(values, count=24):
    return values[..., HISTORY : HISTORY + count]


def held(bands, actual):
    return ((bands["lower"] <= actual) & (actual <= bands["upper"])).mean()


LEVELS = {
    "median": (DELAY, 21 + noise(0.1), 81 + noise(0.1)),
    "p95": (DELAY, 21 + 2 * np.exp(noise(0.5)), 81 + 2 * np.exp(noise(0.5))),
    "slow evenings": (DELAY, 21 + 30 * EVENING + noise(0.3), 81 + 30 * EVENING + noise(0.3)),
    "traffic": (TRAFFIC, OFFICE * np.exp(noise(0.04)), 2 * OFFICE * np.exp(noise(0.04))),
}


@pytest.mark.parametrize("name", LEVELS)
@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("age", [2, 4, 8, 16, 30])
def test_a_step_that_has_held_is_forecast_to_stay_and_the_interval_holds_both_levels(name, way, age):
    metric, (old, new) = LEVELS[name][0], LEVELS[name][1:][::way]
    made = forecast(metric, np.where(-age > LEAD, old, new), known=LEAD >= -21 * 24).hours
    stays = slice(2 * age if age < 6 else 24)
    assert np.abs(made["forecast"] / coming(new) - 1)[:, stays].mean() < 0.08
    assert min(held(made, coming(old)), held(made, coming(new))) > 0.85
    assert made["lower"].min() > 0.8 * np.minimum(old, new).min()
    assert made["upper"].max() < 1.2 * np.maximum(old, new).max()


def test_a_settled_step_leaves_no_trace():
    made = forecast(DELAY, 21 + noise(0.1) + 100 * (LEAD < -100), 168).hours
    assert 20 < made["lower"].min() < made["upper"].max() < 22


def test_what_is_usual_is_what_was_measured_before_a_recent_step():
    np.testing.assert_allclose(forecast(DELAY, 21 + noise(0.1) + 60 * (LEAD >= -8)).usual["forecast"], 21, rtol=0.01)


def test_a_step_back_to_an_earlier_level_stays_there():
    made = forecast(DELAY, 21 + noise(0.1) + 60 * ((LEAD >= -300) & (LEAD < -8))).hours
    np.testing.assert_allclose(made["forecast"], 21, rtol=0.05)
    assert made["lower"].min() > 19


@pytest.mark.parametrize("age", [2, 8])
def test_a_second_step_is_not_hidden_by_the_first(age):
    made = forecast(DELAY, 80 + noise(0.1) - 20 * (LEAD >= -50) - 12 * (-age <= LEAD)).hours
    np.testing.assert_allclose(made["forecast"], 48, atol=4)


def test_a_path_with_a_habit_of_returning_is_forecast_to_return():
    made = forecast(DELAY, 21 + noise(0.1) + 60 * (LEAD % 155 >= 147)).hours
    assert made["forecast"][:, 12:].max() < 40


def test_a_busy_night_does_not_multiply_the_day():
    made = forecast(TRAFFIC, (np.where(abs(HOUR_OF_DAY - 12) < 4, 1e8, 1e6) + 1e7 * (LEAD >= -7)) * np.exp(noise(0.02)))
    assert made.hours["forecast"].max() < 1.5e8


@pytest.mark.parametrize("known", [(HOUR_OF_DAY >= 8) & (HOUR_OF_DAY < 18), ~WEEKEND])
@pytest.mark.parametrize("metric", [DELAY, TRAFFIC])
def test_hours_that_are_never_measured_have_a_wide_interval(metric, known):
    made = forecast(metric, 21 + noise(0.1), 168, known).hours
    seen = coming(known, 168)
    assert made["upper"][:, ~seen].min() > 60
    assert made["lower"][:, ~seen].max() < 18
    assert made["upper"][:, seen].max() < 23


def test_stray_gaps_do_not_widen_the_interval():
    assert forecast(DELAY, 21 + noise(0.1), 168, noise(1, seed=1) > -0.5).hours["upper"].max() < 23


@pytest.mark.parametrize("level", [1 + LEAD / 4000, 6 ** (LEAD / 8766), 0.3 ** (LEAD / 8766)])
def test_a_month_of_traffic_follows_steady_growth(level):
    rates = OFFICE * level * np.exp(noise(0.03))
    made, actual = forecast(TRAFFIC, rates, 720), coming(rates, 720)
    assert np.median(made.hours["forecast"][:, -168:] / actual[:, -168:]) == pytest.approx(1, abs=0.04)
    assert np.median(made.peak["forecast"] / actual.max(axis=1)) == pytest.approx(1, abs=0.05)
    assert min(held(made.hours, actual), held(made.peak, actual.max(axis=1))) > 0.85


def test_the_interval_holds_growth_that_has_lately_stopped():
    rates = OFFICE * np.exp(noise(0.03) + np.minimum(LEAD, -18 * 24) / 2000)
    assert held(forecast(TRAFFIC, rates, 720).hours, coming(rates, 720)) > 0.85


@pytest.mark.parametrize("age", [100, 500, 900])
def test_one_step_is_not_growth(age):
    made = forecast(TRAFFIC, OFFICE * np.exp(noise(0.03)) * (1 + (-age <= LEAD)), 720).hours
    assert np.median(made["forecast"][:, -168:] / coming(OFFICE, 720)[-168:]) == pytest.approx(2, rel=0.05)


def test_a_month_s_interval_allows_for_a_level_that_drifts():
    rates = OFFICE * np.exp(np.vstack([noise(0.05, seed) + noise(0.006, seed + 9).cumsum(axis=1) for seed in range(5)]))
    assert 0.86 < held(forecast(TRAFFIC, rates, 720).hours, coming(rates, 720)) < 0.96


@pytest.mark.parametrize(("evenings", "expected"), [(1, 21), (3, 61), (5, 61)])
def test_three_slow_evenings_running_are_a_habit(evenings, expected):
    made = forecast(DELAY, 21 + noise(0.1) + (40 + noise(2, seed=1)) * EVENING * (-24 * evenings <= LEAD))
    np.testing.assert_allclose(
        made.hours["forecast"], np.tile(np.where(EVENING[:24], expected, 21), (12, 1)), rtol=0.15
    )
    assert made.daily.tolist() == [evenings > 1] * 12


def test_evenings_that_were_mended_are_forecast_so():
    made = forecast(DELAY, 21 + noise(0.1) + 40 * EVENING * (LEAD < -72))
    np.testing.assert_allclose(made.hours["forecast"], 21, rtol=0.05)


def test_one_incident_is_not_a_second_state_of_a_path_whose_delay_is_rounded():
    delays = np.where(noise(1) > 0, 21.0, 20.6) + 900 * ((LEAD >= -120) & (LEAD < -114))
    assert np.median(forecast(DELAY, delays).hours["upper"]) < 30

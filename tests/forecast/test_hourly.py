from datetime import UTC, datetime
from typing import get_args
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delaycast.forecast.hourly import (
    HISTORY,
    backtest_hours,
    forecast_hours,
    history_row,
)
from delaycast.records import DAY, HOUR, SECOND
from delaycast.series import TRAFFIC, Model

pytestmark = pytest.mark.filterwarnings("error")

MODELS = get_args(Model)
BERLIN = ZoneInfo("Europe/Berlin")


def stamp(*moment, zone=UTC):
    return int(datetime(*moment, tzinfo=zone).timestamp()) * SECOND


MONDAY = stamp(2024, 1, 1)


def span(days, first=MONDAY):
    return first + np.arange(days * 24) * HOUR


def office(hours, zone=UTC, noise=0.0, weekend=(5, 6)):
    """Busy from 9 to 17 on working days, with a job at midnight."""
    moments = [datetime.fromtimestamp(hour // SECOND, zone) for hour in hours.tolist()]
    rates = np.array([1 + 9 * (9 <= m.hour < 17 and m.weekday() not in weekend) + 4 * (m.hour == 0) for m in moments])
    return 1e6 * rates * np.exp(noise * np.random.default_rng(0).normal(size=len(hours)))


def forecast_day(hours, values, start, zone=UTC, model="auto", seed=0, metric=TRAFFIC):
    return forecast_hours(metric, history_row(hours, values, start)[None], start, 24, zone, model, seed).hours[0]


def backtest_days(times, values, zone=UTC, **options):
    return backtest_hours(TRAFFIC, times, values, 1, zone, **options)[:3]


def assert_sound(day):
    assert np.isfinite(day[["lower", "forecast", "upper", "naive"]].tolist()).all()
    assert ((day["lower"] >= 0) & (day["lower"] <= day["forecast"]) & (day["forecast"] <= day["upper"])).all()
    assert np.isnan(day[["loss_chance", "jitter"]].tolist()).all()


@pytest.mark.parametrize("ahead", [0, 13, 4 * 24 + 13, 5 * 24, 6 * 24 + 20, 400 * 24])
@pytest.mark.parametrize("stale", [False, True])
def test_it_follows_the_week_from_any_hour(ahead, stale):
    start = MONDAY + 28 * DAY + ahead * HOUR
    hours = span(28, MONDAY if stale else start - 28 * DAY)
    day = forecast_day(hours, office(hours, noise=0.03), start)
    np.testing.assert_allclose(day["forecast"], office(span(1, start)), rtol=0.15)


@pytest.mark.parametrize("weekday", [3, 4, 6])
def test_it_learns_a_weekend_on_other_days(weekday):
    hours = span(36 + weekday)
    rates = office(hours, weekend=(4, 5))
    np.testing.assert_allclose(forecast_day(hours, rates, hours[-24])["forecast"], rates[-24:], rtol=0.15)


@pytest.mark.parametrize("change", [stamp(2024, 3, 31, 1), stamp(2024, 10, 27, 1)])
@pytest.mark.parametrize("offset", [-20, -2, -1, 0, 1, 22])
def test_it_follows_the_local_clock_when_that_changes(change, offset):
    start = change + offset * HOUR
    hours = span(35, start - 35 * DAY)
    day = forecast_day(hours, office(hours, BERLIN), start, BERLIN)
    np.testing.assert_allclose(day["forecast"], office(span(1, start), BERLIN), rtol=0.15)


def test_it_follows_a_new_level_within_days():
    hours = span(39)
    rates = office(hours, noise=0.03) * np.where(hours < MONDAY + 35 * DAY, 1, 3)
    np.testing.assert_allclose(forecast_day(hours, rates, hours[-24])["forecast"], rates[-24:], rtol=0.25)


def test_a_counter_glitch_does_not_spoil_later_days():
    hours = span(29)
    rates = office(hours, noise=0.03)
    rates[500] = 1e18
    day = forecast_day(hours, rates, hours[-24])
    np.testing.assert_allclose(day["forecast"], rates[-24:], rtol=0.2)
    assert (day["upper"] < 2 * rates[-24:]).all()


def test_a_dead_link_is_forecast_to_stay_dead():
    hours = span(28)
    day = forecast_day(hours, office(hours) * (hours < MONDAY + 21 * DAY), MONDAY + 28 * DAY)
    assert day["forecast"].max() < 2e5
    assert not day["lower"].any()


def test_the_interval_widens_after_a_silence():
    hours = span(28)
    fresh, stale = (forecast_day(hours, office(hours, noise=0.2), MONDAY + days * DAY) for days in (28, 35))
    assert (stale["upper"] - stale["lower"]).sum() > 1.2 * (fresh["upper"] - fresh["lower"]).sum()


def test_naive_is_the_same_hour_on_the_latest_day_that_has_it():
    rates = np.arange(72.0)
    rates[[53, 54, 30]] = np.nan
    expected = np.arange(48, 72)
    expected[[5, 6]] = 29, 6
    day = forecast_day(span(3), rates, MONDAY + 3 * DAY, model="naive")
    np.testing.assert_allclose(day["forecast"], expected)
    np.testing.assert_allclose(forecast_day(span(3), rates, MONDAY + 3 * DAY)["naive"], expected)


def test_the_network_is_a_member_of_auto():
    hours = span(21)
    rates, start = office(hours, noise=0.2), MONDAY + 21 * DAY
    one, other = (forecast_day(hours, rates, start, seed=seed) for seed in (0, 1))
    assert np.array_equal(one["network"], forecast_day(hours, rates, start, model="de-bp")["forecast"])
    assert not np.array_equal(one["forecast"], other["forecast"])


@pytest.mark.parametrize("model", [model for model in MODELS if model not in ("naive", "paper")])
def test_it_beats_naive_with_a_true_interval(model):
    hours = span(42)
    _, actual, made = (part[14 * 24 :] for part in backtest_days(hours, office(hours, noise=0.2), model=model))
    assert np.abs(made["forecast"] - actual).mean() < 0.6 * np.abs(made["naive"] - actual).mean()
    assert 0.85 < ((made["lower"] <= actual) & (actual <= made["upper"])).mean() < 0.95


def test_the_published_recipe_learns_a_daily_wave():
    hours = span(16)
    rates = 1e6 * (2 + np.sin(np.arange(len(hours)) * np.pi / 12))
    np.testing.assert_allclose(forecast_day(hours, rates, hours[-24], model="paper")["forecast"], rates[-24:], atol=2e5)


@pytest.mark.parametrize("model", MODELS)
def test_no_forecast_changes_when_later_samples_do(model):
    hours = span(9)
    rates = office(hours, noise=0.2)
    changed = np.where(hours < MONDAY + 7 * DAY, rates, rates[::-1] * 50)
    before, after = (backtest_days(hours, values, model=model)[2] for values in (rates, changed))
    assert before[: 8 * 24].tobytes() == after[: 8 * 24].tobytes()
    assert before[8 * 24 :].tobytes() != after[8 * 24 :].tobytes()
    assert forecast_day(hours, changed, MONDAY + 7 * DAY, model=model).tobytes() == before[7 * 24 : 8 * 24].tobytes()


def test_it_needs_no_more_than_its_history():
    hours = span(100)
    rates, start = office(hours, noise=0.2), MONDAY + 100 * DAY
    assert (
        forecast_day(hours, rates, start).tobytes() == forecast_day(hours[-HISTORY:], rates[-HISTORY:], start).tobytes()
    )


@pytest.mark.parametrize("rates", [[], [np.nan, -1, np.inf]])
def test_with_nothing_known_it_says_nothing(rates):
    assert np.isnan(forecast_day(span(1)[: len(rates)], np.array(rates), MONDAY + DAY).tolist()).all()


RUNS = st.tuples(
    st.sampled_from([0, 0, 1, 30, 3000]),
    st.integers(1, 120),
    st.one_of(st.sampled_from([0.0, np.nan, 1e6]), st.floats(0, 1e20)),
    st.sampled_from([0, 0.1, 3]),
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(RUNS, max_size=6),
    st.sampled_from([0, 1, 30, 5000]),
    st.sampled_from([UTC, BERLIN, ZoneInfo("Australia/Lord_Howe")]),
    st.sampled_from(["auto", *MODELS]),
)
def test_any_history_with_a_known_hour_gives_a_sound_forecast(runs, silence, zone, model):
    rng = np.random.default_rng(0)
    steps, rates = [0], [5.0]
    for gap, length, level, noise in runs:
        steps += [gap + 1] + [1] * (length - 1)
        rates += list(level * np.exp(noise * rng.normal(size=length)))
    hours = MONDAY + np.cumsum(steps) * HOUR
    assert_sound(forecast_day(hours, np.array(rates), hours[-1] + (silence + 1) * HOUR, zone, model))


@pytest.mark.parametrize("level", [0, 3e9])
@pytest.mark.parametrize("count", [1, 30, 500])
def test_a_constant_is_forecast_as_itself(level, count):
    day = forecast_day(span(21)[:count], np.full(count, level), MONDAY + count * HOUR)
    assert_sound(day)
    np.testing.assert_allclose(day["forecast"], level, rtol=1e-4, atol=1e-6)


def test_the_backtest_averages_samples_into_hours_and_counts_them():
    times = MONDAY + np.arange(3 * 48) * HOUR // 2
    rates = np.arange(3 * 48.0)
    rates[[2, 4, 5]] = np.nan
    done = []
    hours, actual, made = backtest_days(times, rates, progress=done.append)
    assert np.array_equal(hours, span(3))
    np.testing.assert_array_equal(actual[:4], [0.5, 3, np.nan, 6.5])
    assert done == [24, 24, 24]
    assert np.isnan(made["forecast"][:24]).all()
    assert_sound(made[24:])


@pytest.mark.parametrize(("date", "length"), [((2024, 3, 31), 23), ((2024, 10, 27), 25)])
def test_the_backtest_forecasts_short_and_long_days_from_their_midnight(date, length):
    midnight = stamp(*date, zone=BERLIN)
    hours = span(5, midnight - 3 * DAY)
    rates = office(hours, BERLIN, noise=0.1)
    before, after = (backtest_days(hours, rates * np.where(hours < midnight, 1, k), BERLIN)[2] for k in (1, 2))
    assert_sound(before[24:])
    assert np.flatnonzero(before["forecast"][24:] != after["forecast"][24:])[0] == 48 + length


def test_a_stray_stamp_costs_the_backtest_one_row():
    times = np.array([0, *span(3), stamp(2200, 1, 1), 2**62])
    hours, _, made = backtest_days(times, np.full(len(times), 1e6), BERLIN)
    assert len(hours) == len(times)
    assert_sound(made[1:])


def test_an_empty_backtest_is_empty():
    assert [len(part) for part in backtest_days(np.array([], np.int64), np.array([]))] == [0, 0, 0]

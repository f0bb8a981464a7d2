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
    forecast_delay,
    forecast_hours,
    history_row,
    hourly_values,
    score_peaks,
)
from delaycast.records import DAY, HOUR, SECOND
from delaycast.series import DELAY, TRAFFIC, Model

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
    assert day["lower"].max() < 2e4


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


@pytest.mark.parametrize("model", ["auto", "mpso-bp", "paper", "naive"])
def test_no_forecast_changes_when_later_samples_do(model):
    hours = span(9)
    rates = office(hours, noise=0.2)
    changed = np.where(hours < MONDAY + 7 * DAY, rates, rates[::-1] * 50)
    before, after = (backtest_days(hours, values, model=model, since=hours[7 * 24])[2] for values in (rates, changed))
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


@settings(derandomize=True, deadline=None, max_examples=100)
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


def test_an_hour_of_delay_is_its_median_and_of_traffic_its_mean():
    times = MONDAY + np.array([0, 1, 2, 3, HOUR, 2 * HOUR, 2 * HOUR + 1, 2 * HOUR + 2])
    values = [900, 10, 20, 30, np.nan, 7, 1, 4]
    np.testing.assert_array_equal(hourly_values(DELAY, times, values)[1], [25, np.nan, 4])
    np.testing.assert_array_equal(hourly_values(TRAFFIC, times, values)[1], [240, np.nan, 4])


def test_a_month_keeps_its_weekends():
    hours = span(42 + 30)
    rates = office(hours, noise=0.05)
    made = forecast_hours(TRAFFIC, history_row(hours, rates, hours[42 * 24])[None], hours[42 * 24], 30 * 24)
    np.testing.assert_allclose(made.hours["forecast"][0], office(made.times), rtol=0.15)
    np.testing.assert_allclose(made.hours["naive"][0, :168], rates[35 * 24 : 42 * 24], rtol=1e-6)


@pytest.mark.parametrize("count", [0, 31 * 24])
def test_it_refuses_a_length_that_it_cannot_forecast(count):
    with pytest.raises(ValueError, match="from one hour to 30 days"):
        forecast_hours(TRAFFIC, np.ones((1, HISTORY)), MONDAY, count)


def test_periods_are_counted_from_1970():
    hours = span(21)
    made = backtest_hours(TRAFFIC, hours, office(hours, noise=0.2), days=7)
    thursday = 3 * 24
    assert np.isnan(made.peaks["forecast"][:thursday]).all()
    assert (np.flatnonzero(np.diff(made.peaks["forecast"][thursday:])) + 1).tolist() == [168, 336]
    assert score_peaks(made, 7)["periods"] == 1


TIME = np.arange(HISTORY + 7 * 24)
EVENING = (TIME % 24 >= 19) & (TIME % 24 < 23)


def noise(size, count=48, seed=0):
    return np.random.default_rng(seed).normal(0, size, (count, len(TIME)))


def past(values, hours=HISTORY):
    return np.where(TIME[:HISTORY] < HISTORY - hours, np.nan, values[:, :HISTORY])


def held(bands, actual):
    return ((bands["lower"] <= actual) & (actual <= bands["upper"])).mean()


@pytest.mark.parametrize("count", [24, 168])
def test_the_peak_is_the_highest_hour_and_not_the_highest_forecast(count):
    rates = 1e6 * np.exp(noise(0.5, 96))
    made, peaks = forecast_hours(TRAFFIC, past(rates), MONDAY, count), rates[:, HISTORY:][:, :count].max(axis=1)
    assert (peaks > made.hours["forecast"].max(axis=1)).all()
    assert 0.3 < (peaks > made.peak["forecast"]).mean() < 0.7
    assert held(made.peak, peaks) > 0.82
    assert np.median(made.peak["upper"]) < 2.5 * np.median(peaks)


@pytest.mark.parametrize("earlier", [0, HISTORY])
def test_a_week_of_congested_evenings_is_enough(earlier):
    delays = 20 + noise(1) + 40 * EVENING * (TIME >= HISTORY - 168) * np.exp(noise(0.2, seed=1))
    made = forecast_hours(DELAY, past(delays, 168 + earlier), MONDAY)
    assert made.daily.all()
    assert made.hours["forecast"][:, EVENING[:24]].min() > 40
    np.testing.assert_allclose(made.hours["forecast"][:, ~EVENING[:24]], 20, rtol=0.15)
    np.testing.assert_allclose(made.usual["forecast"], 20, rtol=0.05)


PATTERNLESS = {
    "noise": 20 + noise(1),
    "drift": 100 + noise(0.5).cumsum(axis=1),
    "trend": 20 + TIME / 50 + noise(0.1),
    "spikes": 20 + noise(0.3) + 50 * (noise(1, seed=1) > 2),
    "steps": 20 + noise(0.1) + 10 * ((noise(1, seed=1) > 2.3).cumsum(axis=1) % 3),
    "too small to matter": 20 + noise(0.01) + 0.2 * EVENING,
}


@pytest.mark.parametrize("name", PATTERNLESS)
@pytest.mark.parametrize("hours", [168, HISTORY])
def test_a_path_with_no_daily_pattern_says_so(name, hours):
    assert forecast_hours(DELAY, past(PATTERNLESS[name], hours), MONDAY).daily.sum() <= 1


@pytest.mark.parametrize("hours", [1, 6, 30, 168])
def test_little_history_gives_a_wider_interval_and_not_a_wrong_one(hours):
    delays = 20 + noise(0.5)
    assert held(forecast_hours(DELAY, past(delays, hours), MONDAY).hours, delays[:, HISTORY:][:, :24]) > 0.8


@pytest.mark.parametrize("hours", [48, 72, HISTORY])
def test_the_interval_spans_both_states_of_a_link_that_has_two(hours):
    delays = 10 + noise(0.3) + 300 * ((noise(1, seed=1) > 1.2).cumsum(axis=1) % 2)
    made = forecast_hours(DELAY, past(delays, hours), MONDAY).hours
    assert held(made, delays[:, HISTORY:][:, :24]) > 0.82
    assert np.median(made["upper"]) < 400


@pytest.mark.parametrize("age", [3, 8, 30])
@pytest.mark.parametrize("size", [-10, 30])
def test_the_interval_holds_the_level_after_a_recent_step(age, size):
    delays = 20 + noise(0.2) + size * (HISTORY - age <= TIME)
    assert held(forecast_hours(DELAY, past(delays), MONDAY).hours, delays[:, HISTORY:][:, :24]) > 0.82


def test_a_series_is_forecast_alike_alone_and_among_others():
    history = past(20 + noise(1, 40) + 10 * EVENING)
    history[3], history[5, :-50] = np.nan, np.nan
    together = forecast_hours(DELAY, history, MONDAY)
    assert np.isnan(together.hours[3].tolist()).all()
    for row in (0, 5, 39):
        alone = forecast_hours(DELAY, history[[row]], MONDAY)
        np.testing.assert_allclose(alone.hours["forecast"][0], together.hours["forecast"][row], rtol=0.02)
        np.testing.assert_allclose(alone.hours["upper"][0], together.hours["upper"][row], rtol=1e-3)


@pytest.mark.parametrize("hours", [22, 40, 168])
def test_one_outage_is_not_forecast_to_come_again_at_its_hour(hours):
    medians, outage = 20 + noise(1, 2), np.isin(TIME, HISTORY - np.array([9, 10]))
    losses = np.maximum([0 * TIME, np.random.default_rng(0).binomial(60, 0.03 * EVENING) / 60], outage)
    made = forecast_delay(*(past(values, hours) for values in (medians, medians, losses)), MONDAY)
    assert (made.loss[:, 14:16].max(axis=1) <= np.median(made.loss, axis=1) + 1e-6).all()


def test_delay_has_a_p95_above_its_median_and_a_loss_for_each_hour():
    medians = 20 + noise(1, 5)
    p95s = medians + 30 * EVENING
    p95s[1] = np.nan
    chances = [0.05 * EVENING, np.full(len(TIME), 0.01), TIME == HISTORY - 30, TIME >= HISTORY - 48, 0 * TIME]
    losses = np.random.default_rng(0).binomial(360, np.array(chances, float)) / 360
    losses[4] = np.nan
    made = forecast_delay(*(past(values, 168) for values in (medians, p95s, losses)), MONDAY)
    assert (made.p95.hours["forecast"][0] >= made.median.hours["forecast"][0]).all()
    np.testing.assert_allclose(made.p95.hours["forecast"][0], 20 + 30 * EVENING[:24], rtol=0.15)
    assert np.isnan(made.p95.hours["forecast"][1]).all()
    evenings, steady, one_outage, down, unknown = made.loss
    np.testing.assert_allclose(evenings, 0.05 * EVENING[:24], atol=0.012)
    np.testing.assert_allclose(steady, 0.01, atol=0.002)
    assert not one_outage.any()
    assert down.min() > 0.8
    assert np.isnan(unknown).all()

"""Forecasts beyond the next sample."""

import numpy as np
import pytest

import delaycast
from benchmarks.horizons import STEPS, measure, outlooks
from delaycast import Forecaster
from delaycast.forecast.fleet import Fleet
from delaycast.records import HORIZONS, interpolate
from delaycast.series import DELAY


@pytest.fixture(scope="module")
def tables():
    """For a few kinds of series, the benchmark's table averaged over three of each."""
    rng, at = np.random.default_rng(0), np.arange(3000)
    makers = {
        "noise": lambda: 20 + rng.gamma(2, 1, len(at)),
        "walk": lambda: 500 + rng.normal(0, 1, len(at)).cumsum(),
        "cycle": lambda: 100 + 50 * np.sin(2 * np.pi * at / 144) + rng.normal(0, 1, len(at)),
    }
    series = [make() for make in makers.values() for _ in range(3)]
    measured = np.array([measure(*pair) for pair in zip(series, outlooks(series, "traffic"), strict=True)])
    return dict(zip(makers, measured.reshape(len(makers), 3, len(STEPS), -1).mean(axis=1), strict=True))


def test_on_noise_every_horizon_matches_the_best_median_and_covers(tables):
    own, _, long_median, coverage = tables["noise"].T
    assert (own < 1.02 * long_median).all()
    assert coverage[:-1] == pytest.approx(0.9, abs=0.02)
    assert 0.88 < coverage[-1] < 0.95  # the longest has a margin for its few stretches


def test_on_a_random_walk_the_near_horizons_match_naive_and_cover(tables):
    own, *_, coverage = tables["walk"][: STEPS.index(30) + 1].T
    assert (own < 1.08).all()
    assert coverage == pytest.approx(0.9, abs=0.04)


def test_a_cycle_is_seen_far_ahead(tables):
    assert (tables["cycle"][[STEPS.index(10), STEPS.index(100)], 0] < 0.5).all()


def two_states(seed, count, stay=40):
    """A link that sits near 0 or 310 ms, for `stay` samples at a time on average."""
    rng = np.random.default_rng(seed)
    return 310 * ((rng.random(count) < 1 / stay).cumsum() % 2) + rng.gamma(2, 0.5, count)


def test_a_link_with_two_states_is_covered_a_minute_ahead_from_a_few_minutes_of_history():
    series = np.array([two_states(seed, 460) for seed in range(12)])
    bands = interpolate(outlooks(list(series), "delay"), np.array([60]))[:, 120:-60, 0]
    inside = (bands["lower"] <= series[:, 180:]) & (series[:, 180:] <= bands["upper"])
    assert inside.mean() > 0.88
    assert np.median(bands["upper"]) < 450


@pytest.mark.parametrize(("before", "after"), [(170, 3), (170, 10), (600, 30)])
def test_a_state_that_has_only_just_begun_is_inside_the_interval_a_minute_ahead(before, after):
    forecaster = Forecaster()
    forecaster.extend(np.repeat([0, 310], [before, after]) + np.random.default_rng(0).gamma(2, 0.1, before + after))
    ahead = forecaster.forecast(60, quantile=0.99)
    assert 310 < ahead.upper <= ahead.quantile


def test_less_history_gives_a_wider_interval_far_ahead():
    def width(count):
        forecaster = delaycast.Forecaster()
        forecaster.extend(20 + np.random.default_rng(0).gamma(2, 1, count))
        return forecaster.forecast(300).upper - forecaster.forecast(300).lower

    assert width(20) > width(100) > 1.2 * width(3000)


def test_a_change_of_route_leaves_the_near_horizons_narrow():
    forecaster, noise = delaycast.Forecaster(), np.random.default_rng(0).gamma(2, 0.5, 1600)
    forecaster.extend(noise + np.where(np.arange(1600) < 1300, 20, 80))
    assert 75 < forecaster.forecast(10).lower < forecaster.forecast(10).upper < 90


def test_the_coverage_that_is_reported_is_that_of_the_forecasts_that_were_made():
    """The series steps up after its training at 770 values, which only the far horizons suffer from."""
    values = 100 + np.random.default_rng(0).normal(0, 1, 1270) + 50 * (np.arange(1270) >= 900)
    fleet = Fleet(DELAY)
    rows = fleet.add(1)
    fleet.replay(0, values[:40])
    assert np.isnan(fleet.shape(rows)["coverage"]).all()
    fleet.replay(0, values[40:])
    reported, made = fleet.shape(rows)["coverage"][0], outlooks([values], "delay")[0]
    for place, ahead in list(enumerate(HORIZONS))[1:-1]:
        bands = made[770 - ahead : -ahead, place]
        inside = (bands["lower"] <= values[770:]) & (values[770:] <= bands["upper"])
        assert reported[place - 1] == pytest.approx(inside.mean(), abs=0.05)
    assert reported[0] > 0.85 > 0.5 > reported[4]
    assert np.isnan(reported[-1])


def test_a_large_fleet_that_falls_due_at_once_is_surveyed_over_a_few_calls(monkeypatch):
    monkeypatch.setattr("delaycast.forecast.fleet._MOST_SURVEYS", 2)
    fleet = Fleet(DELAY, "naive")
    rows = fleet.add(5)
    for count, expected in ((512, [512] * 5), (128, [640, 640, 512, 512, 512]), (0, [640] * 4 + [512])):
        for row in rows:
            fleet.replay(row, np.full(count, 20.0))
        fleet.outlook(rows)
        assert fleet.save(rows)["survey"]["surveyed_at"].tolist() == expected

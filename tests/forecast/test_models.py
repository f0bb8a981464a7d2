"""What every model promises, for both kinds of series."""

from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delaycast.forecast.backtest import backtest, rebuild
from delaycast.forecast.fleet import Fleet
from delaycast.forecast.scores import score
from delaycast.records import PREDICTION
from delaycast.series import METRICS, Kind, Model

pytestmark = pytest.mark.filterwarnings("error")
ROW = np.array([0])
kinds = pytest.mark.parametrize("kind", get_args(Kind))


def drifting(count, seed=0):
    """A level that drifts, under lopsided noise, with some samples missing."""
    rng = np.random.default_rng(seed)
    values = 30 + 3 * np.sin(np.arange(count) / 80) + rng.gamma(2, 0.5, count)
    return np.where(rng.random(count) < 0.03, np.nan, values)


def trained(values, kind):
    fleet = Fleet(METRICS[kind])
    fleet.load(fleet.add(1), rebuild(fleet.metric, "auto", values))
    return fleet


def stepped(values, kind, model):
    fleet, made = Fleet(METRICS[kind], model), np.empty(len(values), PREDICTION)
    rows = fleet.add(1)
    for at in range(len(values)):
        made[at : at + 1] = fleet.next(rows)
        fleet.settle(rows, values[at : at + 1], made[at : at + 1])
        fleet.retrain(fleet.due(1))
    return fleet, made


def assert_sound(bands):
    assert np.isfinite(bands["upper"]).all()
    assert ((bands["lower"] >= 0) & (bands["lower"] <= bands["forecast"]) & (bands["forecast"] <= bands["upper"])).all()


@kinds
@pytest.mark.parametrize("model", get_args(Model))
def test_contract(kind, model):
    values = drifting(200)
    values[:2] = np.nan
    made = backtest(values, kind, model)
    assert np.isnan(made["forecast"][:3]).all()
    assert_sound(made[3:])
    assert np.isfinite(made["network"][3:]).all()
    assert np.isnan(made["loss_chance"][1:]).all() == np.isnan(made["jitter"][3:]).all() == (kind == "traffic")

    changed = values.copy()
    changed[130:] = 1000 * drifting(70, seed=1)
    assert backtest(changed, kind, model)[:131].tobytes() == made[:131].tobytes()

    fleet, steps = stepped(values, kind, model)
    for name in PREDICTION.names:
        np.testing.assert_allclose(steps[name], made[name], rtol=2e-3, err_msg=name)
    outlook = fleet.outlook(ROW)
    assert_sound(outlook)
    assert outlook[0, 0].tolist() == fleet.next(ROW)[0].tolist()[:3]
    assert (fleet.summary(ROW)["trainings"][0] > 0) == (model != "naive")


@kinds
def test_stepping_matches_a_backtest_across_long_gaps_and_a_full_window(kind):
    values = drifting(2600) + 4 * (np.arange(2600) % 500 < 20)
    values[300:400] = values[900:959] = np.nan
    np.testing.assert_allclose(stepped(values, kind, "auto")[1]["forecast"], backtest(values, kind)["forecast"], 2e-3)


@kinds
@pytest.mark.parametrize("model", ["auto", "pso-bp", "de-bp", "mpso-bp", "foa-bp", "bp"])
def test_learning_beats_naive_with_a_true_interval(kind, model):
    values = drifting(4000)
    made = backtest(values, kind, model)[500:]
    scores = score(values[500:], made, made["naive"])
    assert scores["to_naive"] < 0.85
    assert 0.88 < scores["coverage"] < 0.92


def test_naive_repeats_the_last_reply():
    assert backtest([3, 5, np.nan, 4, 9], model="naive")["forecast"][1:].tolist() == [3, 5, 5, 4]


def test_the_network_earns_its_share_where_only_it_can_see_the_pattern():
    values = [0.3]
    for _ in range(3000):
        values.append(3.9 * values[-1] * (1 - values[-1]))
    fleet = Fleet(METRICS["delay"])
    fleet.replay(fleet.add(1)[0], 20 + 10 * np.array(values))
    summary = fleet.summary(ROW)[0]
    assert summary["network_share"] > 0.3
    assert summary["mae"] < 0.2 * summary["naive_mae"]


def test_a_timed_job_is_foreseen_across_gaps():
    rng = np.random.default_rng(0)
    job = np.arange(3000) % 37 == 0
    values = np.where(job, 5e6, 1e5) * rng.normal(1, 0.02, 3000)
    values[rng.random(3000) < 0.02] = np.nan
    assert np.median(backtest(values, "traffic")["forecast"][1000:][job[1000:]]) == pytest.approx(5e6, rel=0.05)


def test_where_spikes_have_not_lasted_they_are_ignored_and_a_new_level_is_still_followed():
    values = np.random.default_rng(0).normal(20, 0.2, 1200)
    values[800], values[1000], values[1100:] = 100, 2000, values[1100:] + 30
    forecasts = backtest(values)["forecast"]
    np.testing.assert_allclose(forecasts[1001:1020], 20, atol=3)
    np.testing.assert_allclose(forecasts[1108:], 50, atol=2)


def test_a_few_route_changes_on_a_quiet_path_cost_no_more_than_under_naive():
    values = np.repeat([200, 260, 180, 240], 1000) + np.random.default_rng(0).gamma(2, 0.02, 4000)
    made = backtest(values)
    assert score(values, made, made["naive"])["to_naive"] < 1


def test_a_slow_first_ping_is_soon_forgotten():
    values = np.random.default_rng(0).normal(20, 0.2, 30)
    values[0] = 300
    np.testing.assert_allclose(backtest(values)["forecast"][4:], 20, atol=2)


def test_loss_chance_learns_the_rate_and_the_bursts():
    rng = np.random.default_rng(0)
    assert backtest(np.where(rng.random(3000) < 0.2, np.nan, 9))["loss_chance"][1000:].mean() == pytest.approx(0.2, 0.1)
    bursts = np.arange(3000) % 200 < 20
    chance = backtest(np.where(bursts, np.nan, 9))["loss_chance"]
    assert chance[2810] > 0.8
    assert chance[2900] < 0.02
    assert backtest(np.full(100, np.nan))["loss_chance"][-1] > 0.99


def test_jitter_is_the_mean_step_between_replies():
    assert backtest([10, 13, np.nan] * 20)["jitter"][2:] == pytest.approx(3)


@kinds
@pytest.mark.parametrize("model", ["auto", "paper"])
@pytest.mark.parametrize("level", [0, 0.031, 1e12])
def test_a_flat_series_is_forecast_exactly(kind, model, level):
    made = backtest(np.full(100, level), kind, model)[1:]
    assert_sound(made)
    np.testing.assert_allclose(made["forecast"], level, rtol=1e-5, atol=1e-5)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.floats() | st.sampled_from([0, 1, 1e12]), st.integers(1, 70)), max_size=8), st.booleans())
def test_any_series_gives_sound_forecasts(runs, delay):
    values = np.array([1.0] + [value for value, count in runs for _ in range(count)])
    kind = "delay" if delay else "traffic"
    assert_sound(backtest(values, kind)[1:])
    assert_sound(trained(values, kind).outlook(ROW))


def test_progress_counts_every_sample():
    done = []
    backtest(np.ones(9000), progress=done.append)
    assert len(done) > 1
    assert sum(done) == 9000

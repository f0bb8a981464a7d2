"""The fleet as the daemon uses it: rows, training turns, saving, and healing."""

import pickle

import numpy as np
import pytest

from delaycast.arrays import blank
from delaycast.forecast.backtest import rebuild
from delaycast.forecast.fleet import Fleet, fit
from delaycast.records import HORIZONS, PREDICTION
from delaycast.series import DELAY, METRICS, TRAFFIC

pytestmark = pytest.mark.filterwarnings("error")
ROW = np.array([0])


def noise(count, series=1, seed=0):
    return 20 + np.random.default_rng(seed).gamma(2, 1, (count, series))


def feed(fleet, rows, samples):
    return np.concatenate([fleet.settle(rows, values, fleet.next(rows)) for values in samples])


def trained(values, kind):
    fleet = Fleet(METRICS[kind])
    fleet.load(fleet.add(1), rebuild(fleet.metric, "auto", values))
    return fleet


def fed(count, series=1, kind="delay"):
    fleet = Fleet(METRICS[kind])
    rows = fleet.add(series)
    feed(fleet, rows, noise(count, series))
    return fleet, rows


def test_every_call_takes_zero_rows():
    fleet = Fleet(DELAY)
    rows = fleet.add(0)
    fleet.set_threshold(rows, np.zeros(0), 10)
    fleet.interrupt(rows)
    fleet.remove(rows)
    assert fleet.outlook(rows).shape == (0, len(HORIZONS))
    results = fleet.settle(rows, np.zeros(0), fleet.next(rows)), fleet.summary(rows), fleet.due(5), fleet.retrain(rows)
    assert [len(result) for result in (*results, fleet.save(rows))] == [0] * 5


def test_an_unknown_model_lists_the_choices():
    with pytest.raises(ValueError, match="pso-bp"):
        Fleet(DELAY, "lstm")


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
@pytest.mark.parametrize("picked", [slice(None), slice(7, 4400), slice(0, None, 2), slice(None, None, -1)])
def test_a_row_is_forecast_alike_alone_and_in_a_crowd(metric, picked):
    crowd, alone = Fleet(metric), Fleet(metric)
    everyone = crowd.add(4500)
    rows, others = everyone[picked], np.setdiff1d(everyone, everyone[picked])
    samples, untouched = noise(40, len(rows)), crowd.save(others).tobytes()
    samples[np.random.default_rng(1).random(samples.shape) < 0.1] = np.nan
    feed(crowd, rows, samples)
    feed(alone, alone.add(1), samples[:, -1:])
    for told in (Fleet.next, Fleet.outlook, Fleet.summary):
        np.testing.assert_allclose(told(crowd, rows)[-1].tolist(), told(alone, ROW)[0].tolist(), rtol=1e-4)
    assert crowd.save(others).tobytes() == untouched


def test_series_fitted_together_each_get_their_own_model():
    fleet, periods = Fleet(TRAFFIC), [7, 11, 13, 17, 19, 23]
    rows, lengths = fleet.add(len(periods) + 1), [400, 380, 2500, 120, 390, 3000]
    for row, (period, length) in enumerate(zip(periods, lengths, strict=True)):
        values = 10.0**row * (noise(length, seed=row)[:, 0] + 30 * (np.arange(length) % period == 0))
        values[row::50] = np.nan
        fleet.replay(row, values, train=False)
    reports = fleet.retrain(rows)
    assert (fleet.save(rows)["fitted"]["period"][:-1] % periods == 0).all()
    assert reports["samples"][:-1] == pytest.approx(np.minimum(lengths, 2048), rel=0.1)
    assert (reports["new_error"][:-1] / 10.0 ** rows[:-1] < 8).all()
    assert fleet.summary(rows)["trainings"].tolist() == [1] * len(periods) + [0]


def test_a_removed_row_is_reused_clean_and_growth_keeps_the_others():
    fleet, rows = fed(50, 3)
    kept = fleet.save(rows[::2]).tobytes()
    fleet.remove(rows[1:2])
    assert fleet.due(9).tolist() in ([0, 2], [2, 0])
    added = fleet.add(500)
    assert added[:2].tolist() == [1, 3]
    assert np.isnan(fleet.outlook(added)["upper"]).all()
    assert not fleet.summary(added)["samples"].any()
    assert fleet.save(rows[::2]).tobytes() == kept


def test_the_frozen_forecast_is_the_one_scored():
    fleet = Fleet(DELAY)
    rows, frozen = fleet.add(1), blank(1, PREDICTION)
    fleet.settle(rows, np.array([10.0]), frozen)
    assert np.isnan(fleet.summary(rows)["mae"][0])
    frozen["forecast"], frozen["lower"], frozen["upper"], frozen["naive"] = 13, 12, 14, 6
    for actual in (10, np.nan, 14):
        fleet.settle(rows, np.array([actual]), frozen)
    summary = fleet.summary(rows)[["samples", "scored", "mae", "naive_mae", "coverage", "loss"]][0]
    assert summary.tolist() == pytest.approx((4, 2, 2, 6, 0.5, 0.25))


def test_training_comes_early_then_ever_more_rarely_and_staggered():
    fleet = Fleet(DELAY)
    rows, turns = fleet.add(8), [[] for _ in range(8)]
    for at, values in enumerate(noise(900, 8), start=1):
        feed(fleet, rows, [values])
        due = fleet.due(8)
        fleet.job(due)  # never adopted, as when the trainer is killed
        for row in due:
            turns[row].append(at)
    assert turns[0] == [30, 90, 270, 770]
    assert all(len(times) == 4 and 20 <= times[0] <= 30 and times[1] <= 90 for times in turns)
    assert len({times[3] for times in turns}) == 8


def test_the_untrained_go_first_then_the_most_overdue():
    fleet, rows = fed(40, 3)
    fleet.retrain(rows[:2])
    feed(fleet, rows[:2], noise(100, 2))
    feed(fleet, rows[1:2], noise(50))
    assert fleet.due(9).tolist() == [2, 1, 0]
    assert fleet.due(1).tolist() == [2]


@pytest.mark.parametrize("kind", ["delay", "traffic"])
def test_a_fit_is_pure_and_survives_the_trip_between_processes(kind):
    fleet, rows = fed(300, 2, kind)
    job = fleet.job(rows)
    sent = pickle.dumps(job)
    feed(fleet, rows, noise(7, 2))
    fitted = pickle.loads(pickle.dumps(fit(METRICS[kind], "auto", pickle.loads(sent))))
    assert fitted.models.tobytes() == fit(METRICS[kind], "auto", job).models.tobytes()
    assert pickle.dumps(job) == sent
    reports = fleet.adopt(rows, fitted)
    assert reports[["series", "samples", "accepted"]].tolist() == [(0, 300, True), (1, 300, True)]
    assert fleet.summary(rows)[["trainings", "model_age"]].tolist() == [(1, 7)] * 2


def test_only_a_better_network_replaces_the_old():
    fleet, outcomes = trained(noise(300)[:, 0], "delay"), set()
    for seed in range(12):
        feed(fleet, ROW, noise(25, seed=seed + 1))
        job = fleet.job(ROW)
        fitted = fit(DELAY, "auto", job)
        report = fleet.adopt(ROW, fitted)[0]
        changed = (fitted.models["weights"] != job.states["fitted"]["weights"]).any()
        assert changed == report["accepted"] == (report["new_error"] < report["old_error"])
        outcomes.add(bool(changed))
    assert outcomes == {True, False}


def test_a_fit_is_refused_if_it_is_not_finite_or_its_series_is_gone():
    fleet, rows = fed(300, 3)
    fitted = fit(DELAY, "auto", fleet.job(rows))
    fitted.models["weights"][0, 5] = np.nan
    fleet.remove(rows[1:2])
    fleet.add(1)
    assert fleet.adopt(rows, fitted)["accepted"].tolist() == [False, False, True]
    assert fleet.summary(rows)["trainings"].tolist() == [0, 0, 1]


def float_fields(records):
    for name in records.dtype.names:
        if records[name].dtype.names:
            yield from float_fields(records[name])
        elif records[name].dtype.kind == "f":
            yield name, records[name]


def test_a_nan_anywhere_in_the_state_heals():
    fleet = trained(noise(300)[:, 0], "delay")
    saved = fleet.save(ROW)
    for name, field in float_fields(damaged := saved.copy()):
        damaged[:] = saved
        field[...] = np.nan
        fleet.load(ROW, damaged)
        assert not len(feed(fleet, ROW, noise(3))), name
        assert np.isfinite([*fleet.next(ROW)[0].tolist(), *fleet.summary(ROW)[0].tolist()]).all(), name
        assert np.isfinite(fleet.outlook(ROW)[0].tolist()).all(), name


def test_a_long_gap_restarts_warm_up_and_keeps_the_network():
    delay, traffic = (trained(noise(500)[:, 0], kind) for kind in ("delay", "traffic"))
    delay.interrupt(ROW)
    feed(traffic, ROW, np.full((59, 1), np.nan))
    assert not traffic.summary(ROW)["warming"][0]
    feed(traffic, ROW, np.full((1, 1), np.nan))
    for fleet in (delay, traffic):
        assert not len(feed(fleet, ROW, 100 + noise(29)))
        assert fleet.next(ROW)["forecast"][0] == pytest.approx(122, abs=3)
        summary = fleet.summary(ROW)[0]
        assert summary["warming"]
        assert summary["network_share"] > 0
        assert not len(feed(fleet, ROW, 100 + noise(50)))
        assert not fleet.summary(ROW)["warming"][0]

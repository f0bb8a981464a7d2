"""The fleet as the daemon uses it: rows, training turns, saving, and healing."""

import pickle

import numpy as np
import pytest

from delaycast.forecast.backtest import trained
from delaycast.forecast.fleet import Fleet, fit
from delaycast.records import FORECAST, LADDER, blank

pytestmark = pytest.mark.filterwarnings("error")
ROW = np.array([0])


def noise(count, series=1, seed=0):
    return 20 + np.random.default_rng(seed).gamma(2, 1, (count, series))


def feed(fleet, rows, samples):
    return np.concatenate([fleet.settle(rows, values, fleet.next(rows)) for values in samples])


def fed(count, series=1, kind="delay"):
    fleet = Fleet(kind)
    rows = fleet.add(series)
    feed(fleet, rows, noise(count, series))
    return fleet, rows


def test_every_call_takes_zero_rows():
    fleet = Fleet("delay")
    rows = fleet.add(0)
    fleet.set_threshold(rows, np.zeros(0), 10)
    fleet.interrupt(rows)
    fleet.remove(rows)
    assert fleet.outlook(rows).shape == (0, len(LADDER))
    results = fleet.settle(rows, np.zeros(0), fleet.next(rows)), fleet.summary(rows), fleet.due(5), fleet.retrain(rows)
    assert [len(result) for result in (*results, fleet.save(rows))] == [0] * 5


def test_an_unknown_model_lists_the_choices():
    with pytest.raises(ValueError, match="pso-bp"):
        Fleet("delay", "lstm")


def test_a_row_is_forecast_alike_alone_and_in_a_crowd():
    samples = noise(40, 1500)
    samples[np.random.default_rng(1).random(samples.shape) < 0.1] = np.nan
    crowd, alone = Fleet("delay"), Fleet("delay")
    rows = np.random.default_rng(2).permutation(crowd.add(1500))
    feed(crowd, rows, samples)
    feed(alone, alone.add(1), samples[:, -1:])
    np.testing.assert_allclose(crowd.next(rows)[-1].tolist(), alone.next(ROW)[0].tolist(), rtol=1e-4)


def test_a_removed_row_is_reused_clean_and_growth_keeps_the_others():
    fleet, rows = fed(50, 3)
    kept = fleet.save(rows[::2])
    fleet.remove(rows[1:2])
    assert fleet.due(9).tolist() in ([0, 2], [2, 0])
    added = fleet.add(500)
    assert added[:2].tolist() == [1, 3]
    assert np.isnan(fleet.outlook(added)["upper"]).all()
    assert not fleet.summary(added)["samples"].any()
    assert fleet.save(rows[::2]) == kept


def test_the_frozen_forecast_is_the_one_scored():
    fleet = Fleet("delay")
    rows, frozen = fleet.add(1), blank(1, FORECAST)
    fleet.settle(rows, np.array([10.0]), frozen)
    assert np.isnan(fleet.summary(rows)["mae"][0])
    frozen["forecast"], frozen["lower"], frozen["upper"], frozen["naive"] = 13, 12, 14, 6
    for actual in (10, np.nan, 14):
        fleet.settle(rows, np.array([actual]), frozen)
    summary = fleet.summary(rows)[["samples", "scored", "mae", "naive_mae", "coverage", "loss"]][0]
    assert summary.tolist() == pytest.approx((4, 2, 2, 6, 0.5, 0.25))


def test_training_comes_early_then_ever_more_rarely_and_staggered():
    fleet = Fleet("delay")
    rows, turns = fleet.add(8), [[] for _ in range(8)]
    for at, values in enumerate(noise(400, 8), start=1):
        feed(fleet, rows, [values])
        due = fleet.due(8)
        fleet.job(due)  # never adopted, as when the trainer is killed
        for row in due:
            turns[row].append(at)
    assert all(20 <= times[0] <= 30 and times[-1] - times[-2] > 2 * times[0] for times in turns)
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
    fitted = pickle.loads(pickle.dumps(fit(kind, "auto", pickle.loads(sent))))
    assert fitted.models.tobytes() == fit(kind, "auto", job).models.tobytes()
    assert pickle.dumps(job) == sent
    reports = fleet.adopt(rows, fitted)
    assert reports[["series", "samples", "accepted"]].tolist() == [(0, 300, True), (1, 300, True)]
    assert fleet.summary(rows)[["trainings", "model_age"]].tolist() == [(1, 7)] * 2


def test_only_a_better_network_replaces_the_old():
    fleet, outcomes = trained(noise(300)[:, 0], "delay"), set()
    for seed in range(12):
        feed(fleet, ROW, noise(25, seed=seed + 1))
        job = fleet.job(ROW)
        fitted = fit("delay", "auto", job)
        report = fleet.adopt(ROW, fitted)[0]
        changed = (fitted.models["weights"] != job.states["fitted"]["weights"]).any()
        assert changed == report["accepted"] == (report["new_error"] < report["old_error"])
        outcomes.add(bool(changed))
    assert outcomes == {True, False}


def test_a_fit_is_refused_if_it_is_not_finite_or_its_series_is_gone():
    fleet, rows = fed(300, 3)
    fitted = fit("delay", "auto", fleet.job(rows))
    fitted.models["weights"][0, 5] = np.nan
    fleet.remove(rows[1:2])
    fleet.add(1)
    assert fleet.adopt(rows, fitted)["accepted"].tolist() == [False, False, True]
    assert fleet.summary(rows)["trainings"].tolist() == [0, 0, 1]


def test_a_saved_series_resumes_exactly():
    first, second = trained(noise(2500)[:, 0], "traffic"), Fleet("traffic")
    row, (blob,) = second.add(3)[2:], first.save(ROW)
    assert len(blob) < 10_240
    assert second.load(row[0], blob)
    for fleet, rows in ((first, ROW), (second, row)):
        feed(fleet, rows, noise(20, seed=1))
        fleet.retrain(rows)
    assert first.outlook(ROW).tobytes() == second.outlook(row).tobytes()


def test_a_foreign_or_damaged_blob_is_refused():
    (blob,) = fed(40)[0].save(ROW)
    flipped = blob[:3] + bytes([blob[3] ^ 1]) + blob[4:]
    cases = [("traffic", "auto", blob), ("delay", "bp", blob)]
    cases += [("delay", "auto", bad) for bad in (b"", blob[:-1], blob + b"1234", flipped)]
    for kind, model, bad in cases:
        fleet = Fleet(kind, model)
        assert not fleet.load(fleet.add(1)[0], bad)
        assert fleet.summary(ROW)["samples"][0] == 0


def float_fields(records):
    for name in records.dtype.names:
        if records[name].dtype.names:
            yield from float_fields(records[name])
        elif records[name].dtype.kind == "f":
            yield name, records[name]


def test_a_nan_anywhere_in_the_state_heals():
    fleet = trained(noise(300)[:, 0], "delay")
    (blob,) = fleet.save(ROW)
    for name, field in float_fields(fleet._states):
        fleet.load(0, blob)
        field[...] = np.nan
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

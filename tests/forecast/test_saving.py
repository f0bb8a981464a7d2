"""A series' state out of a fleet and back in: save, load, resume and rebuild."""

import numpy as np
import pytest

from delaycast.arrays import blank
from delaycast.forecast.backtest import rebuild
from delaycast.forecast.fleet import Fleet, fit
from delaycast.forecast.state import SAVED, WINDOW
from delaycast.records import EVENTS, RELEARNT
from delaycast.series import DELAY, METRICS, TRAFFIC

pytestmark = pytest.mark.filterwarnings("error")
ROW = np.array([0])
metrics = pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)


def noise(count, seed=0):
    return 20 + np.random.default_rng(seed).gamma(2, 1, count)


def loaded(saved, metric=DELAY, model="auto"):
    fleet = Fleet(metric, model)
    fleet.load(fleet.add(len(saved)), saved)
    return fleet


def feed(fleet, values, rows=ROW):
    """The names of the events."""
    found = [fleet.settle(rows, np.full(len(rows), value), fleet.next(rows)) for value in values]
    return [EVENTS[event] for event in np.concatenate(found)["event"]]


def test_the_signature_names_metric_model_shape_and_version():
    assert Fleet(DELAY).signature == "delay auto 2-10-1 v1"
    assert Fleet(TRAFFIC, "paper").signature == "traffic paper 5-10-1 v1"
    assert Fleet(DELAY, "naive").signature == "delay naive none v1"


@metrics
def test_a_saved_series_carries_on_exactly(metric):
    first, second = loaded(rebuild(metric, "auto", noise(2500)), metric), Fleet(metric)
    feed(first, noise(9, seed=2))
    row = second.add(3)[2:]
    second.load(row, first.save(ROW))
    assert second.save(row).tobytes() == first.save(ROW).tobytes()
    for fleet, rows in ((first, ROW), (second, row)):
        feed(fleet, noise(20, seed=1), rows)
        fleet.retrain(rows)
    assert first.outlook(ROW).tobytes() == second.outlook(row).tobytes()


def test_unfilled_slots_are_zero_even_in_a_reused_row():
    fleet = loaded(rebuild(DELAY, "auto", noise(3000)))
    fleet.remove(ROW)
    feed(fleet, [7, np.nan, 8], fleet.add(1))
    assert SAVED.names[-1] == "window"
    assert fleet.save(ROW)["window"][0].tolist() == [7, 8] + [0] * (WINDOW - 2)


def test_loading_keeps_the_threshold_and_voids_a_pending_job():
    saved = rebuild(DELAY, "auto", noise(300))
    fleet = loaded(saved)
    fleet.set_threshold(ROW, 5, 10)
    fitted = fit(DELAY, "auto", fleet.job(ROW))
    fleet.load(ROW, saved)
    assert not fleet.adopt(ROW, fitted)["accepted"][0]
    assert fleet.summary(ROW)["trainings"][0] == 1
    assert feed(fleet, noise(5)) == ["threshold"]


@metrics
@pytest.mark.parametrize("model", ["auto", "bp"])
@pytest.mark.parametrize("damage", [0.002, 0.05, 1])
def test_garbage_does_no_harm(metric, model, damage):
    rng, saved = np.random.default_rng(0), rebuild(metric, model, noise(300)).repeat(60)
    raw = saved.view(np.uint8)
    raw[:] = np.where(rng.random(len(raw)) < damage, rng.integers(0, 256, len(raw)), raw)
    fleet, rows = loaded(saved, metric, model), np.arange(len(saved))
    fleet.outlook(rows), fleet.summary(rows), fleet.retrain(rows)
    feed(fleet, [20, np.nan, 21, 22], rows)
    fleet.retrain(rows), fleet.outlook(rows), fleet.summary(rows)
    assert np.isfinite(fleet.next(rows)["forecast"]).all()
    rebuild(metric, model, noise(300), saved[:1])


@pytest.mark.parametrize(
    ("field", "during", "end"), [("down", np.nan, "up"), ("departed", 60, "return"), ("over_threshold", 23.5, "clear")]
)
def test_a_resumed_condition_is_not_raised_again_and_ends_with_its_event(field, during, end):
    fleet = loaded(rebuild(DELAY, "auto", noise(300)))
    if field == "over_threshold":
        fleet.set_threshold(ROW, 15, 1)
    summary = fleet.summary(ROW)
    summary[field] = True
    fleet.resume(ROW, summary)
    assert not feed(fleet, [during] * 6 if field != "departed" else [during] * 3)
    assert fleet.summary(ROW)[field][0]
    fleet.set_threshold(ROW, np.nan, 1)
    assert feed(fleet, noise(20)) == [end]


def test_a_condition_that_has_ended_is_not_ended_again():
    fleet = loaded(rebuild(DELAY, "auto", noise(300)))
    summary = fleet.summary(ROW)
    assert feed(fleet, [np.nan] * 20) == ["down"]
    fleet.resume(ROW, summary)
    assert not feed(fleet, [np.nan, 21, 22])


def test_resuming_raises_counts_and_never_lowers_them():
    old = loaded(rebuild(DELAY, "auto", noise(300)))
    summary, new = old.summary(ROW), Fleet(DELAY)
    old.resume(ROW, new.summary(new.add(1)))
    assert old.summary(ROW).tobytes() == summary.tobytes()
    new.resume(ROW, summary)
    kept = ["samples", "scored", "trainings", "mae", "coverage"]
    assert new.summary(ROW)[kept].tolist() == summary[kept].tolist()


@metrics
@pytest.mark.parametrize("count", [12, 20, 50, 600, 4096, 20_000])
def test_a_rebuilt_series_is_trained_and_scored(metric, count):
    values = np.concatenate([noise(count), [np.nan] * 3])
    fleet = loaded(rebuild(metric, "auto", values), metric)
    summary = fleet.summary(ROW)[0]
    assert (summary["samples"], summary["trainings"], summary["warming"]) == (count + 3, 1, count < 30)
    assert 0 < summary["mae"] < 2
    assert fleet.next(ROW)["forecast"][0] == pytest.approx(21.7, abs=1.5)
    assert not feed(fleet, noise(50, seed=1))


@pytest.mark.parametrize("values", [[], [np.nan] * 700, [5.0]])
def test_too_few_values_rebuild_an_untrained_series(values):
    saved = rebuild(DELAY, "auto", values)
    assert (saved["samples"][0], saved["trainings"][0]) == (len(values), 0)


@metrics
def test_rebuilding_from_a_saved_state_learns_without_training(metric):
    saved, later = rebuild(metric, "auto", noise(40)), noise(600, seed=1)
    assert rebuild(metric, "auto", [], saved).tobytes() == saved.tobytes()
    fleet, caught_up = loaded(saved, metric), rebuild(metric, "auto", later, saved)
    feed(fleet, later)
    assert caught_up["fitted"].tobytes() == saved["fitted"].tobytes()
    assert caught_up["next"]["forecast"] == pytest.approx(fleet.next(ROW)["forecast"], rel=1e-3)
    assert caught_up["samples"][0] == 640


def test_a_state_from_before_the_tails_resumes_and_is_due_to_learn_them():
    saved = rebuild(DELAY, "auto", noise(600))
    before, lacking = loaded(saved), blank(1, SAVED)
    for own, empty in ((saved, lacking), (saved["fitted"], lacking["fitted"])):
        for name in RELEARNT.intersection(own.dtype.names):
            own[name] = empty[name]
    fleet = loaded(saved)
    assert fleet.outlook(ROW)["forecast"].tolist() == before.outlook(ROW)["forecast"].tolist()
    assert fleet.outlook(ROW)["upper"] == pytest.approx(before.outlook(ROW)["upper"], rel=0.1)
    assert fleet.due(1).tolist() == [0]

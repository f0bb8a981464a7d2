"""The tracker, on made-up measurements."""

import math
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import delaycast
from delaycast.engine.tracker import Tracker
from delaycast.outcomes import Outcome
from delaycast.records import EVENTS, MEASUREMENT, SECOND
from delaycast.series import DELAY, METRICS, Series, Watch
from tests.store.samples import START

KEY = 9


class Tracked:
    def __init__(self, metric=DELAY, horizons=(), model="auto"):
        self.emitted = defaultdict(list)
        self.tracker = Tracker(metric, model, lambda topic, records: self.emitted[topic].append(records.copy()))
        self.tracker.watch({KEY: Watch(Series(metric, "one", "", 1.0, {}, {}), horizons)})

    def feed(self, seconds, values, outcomes=0, key=KEY):
        measurements = np.zeros(len(seconds), MEASUREMENT)
        measurements["series"], measurements["order"] = key, np.array(seconds) * 1000
        measurements["time"] = START + np.array(seconds) * SECOND
        measurements["actual"], measurements["outcome"] = values, outcomes
        self.tracker.take(measurements)
        return self.tracker.snapshot()[1][0]

    def all(self, topic):
        return np.concatenate(self.emitted[topic]) if self.emitted[topic] else []


@settings(max_examples=15)
@given(st.integers(1, 70), st.sets(st.integers(1, 149), max_size=20))
def test_each_horizon_forecast_is_scored_against_the_sample_at_its_own_time(steps, lost):
    tracked = Tracked(horizons=(steps,))
    tracked.feed(range(150), [math.nan if second in lost else second for second in range(150)])
    ahead = tracked.all("delay_forecast")
    issued, scored = ahead[np.isnan(ahead["actual"])], ahead[~np.isnan(ahead["actual"])]
    due = issued[[second < 150 and second not in lost for second in (issued["time"] - START) // SECOND]]
    assert len(issued)
    assert (
        scored[["series", "time", "forecast", "upper"]].tolist()
        == due[["series", "time", "forecast", "upper"]].tolist()
    )
    assert scored["actual"].tolist() == ((scored["time"] - START) / SECOND).tolist()
    assert (scored["actual"] - scored["naive"] == steps).all()


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.sampled_from([None, None, 20, 90]), st.integers(1, 14)), min_size=2, max_size=7),
    st.integers(1, 12),
)
def test_however_late_losses_are_learnt_the_events_are_those_of_the_python_api(stretches, timeout):
    values = [20] * 35 + [value for value, length in stretches for _ in range(length)]
    tracked, forecaster = Tracked(model="naive"), delaycast.Forecaster("delay", "naive")
    for second in range(len(values) + timeout):
        batch = (
            [(second, values[second] or math.nan, 0 if values[second] else Outcome.PENDING)] if values[second:] else []
        )
        if second >= timeout and values[second - timeout] is None:
            batch.append((second - timeout, math.nan, Outcome.TIMED_OUT))
        if batch:
            tracked.feed(*zip(*batch, strict=True))
    assert tracked.all("delay")["time"].tolist() == [START + second * SECOND for second in range(len(values))]
    assert [((event["time"] - START) // SECOND, EVENTS[event["event"]]) for event in tracked.all("event")] == [
        (second, event.name) for second, value in enumerate(values) for event in forecaster.update(value)
    ]


def test_a_forecast_uses_only_what_had_settled_before_its_probe_left():
    tracked = Tracked(model="naive")
    tracked.feed([0], 10)
    tracked.feed([1, 2], [math.nan, 30], [Outcome.PENDING, 0])
    tracked.feed([1, 3], [20, 40])
    tracked.feed([4], 50)
    assert tracked.all("delay")["actual"].tolist() == [10, 20, 30, 40, 50]
    assert tracked.all("delay")["predicted"]["forecast"][1:].tolist() == [10, 10, 10, 40]


def test_an_unknown_forgotten_or_flushed_probe_is_no_sample_and_holds_nothing_back():
    tracked = Tracked()
    assert tracked.feed([0, 1], [math.nan, 1], [Outcome.PENDING, 0])["sent"] == 0
    assert tracked.feed([0], math.nan, Outcome.UNKNOWN)["sent"] == 1
    assert tracked.feed([2, 3, 200], [math.nan, 3, 4], [Outcome.PENDING, 0, 0])["sent"] == 3
    tracked.feed([201, 202], [math.nan, 5], [Outcome.PENDING, 0])
    tracked.tracker.flush()
    assert tracked.all("delay")["actual"].tolist() == [1, 3, 4, 5]


def test_a_series_that_takes_a_freed_row_inherits_nothing():
    tracked = Tracked()
    tracked.feed([0, 1], [5, math.nan], [0, Outcome.PENDING])
    tracked.tracker.unwatch(np.array([KEY]), 1)
    tracked.tracker.watch({KEY + 1: Watch(Series(DELAY, "two", "", 1.0, {}, {}))})
    tracked.feed([1], 6)
    latest = tracked.feed([2], 7, key=KEY + 1)
    assert (latest["sent"], latest["total"], latest["summary"]["samples"]) == (1, 7, 1)


@pytest.mark.parametrize("kind", METRICS)
def test_only_a_long_gap_restarts_warm_up(kind):
    tracked = Tracked(METRICS[kind])
    assert not tracked.feed(range(200), 10)["summary"]["warming"]
    assert not tracked.feed([210], 10)["summary"]["warming"]
    assert tracked.feed([5000], 10)["summary"]["warming"]
    assert len(tracked.all(kind)) == 202, "a gap is never written"


@pytest.mark.parametrize(("interval", "foreseen"), [(1, True), (60, False)])
def test_a_brief_peak_that_is_forecast_to_pass_the_threshold_is_an_episode_within_a_minute_of_it(interval, foreseen):
    tracked, told, traffic = Tracked(METRICS["traffic"]), [], METRICS["traffic"]
    tracked.tracker.watch({KEY: Watch(Series(traffic, "one", "in", interval, {}, {}), (), 5e7)})
    tracked.tracker.judge.set_hold(3 * interval)
    tracked.tracker.judge.on_episodes = told.extend
    for steps in np.arange(900).reshape(-1, 30):
        tracked.feed(steps * interval, np.where(steps % 50 < 2, 9e7, 1e7))
        tracked.tracker.fleet.retrain(tracked.tracker.fleet.due(1))
    assert [(one.series, one.kind, one.foreseen) for one in told[:1]] == [(KEY, "threshold", True)] * foreseen

"""The tracker, the day-ahead job and the clock, on made-up samples and times."""

import math
import time
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delaycast.collect.clock import Clock
from delaycast.daemon.day_ahead import DayAhead
from delaycast.daemon.recorder import MAX_BACKLOG_BYTES, Recorder
from delaycast.daemon.tracker import Tracker, Wish
from delaycast.daemon.trainer import Trainer
from delaycast.records import HOUR, SAMPLE, SECOND, Series, blank
from delaycast.store import catalog
from delaycast.store.database import Database
from tests.store.samples import START, made, record


class Tracked:
    def __init__(self, kind, horizons=()):
        self.emitted = defaultdict(list)
        self.tracker = Tracker(kind, "auto", lambda topic, records: self.emitted[topic].append(records.copy()))
        self.tracker.watch([Wish(Series(kind, "one", "", 1.0, {}, {}, 9), horizons, math.nan)], lambda _: [])

    def feed(self, seconds, values):
        samples = blank(len(seconds), SAMPLE)
        samples["time"], samples["actual"] = START + np.array(seconds) * SECOND, values
        self.tracker.settle(samples)
        return self.tracker.latest()[0]


@settings(max_examples=15)
@given(st.integers(1, 70), st.sets(st.integers(1, 149), max_size=20))
def test_each_horizon_forecast_is_scored_against_the_sample_at_its_own_time(steps, lost):
    tracked = Tracked("delay", (steps,))
    tracked.feed(range(150), [math.nan if second in lost else second for second in range(150)])
    ahead = np.concatenate(tracked.emitted["delay_forecast"])
    issued, scored = ahead[np.isnan(ahead["actual"])], ahead[~np.isnan(ahead["actual"])]
    due = issued[[second < 150 and second not in lost for second in (issued["time"] - START) // SECOND]]
    assert len(issued)
    assert (
        scored[["series", "time", "forecast", "upper"]].tolist()
        == due[["series", "time", "forecast", "upper"]].tolist()
    )
    assert scored["actual"].tolist() == ((scored["time"] - START) / SECOND).tolist()
    assert (scored["actual"] - scored["naive"] == steps).all()


def test_a_late_loss_does_not_become_the_latest_sample():
    latest = Tracked("delay").feed([0, 2, 3, 1], [5, 6, 7, math.nan])
    assert (latest["time"], latest["actual"], latest["summary"]["samples"]) == (START + 3 * SECOND, 7, 4)


@pytest.mark.parametrize("kind", ["delay", "traffic"])
def test_only_a_long_gap_restarts_warm_up(kind):
    tracked = Tracked(kind)
    assert not tracked.feed(range(200), 10)["summary"]["warming"]
    assert not tracked.feed([210], 10)["summary"]["warming"]
    assert tracked.feed([5000], 10)["summary"]["warming"]
    assert sum(map(len, tracked.emitted[kind])) == 202, "a gap is never written"


def test_day_ahead_forecasts_are_issued_hourly_and_scored_once_when_their_hours_end(tmp_path):
    emitted, trainer = [], Trainer()
    with Database(tmp_path, write=True) as db:
        series = catalog.register(db, [Series("traffic", "eth0", "in", 600, {}, {})])
        job = DayAhead(tmp_path, trainer, lambda _, records: emitted.append(records))
        for hour in range(4):
            record(db, made(series, range(hour * 3600, hour * 3600 + 3600, 600), [100 * (hour + 1)] * 6), "traffic")
            for minutes in (0, 30):
                job.run(series, START + (hour + 1) * HOUR + minutes * 60 * SECOND, "UTC", "auto")
        job.close()
    trainer.close()
    ahead = np.concatenate(emitted)
    scored = ahead[~np.isnan(ahead["actual"])]
    assert len(ahead) - len(scored) == 4 * 24
    outcomes = sorted(zip(scored["actual"].tolist(), (scored["horizon"] / 3600).tolist(), strict=True))
    assert outcomes == [(200, 1), (300, 1), (300, 2), (400, 1), (400, 2), (400, 3)]


def test_a_millisecond_that_comes_twice_gets_two_stamps_even_across_a_restart():
    offset, moment = [0], np.array([time.time_ns()])
    clock = Clock(wall_ns=lambda: time.time_ns() + offset[0])
    first = clock.stamps(moment)[0]
    offset[0] = -60 * 10**9
    assert clock.steps() == 1
    second = clock.stamps(moment)[0]
    third = Clock(int(second), wall_ns=lambda: time.time_ns() - 120 * 10**9).stamps(moment)[0]
    assert len({first, second, third}) == 3
    assert first // 1000 == second // 1000 == third // 1000


def test_the_backlog_of_a_blocked_store_is_bounded_and_counted(tmp_path):
    recorder, block = Recorder(tmp_path, Clock()), blank(100_000, SAMPLE)
    for _ in range(30):
        recorder.add("delay", block)
    assert recorder.waiting * SAMPLE.itemsize <= MAX_BACKLOG_BYTES
    assert recorder.waiting + recorder.dropped == 30 * len(block)
    recorder.close()

"""The day-ahead job, the clock and the backlog, on made-up samples and times."""

import time
from types import SimpleNamespace

import numpy as np

from delaycast.daemon import day_ahead
from delaycast.daemon.backlog import MAX_BYTES, Backlog
from delaycast.daemon.connection import Connection
from delaycast.daemon.recorder import Recorder
from delaycast.daemon.trainer import Trainer
from delaycast.records import HOUR, SAMPLE, SECOND, blank
from delaycast.runtime.clock import Clock
from delaycast.runtime.faults import Faults
from delaycast.series import TRAFFIC, Series
from delaycast.store import journal
from tests.store.samples import START, made


def test_day_ahead_forecasts_are_issued_hourly_and_scored_once_when_their_hours_end(tmp_path, monkeypatch):
    monkeypatch.setattr(day_ahead, "_LOOK_EVERY", 0)
    faults, backlog, trainer, clock = Faults(), Backlog(), Trainer(), SimpleNamespace(now=lambda: now)
    connection, series = Connection(tmp_path, faults), Series(TRAFFIC, "eth0", "in", 600, {}, {})
    recorder = Recorder(connection, backlog, clock)
    job = day_ahead.DayAhead(connection, lambda: {7: series._replace(id=1)}, backlog.add, clock, faults, "auto")
    backlog.describe({7: series})
    for hour in range(4):
        seconds = range(hour * 3600, hour * 3600 + 3600, 600)
        backlog.add("traffic", made([series._replace(id=7)], seconds, [100 * (hour + 1)] * 6))
        for minutes in (0, 30):
            now = START + (hour + 1) * HOUR + minutes * 60 * SECOND
            recorder.commit()
            assert job.issue_some(trainer) == (minutes == 0)
    trainer.close()
    ahead = np.concatenate(
        [entry.records for entry in journal.after(connection.open(), 0, 10**6) if entry.topic == "day_ahead"]
    )
    connection.close()
    scored = ahead[~np.isnan(ahead["actual"])]
    assert len(ahead) - len(scored) == 4 * 24
    outcomes = sorted(zip(scored["actual"].tolist(), (scored["horizon"] / 3600).tolist(), strict=True))
    assert outcomes == [(200, 1), (300, 1), (300, 2), (400, 1), (400, 2), (400, 3)]


def test_a_millisecond_that_comes_twice_gets_two_stamps_even_across_a_restart():
    offset, moment = [0], np.array([time.time_ns()])
    clock = Clock(lambda: time.time_ns() + offset[0])
    first = clock.stamps(moment)[0]
    offset[0] = -60 * 10**9
    assert clock.steps() == 1
    second, restarted = clock.stamps(moment)[0], Clock(lambda: time.time_ns() - 120 * 10**9)
    restarted.resume(int(second))
    third = restarted.stamps(moment)[0]
    assert len({first, second, third}) == 3
    assert first // 1000 == second // 1000 == third // 1000


def test_the_backlog_of_a_blocked_store_is_bounded_and_counted():
    backlog, block = Backlog(), blank(10_000, SAMPLE)
    for _ in range(300):
        backlog.add("delay", block)
        backlog.give_back(backlog.take(1_000_000))
    assert MAX_BYTES - 3_000_000 < backlog.samples * SAMPLE.itemsize <= MAX_BYTES
    assert backlog.samples + backlog.dropped == 300 * len(block)

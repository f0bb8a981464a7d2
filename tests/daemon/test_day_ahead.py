"""Issuing and scoring forecasts of hours, on made-up samples and a made-up clock."""

import time
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from delaycast.arrays import joined
from delaycast.config import load
from delaycast.daemon import day_ahead, training
from delaycast.daemon.backlog import Backlog
from delaycast.daemon.connection import Connection
from delaycast.daemon.recorder import Recorder
from delaycast.records import DAY, HOUR, SECOND
from delaycast.runtime.faults import Faults
from delaycast.series import DELAY, TRAFFIC, Series
from delaycast.store import issued, journal
from delaycast.store.database import Cause, StoreError
from delaycast.store.issued import Part
from tests.store.samples import START, bring, made

LINK = Series(TRAFFIC, "eth0", "in", 600, {}, {"speed_bps": 1e4})


def host(number=0):
    return Series(DELAY, f"host-{number}", "", 600, {}, {})


class Rig:
    """The job between the real backlog, recorder and store. It is its own clock and trainer."""

    def __init__(self, folder, *series):
        self.time, self.faults, self.backlog, self.meanwhile = START, Faults(), Backlog(), lambda: None
        self.connection = Connection(folder, self.faults)
        self.connection.open()
        self.connection.age = SimpleNamespace(now=lambda: (self.time - START) / SECOND)
        self.recorder = Recorder(self.connection, self.backlog, self)
        # Keys differ from the store's ids.
        self.series = dict(enumerate(series, start=7))
        self.backlog.describe(self.series)
        self.recorder.commit()
        self.restart()

    def restart(self):
        config = load(None).model_copy(update={"timezone": "UTC"})
        self.job = day_ahead.DayAhead(self.connection, self.watched, self.backlog.add, self, self.faults, config)

    def now(self):
        return self.time

    def call(self, function, *arguments):
        result = function(*arguments)
        self.meanwhile()
        return result, 0.001

    def watched(self, keys):
        ids = {key: int(self.recorder.ids(np.array([key]))[0]) for key in keys or self.series}
        return {key: self.series[key]._replace(id=number) for key, number in ids.items()}

    def measure(self, hours, values):
        """Six samples an hour of each series, from the present on."""
        seconds = (self.time - START) // SECOND + 600 * np.arange(6 * hours)
        for key, series in self.series.items():
            self.backlog.add(series.metric.name, made([series._replace(id=key)], seconds, np.resize(values, 6 * hours)))
        self.time += hours * HOUR

    def work(self):
        """Returns what reached the journal meanwhile, by topic."""
        self.recorder.commit()
        before = journal.end(self.connection.open())
        while self.job.issue_some(self):
            assert not self.faults.current()
        self.recorder.commit()
        assert not self.faults.current()
        entries = journal.after(self.connection.open(), before, 10**6)
        return {
            topic: joined((entry.records for entry in entries if entry.topic == topic), journal.TOPICS[topic])
            for topic in ("day_ahead", "capacity")
        }

    def hours(self):
        """The records of a day's hours: those issued and those scored."""
        records = self.work()["day_ahead"]
        records = records[records["part"] == Part.HOUR_OF_DAY]
        fresh = np.isnan(records["actual"]) & np.isnan(records["actual_loss"])
        return records[fresh], records[~fresh]


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.setattr(day_ahead, "_LOOK_EVERY", 0)
    rigs = []
    yield lambda *series: rigs.append(Rig(tmp_path, *series)) or rigs[-1]
    rigs[0].connection.close()


@pytest.mark.parametrize("series", [LINK, host()], ids=["traffic", "delay"])
def test_each_hour_is_issued_once_and_scored_once_even_across_restarts(rig, series):
    rig, outcomes = rig(series), []
    for hour in range(4):
        rig.measure(1, 100 * (hour + 1))
        fresh, scored = rig.hours()
        assert fresh["time"].tolist() == list(range(rig.time, rig.time + DAY, HOUR))
        outcomes += zip(scored["actual"].tolist(), (scored["horizon"] / 3600).tolist(), strict=True)
        assert not rig.job.issue_some(rig)
        rig.restart()
        assert not len(rig.work()["day_ahead"])
    assert sorted(outcomes) == [(200, 1), (300, 1), (300, 2), (400, 1), (400, 2), (400, 3)]


def test_a_hosts_p95_and_loss_are_scored_even_in_an_hour_without_a_reply(rig):
    rig = rig(host())
    rig.measure(30, [10, 10, 10, 10, 40, np.nan])
    fresh, _ = rig.hours()
    assert fresh[["forecast", "p95", "loss"]][5].tolist() == pytest.approx((10, 40, 1 / 6), rel=0.02)
    rig.measure(1, [10, 10, 80, np.nan, np.nan, np.nan])
    rig.measure(1, np.nan)
    outcomes = rig.hours()[1][["actual", "actual_p95", "actual_loss"]].tolist()
    assert np.allclose(outcomes, [(10, 80, 0.5), (np.nan, np.nan, 1)], rtol=0.01, equal_nan=True)


def test_a_week_and_the_capacity_come_daily_and_peaks_are_scored_by_their_highest_hour(rig):
    rig, counts, peaks = rig(LINK), Counter(), []
    rig.measure(48, 100)
    for step in range(18):
        records, links = rig.work().values()
        fresh, scored = records[np.isnan(records["actual"])], records[~np.isnan(records["actual"])]
        counts.update(map(Part, fresh["part"].tolist()))
        counts["capacity"] += len(links)
        peaks += scored[scored["part"] >= Part.PEAK_OF_DAY][["part", "time", "actual"]].tolist()
        assert links["threshold"].tolist() in ([], [8000])
        rig.measure(1, 900 if step == 2 else 100)
        rig.measure(11, 100)
    days = counts["capacity"]
    assert days in (9, 10)
    assert [counts[part] for part in Part] == [18 * 24, days * 168, 18, days]
    spike, spans = START + 3 * DAY, {Part.PEAK_OF_DAY: DAY, Part.PEAK_OF_WEEK: 7 * DAY}
    assert {part for part, *_ in peaks} == spans.keys()
    assert all(actual == (900 if start <= spike < start + spans[part] else 100) for part, start, actual in peaks)
    assert rig.connection.open().value("SELECT count(*) FROM day_ahead") <= 11, "scored forecasts are deleted"


def test_a_large_fleet_takes_turns_and_every_hour_is_still_scored(rig, monkeypatch):
    monkeypatch.setattr(day_ahead, "HOSTS_AN_HOUR", 2)
    rig, outcomes = rig(*map(host, range(6))), set()
    rig.measure(2, 20)
    assert len(rig.hours()[0]) == 6 * 24
    first = rig.time
    for _ in range(6):
        rig.measure(1, 20)
        fresh, scored = rig.hours()
        assert len(fresh) == 2 * 24
        outcomes |= set(scored[["series", "time"]].tolist())
    assert outcomes >= {(series, first + hour * HOUR) for series in range(1, 7) for hour in range(4)}


@pytest.mark.parametrize("step", [730 * DAY, -730 * DAY, -3 * HOUR])
def test_forecasts_go_on_after_the_clock_has_been_wrong(rig, step):
    rig = rig(host())
    rig.connection.age.now = lambda: 0
    rig.measure(6, 20)
    rig.hours()
    rig.time += step
    rig.hours()
    rig.time -= step
    rig.measure(1, 30)
    fresh, scored = rig.hours()
    assert fresh["time"][0] == rig.time
    assert (30, 3600) in scored[["actual", "horizon"]].tolist()


def test_an_import_brings_a_new_forecast_even_if_one_was_being_made(rig, monkeypatch):
    rig = rig(host())
    rig.measure(1, 20)
    past = made([host()._replace(id=1)], range(-3 * 86400, 0, 600), [80] * 432)
    rig.meanwhile = lambda: bring(rig.connection.open(), host()._replace(id=1), past)
    assert rig.hours()[0]["upper"][-1] < 30
    rig.meanwhile = lambda: None
    monkeypatch.setattr(issued, "unix_microseconds", lambda: time.time_ns() // 1000 + 11 * SECOND)
    (fresh, _), stored = rig.hours(), issued.between(rig.connection.open(), 1, rig.time, rig.time)
    assert fresh["upper"][-1] > 30
    assert stored[0][1]["upper"][23] == fresh["upper"][-1]


def test_a_series_that_is_let_go_meanwhile_and_a_damaged_row_do_no_harm(rig):
    rig = rig(host(0), host(1))
    rig.measure(2, 20)
    rig.connection.open().rows("INSERT INTO day_ahead VALUES (2, ?, x'00', 'lost', 0)", START + HOUR)
    rig.meanwhile = lambda: (rig.backlog.retire([7]), rig.recorder.commit(), rig.series.pop(7))
    assert set(rig.hours()[0]["series"].tolist()) == {2}


def test_damage_that_the_trainer_meets_is_salvaged_and_forecasts_go_on(rig, monkeypatch):
    rig = rig(host())
    rig.measure(2, 20)
    rig.recorder.commit()

    def damaged(*_):
        raise StoreError(rig.connection.folder, Cause.DAMAGED)

    with monkeypatch.context() as patched:
        patched.setattr(issued, "between", damaged)
        assert rig.job.issue_some(rig)
    assert "damaged" in rig.faults.current()[0]
    rig.connection.open()
    assert "salvaged into a new one" in rig.faults.current()[1]
    rig.recorder.commit()
    assert rig.job.issue_some(rig)
    assert len(rig.backlog.take().topics["day_ahead"]) == 25


def test_long_and_short_pieces_of_work_get_equal_shares_of_the_budget():
    trainer, spent = SimpleNamespace(cpu_seconds=0.0), Counter()

    def task(seconds):
        def piece(_):
            trainer.cpu_seconds += seconds
            spent[seconds] += seconds
            return True

        return piece

    engine = SimpleNamespace(trackers={})
    job = training.Training(engine, trainer, None, [task(1.0), task(0.02)])
    job.share = 1.0
    job._credit = 10.0
    job.run()
    assert list(spent.values()) == pytest.approx([5, 5], abs=1)


def test_what_is_usual_is_passed_on_when_it_is_forecast_and_again_after_a_restart(rig):
    rig, given = rig(host()), []
    rig.measure(3, 20)
    for _ in range(2):
        rig.job.on_usual = lambda _, hours: given.append(hours)
        rig.work()
        rig.restart()
    assert given[0].tobytes() == given[1].tobytes()
    assert given[0][["series", "time"]].tolist() == [(7, rig.time + hour * HOUR) for hour in range(24)]
    assert given[0]["forecast"] == pytest.approx(20, rel=0.02)

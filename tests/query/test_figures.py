import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delaycast import periods
from delaycast.query.report.figures import figures
from delaycast.query.report.heat_map import heat_map
from delaycast.records import DAY, HOUR, SECOND
from delaycast.series import TRAFFIC
from delaycast.store import catalog, coarse, compaction, rollup_tables, rollups
from delaycast.store.database import Database
from tests.store.samples import START, bring, enforce, hosts, made, record

PAST = -400 * 86400
"""Seconds from START to a midnight that is over, whenever this runs."""


@pytest.fixture
def db(tmp_path):
    with Database(tmp_path, write=True) as opened:
        yield opened


def compact(db, second):
    compaction.compact(db, at(second), second, 0)
    rollup_tables.close_hours(db, at(second), second)


def measure(db, series, seconds, values, batch=900):
    seconds, values = np.array(seconds), np.broadcast_to(np.array(values, float), len(seconds))
    for part in np.unique(seconds // batch):
        compact(db, int(part) * batch)
        own = seconds // batch == part
        record(db, made([series], PAST + seconds[own], values[own]), series.metric.name)


def at(second):
    return START + (PAST + second) * SECOND


def between(db, series, since, until):
    return figures(db, series, at(since), at(until))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 14)), min_size=1, max_size=8), st.data())
def test_any_range_gives_what_its_samples_do(tmp_path_factory, runs, data):
    marks = "".join("." * up + "x" * down for up, down in runs) + "."
    values = np.where(np.array(list(marks)) == "x", np.nan, 10 + np.arange(len(marks)) * 7 % 23)
    first = data.draw(st.integers(0, len(marks) - 1))
    last = data.draw(st.integers(first + 1, len(marks)))
    with Database(tmp_path_factory.mktemp("store"), write=True) as db:
        (series,) = hosts(db, interval=180)
        measure(db, series, np.arange(len(marks)) * 180, values, batch=2700)
        found = between(db, series, first * 180, last * 180)
    inside = [min(run.end(), last) - max(run.start(), first) for run in re.finditer("x{5,}", marks)]
    inside = [length for length in inside if length > 0]
    assert (found.since, found.until, found.unmeasured) == (at(first * 180), at(last * 180), 0)
    assert (found.sent, found.lost, found.outages) == (last - first, marks[first:last].count("x"), len(inside))
    assert found.availability == pytest.approx(1 - sum(inside) / (last - first))
    if found.lost < found.sent:
        exact = np.nanquantile(values[first:last], [0.5, 0.95, 0.99, 1], method="inverted_cdf")
        assert [found.p50, found.p95, found.p99, found.max] == pytest.approx(exact, rel=0.005)


def test_availability_is_of_measured_time_whatever_the_interval_and_scattered_loss_is_not_downtime(db):
    (series,) = hosts(db)
    fast, slow = np.arange(3600), np.arange(7200, 10800, 60)
    measure(db, series, fast, np.where(fast % 10 == 3, np.nan, 5))
    (series,) = catalog.register(db, [series._replace(interval=60)])
    measure(db, series, slow, np.where(slow < 9000, np.nan, 5))
    found = between(db, series, 0, 4 * 3600)
    assert (found.sent, found.lost, found.outages, found.down_seconds) == (3660, 390, 1, 1800)
    assert (found.availability, found.unmeasured) == pytest.approx((0.75, 0.5), abs=0.005)
    assert [hour.start for hour in found.worst_hours] == [at(7200), at(0)]


def test_once_samples_have_gone_it_covers_whole_hours_and_then_days_and_says_so(db):
    (series,) = hosts(db, interval=60)
    seconds = np.arange(0, 4 * 3600, 60)
    measure(db, series, seconds, np.where((seconds >= 3000) & (seconds < 4200), np.nan, 5))
    compact(db, 86400)
    enforce(db, 30 * 86400)
    found = between(db, series, 3700, 7300)
    assert (found.since, found.until, found.sent) == (at(3600), at(10800), 120)
    assert (found.outages, found.down_seconds) == (1, 600), "the outage began before the range"
    enforce(db, 430 * 86400)
    found = between(db, series, 3700, 7300)
    assert (found.since, found.until, found.sent, found.down_seconds) == (at(0), at(86400), 240, 1200)
    assert (found.p99, found.worst_hours) == (5, [])


def test_a_dead_host_an_empty_range_and_the_future(db):
    (series,) = hosts(db)
    measure(db, series, range(100), np.nan)
    dead = between(db, series, 0, 3600).document()
    assert [dead[key] for key in ("sent", "lost", "outages", "availability", "p50", "max")] == [
        100,
        100,
        1,
        0,
        None,
        None,
    ]
    for since in (200, 86400, 10**9):
        empty = between(db, series, since, since + 60).document()
        assert [empty[key] for key in ("sent", "availability", "p95", "measured_seconds")] == [0, None, None, 0]
        assert len(heat_map(db, series, at(since), at(since + 60), UTC)["days"]) == (since == 200)


def test_rounds_of_pings_count_whole_and_only_silent_ones_are_downtime(db):
    (series,) = hosts(db, interval=300)
    lost = np.array([0, 10, 20, 20, *[0] * 8], float)
    medians = made([series], PAST + np.arange(12) * 300, np.where(lost == 20, np.nan, 8))
    hours = rollups.summarise_rounds(medians, 20, lost, np.where(np.arange(20) < lost[:, None], np.nan, 8.0))
    with db.transaction(write=True):
        rollup_tables.add(db, hours, None, imported=True)
    found = between(db, series, 100, 3000)
    assert (found.since, found.sent, found.lost, found.outages, found.down_seconds) == (at(0), 240, 50, 1, 600)


def test_an_interface_has_volume_peak_and_the_percentile_of_five_minute_means_but_none_from_coarse_ones(db):
    (series,) = hosts(db, interval=10, metric=TRAFFIC)
    seconds = np.arange(0, 7200, 10)
    rates = np.random.default_rng(0).exponential(1e8, len(seconds)).astype(np.float32)
    measure(db, series, seconds, rates)
    coarse.add(db, series.id, periods.of_means(np.array([at(-7200), at(0)]), 7200, np.array([8e9, 8e9])))
    found = between(db, series, 600, 6600).document()
    assert found["volume_bytes"] == pytest.approx(rates[60:660].sum() * 10 / 8, rel=1e-5)
    assert found["p95"] == pytest.approx(np.sort(rates[60:660].reshape(20, 30).mean(axis=1))[18], rel=0.005)
    assert (found["peak"], found["coarse"]) == (pytest.approx(rates[60:660].max()), None)
    older = between(db, series, -7200, 0).document()
    assert [older[key] for key in ("volume_bytes", "mean", "p95", "peak", "unmeasured")] == [7.2e12, 8e9, None, None, 0]


@pytest.mark.parametrize(
    ("zone", "day", "row", "label", "expected"),
    [
        ("Europe/Berlin", "2025-03-30", 2, "02:00", None),
        ("Europe/Berlin", "2025-03-30", 3, "03:00", 1),
        ("Europe/Berlin", "2025-10-26", 2, "02:00", 0.5),
        ("Europe/Berlin", "2025-10-26", 3, "03:00", 2),
        ("Asia/Kolkata", "2025-10-26", 0, "00:30", 19),
        ("America/St_Johns", "2025-01-10", 23, "23:30", 3),
    ],
)
def test_the_heat_map_follows_the_local_clock(db, zone, day, row, label, expected):
    (series,) = hosts(db, interval=1800)
    midnight = int(datetime.fromisoformat(f"{day}T00:00Z").timestamp()) * SECOND
    times = np.arange(midnight - DAY, midnight + 2 * DAY, HOUR // 2)
    bring(db, series, made([series], (times - START) // SECOND, times // HOUR % 24))
    found = heat_map(db, series, midnight - DAY, midnight + 2 * DAY, ZoneInfo(zone))
    assert (found["hours"][row], found["mean"][row][found["days"].index(day)]) == (label, expected)

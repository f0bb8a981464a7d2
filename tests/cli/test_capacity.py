"""`delaycast capacity`, on history of each sort."""

import os
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from delaycast import periods
from delaycast.arrays import blank
from delaycast.query.capacity import links
from delaycast.records import DAY, HOUR, SAMPLE, SECOND
from delaycast.series import TRAFFIC, Series
from delaycast.store import catalog, coarse, compaction, journal, rollup_tables, rollups
from delaycast.store.opening import open_store
from tests.rig import rrds
from tests.rig.daemon import Daemon
from tests.store.damage import connect
from tests.store.frozen import thaw

pytestmark = pytest.mark.filterwarnings("error")
NOW = int(time.time()) // 3600 * 3600
YEAR = 365.25 * 86400
SPEED = 1e9


def traffic(days, step=3600, growth=0.5, peak=0.8 * SPEED / 1.5, ago=0):
    """Seconds and rates with a sharp evening peak. By default the busiest hour reaches 80% in a year."""
    times = (NOW - ago * 86400) // step * step - np.arange(days * 86400 // step, 0, -1) * step
    shape = np.exp(1.5 * (np.cos((times + step / 2 - 20.5 * 3600) / 86400 * 2 * np.pi) - 1))
    shape *= np.where(times // 86400 % 7 < 2, 0.6, 1) * np.random.default_rng(days).normal(1, 0.005, len(times))
    return times, peak * shape * (1 + growth) ** ((times - NOW) / YEAR)


def p95(times, rates):
    return pytest.approx(np.percentile(rates[times > times[-1] - 30 * 86400], 95), rel=0.012)


def register(db, name, speed=SPEED, **details):
    return catalog.register(
        db, [Series(TRAFFIC, name, "in", 300, {}, details | ({"speed_bps": speed} if speed else {}))]
    )[0]


def add_means(db, series, times, rates):
    coarse.add(db, series.id, periods.of_means(times * SECOND, times[1] - times[0], rates))


def samples_of(series, times, rates):
    samples = blank(len(times), SAMPLE)
    samples["series"], samples["time"], samples["actual"] = series.id, times * SECOND, rates
    return samples


def add_hours(db, series, times, rates, expires=10**9):
    means = rollups.summarise(samples_of(series, times, rates), np.zeros(len(times), int), 300)
    with db.transaction(write=True):
        rollup_tables.add(db, rollups.merge([means], HOUR), expires)


def only(db, series):
    (link,) = links(db, [series], NOW * SECOND)
    return link


def assert_full_in_a_year(link):
    assert (link.state, link.stepped) == ("filling", None)
    assert link.growth == pytest.approx(0.5, abs=0.03)
    assert link.full.earliest < (NOW + YEAR) * SECOND < link.full.latest
    assert link.full.expected == pytest.approx((NOW + YEAR) * SECOND, abs=30 * DAY)


@pytest.fixture
def tool(tmp_path):
    return Daemon(tmp_path)


@pytest.fixture
def db(tool):
    tool.state.mkdir()
    with open_store(tool.state, write=True) as opened:
        yield opened


def test_each_link_gets_a_date_or_a_reason(tool, db):
    times, flat = traffic(365, growth=0)
    histories = {
        "over": traffic(30, peak=0.9 * SPEED),
        "soon": traffic(365, peak=0.75 * SPEED),
        "later": traffic(365),
        "far": traffic(365, peak=0.1 * SPEED),
        "speedless": traffic(365),
        "stepped": (times, flat * np.where(times < NOW - 100 * 86400, 0.5, 1)),
        "shrinking": traffic(365, growth=-0.3),
        "unplugged": (times, flat * (times < NOW - 60 * 86400)),
        "young": traffic(30),
        "daily": (times[::24] // 86400 * 86400, flat.reshape(-1, 24).mean(axis=1)),
        "old": traffic(365, ago=100),
    }
    for name, history in sorted(histories.items()):
        add_means(db, register(db, name, 0 if name == "speedless" else SPEED), *history)
    found = {entry["target"]: entry for entry in tool.json("capacity")["targets"]}
    assert list(found) == list(histories)
    states = "over filling filling too_far no_speed no_trend shrinking idle too_short too_coarse ended"
    assert [entry["state"] for entry in found.values()] == states.split()
    assert [name for name, entry in found.items() if entry["full"]] == ["over", "soon", "later"]
    assert found["later"].items() >= {"direction": "in", "speed": SPEED, "p95_seconds": 3600}.items()
    assert found["speedless"]["growth_per_year"] == pytest.approx(0.5, abs=0.03)
    assert found["stepped"]["growth_per_year"] == 0
    assert found["speedless"]["speed"] is found["daily"]["p95"] is found["daily"]["busiest_hour"] is None
    assert [found[name]["p95"] for name in ("later", "old")] == [p95(*histories[name]) for name in ("later", "old")]

    tool.configure(timezone="Pacific/Honolulu")
    screen = tool.output("capacity")
    local = datetime.fromisoformat(found["later"]["full"]["expected"]).astimezone(ZoneInfo("Pacific/Honolulu"))
    for text in (
        f"+50%  {local:%Y-%m-%d} (",
        "already over",
        "to see that far",
        "from noise",
        "hourly means",
        "--speed",
    ):
        assert text in screen
    narrow = tool.command("capacity", env=os.environ | {"COLUMNS": "80"}).stdout
    assert max(map(len, narrow.splitlines())) <= 80
    assert [entry["target"] for entry in tool.json("capacity", "S*")["targets"]] == [
        n for n in histories if n[0] == "s"
    ]
    missing = tool.command("capacity", "latre")
    assert missing.returncode == 1
    assert "did you mean later?" in missing.stderr


def shaped(db, name, days, curve):
    """A link whose busiest hour is `curve(years from now)` of its speed."""
    times, rates = traffic(days, growth=0, peak=SPEED)
    noise = np.random.default_rng(days).normal(1, 0.02, days).repeat(24)
    add_means(db, series := register(db, name), times, rates * noise * curve((times - NOW) / YEAR))
    return series


def test_the_busiest_hour_and_the_date_follow_a_change_of_pace(db):
    link = only(db, shaped(db, "take-off", 365, lambda years: 0.7 + 1.6 * np.maximum(years, -0.25)))
    assert link.peak == pytest.approx(0.7 * SPEED, rel=0.06)
    assert link.full.earliest <= (NOW + YEAR / 17) * SECOND <= link.full.latest <= link.full.earliest + 30 * DAY
    assert link.growth == pytest.approx(0.7 / 0.3 - 1, rel=0.15)
    assert only(db, shaped(db, "turned", 730, lambda years: 0.74 - 0.3 * abs(years + 0.25))).full is None
    for link in (
        only(db, shaped(db, "ramp", 365, lambda years: 0.65 + 0.35 * np.clip(5 * years + 1, -1, 0))),
        only(db, shaped(db, "plateau", 730, lambda years: 0.65 + 0.3 * np.minimum(years + 0.5, 0))),
    ):
        assert (link.state, link.peak) == ("no_trend", pytest.approx(0.66 * SPEED, rel=0.04))


def test_the_weeks_before_a_link_went_into_service_do_not_count(db):
    link = only(db, shaped(db, "new", 365, lambda years: np.maximum(0.6 + 1.2 * years, 1e-5)))
    assert link.full.expected == pytest.approx((NOW + YEAR / 6) * SECOND, abs=14 * DAY)
    link = only(db, shaped(db, "standby", 365, lambda years: np.where(years > -0.3, 0.7, 1e-5)))
    assert (link.state, link.peak) == ("no_trend", pytest.approx(0.71 * SPEED, rel=0.03))


def test_a_link_that_was_over_in_its_busy_season_is_warned_of(tool, db):
    def summers(years):
        return 0.68 * (1 - 0.3 * np.cos(2 * np.pi * years))

    link = only(db, shaped(db, "seasonal", 730, summers))
    assert (link.state, link.peak) == ("seasonal", pytest.approx(0.49 * SPEED, rel=0.05))
    assert link.full.earliest < (NOW + 0.34 * YEAR) * SECOND < link.full.latest < link.full.earliest + 90 * DAY
    for name, days, curve in (
        ("one summer", 365, summers),
        ("moved away", 1000, lambda years: summers(years) * np.where(years < -0.3, 1, 0.5)),
        ("once", 730, lambda years: np.where(abs(years + 0.5) < 0.15, 0.9, 0.5)),
    ):
        link = only(db, shaped(db, name, days, curve))
        assert (link.state, link.full) == ("was_over", None)
        assert link.last_over == pytest.approx((NOW - 0.35 * YEAR) * SECOND, abs=21 * DAY)
    screen = tool.output("capacity")
    assert screen.index("seasonal  20") < screen.index("was over until 20")


def test_the_last_week_is_shown_and_counts_in_the_order(tool, db):
    def since(days, then, now):
        return lambda years: np.where(years * YEAR < -days * 86400, then, now)

    histories = {
        "risen": since(6.9, 0.4, 0.94),
        "touched": lambda years: np.where(abs(years * YEAR + 3 * 86400) < 43200, 1.6, 0.4),
        "filling": lambda years: 0.7 * 1.5**years,
        "fallen": since(25, 0.9, 0.16),
        "busy yesterday": since(1, 0.3, 0.75),
        "flat": since(1, 0.35, 0.35),
    }
    for name, curve in histories.items():
        shaped(db, name, 365, curve)
    found = {entry["target"]: entry for entry in tool.json("capacity")["targets"]}
    assert list(found) == list(histories)
    assert [entry["state"] for entry in found.values()][:4] == ["over", "no_trend", "filling", "was_over"]
    for name, share in (("risen", 0.94), ("fallen", 0.16)):
        assert [found[name]["busiest_hour"], found[name]["last_week"]] == pytest.approx([share * SPEED] * 2, rel=0.08)
    assert "which a typical week does not: touched." in " ".join(tool.output("capacity").split())


def test_today_counts_in_the_last_week_but_the_hour_in_progress_does_not(db):
    series, noon = register(db, "eth0"), NOW // 86400 * 86400 - 43200
    times = np.arange(noon - 86400 * 3, noon + 1, 300)
    rates = np.select([times == noon, times >= noon - 7200], [9e8, 5e8], 1e8)
    add_hours(db, series, times[:-13], rates[:-13])
    journal.append(db, noon * SECOND, [("traffic", samples_of(series, times[-13:], rates[-13:]))])
    assert links(db, [series], (noon + 1) * SECOND)[0].last_week == 5e8


def test_a_steady_rise_over_three_months_is_seldom_called_noise(db):
    states = {0: [], 1: []}
    for seed in range(20):
        for growth, found in states.items():
            times, rates = traffic(90, growth=growth)
            rates *= np.random.default_rng(seed).normal(1, 0.1, len(rates))
            add_means(db, series := register(db, f"{seed}/{growth}"), times, rates)
            found.append(only(db, series).state)
    assert states[1].count("no_trend") <= 4
    assert states[0].count("no_trend") >= 17
    assert "filling" not in states[0]


def test_the_config_gives_speeds_and_thresholds_to_what_no_daemon_has_seen(tool, db):
    register(db, "uplink", 0), register(db, "core/ge-0"), register(db, "core/ge-1")
    register(db, "gone/ge-0", threshold_bps=3e8)
    np.savetxt(path := tool.folder / "given.csv", np.c_[traffic(2)], "%d", ",", header="time,in_bps", comments="")
    tool.output("import", path, "--target", "given", "--speed", "1Gbit/s")
    core = {"name": "core", "address": "127.0.0.1", "community": "c", "speed": {"ge-0": "2Gbit/s"}}
    tool.configure(traffic={"speed": "100Mbit/s", "threshold": "50%"}, snmp=[core | {"threshold": {"ge-1": "7Mbit/s"}}])
    assert {entry["target"]: (entry["speed"], entry["threshold"]) for entry in tool.json("capacity")["targets"]} == {
        "uplink": (1e8, 5e7),
        "core/ge-0": (2e9, 1.6e9),
        "core/ge-1": (SPEED, 7e6),
        "gone/ge-0": (SPEED, 3e8),
        "given": (SPEED, 5e8),
    }


def test_an_rrd_s_changes_of_resolution_are_neither_growth_nor_steps(tool):
    (times, growing), (_, flat) = traffic(420, 300), traffic(420, 300, growth=0)
    rates = (np.column_stack([growing, flat]) / 8).round()
    path = rrds.make(tool.folder / "port.rrd", ["ds0:GAUGE", "ds1:GAUGE"], times + 300, rates)
    tool.output("import", path, "--target", "port", "--speed", "1Gbit/s")
    with open_store(tool.state) as db:
        inward, outward = links(db, catalog.everything(db), NOW * SECOND)
    assert_full_in_a_year(inward)
    assert (outward.state, outward.stepped, outward.growth) == ("no_trend", None, 0)
    assert outward.peak == pytest.approx(0.8 * SPEED / 1.5, rel=0.02)
    assert (inward.weeks, inward.peak_seconds, inward.p95_seconds) == (60, 3600, 7200)
    assert outward.p95 == pytest.approx(p95(times, flat).expected, rel=0.04)


def test_an_hourly_table_gives_a_date_and_says_what_its_percentile_is_of(tool):
    def bring(times, rates):
        np.savetxt(path := tool.folder / "port.csv", np.c_[times, rates], "%d", ",", header="time,in_bps", comments="")
        tool.output("import", path, "--target", "port", "--speed", "1Gbit/s")
        with open_store(tool.state) as db:
            return only(db, *catalog.everything(db))

    hourly, finer = traffic(320, ago=20), traffic(20, 300)
    link = bring(*hourly)
    assert (link.state, link.p95, link.p95_seconds) == ("filling", p95(*hourly), 3600)
    assert_full_in_a_year(link := bring(*finer))
    both = (np.append(own.repeat(12), fine) for own, fine in zip(hourly, finer, strict=True))
    assert (link.p95, link.p95_seconds) == (p95(*both), 3600)


def test_hours_that_have_expired_into_days_still_count(db):
    series, (times, rates) = register(db, "eth0"), traffic(365, 300)
    old = times < NOW - 100 * 86400
    add_hours(db, series, times[old], rates[old], expires=0)
    add_hours(db, series, times[~old], rates[~old])
    while rollup_tables.expire_hours(db, 1):
        pass
    assert_full_in_a_year(link := only(db, series))
    assert (link.weeks, link.p95, link.p95_seconds) == (52, p95(times, rates), 300)


def test_format_1_s_hours_join_those_measured_since(tool):
    thaw("format-1", tool.state)
    with open_store(tool.state, write=True) as db:
        others, series = register(db, "other"), register(db, "port")
        (times, rates), since = traffic(365), NOW - 10 * 86400
        with db.transaction(write=True) as sql:
            for one, scale in ((others, 9), (series, 1)):
                rows = zip((times[times < since] // 3600).tolist(), (12 * scale * rates).tolist(), strict=False)
                sql.executemany(f"INSERT INTO hourly VALUES (?, {one.id}, 12, 0, ?, 0, 0, 0, 0, 0, 0)", rows)
        add_hours(db, series, *traffic(10, 300))
        over, link = links(db, [others, series], NOW * SECOND)
    assert over.state == "over"
    assert_full_in_a_year(link)
    assert (link.p95, link.p95_seconds) == (p95(times, rates), 3600)


def test_the_percentile_takes_each_moment_once_at_its_finest(db):
    series, times = register(db, "eth0"), NOW - np.arange(8640, 0, -1) * 300
    rates = np.random.default_rng(0).exponential(1e7, len(times))
    # The newest hour is in the journal, and the one before it in the growing roll-ups.
    rates[-24:] *= 50
    add_hours(db, series, times[:-24], rates[:-24])
    journal.append(db, NOW * SECOND, [("traffic", samples_of(series, times[-24:-12], rates[-24:-12]))])
    compaction.compact(db, NOW * SECOND, 0, 0)
    journal.append(db, NOW * SECOND, [("traffic", samples_of(series, times[-12:], rates[-12:]))])
    add_means(db, series, times[::12], np.full(720, 9e8))
    add_means(db, series, times[::288] - 86400, np.full(30, 9e8))
    link = only(db, series)
    assert (link.p95, link.p95_seconds) == (pytest.approx(np.percentile(rates, 95), rel=0.006), 300)


def test_a_damaged_histogram_leaves_the_percentile_of_hourly_means(tool, db):
    add_hours(db, series := register(db, "eth0"), *traffic(30, 300))
    with connect(tool.state) as raw:
        raw.execute("UPDATE rollups SET histogram = x'ff' WHERE time = ?", [(NOW - 86400) * SECOND])
    link = only(db, series)
    assert (link.p95, link.p95_seconds) == (p95(*traffic(30)), 3600)


def test_no_history_and_history_from_a_wrong_clock(db):
    assert links(db, [], NOW * SECOND) == []
    link = only(db, series := register(db, "eth0"))
    assert (link.state, link.end, link.document()["p95"]) == ("too_short", None, None)
    add_hours(db, series, *traffic(365, 3600))
    add_hours(db, series, *traffic(2, 3600, growth=0, peak=SPEED, ago=-3000))
    assert_full_in_a_year(only(db, series))

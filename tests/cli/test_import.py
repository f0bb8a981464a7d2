"""`import` as a user runs it: a year of another tool's graphs, and a mistake put right beside a running daemon."""

import time

import numpy as np
import pytest

from delaycast.forecast.fleet import Fleet
from delaycast.forecast.state import SAVED
from delaycast.series import DELAY
from delaycast.store import models
from delaycast.store.database import Database
from tests.rig import rrds
from tests.rig.daemon import Daemon
from tests.store.damage import connect


@pytest.fixture
def tool(tmp_path):
    with Daemon(tmp_path) as daemon:
        yield daemon


def test_a_year_of_mrtg_gives_a_forecast_and_true_days_with_no_daemon(tool):
    starts, rates = rrds.link(path := tool.folder / "port.rrd", int(time.time()), 370)
    arguments = "import", path, "--target", "wan", "--speed", "1Gbit/s"
    assert tool.output(*arguments, "--dry-run").count("Would import 800 samples and") == 2
    assert not tool.state.exists()
    tool.output(*arguments)
    assert tool.json("status")["imported"] == ["wan in", "wan out"]
    assert len(tool.export("wan")) == 2 * 800

    ahead = tool.json("traffic", "wan", "--day-ahead")["directions"]
    assert (ahead["in"]["speed"], ahead["in"]["peak"]["time"][11:13] in ("19", "20", "21")) == (1e9, True)
    assert ahead["out"]["peak"]["forecast"] == pytest.approx(1.8 * 8e7 / 4, rel=0.1)

    days = [row for row in tool.export("wan", "--rollups", "daily") if row["direction"] == "in"][-366:-1]
    for row in days:
        own = rates[starts // 86400 == np.datetime64(row["time"][:10]).astype(int)]
        # Where the samples begin within a day's first hour, that day is theirs alone.
        own = own if row["resolution"] else own[-int(row["sent"]) :]
        assert (float(row["mean"]), float(row["max"])) == pytest.approx((own.mean(), own.max()), rel=0.01)
    assert {(row["sent"], row["min"], row["p95"]) for row in days[:-3]} == {("0", "unknown", "unknown")}
    assert (days[0]["resolution"], days[-1]["resolution"], days[-1]["sent"]) == ("86400", "", "288")
    assert {row["resolution"] for row in tool.export("wan", "--rollups", "hourly")} == {"7200", "1800", ""}


def test_smokeping_polled_off_the_step_keeps_its_loss_and_percentiles(tool):
    times = rrds.ends(int(time.time()), 10) - 137
    pings = rrds.rounds(len(times))
    tool.output("import", rrds.dumped(rrds.smokeping(tool.folder / "web.rrd", times, pings)), "--target", "web")
    assert np.median([float(row["actual"]) for row in tool.export("web")]) == pytest.approx(np.nanmedian(pings), 0.02)
    older, *_, day, _ = tool.export("web", "--rollups", "daily")[1:]
    own = pings[times // 86400 == np.datetime64(day["time"][:10]).astype(int)]
    assert (int(day["sent"]), int(day["lost"])) == pytest.approx((own.size, np.isnan(own).sum()), abs=3)
    assert float(day["p95"]) == pytest.approx(np.nanpercentile(own, 95), rel=0.03)
    assert (older["sent"], older["p50"], float(older["loss"])) == ("0", "unknown", pytest.approx(0.02, abs=0.01))


def test_times_that_count_from_the_start_are_not_stored_in_1970(tool):
    (log := tool.folder / "run.csv").write_text("time,rtt_ms\n0,5\n1,6\n2,7\n")
    for said in ("Imported 3", "Imported 0"):
        assert said in tool.output("import", log, "--target", "web")
    assert len(tool.export("web", "--since", "1h")) == 3


@pytest.mark.parametrize(
    ("content", "flags", "named"),
    [("0.02\n0.021\n", (), "--unit s"), ("20\n21\n", ("--speed", "1G"), "--speed"), ("20\n", ("--speed", "9"), "rate")],
)
def test_a_refusal_names_its_cause_and_makes_no_store(tool, content, flags, named):
    done = tool.command("import", "-", "--target", "web", *flags, input=content)
    assert (done.returncode, named in done.stderr, tool.state.exists()) == (2, True, False)


def test_a_running_daemon_keeps_its_measurements_and_drops_the_model_of_a_replaced_import(netns, tool, wait_for):
    now = int(time.time())
    (log := tool.folder / "log.csv").write_text(
        "time,rtt\n" + "".join(f"{now - n},{20 + n % 3}\n" for n in range(900, 0, -1))
    )
    tool.output("import", log, "--target", "127.0.0.1", "--unit", "s")
    tool.configure(ping={"interval": "200ms", "hosts": ["127.0.0.1"]})
    tool.start()
    measured = wait_for(lambda: tool.export("127.0.0.1")[900:], 30)
    assert "Removed 900 samples" in tool.output("import", log, "--target", "127.0.0.1", "--unit", "us", "--replace")
    rows = tool.export("127.0.0.1")
    assert (rows[0]["actual"], rows[900 : 900 + len(measured)]) == ("0.02", measured)

    def taken_up():
        with connect(tool.state) as db:
            return not db.execute("SELECT 1 FROM seeded").fetchall()

    wait_for(taken_up, 30)
    assert tool.stop() == 0
    assert max(float(row["max"]) for row in tool.export("127.0.0.1", "--rollups", "daily")) < 1000
    with Database(tool.state) as db:
        (model,) = models.load(db, [1], Fleet(DELAY, "auto").signature, SAVED)
    assert 0 < model.states["window"].max() < 1000


def test_an_imported_speed_outlasts_a_daemon_that_knows_none(netns, tool):
    rrds.link(path := tool.folder / "lo.rrd", int(time.time()), 1)
    tool.output("import", path, "--target", "lo", "--speed", "1Gbit/s")
    tool.configure(traffic={"interval": "200ms", "interfaces": ["lo"]})
    tool.start("--duration", "2s").process.wait(60)
    assert {way["speed"] for way in tool.json("traffic", "lo", "--day-ahead")["directions"].values()} == {1e9}


def imported(tool, header, rows, *flags):
    (path := tool.folder / "history.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return tool.output("import", path, "--target", "x", *flags)


def days_back(days, step):
    end = int(time.time()) // 86400 * 86400
    return range(end - days * 86400, end, step)


def test_the_loss_of_rounds_reaches_the_report_and_the_incidents(tool):
    imported(tool, "time,rtt_ms,loss_pct", ((at, 20, 30) for at in days_back(1, 60)))
    made = tool.json("report")
    assert (made["targets"][0]["loss"], [one["kind"] for one in made["incidents"]]) == (0.3, ["lossy"])


def test_bursts_of_pings_from_cron_stand_for_the_time_between_them(tool):
    starts = days_back(1, 300)
    rows = ((at + n, "" if at in starts[100:124] else 20) for at in starts for n in range(5))
    imported(tool, "time,rtt_ms", rows)
    (host,) = tool.json("report")["targets"]
    assert (host["outages"], host["down_seconds"]) == (1, 7200)
    assert host["measured_seconds"] == pytest.approx(86400, abs=300)


def test_daily_means_give_a_forecast_but_no_peak(tool):
    imported(tool, "time,in_bps", ((at, 2e8) for at in days_back(100, 86400)), "--speed", "1Gbit/s")
    link = tool.json("traffic", "x", "--days", "7")["directions"]["in"]
    assert (link["coarse"], link["peak"]["forecast"], link["peak"]["upper"]) == (True, None, None)
    assert link["forecasts"][0]["forecast"] == pytest.approx(2e8, rel=0.01)
    assert "Headroom" not in tool.output("traffic", "x", "--days", "7")


def test_a_glitch_far_above_the_speed_is_unknown_and_a_wrong_speed_is_named(tool):
    rows = [(at, 4e12 if n == 100 else 2e8) for n, at in enumerate(days_back(1, 300))]
    assert "Took 1 rate far above the speed" in imported(tool, "time,in_bps", rows, "--speed", "1Gbit/s")
    assert tool.json("report")["interfaces"][0]["peak"] == 2e8
    said = imported(tool, "time,in_bps", rows, "--speed", "10Mbit/s", "--replace")
    assert "are above the link's speed" in said
    assert len(tool.export("x")) == len(rows) - 1
    assert "2000%" in tool.output("report")

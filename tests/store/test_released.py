"""A store of each released format opens whole, and the migration from format 1 survives whatever befalls it."""

import csv
import fcntl
import io
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from delaycast.records import DAY
from delaycast.series import DELAY
from delaycast.store import catalog, history, journal
from delaycast.store.database import VERSION, Database
from delaycast.store.folder import Lock
from delaycast.store.history import History
from delaycast.store.opening import open_store
from tests.daemon.checks import faults, gather
from tests.rig.daemon import Daemon, influx_table
from tests.rig.mounts import Mounts
from tests.rig.processes import spawn
from tests.rig.proxy import Proxy
from tests.rig.tools import tool
from tests.store.damage import connect
from tests.store.frozen import content, exported, thaw
from tests.store.samples import compact, enforce
from tests.web.client import ask, web

BUSY = "format-1-undelivered"
"""It has chunks, a journal that InfluxDB never got, an import, and a host that is down."""


@pytest.fixture
def daemon(netns, tmp_path):
    with Daemon(tmp_path / "daemon") as idle:
        thaw(BUSY, idle.state)
        yield idle


def version(folder):
    with connect(folder) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize("number", range(1, VERSION + 1))
def test_a_released_store_opens_whole_and_its_models_resume(daemon, number):
    thaw(f"format-{number}", daemon.state)
    assert exported(daemon) == content(f"format-{number}.csv").decode()
    assert len(daemon.json("traffic", "eth0", "--day-ahead")["directions"]["in"]["forecasts"]) == 24
    before = daemon.status()["web"]
    assert (before["labels"], before["trainings"] > 0) == ({"site": "lab"}, True)

    # With no samples to rebuild from, only the stored model can give the first forecast.
    with connect(daemon.state) as db:
        db.executescript("DELETE FROM chunks; DELETE FROM journal")
    daemon.configure(ping={"interval": "250ms", "hosts": [{"name": "web", "address": "127.0.0.1"}]})
    daemon.start("--duration", "2s").process.wait(60)
    after = daemon.status()["web"]
    assert after["samples"] > before["samples"]
    assert after["trainings"] >= before["trainings"]
    assert float(daemon.export("web")[0]["forecast"]) == pytest.approx(before["forecast"], rel=0.001)


def test_a_migrated_store_has_the_tables_of_a_new_one(daemon, tmp_path):
    def tables(db):
        names = db.column("SELECT name FROM sqlite_master WHERE name NOT IN ('hourly', 'sqlite_sequence')")
        return {name: db.rows("SELECT * FROM pragma_table_info(?)", name) for name in names}

    with open_store(daemon.state, write=True) as migrated, Database(tmp_path, write=True) as new:
        assert tables(migrated) == tables(new)
        assert migrated.rows("PRAGMA integrity_check") == [("ok",)]


def test_samples_stay_exact_and_roll_ups_whole_as_the_old_parts_are_compacted_and_expire(daemon):
    with connect(daemon.state) as db:
        events = db.execute(
            "SELECT count(*) FROM events WHERE series = (SELECT id FROM series WHERE target = 'dead')"
        ).fetchone()[0]
    hours = list(csv.DictReader(io.StringIO(daemon.output("export", "web", "--rollups", "hourly"))))
    assert {(row["p50"], row["p99"], row["outages"]) for row in hours} == {("unknown",) * 3}
    assert (hours[0]["sent"], hours[0]["min"], hours[0]["max"]) == ("6", "20", "26")
    assert sum(int(row["sent"]) for row in hours) == len(daemon.export("web"))
    daily = daemon.output("export", "--rollups", "daily")
    with open_store(daemon.state, write=True) as db:
        compact(db)
        assert journal.compacted(db) == journal.end(db)
        assert exported(daemon) == content(f"{BUSY}.csv").decode()
        assert len(history.last_events(db, catalog.named(db, "dead")[0].id, 99)) == events > 0
        enforce(db, 500 * DAY // 10**6)
        assert db.value("SELECT count(*) FROM hourly") == len(History(db, DELAY).samples(1)) == 0
    assert daemon.output("export", "--rollups", "daily") == daily


def test_rows_that_format_1_let_pile_up_go_and_cost_none_of_its_samples(daemon):
    with connect(daemon.state) as db:
        db.execute("DELETE FROM day_ahead")
        db.executemany("INSERT INTO day_ahead VALUES (3, ?, x'')", ((hour,) for hour in range(2000)))
    with open_store(daemon.state, write=True) as db:
        enforce(db, 10 * 86400, max_age=30 * 86400, max_bytes=1_000_000)
        assert db.value("SELECT count(*) FROM day_ahead") == 0
    assert exported(daemon) == content(f"{BUSY}.csv").decode()


def test_the_daemon_delivers_what_waited_and_ends_the_condition_that_was_open(daemon, influxd, wait_for):
    def points(text):
        """Each line, whatever the order of its tags and fields, and without the field that 0.1.0 lacked."""
        text = re.sub(rb",horizon_hours=\d+i", b"", text)
        return {frozenset(line.replace(" ", ",").split(",")) for line in text.decode().splitlines()}

    with Proxy(influxd) as proxy:
        with connect(daemon.state) as db:
            db.execute("UPDATE cursors SET destination = ?", (f"{proxy.url} delaycast",))
        hosts = [
            {"name": "dead", "address": "127.0.0.2"},
            {"name": "web", "address": "127.0.0.1", "labels": {"site": "lab"}},
        ]
        daemon.configure(
            ping={"interval": "200ms", "hosts": hosts}, influxdb=influx_table(influxd) | {"url": proxy.url}
        )
        daemon.start()
        wait_for(lambda: influxd.query("SELECT text FROM event WHERE target = 'dead' AND event = 'up'"), 90, 0.5)
        assert daemon.stop() == 0
    assert points(content(f"{BUSY}.lines")) <= points(b"".join(seen.body for seen in proxy.seen))
    assert "error" not in daemon.log


KILLED = """
import os, sys, sqlite3
from pathlib import Path
from delaycast.store.opening import open_store
left, connect = [int(sys.argv[2])], sqlite3.connect
def count(_):
    left[0] -= 1
    if left[0] < 0:
        os.kill(os.getpid(), 9)
def traced(*arguments, **options):
    db = connect(*arguments, **options)
    db.set_trace_callback(count)
    return db
sqlite3.connect = traced
open_store(Path(sys.argv[1]))
"""


def test_a_kill_at_any_statement_leaves_one_format_or_the_other_whole(daemon):
    with connect(daemon.state) as db:
        whole = list(db.iterdump())
    for statements in range(0, 1000, 4):
        ended = spawn(sys.executable, "-c", KILLED, daemon.state, statements).wait(60)
        if version(daemon.state) == VERSION:
            break
        with connect(daemon.state) as db:
            assert (ended, list(db.iterdump())) == (-signal.SIGKILL, whole)
    assert statements > 40
    assert exported(daemon) == content(f"{BUSY}.csv").decode()


def test_a_full_disk_leaves_format_1_whole_and_the_daemon_measures_until_there_is_room(daemon, wait_for):
    with Mounts() as mounts:
        daemon.prefix = mounts.prefix
        mounts.mount("-t", "tmpfs", "-o", "size=4m", "tmpfs", daemon.state)
        thaw(BUSY, inside := mounts.inside(daemon.state))
        filler, room = inside / "filler", os.statvfs(inside)
        for spare in (0, 8, 10, 14):
            filler.write_bytes(bytes((room.f_bavail - spare) * room.f_frsize))
            done = daemon.command("export")
            assert (done.returncode, "the disk " in done.stderr, "Traceback" in done.stderr) == (1, True, False)
            for name in ("wal", "shm"):
                (inside / f"delaycast.db-{name}").unlink(missing_ok=True)
            assert (inside / "delaycast.db").read_bytes() == content(f"{BUSY}.db")
        daemon.start("--interval", "100ms")
        wait_for(lambda: "the disk " in daemon.log)
        filler.unlink()
        wait_for(lambda: "storing: working again" in daemon.log)
        gather(daemon, "127.0.0.1")
        daemon.stop()
        assert len(daemon.export("127.0.0.1")) == daemon.status()["127.0.0.1"]["samples"]
        assert set(content(f"{BUSY}.csv").decode().splitlines()) <= set(exported(daemon).splitlines())


def test_the_web_page_shows_an_older_store_and_leaves_it_as_it_is(daemon):
    before = (daemon.state / "delaycast.db").read_bytes()
    with web(daemon) as (_, greeting):
        copy = Path(ask("health")["store"])
        assert ("temporary copy" in greeting, "web" in ask("overview")["series"]["target"]) == (True, True)
    assert ((daemon.state / "delaycast.db").read_bytes() == before, copy.exists()) == (True, False)


def test_no_command_migrates_under_an_older_daemon_or_without_permission(daemon):
    with Lock(daemon.state, "daemon"):
        for command in (["status"], ["web"], ["export"], ["predict", "web"], ["rename", "web", "shop"]):
            done = daemon.command(*command)
            assert (done.returncode, "restart that with this version" in done.stderr) == (1, True)
    with Mounts() as mounts:
        mounts.mount("--bind", "-o", "ro", daemon.state, daemon.state)
        daemon.prefix = mounts.prefix
        assert "read-only mount; copy its folder" in daemon.command("export").stderr
    daemon.state.chmod(0o555)
    daemon.prefix = (tool("setpriv"), "--bounding-set=-dac_override")
    assert "sudo delaycast status --state-dir" in daemon.command("export").stderr
    assert version(daemon.state) == 1


def test_while_the_installer_may_roll_back_the_daemon_measures_but_migrates_nothing(daemon, wait_for):
    installer = os.open(daemon.state, os.O_RDONLY)
    fcntl.flock(installer, fcntl.LOCK_EX)
    daemon.configure(ping={"interval": "100ms", "hosts": [{"name": "web", "address": "127.0.0.1"}]})
    daemon.start()
    gather(daemon, "web", 20)
    assert "the installer" in faults(daemon)
    daemon.stop()
    assert version(daemon.state) == 1

    daemon.start()
    os.close(installer)
    wait_for(lambda: daemon.status().get("web", {}).get("samples", 0) > 150, 60, 0.5)
    assert (version(daemon.state), faults(daemon), "error" in daemon.log) == (VERSION, "", False)
    assert sum(float(row["actual"] or 9) < 1 for row in daemon.export("web")) > 20, (
        "the first run's samples are there too"
    )


def test_the_roll_ups_of_format_2_read_as_they_did(daemon):
    thaw("format-2", daemon.state)
    rollups = (daemon.output("export", *target, "--rollups", "hourly") for target in ([], ["eth0"]))
    assert "".join(rollups) == content("format-2.rollups.csv").decode()

"""The running daemon against wrong clocks, and stores that are full, locked, damaged or gone."""

import errno
import shutil
import signal
import time

import numpy as np
import pytest

from tests.daemon.checks import (
    HOST,
    LISTEN,
    briefly,
    clock_off_by,
    count,
    delivered,
    events,
    faults,
    gather,
    healthz,
    metric,
    seconds,
    stored,
    systemd,
)
from tests.rig.daemon import influx_table
from tests.store.damage import connect, page_of, spoil_page

YEAR = 365 * 86400
CROWD = [f"127.0.1.{number}" for number in range(1, 201)]


def table_rows(daemon, table):
    with connect(daemon.state) as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def assert_unbroken(rows):
    assert np.diff([seconds(row) for row in rows]).max() < 2


def test_a_clock_that_is_years_ahead_deletes_nothing(daemon):
    stamps = int(time.time()) - 3600 * np.arange(300 * 24, 0, -1)
    (old := daemon.folder / "old.csv").write_text("time,rtt_ms\n" + "".join(f"{stamp},5\n" for stamp in stamps))
    daemon.output("import", old, "--target", "old")
    daemon.configure(ping={"hosts": CROWD[:20], "interval": "100ms"}, store={"max_size": "1MB"})
    daemon.start("--duration", "12s").process.wait(60)
    samples, hours, models = (
        daemon.export(),
        daemon.output("export", "old", "--rollups", "hourly"),
        table_rows(daemon, "models"),
    )

    daemon.configure(ping={"interval": "100ms"}, store={"max_size": "1MB"})
    daemon.start("--duration", "15s", environment=clock_off_by(2 * YEAR)).process.wait(60)
    assert [row for row in daemon.export() if row["target"] != HOST] == samples
    assert daemon.output("export", "old", "--rollups", "hourly") == hours
    assert table_rows(daemon, "models") >= models == 21


def test_what_was_stored_under_a_wrong_clock_expires_in_its_turn_with_its_events_and_blinds_nothing(
    daemon, responder, wait_for
):
    responder.set(dead := responder.address(1), [None])
    daemon.configure(ping={"interval": "100ms", "timeout": "200ms", "hosts": [dead]}, store={"retention": "1m"})
    daemon.start("--duration", "3s", environment=clock_off_by(2 * YEAR)).process.wait(60)
    assert table_rows(daemon, "events") == 1
    daemon.start()
    wait_for(lambda: daemon.status()[dead]["state"] == "down")
    assert seconds(daemon.export()[-1]) > time.time() + YEAR
    wait_for(lambda: seconds(daemon.export()[-1]) < time.time(), 150, 2)
    assert table_rows(daemon, "events") == 0, "it was down already"


def test_an_import_from_the_future_is_refused(daemon):
    local = (time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(time.time() + 7200 - ago)) for ago in range(50, 0, -1))
    (log := daemon.folder / "local.csv").write_text("time,rtt_ms\n" + "".join(f"{stamp},5\n" for stamp in local))
    done = daemon.command("import", log, "--target", HOST)
    assert (done.returncode, "--timezone" in done.stderr, daemon.state.exists()) == (2, True, False)
    assert "Imported 50" in daemon.output("import", log, "--target", HOST, "--timezone", "Etc/GMT-2")


@pytest.mark.parametrize("compacted", [False, True], ids=["journal", "chunks"])
def test_on_a_full_disk_status_names_it_the_watchdog_is_fed_and_a_lower_limit_makes_room(
    daemon, mounts, wait_for, compacted
):
    daemon.state.mkdir()
    mounts.mount("-t", "tmpfs", "-o", "size=24m", "tmpfs", daemon.state)
    inside = mounts.inside(daemon.state)
    values = np.random.default_rng(0).uniform(1, 1000, 1_500_000 if compacted else 2)
    (old := daemon.folder / "old.csv").write_text("rtt_ms\n" + "\n".join(map(str, values.round(3).tolist())))
    daemon.output("import", old, "--target", "old")
    daemon.configure(ping={"interval": "100ms" if compacted else "50ms", "hosts": CROWD})
    with systemd() as heard:
        daemon.start(environment={"NOTIFY_SOCKET": "@notify"})
        gather(daemon, CROWD[0], 10 if compacted else 400)
        with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
            (inside / "filler").write_bytes(bytes(24 << 20))
        wait_for(lambda: "storing stalled" in faults(daemon), 120, 0.5)
        assert "the disk is full" in daemon.output("status", CROWD[0])
        heard()
        wait_for(lambda: "WATCHDOG=1" in heard())
    measured = count(daemon, CROWD[0])
    assert daemon.stop() == 0
    assert "for the next start" in daemon.log

    def size():
        return sum(file.stat().st_size for file in inside.glob("delaycast.db*"))

    before = size()
    daemon.configure(ping={"hosts": CROWD[:1]}, store={"max_size": "1MB"})
    daemon.start()
    wait_for(lambda: not faults(daemon) and size() < before - 1_500_000, 120, 0.5)
    gather(daemon, CROWD[0], 2)
    assert not list(inside.glob("unstored*"))
    assert sum(int(row["sent"]) for row in daemon.export(CROWD[0], "--rollups", "hourly")) > measured


@pytest.mark.parametrize("new", [False, True], ids=["used", "new"])
def test_a_store_that_is_locked_at_the_start_gets_the_whole_run(daemon, influxd, wait_for, new):
    daemon.state.mkdir() if new else briefly(daemon)
    daemon.configure(
        ping={"interval": "100ms", "hosts": [HOST, "127.0.0.2"]},
        http={"listen": LISTEN},
        influxdb=influx_table(influxd),
    )
    with connect(daemon.state) as db:
        db.execute("BEGIN EXCLUSIVE")
        daemon.start()
        wait_for(lambda: not healthz()["healthy"], 60, 0.5)
        assert count(daemon, "127.0.0.2") > 80
        assert "write lock" in faults(daemon)
    wait_for(lambda: not healthz()["faults"], 60, 0.5)
    assert daemon.stop() == 0
    assert len(daemon.export("127.0.0.2")) == count(daemon, "127.0.0.2")
    assert delivered(influxd) == stored(daemon)


def test_a_run_that_ends_while_the_store_is_locked_is_stored_by_the_next_one_once(daemon):
    briefly(daemon)
    with connect(daemon.state) as db:
        db.execute("BEGIN IMMEDIATE")
        assert daemon.start("127.0.0.2", "--interval", "100ms", "--duration", "3s").process.wait(60) == 0
    (left,) = daemon.state.glob("unstored-*")
    content, measured = left.read_bytes(), int(daemon.log.partition(" samples wait")[0].split()[-1])
    for _ in range(2):
        left.write_bytes(content)  # the second time, as if the daemon had died before it could delete the file
        briefly(daemon)
        assert len(daemon.export("127.0.0.2")) == measured > 20
        assert not left.exists()


@pytest.mark.parametrize("index", ["sqlite_autoindex_series_1", "events_by_series"])
def test_a_store_with_a_bad_index_page_is_repaired_and_loses_nothing(daemon, index):
    briefly(daemon)
    before, learnt = daemon.export(), count(daemon, HOST)
    spoil_page(daemon.state, page_of(daemon.state, index))
    daemon.start("--interval", "50ms")
    gather(daemon, HOST)
    assert "all of it salvaged" in faults(daemon)
    assert daemon.export()[: len(before)] == before
    assert count(daemon, HOST) > learnt


def test_damage_that_storing_never_meets_fails_the_check_and_is_salvaged(daemon, wait_for):
    briefly(daemon)
    before = daemon.export()
    spoil_page(daemon.state, page_of(daemon.state, "rollups"))
    assert "it is damaged" in daemon.command("check").stdout
    daemon.start()
    wait_for(lambda: "salvaged" in faults(daemon), 60, 0.5)
    assert daemon.export()[: len(before)] == before
    assert daemon.export("--rollups", "daily")


def test_a_store_that_was_cut_to_nothing_is_a_fault(daemon, wait_for):
    briefly(daemon)
    (daemon.state / "delaycast.db").write_bytes(b"")
    daemon.start()
    wait_for(lambda: "restore a backup" in faults(daemon), 60, 0.5)
    gather(daemon, HOST, 2)


def test_export_names_a_damaged_stretch_and_gives_all_the_rest(daemon):
    (log := daemon.folder / "log.csv").write_text("rtt_ms\n" + "1.5\n2.5\n" * 40_000)
    for name in "ab":
        daemon.output("import", log, "--target", name)
    with connect(daemon.state) as db:
        key, chunk = db.execute("SELECT * FROM chunks ORDER BY id").fetchone()
        db.execute("UPDATE chunks SET data = ? WHERE id = ?", (chunk[:-1] + bytes([chunk[-1] ^ 1]), key))
    done = daemon.command("export")
    assert (done.stdout.count(",a,"), done.stdout.count(",b,")) == (30_000, 80_000)
    assert done.stderr.startswith("delaycast: skipped whatever a had from 20")
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize("whole", [True, False], ids=["folder", "file"])
def test_a_store_that_is_deleted_is_noticed_and_begun_again(daemon, influxd, wait_for, whole):
    daemon.configure(ping={"interval": "100ms"}, influxdb=influx_table(influxd))
    daemon.start()
    gather(daemon, HOST, 30)
    deleted_at = time.time()
    shutil.rmtree(daemon.state, ignore_errors=True) if whole else (daemon.state / "delaycast.db").unlink()
    wait_for(lambda: "it was deleted" in daemon.log)
    gather(daemon, HOST, 20)
    assert "it was deleted" in faults(daemon)
    assert "already running" in daemon.command("run", "--duration", "1s").stderr
    assert daemon.stop() == 0
    assert seconds(daemon.export()[0]) < deleted_at + 2
    assert stored(daemon).items() <= delivered(influxd).items()


def test_a_read_that_is_held_open_is_a_fault_until_it_ends(daemon, wait_for):
    daemon.configure(ping={"interval": "100ms", "hosts": CROWD}, store={"max_size": "2MB"}, http={"listen": LISTEN})
    daemon.start()
    gather(daemon, CROWD[0])
    with connect(daemon.state) as db:
        db.executescript("BEGIN; SELECT * FROM series")
        wait_for(lambda: "keeps a read open" in faults(daemon), 120, 0.5)
        assert metric("delaycast_store_bytes") > 1_000_000
    wait_for(lambda: not faults(daemon), 60, 0.5)
    assert_unbroken(daemon.export(CROWD[0]))


@pytest.mark.parametrize("change", ["model", "layout", "kill"])
def test_a_model_that_is_unfit_or_unsaved_is_rebuilt_and_an_open_down_still_ends(daemon, responder, wait_for, change):
    steady, dead = responder.address(1), responder.address(2)
    responder.set(steady, [20, 21])
    responder.set(dead, [5] * 5 + [None] * 5000)
    ping = {"interval": "50ms", "timeout": "500ms", "hosts": [steady, dead]}
    daemon.configure(ping=ping)
    daemon.start()
    gather(daemon, steady, 100)
    assert daemon.status()[dead]["state"] == "down"
    daemon.stop(signal.SIGKILL if change == "kill" else signal.SIGTERM)
    before = len(daemon.export(steady))
    if change == "layout":
        with connect(daemon.state) as db:
            db.execute("UPDATE layouts SET signature = replace(signature, '2-10-1', '3-10-1')")
            db.execute("UPDATE layouts SET name = '00000000' WHERE signature != ''")
            db.execute("UPDATE models SET state = CAST(zeroblob(4) || substr(state, 5) AS BLOB)")

    responder.set(dead, [5])
    daemon.configure(ping=ping, forecast={"model": "bp" if change == "model" else "auto"})
    daemon.start()
    answer = daemon.json("predict", steady)
    assert (answer["source"], answer["warming_up"], answer["samples"] >= before) == ("daemon", False, True)
    wait_for(lambda: events(daemon, dead, "up"))
    gather(daemon, steady)
    assert 19 < float(daemon.export(steady)[before]["forecast"]) < 30

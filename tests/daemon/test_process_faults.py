"""The running daemon against kills, bad disks and bad stores."""

import errno
import random
import signal
import sqlite3
import time
from contextlib import closing

import numpy as np
import psutil
import pytest

from tests.daemon.checks import (
    HOST,
    LISTEN,
    briefly,
    count,
    delivered,
    gather,
    get,
    healthz,
    metric,
    seconds,
    stored,
    systemd,
)
from tests.rig.daemon import influx_table
from tests.store.damage import connect, page_of, spoil_page


def test_fifty_kills_leave_the_store_whole_and_influxdb_with_exactly_what_it_has(daemon, responder, influxd, wait_for):
    hosts, chance, kills = [responder.address(number) for number in range(1, 6)], random.Random(0), []
    responder.set(hosts[0], [5, None, 9])
    # So short a retention would drop data, but a size this small only makes compaction come often.
    limits = {"max_size": "1MB"}
    daemon.configure(ping={"interval": "50ms", "hosts": hosts}, store=limits, influxdb=influx_table(influxd))
    for number in range(50):
        daemon.start(wait=number % 5 != 0)
        time.sleep(14 * (number in (21, 41)) + chance.uniform(0, 1 if number % 2 else 3))
        kills.append(time.time())
        daemon.stop(signal.SIGKILL)
        if (daemon.state / "delaycast.db").exists():
            with closing(sqlite3.connect(f"file:{daemon.state}/delaycast.db?mode=ro", uri=True)) as db:
                assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    daemon.configure(ping={"hosts": hosts}, http={"listen": LISTEN}, influxdb=influx_table(influxd))
    daemon.start()
    gather(daemon, hosts[1], 2)
    wait_for(lambda: metric("delaycast_export_backlog_records") < 100, 120, every=0.5)
    assert daemon.stop() == 0

    assert delivered(influxd) == stored(daemon)
    have = np.array([seconds(row) for row in daemon.export(hosts[1])])
    answered = np.array([request.time for request in responder.requests(hosts[1]) if request.time < kills[-1]])
    due = answered[np.array(kills)[np.searchsorted(kills, answered)] - answered > 5]
    assert len(due) > 300
    assert np.abs(due[:, None] - have).min(axis=1).max() < 0.045
    assert not [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(daemon.folder)]


def test_a_killed_trainer_is_replaced(daemon, wait_for):
    daemon.start("--interval", "50ms")
    wait_for(lambda: daemon.status().get(HOST, {}).get("trainings"), 120, every=0.5)
    (trainer,) = psutil.Process(daemon.process.pid).children()
    assert (trainer.nice(), trainer.num_threads()) == (19, 1)
    trainer.kill()
    before = daemon.status()[HOST]["trainings"]
    wait_for(lambda: "retraining: working again" in daemon.log, 120)
    wait_for(lambda: daemon.status()[HOST]["trainings"] > before, 120, every=0.5)
    assert daemon.log.count("the trainer process ended (status -9)") == 1


def test_when_training_cannot_keep_up_models_age_and_say_so_while_probing_goes_on(daemon, wait_for):
    daemon.configure(ping={"interval": "100ms"}, forecast={"training_cpu": "0.00001%"}, http={"listen": LISTEN})
    daemon.start()
    wait_for(lambda: "models are ageing" in daemon.log, 120)
    assert metric("delaycast_training_age_samples") > 150
    assert daemon.json("predict", HOST)["network"]["age_samples"] > 150
    assert np.diff([seconds(row) for row in daemon.export()]).max() < 2


def test_a_model_gone_nan_heals(daemon):
    briefly(daemon)
    with connect(daemon.state) as db:
        (state,) = db.execute("SELECT state FROM models").fetchone()
        numbers = np.frombuffer(state + bytes(-len(state) % 4), np.float32).copy()
        numbers[(np.abs(numbers) > 1e-20) & (np.arange(len(numbers)) > 0)] = np.nan
        db.execute("UPDATE models SET state = ?", (numbers.tobytes(),))
    kept = len(daemon.export())
    daemon.start("--interval", "50ms")
    gather(daemon, HOST, 50)
    assert all(0 <= float(row["forecast"]) < 100 for row in daemon.export()[kept + 5 :])
    assert daemon.json("predict", HOST)["forecasts"][0]["forecast"] > 0


def test_a_locked_store_is_unhealthy_but_no_cause_for_the_watchdog(daemon, wait_for):
    with systemd() as heard:
        daemon.configure(ping={"interval": "100ms"}, http={"listen": LISTEN})
        daemon.start(environment={"NOTIFY_SOCKET": "@notify"})
        wait_for(lambda: "READY=1" in heard())
        wait_for(lambda: "WATCHDOG=1" in heard())
        with connect(daemon.state) as db:
            db.execute("BEGIN IMMEDIATE")
            wait_for(lambda: "storing stalled" in daemon.log, 60)
            assert get("/healthz")[0] == 503
            assert "write lock" in daemon.output("status")
            heard()
            wait_for(lambda: "WATCHDOG=1" in heard())
    gather(daemon, HOST)
    assert "another program holds its write lock" in daemon.log
    assert np.diff([seconds(row) for row in daemon.export()]).max() < 2, "what was measured meanwhile was kept"


def test_a_full_disk_is_named_once_and_costs_nothing_when_it_clears(daemon, mounts, wait_for):
    daemon.state.mkdir()
    mounts.mount("-t", "tmpfs", "-o", "size=8m", "tmpfs", daemon.state)
    daemon.configure(ping={"interval": "100ms"}, http={"listen": LISTEN})
    daemon.start()
    gather(daemon, HOST)
    filler = mounts.inside(daemon.state / "filler")
    with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
        filler.write_bytes(bytes(9 << 20))
    wait_for(lambda: not healthz()["healthy"], 60, every=0.5)
    assert time.time() - metric("delaycast_delay_sample_timestamp_seconds") < 8, "measuring goes on"
    filler.unlink()
    gather(daemon, HOST)
    assert daemon.log.count("error: storing: cannot use the store") == 1
    assert "the disk is full" in daemon.log
    assert np.diff([seconds(row) for row in daemon.export()]).max() < 2


def spoil(daemon, mounts, how):
    if how == "read-only":
        mounts.mount("--bind", "-o", "ro", daemon.state, daemon.state)
    else:
        with connect(daemon.state) as db:
            db.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize("cause", ["read-only", "a newer version"])
def test_a_store_that_may_not_be_written_is_named_and_left_alone(daemon, mounts, influxd, wait_for, cause):
    briefly(daemon)
    spoil(daemon, mounts, cause)
    before = (daemon.state / "delaycast.db").read_bytes()
    refused = daemon.command("run", "--duration", "5s")
    assert refused.returncode == 1
    assert cause in refused.stderr
    assert "Traceback" not in refused.stderr

    daemon.configure(ping={"interval": "100ms"}, influxdb=influx_table(influxd))
    daemon.start()
    wait_for(lambda: len(delivered(influxd)) > 10, 60, every=0.5)
    assert cause in daemon.log
    assert daemon.stop() == 0
    assert (daemon.state / "delaycast.db").read_bytes() == before


@pytest.mark.parametrize("table", [None, "journal"], ids=["header", "journal"])
def test_a_damaged_store_is_kept_aside_and_measuring_goes_on(daemon, wait_for, table):
    briefly(daemon)
    spoil_page(daemon.state, page_of(daemon.state, table))
    damaged = (daemon.state / "delaycast.db").read_bytes()
    reading = daemon.command("export")
    assert (reading.returncode, "it is damaged" in reading.stderr) == (1, True)

    daemon.start("--interval", "100ms")
    wait_for(lambda: count(daemon, HOST) > 5, 60, every=0.5)
    (aside,) = daemon.state.glob("damaged-*")
    assert (aside / "delaycast.db").read_bytes() == damaged
    assert f"moved to {aside}" in daemon.log


def test_sigterm_stores_every_settled_sample_and_does_not_wait_for_a_hung_influxdb(daemon, responder, influxd):
    host = responder.address(1)
    daemon.configure(ping={"interval": "100ms", "hosts": [host]}, influxdb=influx_table(influxd) | {"timeout": "5m"})
    daemon.start()
    gather(daemon, host)
    influxd.pause()
    gather(daemon, host, 20)
    asked = time.time()
    daemon.process.terminate()
    assert daemon.process.wait(5) == 0
    settled = [r for r in responder.requests(host) if r.delay_ms is not None and r.time + r.delay_ms / 1000 < asked]
    assert len(daemon.export(host)) >= len(settled)

    influxd.resume()
    daemon.start("--duration", "3s").process.wait(60)
    assert delivered(influxd) == stored(daemon)

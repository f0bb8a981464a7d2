"""Reload, HTTP, `check`, the live table, and importing into a running daemon."""

import json
import os
import pty
import select
import signal
import socket
import time

import numpy as np
import pytest

from tests.daemon.checks import LISTEN, count, gather, get, healthz, metric
from tests.rig.daemon import influx_table
from tests.rig.processes import spawn


def test_reload_applies_only_the_difference(daemon, responder, veth, influxd, wait_for):
    kept, removed, added, changed = (responder.address(number) for number in range(1, 5))
    rest = {"traffic": {"interval": "200ms", "interfaces": [veth.name]}, "influxdb": influx_table(influxd)}
    daemon.configure(ping={"interval": "500ms", "hosts": [removed, kept, changed]}, **rest)
    daemon.start()
    wait_for(lambda: daemon.status().get(kept, {}).get("trainings"), 120, every=0.5)
    before = daemon.status()

    hosts = [added, {"address": changed, "size": 100, "labels": {"site": "new"}}, kept]
    rest["traffic"]["interfaces"].append("lo")
    daemon.configure(ping={"interval": "500ms", "hosts": hosts}, http={"listen": LISTEN}, **rest)
    daemon.reload()
    gather(daemon, added)
    after = daemon.status()
    assert set(after) == {
        kept,
        added,
        changed,
        *(f"{name} {way}" for name in (veth.name, "lo") for way in ("in", "out")),
    }
    assert healthz()["healthy"]
    daemon.stop()

    for name in (kept, changed, f"{veth.name} in"):
        assert after[name]["samples"] > before[name]["samples"]
        assert after[name]["trainings"] >= before[name]["trainings"]
    assert after[added]["samples"] < before[kept]["samples"], "it did not inherit the removed host's row"
    for host in (kept, changed):
        assert set(np.diff([request.sequence for request in responder.requests(host)]) % 65536) == {1}
        assert len(daemon.export(host)) >= len(responder.requests(host)) - 1
    assert responder.requests(removed)[-1].time < responder.requests(added)[1].time
    assert responder.requests(changed)[-1].size == 100
    assert len(daemon.export(removed)) >= before[removed]["samples"], "a removed host keeps its history"
    assert influxd.query("SELECT rtt_ms FROM delay WHERE site = 'new'")


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        ({"ping": {"intervl": "1s"}}, "did you mean 'interval'"),
        ({"http": {"listen": "127.0.0.1:9438"}}, "cannot listen on 127.0.0.1:9438"),
        ({"forecast": {"model": "naive"}}, "only with a restart"),
    ],
)
def test_a_bad_config_leaves_the_old_one_running_and_says_why(daemon, mistake, said):
    good = {"ping": {"interval": "100ms", "hosts": ["127.0.0.2"]}, "http": {"listen": LISTEN}}
    daemon.configure(**good)
    daemon.start()
    with socket.create_server(("127.0.0.1", 9438)):
        daemon.configure(**mistake)
        daemon.reload()
    assert said in daemon.log
    assert said in healthz()["faults"][0]
    gather(daemon, "127.0.0.2")
    assert list(daemon.status()) == ["127.0.0.2"]
    daemon.configure(**good)
    daemon.reload()
    assert healthz()["faults"] == []


def test_http_serves_what_is_known_and_probes_nothing(daemon, responder):
    responder.set(host := responder.address(1), [20])
    ping = {"interval": "100ms", "hosts": [{"name": 'a "b" & c', "address": host}]}
    daemon.configure(ping=ping, traffic={"interval": "200ms", "interfaces": ["lo"]}, http={"listen": LISTEN})
    daemon.start()
    gather(daemon, 'a "b" & c')
    status, body = get("/forecast?target=a+%22b%22+%26+c&horizon=1s")
    assert (status, len(json.loads(body)["forecasts"])) == (200, 10)
    assert json.loads(get("/forecast?target=lo&direction=in")[1])["unit"] == "bit/s"
    assert 0.019 < metric("delaycast_delay_forecast_seconds") < 0.2
    assert 'target="a \\"b\\" & c"' in get("/metrics")[1]
    assert get(f"/forecast?target={responder.address(2)}")[0] == get("/etc/passwd")[0] == 404
    assert get("/forecast")[0] == get("/forecast?target=lo&direction=in&horizon=1y")[0] == 400
    assert get("/metrics", "POST")[0] == 501
    assert {request.destination for request in responder.requests()} == {host}


def test_http_is_off_unless_configured(daemon):
    daemon.start()
    with pytest.raises(OSError, match="refused"):
        get("/healthz")


def test_check_passes_a_sound_set_up_without_pinging(daemon, responder, snmpd, influxd):
    device = {"name": "core", "address": snmpd.address, "port": snmpd.port, "community": snmpd.community}
    ping = {"hosts": [responder.address(1), "localhost"]}
    daemon.configure(ping=ping, snmp=[device], influxdb=influx_table(influxd), http={"listen": LISTEN})
    lines = daemon.output("check").splitlines()
    assert len(lines) == 9
    assert all(line.startswith("ok") for line in lines)
    assert responder.requests() == influxd.query("SHOW MEASUREMENTS") == []
    assert not daemon.state.exists()


def test_check_gives_the_fix_for_each_failure(daemon, snmpd, influxd):
    daemon.state.write_text("a file")
    daemon.configure(
        ping={"hosts": ["nowhere.test", {"address": "127.0.0.1", "interface": "wan"}]},
        traffic={"interfaces": ["eht0"]},
        snmp=[
            {"name": "core", "address": snmpd.address, "port": snmpd.port, "community": "wrong-word", "timeout": 0.2}
        ],
        influxdb=influx_table(influxd) | {"password": "wrong-word"},
    )
    done = daemon.command("check")
    assert done.returncode == 1
    failures = {line[6:].partition(":")[0]: line for line in done.stdout.splitlines() if line.startswith("FAIL")}
    assert set(failures) == {"ICMP", "names", "interfaces", "SNMP core", "state folder", "InfluxDB"}
    assert "community" in failures["SNMP core"]
    assert "check the username and password" in failures["InfluxDB"]
    assert "wrong-word" not in done.stdout + done.stderr


def test_a_terminal_gets_a_live_table_and_ctrl_c_ends_it_cleanly(daemon, wait_for):
    ours, theirs = pty.openpty()
    command = (daemon.program, "run", "--config", daemon.config, "--state-dir", daemon.state, "--interval", "100ms")
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100", "LINES": "30"}
    process, screen = spawn(*command, stdout=theirs, stderr=theirs, env=environment), bytearray()

    def shows(text):
        screen.extend(os.read(ours, 65536) if select.select([ours], [], [], 0)[0] else b"")
        return text in screen

    wait_for(lambda: shows(b"warming") and shows(b"90% INTERVAL"), 60)
    process.send_signal(signal.SIGINT)
    wait_for(lambda: shows(b"stopped"), 60)
    assert process.wait(60) == 0
    os.close(ours)
    os.close(theirs)


def test_an_import_seeds_a_running_daemon_and_stays_out_of_influxdb(daemon, influxd, wait_for):
    daemon.configure(ping={"hosts": ["127.0.0.1"]}, influxdb=influx_table(influxd))
    daemon.start()
    gather(daemon, "127.0.0.1", 4)
    measured, now = daemon.export(), int(time.time())
    rows = "".join(f"{now - age},0.5\n" for age in range(1500, 0, -1))
    (log := daemon.folder / "old.csv").write_text(f"time,rtt_ms\n{rows}")
    assert str(daemon.state) in daemon.output("import", log, "--target", "127.0.0.1")
    wait_for(lambda: count(daemon, "127.0.0.1") > 1400, 60, every=0.5)
    daemon.stop()
    rows = daemon.export()
    assert all(row in rows for row in measured)
    assert 1400 < sum(row["actual"] == "0.5" for row in rows) < 1500
    assert daemon.status()["127.0.0.1"]["trainings"] > 0
    assert influxd.query("SELECT rtt_ms FROM delay WHERE rtt_ms = 0.5") == []

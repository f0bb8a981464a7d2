"""One daemon watching hosts in every kind of trouble, as `status`, `predict`, Prometheus and InfluxDB show them."""

import os
import re
import subprocess
import time
from types import SimpleNamespace

import pytest
import yaml

from tests.daemon.checks import LISTEN, gather, get
from tests.rig.daemon import Daemon, influx_table
from tests.rig.influxd import Influxd
from tests.rig.netns import Namespace
from tests.rig.responder import Responder
from tests.rig.tools import REPOSITORY, tool
from tests.rig.waiting import wait_for

EAST = ["east-1", "east-2", "east-3"]
TROUBLES = {
    "sixths": [10] * 50 + [None] * 10,
    "fours": [10] * 36 + [None] * 4,
    "thirds": [10, 10, None],
    "spiky": [10, 10, 10, 150],
    "slow": [90],
}
EXPECTED = dict.fromkeys(EAST, "down") | {"sixths": "flapping", "thirds": "lossy", "fours": "lossy", "slow": "slow"}
EXPECTED |= {"spiky": "threshold", "back": "ok", "fine": "ok"}


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """InfluxDB is out of reach until every trouble has begun."""
    folder = tmp_path_factory.mktemp("screens")
    with Namespace(), Responder(keep_log=False) as responder, Daemon(folder) as daemon:
        influxd = Influxd(folder / "influxd")
        addresses = {name: responder.address(number) for number, name in enumerate(EXPECTED, start=1)}
        own = {name: {"labels": {"upstream": "east"}} for name in EAST} | {"spiky": {"threshold": "100ms"}}
        hosts = [{"name": name, "address": address, **own.get(name, {})} for name, address in addresses.items()]
        responder.set(list(addresses.values()), [10])
        ping = {"interval": "50ms", "timeout": "500ms", "hosts": hosts}
        daemon.configure(ping=ping, incidents={"hold": "2s"}, http={"listen": LISTEN}, influxdb=influx_table(influxd))
        daemon.start()
        gather(daemon, "fine", 60)

        def incidents(*arguments):
            return daemon.json("incidents", *arguments)["incidents"]

        responder.set(addresses["back"], [None])
        wait_for(lambda: incidents("back"), 60, 0.5)
        responder.set(addresses["back"], [10])
        wait_for(lambda: not incidents("back", "--open"), 60, 0.5)
        responder.set([addresses[name] for name in EAST], [None])
        wait_for(lambda: incidents("upstream=east"), 60, 0.5)
        for name, delays in TROUBLES.items():
            responder.set(addresses[name], delays)

        def settled():
            now = daemon.json("status")
            told = {target for incident in now["incidents"] for target in incident["targets"]}
            states = {entry["target"]: entry["state"] for entry in now["targets"]}
            return states == EXPECTED and told == {*EAST, *TROUBLES} and now

        found = SimpleNamespace(status=wait_for(settled, 120, 0.5))
        daemon.output("silence", "upstream=east", "--for", "1h")
        found.table = daemon.command("status", env=os.environ | {"COLUMNS": "80"}).stdout
        found.predictions = daemon.output("predict", "slow"), daemon.command("predict", EAST[0]).stderr
        found.metrics = get("/metrics")[1]
        with influxd:
            wait_for(lambda: influxd.query("SELECT text FROM incident_member WHERE target = 'slow'"), 60, 0.5)
            found.rows = influxd.query("SELECT * FROM incident")
        found.incidents = incidents()
        daemon.stop()
        found.stopped = [" ".join(daemon.output(command).split()) for command in ("incidents", "status")]
    return found


def test_status_is_worst_first_and_counts_loss(seen):
    entries = {entry["target"]: entry for entry in seen.status["targets"]}
    assert list(entries)[3:] == list(EXPECTED)[3:]
    assert entries["back"]["loss"] > 0.05
    assert (entries["fine"]["loss"], entries["fine"]["loss_reason"]) == (0, None)
    assert entries["thirds"]["loss_reason"] == "timed out"
    assert entries["slow"]["recent"] > 4 * entries["slow"]["usual"]
    assert entries["spiky"]["jitter"] > 30 > entries["fine"]["jitter"]
    (east,) = (incident for incident in seen.status["incidents"] if EAST[0] in incident["targets"])
    assert min(entries[name]["since"] for name in EAST) == east["start"]


def test_the_table_leads_with_the_network_in_80_columns(seen):
    lines = seen.table.splitlines()
    assert max(map(len, lines)) <= 80
    assert re.match(r"TARGET +STATE +SINCE +NOW +USUAL +LOSS/\d+\w+ +JITTER +NEXT", lines[0])
    assert re.match(r"east-\d +down +(\w+ )?\d\d:\d\d ", lines[1])
    text = " ".join(lines)
    assert all(words in text for words in ("upstream=east", "Lost probes, timed out: east", "Silenced: upstream=east"))


def test_predict_names_the_open_incident(seen):
    assert re.search(r"Incident +open for .*slow", seen.predictions[0])
    assert "An incident is open" in seen.predictions[1]


def test_the_shipped_rules_fire_once_for_each_incident(seen, tmp_path):
    pairs = re.findall(r"^(delaycast_incident_.*) (\S+)$", seen.metrics, re.MULTILINE)
    names = {"down": "HostDown", "flapping": "HostLossy", "lossy": "HostLossy", "slow": "HostSlow"}
    kinds = re.findall(r'^delaycast_incident_targets.*kind="(?!fault)(\w+)', seen.metrics, re.MULTILINE)
    alerts = [f"Delaycast{names.get(kind, 'DelayThreshold')}" for kind in kinds]
    assert alerts.count("DelaycastHostDown") == 1
    assert "DelaycastHostLossy" in alerts
    expected = [{"labels": f'{{alertname="{name}"}}', "value": alerts.count(name)} for name in set(alerts)]
    case = {
        "interval": "1m",
        "input_series": [{"series": series, "values": f"{float(value):.0f}x3"} for series, value in pairs],
        "promql_expr_test": [
            {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "1m", "exp_samples": expected}
        ],
    }
    rules = [str(REPOSITORY / "deploy/prometheus/alerts.yml")]
    (tmp_path / "case.yml").write_text(yaml.safe_dump({"rule_files": rules, "tests": [case]}))
    done = subprocess.run([tool("promtool"), "test", "rules", tmp_path / "case.yml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_influxdb_gets_the_incidents_that_came_and_went_while_it_was_away(seen):
    (back,) = (incident for incident in seen.incidents if incident["targets"] == ["back"])
    rows = [row for row in seen.rows if row["incident_id"] == back["id"]]
    assert (rows[0]["active"], rows[-1]["active"], rows[-1]["text"]) == (1, 0, back["summary"])
    assert time.strftime("%FT%T", time.gmtime(rows[-1]["end_ms"] // 1000)) == back["end"][:19]


def test_with_the_daemon_stopped_an_open_incident_is_not_passed_off_as_current(seen):
    log, status = seen.stopped
    assert "when the daemon stopped" in log
    assert all("may be over" in text for text in (log, status))

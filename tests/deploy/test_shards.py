"""Real shards that write to one InfluxDB, as they go from two to three."""

import json
import time
from contextlib import ExitStack
from urllib.error import HTTPError

import pytest
import yaml

from delaycast.shards import Shard
from tests.deploy.grafana import DEPLOY, View, time_filter
from tests.deploy.sites import get
from tests.rig.daemon import Daemon, influx_table
from tests.rig.processes import free_port
from tests.rig.waiting import wait_for


def now():
    return time.time_ns() // 10**6


def share_reporting(influxd, start, end):
    """What Grafana's rule compares with 1, for each minute."""
    rule = yaml.safe_load((DEPLOY / "grafana/provisioning/alerting/delaycast.yaml").read_text())["groups"][0]["rules"][
        1
    ]
    rows = influxd.query(rule["data"][0]["model"]["query"].replace("$timeFilter", time_filter(start, end)))
    return [row["sum"] for row in rows]


def test_a_third_shard_takes_its_share_and_the_site_stays_one(responder, influxd, tmp_path):
    hosts = [responder.address(number) for number in range(1, 31)]
    owners = {host: tuple(Shard(0, total).owner(host).number for total in (2, 3)) for host in hosts}
    moving, *_ = (host for host in hosts if owners[host] == (0, 2))
    staying = [host for host in hosts if owners[host] == (1, 1)][:2]
    responder.set([moving, *staying], [None])
    listens = [f"127.0.0.1:{free_port()}" for _ in range(3)]

    with ExitStack() as stack:
        shards = [stack.enter_context(Daemon(tmp_path / str(number))) for number in range(3)]
        for shard, listen in zip(shards, listens, strict=True):
            ping = {"hosts": hosts, "interval": "200ms", "timeout": "400ms"}
            shard.configure(
                ping=ping, incidents={"hold": "1s"}, influxdb=influx_table(influxd), http={"listen": listen}
            )

        def start(total):
            for number in range(total):
                shards[number].start("--shard", f"{number}/{total}", environment={"PYTHONHASHSEED": str(number)})
            for number in range(total):
                own = {host for host in hosts if owners[host][total - 2] == number}
                wait_for(lambda number=number, own=own: shards[number].status().keys() == own, 60)

        def open_incidents():
            return sorted(row["targets"] for row in View(influxd, "fleet", now()).panel("Open incidents"))

        start(2)
        wait_for(lambda: open_incidents() == [1, 2], 60, 0.3)
        assert [shard.stop() for shard in shards[:2]] == [0, 0]
        grown = now()
        start(3)
        shards[0].reload()
        assert "as shard 0/3 of test" in shards[0].log.partition("reloaded")[2]

        (closed,) = wait_for(lambda: [one for one in shards[0].json("incidents")["incidents"] if one["end"]], 60)
        assert closed["summary"].startswith(f"{moving} was down for at least")
        assert closed["summary"].endswith("It has moved to another shard, and may still be so.")
        wait_for(lambda: influxd.query(f"SELECT text FROM incident WHERE active = 1 AND start_ms > {grown}"), 60)
        wait_for(lambda: open_incidents() == [1, 2], 60, 0.3)
        assert influxd.query("SELECT text FROM incident WHERE target = '(group 1 of shard 1)'")

        assert "This is shard 0/3 of test" in shards[0].output("status")
        assert f"{moving} falls to shard 2/3" in shards[0].command("status", moving).stderr
        assert json.loads(get(listens[1], "/api/health"))["shard"] == "1/3"
        assert 'delaycast_shards{probe="test",shard="2"} 3' in get(listens[2], "/metrics")
        for path in ("/forecast", "/api/target"):
            with pytest.raises(HTTPError) as refusal:
                get(listens[1], f"{path}?target={moving}")
            assert "falls to shard 2/3" in refusal.value.read().decode()

        wait_for(lambda: pytest.approx(1) in share_reporting(influxd, grown, now()), 90, 0.3)
        assert [shard.stop() for shard in shards] == [0, 0, 0]

    assert len(influxd.query("SHOW SERIES FROM delay")) == View(influxd, "fleet", now()).stat("Hosts") == len(hosts)
    times = [row["time"] for row in influxd.query(f"SELECT lost FROM delay WHERE target = '{moving}'", epoch="ms")]
    assert times[0] < grown < times[-1]
    daemons = View(influxd, "health", now()).panel("Daemons")
    assert {row["shard"]: row["series"] for row in daemons} == {
        str(number): sum(after == number for _, after in owners.values()) for number in range(3)
    }

    # Two minutes on, only two have reported; and after that, none.
    later = now() + 120_000
    lines = "".join(f"health,probe=test,shard={number} shards=3i {later}\n" for number in range(2))
    influxd.request("POST", f"/write?db={influxd.database}&precision=ms", lines)
    assert share_reporting(influxd, grown, later + 60_000)[-2:] == pytest.approx([2 / 3, 0])


def test_a_shard_with_nothing_to_watch_runs_and_says_so(netns, tmp_path):
    with Daemon(tmp_path) as daemon:
        daemon.configure(traffic={"interfaces": ["lo"]})
        assert "takes 0 hosts" in daemon.output("check", "--shard", "1/2")
        daemon.start("--shard", "1/2", "--probe", "lab")
        wait_for(lambda: daemon.command("status").stdout == "This is shard 1/2 of lab, which watches nothing.\n", 60)
        assert "only shard 0/2 watches local interfaces" in daemon.command("status", "lo").stderr
        assert (daemon.json("status")["shard"], daemon.stop()) == ("1/2", 0)
        assert "warning" not in daemon.log

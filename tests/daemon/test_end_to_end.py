"""The whole main path."""

import json
import time

import numpy as np
import pytest

from tests.daemon.checks import assert_as_answered, becomes, delivered, events, gather, seconds, stored
from tests.rig.daemon import Daemon, influx_table
from tests.rig.installed import from_wheel

PATTERN = (20, 30, 40, 30, 20, 30, 40, None, 30)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Of wider scope than the namespace, so that it is built while pip can still reach its index."""
    return from_wheel(tmp_path_factory)


def test_the_installed_daemon_measures_forecasts_retrains_and_publishes(
    program, responder, veth, influxd, tmp_path_factory, wait_for
):
    four, six, dead = responder.address(1), responder.address(1, 6), responder.address(2)
    responder.set([four, six], PATTERN)
    responder.set(dead, [None])
    veth.send(in_bps=4e6, out_bps=1e6)
    with Daemon(tmp_path_factory.mktemp("daemon"), program) as daemon:
        daemon.configure(
            ping={
                "interval": "200ms",
                "hosts": [{"name": "web", "address": four, "labels": {"site": "lab"}}, six, dead],
            },
            traffic={"interval": "250ms", "interfaces": [veth.name]},
            influxdb=influx_table(influxd),
        )
        daemon.start()
        trainings = "SELECT count(new_error) FROM training GROUP BY kind, target, direction"
        wait_for(lambda: sum(row["count"] >= 2 for row in influxd.query(trainings)) == 4, 180, every=1)
        wait_for(lambda: influxd.query("SELECT * FROM day_ahead WHERE horizon = 'latest'"), 120, every=1)
        answer = daemon.json("predict", "web", "--horizon", "2s")
        text = daemon.output("predict", "web")
        unreachable = daemon.command("predict", dead)
        traffic = daemon.json("traffic", veth.name)["directions"]
        day = daemon.json("traffic", veth.name, "--day-ahead")["directions"]["in"]
        assert daemon.stop() == 0

    assert {request.size for request in responder.requests()} == {32}
    for name, address in (("web", four), (six, six), (dead, dead)):
        assert_as_answered(daemon.export(name), responder.requests(address))
    assert np.mean([int(row["lost"]) for row in daemon.export("web")]) == pytest.approx(1 / len(PATTERN), abs=0.04)
    assert delivered(influxd) == stored(daemon)
    assert "error" not in daemon.log

    assert (answer["source"], answer["model"], len(answer["forecasts"])) == ("daemon", "auto", 10)
    assert all(0 <= step["lower"] <= step["forecast"] <= step["upper"] for step in answer["forecasts"])
    assert 15 < answer["forecasts"][0]["forecast"] < 60
    assert answer["error"]["mae"] > 0 < answer["error"]["naive_mae"]
    assert answer["network"]["trainings"] >= 2
    assert 0.02 < answer["loss_chance"] < 0.5
    assert all(word in text for word in ("90% interval", "naive", "Loss chance", "Jitter"))
    assert (unreachable.returncode, unreachable.stdout) == (1, "")
    assert "unreachable" in unreachable.stderr

    points = influxd.query("SELECT * FROM delay WHERE target = 'web' AND lost = 0")[5:]
    assert {(point["probe"], point["site"]) for point in points} == {("test", "lab")}
    for point in points:
        assert point["error_ms"] == pytest.approx(point["rtt_ms"] - point["forecast_ms"], abs=1e-3)
        assert point["lower_ms"] <= point["forecast_ms"] <= point["upper_ms"]
        assert point["network_ms"] > 0
    assert influxd.query("SELECT error_ms FROM delay_forecast WHERE target = 'web' AND horizon = '2s'")
    assert influxd.query(f"SELECT forecast_ms FROM delay_forecast WHERE horizon = '1m' AND time > {time.time_ns()}")
    assert influxd.query(f"SELECT text FROM event WHERE target = '{dead}' AND event = 'down'")
    assert influxd.query(f"SELECT active FROM event WHERE target = '{dead}' AND event = 'standing'")[0]["active"] == 1

    for direction, rate in (("in", 4e6), ("out", 1e6)):
        query = f"SELECT median(rate_bps), count(error_bps) FROM traffic WHERE direction = '{direction}'"
        assert influxd.query(query)[0]["median"] == pytest.approx(rate, rel=0.05)
        assert influxd.query(query)[0]["count"] > 30
        assert traffic[direction]["forecasts"][0]["forecast"] == pytest.approx(rate, rel=0.3)
    assert len(day["forecasts"]) == 24
    assert day["peak"]["utilisation"] == pytest.approx(day["peak"]["forecast"] / day["speed"], rel=1e-3)


def test_backtesting_an_export_gives_about_the_daemons_error(daemon, responder):
    walk = 25 + 10 * np.sin(np.arange(400) / 4) + np.random.default_rng(0).normal(0, 1, 400)
    responder.set(host := responder.address(1), walk.tolist())
    daemon.start(host, "--interval", "200ms")
    gather(daemon, host, 200)
    daemon.stop()
    (export := daemon.folder / "export.csv").write_text(daemon.output("export", host))
    replay = daemon.folder / "replay.csv"
    assert daemon.run("backtest", export, "--out", replay).returncode == 0

    def error(path):
        table = np.genfromtxt(path, delimiter=",", names=True, usecols=("actual", "forecast"))[-150:]
        return np.abs(table["actual"] - table["forecast"]).mean()

    assert error(export) == pytest.approx(error(replay), rel=0.2)


def test_a_restart_resumes_windows_and_models(daemon, wait_for):
    daemon.start("--interval", "50ms")
    wait_for(lambda: daemon.status().get("127.0.0.1", {}).get("trainings"), 120, every=0.5)
    gather(daemon, "127.0.0.1", 60)
    daemon.stop()
    before = daemon.status()["127.0.0.1"]
    assert before["samples"] == len(daemon.export())
    daemon.start("--interval", "50ms", "--duration", "1s").process.wait(60)
    after = daemon.status()["127.0.0.1"]
    assert after["samples"] == len(daemon.export()) > before["samples"]
    assert after["trainings"] >= before["trainings"]
    assert daemon.export()[before["samples"]]["forecast"], "the first new sample was forecast from the old window"
    assert not daemon.json("predict", "127.0.0.1")["warming_up"]


def test_a_second_daemon_on_the_folder_is_refused(daemon):
    daemon.start("--interval", "100ms")
    second = daemon.command("run", "--duration", "1s")
    assert second.returncode == 1
    assert "already running" in second.stderr
    gather(daemon, "127.0.0.1", 3)


def test_each_host_is_probed_with_its_own_settings(daemon, responder):
    marked, slow, six = responder.address(1), responder.address(2), responder.address(3, 6)
    responder.set(slow, [700])
    (daemon.folder / "hosts.txt").write_text(f"# listed\n{responder.address(4)}\n")
    hosts = [
        {"address": marked, "size": 1400, "dscp": 46, "source": responder.sources[4][1], "interval": "100ms"},
        {"address": slow, "timeout": "3s"},
        {"address": six, "dscp": 10, "interface": responder.device},
    ]
    daemon.configure(ping={"interval": "250ms", "hosts": hosts, "hosts_file": "hosts.txt"})
    daemon.start(responder.address(5))
    gather(daemon, slow, 12)
    daemon.stop()

    def sent(address):
        return {(request.size, request.tos >> 2, request.source) for request in responder.requests(address)}

    assert sent(marked) == {(1400, 46, responder.sources[4][1])}
    assert sent(six) == {(32, 10, responder.sources[6][0])}
    assert sent(responder.address(4)) == sent(responder.address(5)) == {(32, 0, responder.sources[4][0])}
    for address, interval in ((marked, 0.1), (slow, 0.25)):
        assert np.median(np.diff([seconds(row) for row in daemon.export(address)])) == pytest.approx(interval, rel=0.1)
        assert_as_answered(daemon.export(address), responder.requests(address), 3000)
    assert {row["lost"] for row in daemon.export(slow)} == {"0"}, "a reply may take longer than the interval"


def test_predict_probes_a_host_that_nobody_watches(daemon, responder):
    responder.set(host := responder.address(1), [20, 22, 21])
    answer = daemon.json("predict", host, "--horizon", "1s")
    assert (answer["source"], answer["target"], len(answer["forecasts"])) == ("live", host, 5)
    assert 19 < answer["forecasts"][0]["forecast"] < 40
    assert answer["network"]["trainings"] >= 1
    assert not daemon.state.exists()


@pytest.mark.parametrize("replies", [0, 5])
def test_predict_gives_no_number_for_an_unreachable_host(daemon, responder, replies):
    responder.set(host := responder.address(1), [1] * replies + [None] * 100)
    done = daemon.command("predict", host, "--json")
    assert (done.returncode, done.stdout) == (1, "")
    assert f"{host} is unreachable" in done.stderr


def test_predict_probes_afresh_when_the_store_is_stale_and_as_the_daemon_did(daemon, responder, wait_for):
    host = {"name": "web", "address": responder.address(1), "dscp": 8, "interval": "100ms", "timeout": "500ms"}
    daemon.configure(ping={"hosts": [host]})
    daemon.start()
    gather(daemon, "web", 3)
    daemon.stop()
    daemon.configure()
    wait_for(lambda: daemon.status()["web"]["state"] == "stale", 60, every=1)
    done = daemon.command("predict", "web", "--json")
    assert json.loads(done.stdout)["source"] == "live"
    assert "old, so probing it now" in done.stderr
    assert {request.tos >> 2 for request in responder.requests()} == {8}


def test_traffic_measures_a_local_interface_that_nobody_watches(daemon, veth):
    veth.send(in_bps=8e6)
    answer = daemon.json("traffic", veth.name)
    assert answer["source"] == "live"
    assert answer["directions"]["in"]["forecasts"][0]["forecast"] == pytest.approx(8e6, rel=0.3)
    assert answer["directions"]["out"]["forecasts"][0]["forecast"] < 1e3


def test_a_threshold_event_follows_the_forecast(daemon, responder, wait_for):
    responder.set(host := responder.address(1), [10])
    daemon.configure(ping={"interval": "200ms", "threshold": "100ms"})
    daemon.start(host)
    gather(daemon, host, 20)
    assert not events(daemon, host, "threshold")
    responder.set(host, [150])
    wait_for(lambda: events(daemon, host, "threshold"), 60)
    responder.set(host, [10])
    wait_for(lambda: events(daemon, host, "clear"), 120)
    becomes(daemon, host, "ok", "warming")

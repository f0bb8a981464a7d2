"""The running daemon against a network, a resolver and a clock that misbehave."""

import re
import signal
import socket
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import delaycast
from tests.daemon.checks import LISTEN, assert_as_answered, becomes, events, faults, gather, metric, seconds
from tests.rig.daemon import Daemon, influx_table
from tests.rig.processes import end, spawn
from tests.rig.snmpd import COUNTERS_64
from tests.rig.tools import tool
from tests.rig.veth import FRAME


def test_a_name_that_does_not_resolve_is_retried_and_then_followed(daemon, mounts, responder, wait_for):
    (hosts := daemon.folder / "hosts").write_text("")
    mounts.mount("--bind", hosts, "/etc/hosts")
    first, second = responder.address(1), responder.address(2)
    daemon.configure(ping={"interval": "100ms", "resolve_interval": "1s", "hosts": ["web.test", "127.0.0.1"]})
    daemon.start()
    becomes(daemon, "web.test", "problem")
    assert daemon.status()["web.test"]["problem"].startswith("unresolved")
    assert "cannot resolve web.test" in daemon.command("predict", "web.test").stderr
    gather(daemon, "127.0.0.1", 45)
    assert daemon.export("web.test") == []
    assert daemon.log.count("cannot resolve") == 1

    hosts.write_text(f"{first} web.test\n")
    gather(daemon, "web.test")
    hosts.write_text(f"{second} web.test\n")
    wait_for(lambda: responder.requests(second), 60)
    hosts.write_text("")
    gather(daemon, "web.test", 45)
    daemon.stop()
    assert_as_answered(daemon.export("web.test"), responder.requests())


@pytest.mark.parametrize("datagram", [True, False], ids=["datagram", "raw"])
def test_each_reply_is_credited_once_to_its_own_probe(daemon, netns, responder, tmp_path, datagram):
    netns.allow_datagram_icmp(datagram)
    hosts = [responder.address(number, version) for version in (4, 6) for number in (1, 2, 3)]
    responder.set(hosts[0::3], [10, 30], duplicates=2)
    responder.set(hosts[1::3], [450, 10, 10, 1500, 250, None])
    responder.set(hosts[2], [5], reply_from=responder.address(9))
    responder.set(hosts[5], [5], reply_from=responder.address(9, 6))
    daemon.configure(ping={"interval": "100ms", "timeout": "1s", "hosts": hosts})
    with Daemon(tmp_path / "other") as other:
        other.configure(ping={"interval": "100ms", "size": 40, "hosts": hosts[0::3]})
        other.start()
        daemon.start()
        gather(daemon, hosts[1], 50)
        daemon.stop()
    assert sum(row["lost"] == "1" for row in daemon.export(hosts[1])) >= 10, "foreign replies made no loss unknown"
    for host in (*hosts[0::3], *hosts[1::3]):
        requests = [request for request in responder.requests(host) if request.size == 32]
        assert_as_answered(daemon.export(host), requests, 1000)
        assert len(daemon.export(host)) >= len(requests) - 15
        assert {0xFFFF, 0} <= {request.sequence for request in requests}, "the sequence wrapped"
    for host in hosts[2::3]:
        assert {row["lost"] for row in daemon.export(host)} == {"1"}


def test_thousands_of_hosts_on_a_busy_machine_are_spread_out_and_lose_nothing(daemon):
    hosts = [f"127.1.{number // 200}.{number % 200 + 1}" for number in range(3000)]
    daemon.configure(ping={"hosts": hosts})
    hog = spawn("sh", "-c", "while :; do :; done")
    daemon.start()
    gather(daemon, hosts[0], 6)
    daemon.stop()
    end(hog)
    rows = daemon.export()
    assert {row["target"] for row in rows} == set(hosts)
    assert {row["lost"] for row in rows} == {"0"}
    assert np.percentile([float(row["actual"]) for row in rows], 99) < 0.5
    tenths = Counter(int(seconds(row) * 10) % 10 for row in rows)
    assert max(tenths.values()) < 0.25 * len(rows)


def test_dead_hosts_and_icmp_errors_are_losses_and_touch_no_other_host(daemon, responder, wait_for):
    alive, dead, refused, unrouted = (*(responder.address(number) for number in (1, 2, 3)), "198.20.0.1")
    responder.set(dead, [None])
    responder.set(refused, [1], unreachable=True)
    daemon.configure(ping={"interval": "100ms", "timeout": "1s", "hosts": [alive, dead, refused, unrouted]})
    daemon.start()
    for host in (dead, refused, unrouted):
        becomes(daemon, host, "down")
        assert {row["lost"] for row in daemon.export(host)} == {"1"}
    assert list(daemon.status())[-1] == alive, "the worst come first"
    responder.set(dead, [1])
    wait_for(lambda: events(daemon, dead, "up"), 60)
    gather(daemon, dead, 20)
    daemon.stop()
    assert_as_answered(daemon.export(alive), responder.requests(alive), 1000)
    assert all(row["forecast"] for row in daemon.export(alive)[10:])
    assert events(daemon, dead, "down") == ["down"]


def test_replies_that_our_own_buffer_dropped_are_unknown_and_not_lost(daemon, responder, wait_for):
    flood, victim = responder.address(1), responder.address(2)
    responder.set(victim, [1200])
    daemon.configure(ping={"interval": "100ms", "timeout": "20s", "hosts": [flood, victim]}, http={"listen": LISTEN})
    daemon.start()
    gather(daemon, victim, 3)
    sent = len(responder.requests(flood))
    responder.set(flood, [700], duplicates=15_000)
    wait_for(lambda: len(responder.requests(flood)) >= sent + 3, every=0.01)
    daemon.process.send_signal(signal.SIGSTOP)
    responder.set(flood, [0])
    wait_for(lambda: all(request.delay_ms is not None for request in responder.requests(victim)), 60)
    daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: metric("delaycast_local_drops_total") > 0, 60, every=0.5)
    wait_for(lambda: "overflow the receive buffer" in faults(daemon))
    gather(daemon, victim, 220)
    assert {row["lost"] for row in daemon.export()} == {"0"}


@pytest.mark.parametrize(("step", "asleep"), [(-3600, False), (-3, False), (10 * 365 * 86400, False), (7200, True)])
def test_a_clock_step_or_sleep_invents_nothing_and_overwrites_nothing(daemon, responder, influxd, step, asleep):
    responder.set(host := responder.address(1), [150])
    (offset := daemon.folder / "offset").write_text("+0")
    traffic = {"interval": "200ms", "interfaces": ["lo"]}
    daemon.configure(ping={"interval": "100ms", "hosts": [host]}, traffic=traffic, influxdb=influx_table(influxd))
    faked = {"FAKETIME_TIMESTAMP_FILE": str(offset), "FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    daemon.start(environment=faked | {"LD_PRELOAD": str(tool("libfaketime")), "FAKETIME_FORCE_MONOTONIC_FIX": "0"})
    gather(daemon, host, 35)
    before = daemon.export(host)
    if asleep:
        daemon.process.send_signal(signal.SIGSTOP)
        time.sleep(4)
    (daemon.folder / "next").write_text(f"{step:+d}")
    (daemon.folder / "next").replace(offset)
    daemon.process.send_signal(signal.SIGCONT)
    gather(daemon, host, 110)
    gather(daemon, "lo in", 5)
    assert daemon.stop() == 0

    rows, requests = daemon.export(host), responder.requests(host)
    assert "the clock has stepped" in daemon.log
    assert all(row in rows for row in before)
    assert {row["lost"] for row in rows} == {"0"}
    true = [request.delay_ms for request in requests if request.delay_ms]
    assert all(min(true) - 1 < float(row["actual"]) < max(true) + 1 for row in rows)
    sent = np.array([request.time for request in requests])
    assert (sent[4:] - sent[:-4]).min() > 0.2, "no burst"
    assert len(influxd.query("SELECT rtt_ms FROM delay")) == len(rows) >= len(requests) - 15


def test_without_permission_the_fix_is_printed_and_datagram_sockets_need_no_capability(daemon, netns):
    daemon.prefix = (tool("setpriv"), "--bounding-set", "-net_raw", "--inh-caps", "-net_raw")
    for command in (["run"], ["predict", "127.0.0.1"], ["check"]):
        done = daemon.command(*command)
        assert done.returncode == 1
        assert 'sudo sysctl -w net.ipv4.ping_group_range="0 0"' in done.stdout + done.stderr
    netns.sysctl("ipv4/ping_group_range", "0 0")
    daemon.start("--interval", "100ms")
    gather(daemon, "127.0.0.1", 3)


def test_a_missing_source_interface_is_named_and_no_other_uplink_is_used(daemon, netns, responder, wait_for):
    host, elsewhere = responder.address(1), responder.address(2)
    hosts = [{"address": host, "interface": "wan"}, {"address": elsewhere, "source": "198.19.0.9"}, "127.0.0.1"]
    daemon.configure(ping={"interval": "100ms", "hosts": hosts})
    daemon.start()
    gather(daemon, "127.0.0.1", 20)
    assert daemon.status()[host]["problem"] == "source interface wan is missing"
    assert daemon.status()[elsewhere]["problem"] == "source address 198.19.0.9 is not on this machine"
    assert responder.requests() == daemon.export(host) == []

    wait_for(lambda: "not measured" in faults(daemon))

    netns.ip(f"link property add dev {responder.device} altname wan")
    gather(daemon, host)
    netns.ip(f"link property del dev {responder.device} altname wan")
    becomes(daemon, host, "down")
    wait_for(lambda: daemon.status()[host]["problem"] == "source interface wan is missing")
    sent = len(responder.requests())
    gather(daemon, "127.0.0.1", 20)
    assert len(responder.requests()) == sent
    assert re.fullmatch("0+1+", "".join(row["lost"] for row in daemon.export(host)))


def test_a_recreated_interface_and_a_restarted_agent_give_gaps_and_never_spikes(daemon, veth, snmpd):
    veth.send(in_bps=2e6)
    device = {"address": snmpd.address, "interval": "1s", "interfaces": [veth.name]}
    daemon.configure(
        traffic={"interval": "500ms", "interfaces": ["veth*"]},
        snmp=[
            device | {"name": "core", "port": snmpd.port, "community": snmpd.community, "interval": "4s"},
            device | {"name": "dead", "port": 9, "community": "secret-word"},
        ],
    )
    daemon.start()
    gather(daemon, f"core/{veth.name} in", 2)
    veth.recreate()
    gather(daemon, f"core/{veth.name} in", 2)
    snmpd.restart()
    gather(daemon, f"core/{veth.name} in", 2)
    daemon.stop()
    for target in (veth.name, f"core/{veth.name}"):
        rates = [float(row["actual"]) for row in daemon.export(target) if row["direction"] == "in"]
        assert 0 <= min(rates) <= max(rates) < 3 * 2e6
        assert np.median(rates) == pytest.approx(2e6, rel=0.3)
    assert daemon.log.count("error: SNMP device dead") == 1
    assert "secret-word" not in daemon.log
    assert not any(b"secret-word" in file.read_bytes() for file in daemon.state.iterdir())


@pytest.mark.parametrize("snmpd", [{"hidden": COUNTERS_64}], indirect=True)
def test_a_32_bit_counter_that_wraps_gives_the_right_rate(daemon, netns, veth, snmpd):
    netns.ip(*(f"link set {name} mtu 65535" for name in (veth.name, veth.peer)))
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as link:
        link.bind((veth.peer, 0))
        for _ in range(2**32 // 2**16 - 250):
            link.send(FRAME.ljust(2**16, b"\0"))
    device = {"name": "old", "address": snmpd.address, "port": snmpd.port, "community": snmpd.community}
    daemon.configure(snmp=[device | {"interval": "6s", "interfaces": [veth.name], "threshold": "0.01%"}])
    daemon.start()
    veth.send(in_bps=5e6)
    gather(daemon, f"old/{veth.name} in", 7)
    rows = [row for row in daemon.export(f"old/{veth.name}") if row["direction"] == "in"][2:]
    assert int(re.search(rf" {veth.name}: *(\d+)", Path("/proc/thread-self/net/dev").read_text())[1]) > 2**32
    assert [float(row["actual"]) for row in rows] == pytest.approx([5e6] * len(rows), rel=0.3)
    assert np.diff([seconds(row) for row in rows]).max() < 10, "the wrap left no gap"
    assert events(daemon, f"old/{veth.name}", "threshold")


def test_flat_zero_and_lost_series_have_sane_forecasts_and_no_standing_anomaly(daemon, responder, veth):
    responder.set(dead := responder.address(1), [None])
    daemon.configure(
        ping={"interval": "100ms", "hosts": [dead]}, traffic={"interval": "100ms", "interfaces": [veth.name]}
    )
    daemon.start()
    gather(daemon, f"{veth.name} in", 150)
    status = daemon.status()
    idle = status[f"{veth.name} in"]
    assert idle["state"] == "ok"
    assert 0 <= idle["lower"] <= idle["forecast"] <= idle["upper"] < 1
    assert (status[dead]["state"], status[dead]["forecast"]) == ("down", None)
    assert not events(daemon, veth.name, "departure", "shift", "threshold")
    assert "error" not in daemon.log


@pytest.mark.parametrize(("losses", "timeout"), [(5, "1s"), (12, "10s")])
def test_a_short_outage_gives_the_events_of_the_python_api_and_is_counted(daemon, responder, wait_for, losses, timeout):
    responder.set(host := responder.address(1), [10] * 20 + [None] * losses + [10] * 5000)
    daemon.configure(ping={"interval": "100ms", "timeout": timeout, "hosts": [host]}, http={"listen": LISTEN})
    daemon.start()
    wait_for(lambda: events(daemon, host, "up"), 60)
    gather(daemon, host)
    assert metric("delaycast_delay_lost_total") == losses
    replies = metric("delaycast_delay_sent_total") - losses
    assert 0.009 < metric("delaycast_delay_reply_seconds_total") / replies < 0.1
    daemon.stop()
    forecaster = delaycast.Forecaster("delay")
    raised = [event.name for row in daemon.export() for event in forecaster.update(float(row["actual"] or "nan"))]
    assert events(daemon, host, "down", "up") == [name for name in raised if name in ("down", "up")] == ["down", "up"]
    assert sum(int(row["outages"]) for row in daemon.export("--rollups", "hourly")) == 1
    (reported,) = daemon.json("report", "--since", "10m")["targets"]
    assert [reported[key] for key in ("sent", "lost", "outages")] == [len(daemon.export()), losses, 1]
    assert reported["availability"] == pytest.approx(1 - losses / reported["sent"], abs=0.03)


@pytest.mark.parametrize("bound", ["interface", "source"])
def test_an_uplink_that_is_deleted_is_an_outage_and_no_fault(daemon, netns, wait_for, bound):
    def connect():
        netns.ip("link add ppp0 type veth peer name far", "address add 198.19.0.1/32 dev ppp0", "link set ppp0 up")

    connect()
    host = {"address": "198.19.0.1"} | {"interface": {"interface": "ppp0"}, "source": {"source": "198.19.0.1"}}[bound]
    daemon.configure(ping={"interval": "100ms", "hosts": [host]}, http={"listen": LISTEN})
    daemon.start()
    gather(daemon, "198.19.0.1")
    netns.ip("link delete ppp0")
    becomes(daemon, "198.19.0.1", "down")
    daemon.reload()
    gather(daemon, "198.19.0.1", 30)
    assert (metric("delaycast_delay_up"), faults(daemon)) == (0, "")
    assert daemon.status()["198.19.0.1"]["problem"].startswith(f"source {'address' if bound == 'source' else bound}")
    connect()
    wait_for(lambda: events(daemon, "198.19.0.1", "up"), 60)
    assert re.fullmatch("0+1{30,}0*", "".join(row["lost"] for row in daemon.export()))


@pytest.mark.parametrize("datagram", [True, False], ids=["datagram", "raw"])
def test_a_host_whose_icmp_id_a_firewall_drops_gets_a_new_one_and_sockets_level_off(
    daemon, netns, responder, wait_for, datagram
):
    netns.allow_datagram_icmp(datagram)
    hosts = [responder.address(number) for number in range(1, 9)]
    daemon.configure(ping={"interval": "50ms", "timeout": "500ms", "hosts": hosts})
    daemon.start()
    gather(daemon, hosts[0])
    for host in hosts:
        responder.forget_ids(host)
        wait_for(lambda host=host: events(daemon, host, "up"), 60)
    wait_for(
        lambda: len(Path("/proc/thread-self/net", "icmp" if datagram else "raw").read_text().splitlines()[1:]) <= 5
    )


def test_a_names_other_address_is_taken_only_if_it_answers_while_the_first_does_not(
    daemon, mounts, responder, wait_for
):
    addresses = [responder.address(1), responder.address(2)]
    (hosts := daemon.folder / "hosts").write_text("".join(f"{address} web.test\n" for address in addresses))
    (many := daemon.folder / "host.conf").write_text("multi on\n")
    mounts.mount("--bind", hosts, "/etc/hosts")
    daemon.configure(ping={"interval": "100ms", "timeout": "500ms", "hosts": ["web.test"]})
    daemon.start(environment={"RESOLV_HOST_CONF": str(many)})
    gather(daemon, "web.test")
    (first,) = {request.destination for request in responder.requests()}
    (other,) = set(addresses) - {first}

    responder.set(addresses, [None])
    wait_for(lambda: responder.requests(other), 60)
    responder.set(first, [0])
    responder.set(other, [80])
    gather(daemon, "web.test", 40)
    assert "instead" not in daemon.log

    responder.set(first, [None])
    wait_for(lambda: f"web.test: {first} did not answer, so {other} is probed instead" in daemon.log, 60)
    gather(daemon, "web.test", 20)
    assert float(daemon.export()[-1]["actual"]) >= 80
    assert other in daemon.status()["web.test"]["problem"]


def test_replies_from_another_address_are_losses_and_that_address_is_named(daemon, responder, wait_for):
    responder.set(host := responder.address(6), [5], reply_from=responder.address(66))
    daemon.configure(ping={"interval": "100ms", "timeout": "500ms", "hosts": [host]})
    daemon.start()
    becomes(daemon, host, "down")
    wait_for(lambda: responder.address(66) in daemon.command("predict", host).stderr)
    responder.set(host, [5])
    wait_for(lambda: daemon.status()[host]["problem"] is None)

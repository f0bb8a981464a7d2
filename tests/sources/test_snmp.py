import math
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from delaycast.config import Snmp
from delaycast.sources.counters.mib import restarted
from delaycast.sources.counters.naming import Names
from delaycast.sources.counters.rates import PollError
from delaycast.sources.counters.snmp import SnmpCounters
from tests.rig.snmpd import COUNTERS_64, IF_X_TABLE, Snmpd
from tests.rig.veth import Veth

IN_BPS, OUT_BPS = 4e6, 12e6
PACKET_COUNTERS = tuple(f".1.3.6.1.2.1.2.2.1.{column}" for column in (11, 12, 17, 18))


@pytest.fixture
def busy(veth):
    veth.send(IN_BPS, OUT_BPS)
    return veth


def counters(agent, version=2, **changes):
    keys = ["community"] if version < 3 else ["username", "auth_password", "priv_password"]
    table = {"name": "core", "address": agent.address, "port": agent.port, "interval": "3s", "interfaces": ["veth0"]}
    (given := Names()).inform({})
    return SnmpCounters(
        Snmp(**table | {key: getattr(agent, key) for key in keys} | {"version": version} | changes), given
    )


def hasty(agent, version=2, **changes):
    """At so long an interval a poll does not wait for the agent's cache."""
    return counters(agent, version, **{"interval": "1h"} | changes)


def names(device):
    return {rate.interface for rate in device.poll()}


def is_gap(rate):
    return math.isnan(rate.in_bps) and math.isnan(rate.out_bps)


def is_right(rate, within=0.2):
    """Over a few seconds, a busy machine's pauses are a large share of the span."""
    return rate[1:3] == pytest.approx((IN_BPS, OUT_BPS), rel=within)


def failure(device):
    with pytest.raises(PollError) as caught:
        device.poll()
    return str(caught.value)


def test_rates_over_a_minute_are_within_two_percent(busy, snmpd):
    """The polls are out of step with the agent's cache: read at once, either would be 2.4% or more off."""
    devices = [counters(snmpd, version, interval="60s") for version in (2, 3)]
    with ThreadPoolExecutor() as pool:
        assert all(is_gap(rate) for (rate,) in pool.map(SnmpCounters.poll, devices))
        time.sleep(61.5)
        for (rate,) in pool.map(SnmpCounters.poll, devices):
            assert is_right(rate, within=0.02), rate
            assert (rate.interface, rate.speed_bps) == ("veth0", 1e10)


def test_polls_faster_than_the_agents_cache_give_no_zero_and_no_spike(busy, snmpd):
    device = counters(snmpd, interval="1s")
    device.poll()
    for pause in (0, 1):
        time.sleep(pause)
        assert is_right(*device.poll())


def test_an_agent_that_was_slow_to_refresh_gives_no_zero_next(busy, snmpd):
    """Its cache lasts from when it answered, and not from when it was asked."""
    device = counters(snmpd, timeout="10s")
    device.poll()
    for seconds, sent in ((2, signal.SIGSTOP), (5, signal.SIGCONT)):
        threading.Timer(seconds, snmpd.process.send_signal, [sent]).start()
    for _ in range(2):
        (rate,) = device.poll()
        assert is_gap(rate) or rate.in_bps > IN_BPS / 4


def test_traffic_that_starts_after_silence_gives_no_spike(veth, snmpd):
    device = counters(snmpd)
    device.poll()
    assert device.poll()[0][1:3] == (0, 0)
    veth.send(IN_BPS, OUT_BPS)
    time.sleep(3.2)
    (first,) = device.poll()
    assert is_gap(first) or 0 <= first.in_bps < 1.2 * IN_BPS
    assert is_right(*device.poll())


@pytest.mark.parametrize("version", [2, 3])
def test_an_agent_restart_gives_one_gap(busy, snmpd, version):
    device = counters(snmpd, version)
    device.poll()
    snmpd.restart()
    assert is_gap(*device.poll())
    assert is_right(*device.poll())


@pytest.mark.parametrize("pause", [0, 1, 4])
def test_a_recreated_interface_gives_gaps_while_its_old_row_lingers(busy, snmpd, pause):
    """After a short pause, the next poll finds a table that does not list the new row yet."""
    device = counters(snmpd)
    device.poll()
    busy.recreate()
    time.sleep(pause)
    assert is_gap(*device.poll())
    if is_gap(*(rates := device.poll())):
        rates = device.poll()
    assert is_right(*rates)


def test_new_interfaces_are_found_by_glob_and_by_literal_name(veth, snmpd, wait_for):
    device = hasty(snmpd, interfaces=["veth*", "port[1]", "absent"])
    assert names(device) == {"veth0"}
    with Veth("veth1"), Veth("port[1]"):
        assert wait_for(lambda: names(device) == {"veth0", "veth1", "port[1]"})


def test_a_device_with_many_interfaces_is_read_whole(netns, tmp_path):
    netns.ip(*(f"link add a{number} type veth peer name b{number}" for number in range(150)))
    with Snmpd(tmp_path) as agent:
        assert len(names(hasty(agent, 3, interfaces=["*"]))) == 301
        assert failure(hasty(agent)).endswith("and 271 more")


@pytest.mark.parametrize("snmpd", [{"hidden": COUNTERS_64}, {"hidden": [IF_X_TABLE]}], indirect=True)
def test_32_bit_counters_and_descriptions_stand_in(busy, snmpd):
    device = counters(snmpd)
    device.poll()
    time.sleep(3.5)
    assert is_right(*device.poll())


@pytest.mark.parametrize("snmpd", [{"hidden": COUNTERS_64 + PACKET_COUNTERS}], indirect=True)
def test_32_bit_counters_give_a_gap_where_the_link_could_have_wrapped_them_unseen(busy, snmpd):
    device = counters(snmpd)
    device.poll()
    time.sleep(3.5)
    assert is_gap(*device.poll())


@pytest.mark.parametrize("address", ["localhost", "::1"])
def test_names_and_ipv6_addresses_reach_the_agent(veth, snmpd, address):
    assert names(hasty(snmpd, address=address)) == {"veth0"}


def test_a_name_keeps_the_address_that_answers_while_dns_fails(veth, snmpd, monkeypatch):
    resolve = socket.getaddrinfo

    def fail(*_):
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")

    monkeypatch.setattr(socket, "getaddrinfo", fail)
    device = hasty(snmpd, address="core.test")
    assert "does not resolve" in failure(device)
    answers = [*resolve("127.0.0.2", None), *resolve("127.0.0.1", None)]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: answers)
    assert names(device) == {"veth0"}
    monkeypatch.setattr(socket, "getaddrinfo", fail)
    assert names(device) == {"veth0"}


@pytest.mark.parametrize(
    ("auth", "priv"),
    [
        ("MD5", "DES"),
        ("SHA", "AES256"),
        ("SHA-224", "AES192"),
        ("SHA-256", "AES"),
        ("SHA-384", "AES"),
        ("SHA-512", "AES256"),
    ],
)
def test_each_v3_protocol_logs_in(veth, tmp_path, auth, priv):
    with Snmpd(tmp_path, auth_protocol=auth, priv_protocol=priv) as agent:
        assert names(hasty(agent, 3, auth_protocol=auth.replace("-", ""), priv_protocol=priv)) == {"veth0"}


def test_v1_reads_the_32_bit_counters_past_what_the_agent_lacks(busy, tmp_path):
    with Snmpd(tmp_path, hidden=[f"{IF_X_TABLE}.1.15", f"{IF_X_TABLE}.1.19"], only="v1") as agent:
        assert 'version = "1"' in failure(hasty(agent, timeout="200ms"))
        device = counters(agent, 1)
        device.poll()
        assert is_right(*device.poll())
        assert (device.trouble, device.quirks) == ("", {})


@pytest.mark.parametrize("auth", ["MD5", "SHA-256"])
def test_v3_without_privacy_logs_in_only_where_the_agent_allows_it(veth, tmp_path, auth):
    extra = [f"createUser plain {auth} snmp-test-plain", "rouser plain auth -V shown"]
    with Snmpd(tmp_path, auth_protocol=auth, extra=extra) as agent:

        def login(username, password):
            keys = {"username": username, "auth_password": password, "auth_protocol": auth.replace("-", "")}
            device = Snmp(name="core", address=agent.address, port=agent.port, interval="1h", timeout=0.5, **keys)
            return SnmpCounters(device, Names())

        assert "veth0" in names(login("plain", "snmp-test-plain"))
        assert "auth_password" in failure(login("plain", "not-the-secret"))
        assert "give priv_password" in failure(login(agent.username, agent.auth_password))


def test_an_agent_with_a_small_message_size_is_read_whole(netns, tmp_path):
    netns.ip(*(f"link add a{number} type veth peer name b{number}" for number in range(15)))
    with Snmpd(tmp_path, extra=["[snmp] sendMessageMaxSize 484"]) as agent:
        assert len(names(device := hasty(agent, 3, interfaces=["*"], timeout=0.5))) == 31
        assert "tooBig" in device.quirks["size"]


@pytest.mark.parametrize(
    ("version", "key"),
    [(1, "community"), (2, "community"), (3, "username"), (3, "auth_password"), (3, "priv_password")],
)
def test_a_wrong_login_names_the_key_and_no_secret(veth, snmpd, version, key):
    device = hasty(snmpd, version, timeout="500ms", **{key: "not-the-secret"})
    message = failure(device)
    assert key in message
    assert "not-the-secret" not in message
    assert "snmp-test" not in message
    assert failure(device) == message


def test_a_dead_device_gives_one_message_and_a_gap_when_it_returns(veth, snmpd):
    device = hasty(snmpd, timeout="500ms")
    device.poll()
    snmpd.pause()
    hung = failure(device)
    assert "no answer" in hung
    assert failure(device) == hung
    snmpd.resume()
    assert is_gap(*device.poll())
    snmpd.stop()
    assert failure(device) == hung


@pytest.mark.parametrize("version", [2, 3])
def test_other_threads_run_while_a_poll_waits(veth, snmpd, wait_for, version):
    """Only this thread can wake the agent, and only once the request is queued there: with the GIL held, never."""
    device = hasty(snmpd, version, timeout="20s")
    snmpd.pause()

    def queued():
        rows = map(str.split, Path("/proc/thread-self/net/udp").read_text().splitlines())
        return next(int(row[4].partition(":")[2], 16) for row in rows if row[1] == f"0100007F:{snmpd.port:04X}")

    with ThreadPoolExecutor() as pool:
        polling = pool.submit(names, device)
        first_request = wait_for(queued)
        time.sleep(0.2)
        assert queued() == first_request
        snmpd.resume()
        assert polling.result() == {"veth0"}


def test_a_pattern_that_matches_nothing_lists_what_there_is(veth, snmpd):
    assert failure(hasty(snmpd, interfaces=["ge-*"])).endswith(
        "no interface matches ge-*; it has lo, peer-veth0, veth0"
    )


@pytest.mark.parametrize(
    ("snmpd", "cause"),
    [
        ({"hidden": [".1.3.6.1.2.1.2", IF_X_TABLE]}, "lists no interfaces"),
        ({"hidden": [".1.3.6.1.2.1.2", *COUNTERS_64]}, "no byte counters"),
    ],
    indirect=["snmpd"],
)
def test_a_narrow_view_is_named(veth, snmpd, cause):
    assert cause in failure(hasty(snmpd))


@given(ticks=st.integers(0, 2**32 - 1) | st.integers(2**32 - 6000, 2**32 - 1), seconds=st.integers(1, 3600))
def test_uptime_that_runs_on_or_wraps_is_no_restart(ticks, seconds):
    assert not restarted(ticks, (ticks + seconds * 100) % 2**32, seconds)


@given(ticks=st.integers(300, 2**32 - 10**6), seconds=st.integers(3, 3600), share=st.floats(0.01, 0.9))
def test_uptime_shorter_than_the_span_is_a_restart(ticks, seconds, share):
    assert restarted(ticks, int(seconds * 100 * share), seconds)


def test_uptime_that_drifts_or_stays_at_zero_is_no_restart():
    assert not restarted(10**6, 10**6 + 3000, 60)
    assert not restarted(0, 0, 60)


def test_local_counters_do_not_load_the_snmp_library():
    code = "import sys, delaycast.sources.counters.local; sys.exit('gufo.snmp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

"""Measuring waits for nothing: not a terminal, a reload, an HTTP client or the training budget. Limits hold."""

import os
import pty
import signal
import socket
import termios
import time
from contextlib import ExitStack

import numpy as np
import pytest

from tests.daemon.checks import HOST, LISTEN, count, faults, gather, get, healthz, metric, seconds
from tests.rig.processes import spawn
from tests.store.damage import connect


def loopback(number):
    return [f"127.1.{place // 250}.{place % 250 + 1}" for place in range(number)]


def test_ctrl_s_pauses_only_the_display(daemon, responder, wait_for):
    host, ours, theirs = responder.address(1), *pty.openpty()
    daemon.configure(ping={"interval": "100ms", "timeout": "300ms", "hosts": [HOST, host]})
    command = (daemon.program, "run", "--config", daemon.config, "--state-dir", daemon.state)
    daemon.process = spawn(*command, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    gather(daemon, host)
    termios.tcflow(theirs, termios.TCOOFF)
    responder.set(host, [None])
    wait_for(lambda: daemon.status()[host]["state"] == "down", 60, 0.5)
    gather(daemon, HOST, 40)
    assert daemon.stop() == 0
    assert np.diff([seconds(row) for row in daemon.export(HOST)]).max() < 2
    os.close(ours)
    os.close(theirs)


def test_a_reload_acts_at_once_however_long_the_interval_and_while_the_store_is_locked(daemon, responder, wait_for):
    old, moved, added, quick = (responder.address(number) for number in range(1, 5))
    ping, http = {"interval": "1h"}, {"listen": LISTEN}
    daemon.configure(ping=ping | {"hosts": [{"name": "web", "address": old, "interval": "50ms"}, HOST]}, http=http)
    daemon.start()
    gather(daemon, "web")
    with connect(daemon.state) as db:
        db.execute("BEGIN IMMEDIATE")
        hosts = [
            {"name": "web", "address": moved, "interval": "50ms"},
            {"address": quick, "interval": "100ms"},
            added,
            HOST,
        ]
        daemon.configure(ping=ping | {"hosts": hosts}, http=http)
        daemon.reload()
        reloaded_at = time.time()
        wait_for(lambda: responder.requests(added))
        gather(daemon, quick, 20)
        assert get(f"/forecast?target={quick}")[0] == 200
    assert responder.requests(old)[-1].time < reloaded_at
    wait_for(lambda: not faults(daemon))
    daemon.stop()
    assert [len(daemon.export(name)) for name in (added, HOST, quick)] == [1, 1, count(daemon, quick)]


def test_reloads_are_coalesced_and_a_stop_does_not_wait_behind_one(daemon, wait_for):
    (hosts := daemon.folder / "hosts").write_text(HOST)
    daemon.configure(ping={"interval": "100ms", "hosts_file": "hosts"})
    daemon.start()
    hosts.unlink()
    os.mkfifo(hosts)
    for _ in range(50):
        daemon.process.send_signal(signal.SIGHUP)
        time.sleep(0.005)
    gather(daemon, HOST)
    for reloads in (1, 2):
        hosts.write_text(HOST)
        wait_for(lambda reloads=reloads: daemon.log.count("reloaded") == reloads)
    gather(daemon, HOST)
    with pytest.raises(OSError, match="No such device"):
        os.open(hosts, os.O_WRONLY | os.O_NONBLOCK)  # no third is waiting to read it
    daemon.process.send_signal(signal.SIGHUP)
    gather(daemon, HOST)
    assert daemon.stop() == 0


def test_a_new_address_on_the_same_port_works_and_a_bad_one_keeps_the_old(daemon):
    for listen in (LISTEN, "0.0.0.0:9437", "198.18.0.1:9437", LISTEN):
        daemon.configure(http={"listen": listen})
        daemon.reload() if daemon.process else daemon.start()
        assert ["cannot listen" in fault for fault in healthz()["faults"]] == [True] * listen.startswith("198")


def test_slow_clients_hold_up_no_other(daemon):
    daemon.configure(ping={"hosts": loopback(3000)}, http={"listen": LISTEN})
    daemon.start()
    with ExitStack() as stack:
        for number in range(100):
            client = stack.enter_context(socket.create_connection((HOST, 9437)))
            client.sendall(b"GET /metrics HTTP/1.1\r\nHost: a\r\n" + b"\r\n" * (number % 2))
        with socket.create_connection((HOST, 9437)) as prompt:
            prompt.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
            assert b" 200 " in prompt.recv(100)
        client.sendall(b"\r\n")
        assert b" 200 " in client.recv(100), "it was served while the slow ones were still connected"


def test_256_packet_sizes_are_all_probed(daemon, responder):
    hosts = [{"address": responder.address(number + 1), "size": 16 + number} for number in range(256)]
    daemon.configure(ping={"interval": "500ms", "hosts": hosts})
    daemon.start()
    gather(daemon, hosts[0]["address"], 4)
    assert {(request.destination, request.size) for request in responder.requests()} == {
        tuple(host.values()) for host in hosts
    }


@pytest.mark.parametrize(
    "settings",
    [lambda number: {"size": 16 + number % 256}, lambda number: {"dscp": number % 64}],
    ids=["sizes", "sockets"],
)
def test_overload_sheds_evenly_is_a_fault_and_stalls_nothing(daemon, wait_for, settings):
    hosts = [{"address": address} | settings(number) for number, address in enumerate(loopback(500))]
    daemon.configure(ping={"interval": "10ms", "hosts": hosts}, http={"listen": LISTEN})
    daemon.start()
    deadline = time.monotonic() + 90
    # It gets under half of the time that passes, whatever the machine.
    while "cannot keep up" not in daemon.log and time.monotonic() < deadline:
        for how in (signal.SIGSTOP, signal.SIGCONT):
            daemon.process.send_signal(how)
            time.sleep(0.3)
    assert any("cannot keep up" in fault for fault in healthz()["faults"])
    assert metric("delaycast_late_ticks_total") > 0
    daemon.configure(ping={"interval": "1s", "hosts": hosts}, http={"listen": LISTEN})
    daemon.reload()
    wait_for(lambda: not healthz()["faults"], 120, 0.5)
    samples = [entry["samples"] for entry in daemon.status().values()]
    assert min(samples) > 0.8 * max(samples) > 0
    assert metric("delaycast_delay_lost_total") == metric("delaycast_store_dropped_total") == 0


def test_every_model_of_a_large_fleet_is_saved_at_a_stop(daemon):
    (daemon.folder / "hosts").write_text("\n".join(hosts := loopback(30_000)))
    daemon.configure(ping={"interval": "5s", "hosts_file": "hosts"})
    daemon.start()
    gather(daemon, hosts[-1], 2)
    assert daemon.stop() == 0
    with connect(daemon.state) as db:
        assert db.execute("SELECT count(*) FROM models").fetchone() == (len(hosts),)


def test_day_ahead_forecasts_keep_to_the_training_budget(daemon, netns, wait_for):
    netns.ip(*(f"link add many{number} type veth peer name peer{number}" for number in range(20)))
    tables = {"traffic": {"interval": "1s", "interfaces": ["many*"]}, "ping": {"interval": "1h"}}
    daemon.configure(forecast={"training_cpu": "0.0001%"}, **tables)
    daemon.start()
    wait_for(lambda: "models are ageing" in daemon.log, 120)

    def issued():
        with connect(daemon.state) as db:
            return db.execute("SELECT count(DISTINCT series) FROM day_ahead").fetchone()[0]

    assert issued() < 40
    daemon.configure(forecast={"training_cpu": "50%"}, **tables)
    daemon.reload()
    wait_for(lambda: issued() == 40, 180, 1)

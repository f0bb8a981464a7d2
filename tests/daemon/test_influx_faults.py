"""The running daemon against an InfluxDB that fails in each way it can."""

import socket
import time
from contextlib import suppress

import numpy as np
import pytest

from tests.daemon.checks import HOST, LISTEN, delivered, gather, healthz, metric, seconds, stored
from tests.rig.daemon import influx_table
from tests.rig.proxy import Proxy

USER = "CREATE USER writer WITH PASSWORD 'writer-secret'; GRANT WRITE ON delaycast TO writer"


def start(daemon, table, **tables):
    daemon.configure(ping={"interval": "100ms"}, http={"listen": LISTEN}, influxdb=table, **tables)
    daemon.start()


def assert_all_arrives(daemon, influxd, wait_for):
    wait_for(lambda: not healthz()["faults"] and metric("delaycast_export_backlog_records") < 50, 90, every=0.5)
    assert daemon.stop() == 0
    assert delivered(influxd) == stored(daemon)
    assert np.diff([seconds(row) for row in daemon.export()]).max() < 2, "probing went on throughout"


@pytest.mark.parametrize(
    ("fail", "mend", "said"),
    [
        (lambda db: db.stop(), lambda db: db.start(), "cannot reach InfluxDB"),
        (lambda db: db.pause(), lambda db: db.resume(), "cannot reach InfluxDB"),
        (lambda db: db.query("DROP USER writer"), lambda db: db.query(USER), "refuses the credentials (401"),
        (lambda db: db.query("REVOKE WRITE ON delaycast FROM writer"), lambda db: db.query(USER), "credentials (403"),
    ],
    ids=["stopped", "hung", "unknown user", "forbidden"],
)
def test_everything_arrives_after_an_outage(daemon, influxd, wait_for, fail, mend, said):
    influxd.query(USER)
    start(daemon, {"url": influxd.url, "username": "writer", "password": "writer-secret", "timeout": "2s"})
    wait_for(lambda: delivered(influxd), 60, every=0.5)
    fail(influxd)
    wait_for(lambda: said in daemon.log, 60)
    gather(daemon, HOST, 50)
    assert healthz()["healthy"]
    assert metric("delaycast_export_backlog_records") >= 40
    assert daemon.log.count("error: InfluxDB") <= 3
    mend(influxd)
    assert_all_arrives(daemon, influxd, wait_for)
    assert "InfluxDB: working again" in daemon.log
    assert "writer-secret" not in daemon.log
    assert not any(b"writer-secret" in file.read_bytes() for file in daemon.state.iterdir())


def test_everything_arrives_once_the_database_exists(daemon, influxd, wait_for):
    influxd.query("DROP DATABASE delaycast")
    start(daemon, influx_table(influxd))
    wait_for(lambda: "has no database delaycast" in daemon.log, 60)
    gather(daemon, HOST, 20)
    influxd.query("CREATE DATABASE delaycast")
    assert_all_arrives(daemon, influxd, wait_for)


def test_everything_arrives_through_overload_and_size_limits(daemon, influxd, wait_for):
    answers = [(503, b"", {}), (429, b"slow down", {"Retry-After": 4}), (500, b"engine full", {})]
    with Proxy(influxd) as proxy:
        proxy.fault = lambda body: answers.pop(0) if answers else (413, b"", {}) if len(body) > 2000 else None
        start(daemon, {"url": proxy.url})
        wait_for(lambda: not answers, 60)
        gather(daemon, HOST, 20)
        assert_all_arrives(daemon, influxd, wait_for)
    assert proxy.seen[2].time - proxy.seen[1].time >= 4, "Retry-After was honoured"


@pytest.mark.parametrize("status", [400, 422])
def test_rejected_lines_are_counted_and_the_rest_arrives(daemon, influxd, wait_for, status):
    with Proxy(influxd) as proxy:
        proxy.fault = lambda body: (status, b"not that one", {}) if b"health," in body else None
        start(daemon, {"url": proxy.url})
        wait_for(lambda: metric("delaycast_export_rejected_total") >= 2, 60, every=0.5)
        assert daemon.stop() == 0
    assert delivered(influxd) == stored(daemon)
    assert daemon.log.count("not that one") == 1


@pytest.mark.parametrize("head", [b"500 Oops\r\nContent-Length: 9999\r\n\r\n", b"200 OK\r\n\r\n", b"204 OK\r\nX: "])
def test_an_answer_that_trickles_in_times_out(daemon, wait_for, head):
    with socket.create_server(("127.0.0.1", 0)) as server:
        start(daemon, {"url": f"http://127.0.0.1:{server.getsockname()[1]}", "timeout": "1s"})
        with server.accept()[0] as client, suppress(ConnectionError):
            client.sendall(b"HTTP/1.1 " + head)
            wait_for(lambda: client.send(b"x") and "no whole answer" in daemon.log, 30, every=0.2)
        wait_for(lambda: "no whole answer within 1 s" in daemon.log)


def test_a_mistyped_url_loses_nothing_once_it_is_put_right(daemon, influxd, wait_for):
    start(daemon, {"url": "http://127.0.0.1:9"})
    gather(daemon, HOST, 30)
    daemon.configure(ping={"interval": "100ms"}, http={"listen": LISTEN}, influxdb=influx_table(influxd))
    daemon.reload()
    assert_all_arrives(daemon, influxd, wait_for)


def test_undelivered_data_that_retention_drops_is_counted_and_logged(daemon, wait_for):
    ping = {"interval": "100ms", "hosts": [f"127.0.1.{number}" for number in range(1, 201)]}
    daemon.configure(
        ping=ping, http={"listen": LISTEN}, influxdb={"url": "http://127.0.0.1:9"}, store={"max_size": "1MB"}
    )
    daemon.start()
    wait_for(lambda: "never reached InfluxDB" in daemon.log, 120, every=0.5)
    assert metric("delaycast_export_dropped_total") > 1000


def test_the_fault_of_one_rejected_line_ends(daemon, influxd, wait_for):
    answers = [(400, b"partial write: field type conflict dropped=1", {})]
    with Proxy(influxd) as proxy:
        proxy.fault = lambda _: answers.pop() if answers else None
        start(daemon, {"url": proxy.url})
        wait_for(lambda: "rejects some lines" in str(healthz()["faults"]), 60)
        wait_for(lambda: not healthz()["faults"], 60, every=0.5)
        assert metric("delaycast_export_rejected_total") == 1


def test_a_backlog_crosses_a_slow_link_in_short_requests_that_leave_it_mostly_idle(daemon, influxd, wait_for):
    bytes_a_second, hosts = 512_000 / 8, [f"127.0.1.{number}" for number in range(1, 21)]
    daemon.configure(ping={"interval": "100ms", "hosts": hosts})
    daemon.start()
    gather(daemon, hosts[0], 150)
    daemon.stop()
    with Proxy(influxd) as proxy:
        proxy.fault = lambda body: time.sleep(len(body) / bytes_a_second)
        daemon.configure(
            ping={"hosts": hosts[:2]}, http={"listen": LISTEN}, influxdb={"url": proxy.url, "timeout": "2s"}
        )
        daemon.start()
        wait_for(lambda: proxy.seen and metric("delaycast_export_backlog_records") < 10, 300, every=0.5)
        seen = list(proxy.seen)
        assert daemon.stop() == 0
    assert delivered(influxd) == stored(daemon)
    assert "error" not in daemon.log
    busy = [len(request.body) / bytes_a_second for request in seen]
    assert sum(busy) > 8
    assert sum(busy) < 0.55 * (seen[-1].time - seen[0].time)
    assert max(busy) < 1

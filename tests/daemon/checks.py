"""What many tests of the running daemon wait for and assert."""

import json
import socket
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from datetime import datetime

import pytest

from delaycast.records import EVENTS
from tests.rig.tools import tool
from tests.rig.waiting import wait_for
from tests.store.damage import connect

HOST = "127.0.0.1"
LISTEN = "127.0.0.1:9437"


def seconds(row):
    return datetime.fromisoformat(row["time"]).timestamp()


def count(daemon, name):
    return daemon.status().get(name, {}).get("samples", 0)


def gather(daemon, name, more=10):
    """Wait until the series has had this many more samples."""
    goal = count(daemon, name) + more
    wait_for(lambda: count(daemon, name) >= goal, 120, every=0.5)


def events(daemon, target, *names):
    """Those of the target's stored events that have these names, oldest first."""
    query = "SELECT event FROM events JOIN series ON id = series WHERE target = ? ORDER BY events.rowid"
    with connect(daemon.state) as db:
        return [EVENTS[event] for (event,) in db.execute(query, (target,)) if EVENTS[event] in names]


def briefly(daemon, *arguments):
    daemon.start("--interval", "50ms", *arguments)
    gather(daemon, HOST, 40)
    assert daemon.stop() == 0


def faults(daemon):
    """As `status` lists them, in one string."""
    return "\n".join(daemon.json("status")["faults"])


def clock_off_by(seconds):
    """An environment in which the wall clock is wrong."""
    return {
        "LD_PRELOAD": str(tool("libfaketime")),
        "FAKETIME": f"{seconds:+d}",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "FAKETIME_FORCE_MONOTONIC_FIX": "0",
    }


@contextmanager
def systemd():
    """Yields a function that gives what has been sent to the socket @notify since it was last called."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as listener:
        listener.bind("\0notify")

        def heard():
            messages = []
            with suppress(BlockingIOError):
                while True:
                    messages += listener.recv(4096).decode().split("\n")
            return messages

        yield heard


def becomes(daemon, name, *states):
    wait_for(lambda: daemon.status().get(name, {}).get("state") in states, 90, every=0.5)


def get(path, method="GET"):
    try:
        with urllib.request.urlopen(
            urllib.request.Request(f"http://{LISTEN}{path}", method=method), timeout=60
        ) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def metric(name):
    return sum(float(line.split()[-1]) for line in get("/metrics")[1].splitlines() if line.startswith(name + "{"))


def healthz():
    return json.loads(get("/healthz")[1])


def assert_as_answered(rows, requests, timeout_ms=2000):
    """Each stored sample is its own probe's outcome, by the responder's log, and no probe gave two."""
    assert rows
    unclaimed = list(requests)
    for row in rows:
        # The stamp is taken just before the send, and cut to the millisecond.
        request = next(request for request in unclaimed if request.time >= seconds(row) - 0.0005)
        del unclaimed[: unclaimed.index(request) + 1]
        if request.delay_ms is None or request.delay_ms > timeout_ms:
            assert (row["lost"], row["actual"]) == ("1", "")
        else:
            assert row["lost"] == "0"
            assert float(row["actual"]) == pytest.approx(request.delay_ms, abs=0.5)


def stored(daemon):
    return {
        (row["target"], round(seconds(row) * 1000)): row["actual"] and float(row["actual"]) for row in daemon.export()
    }


def delivered(influxd):
    rows = influxd.query("SELECT rtt_ms, lost FROM delay GROUP BY target", epoch="ms")
    return {(row["target"], row["time"]): "" if row["lost"] else row["rtt_ms"] for row in rows}

"""Incidents in the running daemon, as `delaycast incidents` and the log tell them."""

import re
import signal
import time
from datetime import datetime

import numpy as np
import pytest

from tests.daemon.checks import HOST
from tests.rig.waiting import wait_for
from tests.store.damage import connect, page_of, spoil_page

QUICK = {"interval": "100ms", "timeout": "300ms"}


def configure(daemon, hosts, **tables):
    daemon.configure(ping=QUICK | {"hosts": hosts}, incidents={"hold": "1s"}, **tables)


def logged(daemon, state, count=0):
    """The summaries by id, once there are so many."""
    wait_for(lambda: daemon.log.count(f" {state}: ") >= count, 60)
    return dict(re.findall(rf"incident (\w+) {state}: (.*)", daemon.log))


def stored(daemon, ready):
    def read():
        found = daemon.json("incidents")["incidents"]
        return ready(found) and found

    return wait_for(read, 60, 0.3)


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def test_hosts_that_fail_together_are_two_lines_in_the_log_each_time(daemon, responder):
    east, west = ([responder.address(first + number) for number in range(20)] for first in (1, 101))
    hosts = [{"address": one, "labels": {"upstream": "east"}} for one in east] + west
    hosts[0] |= {"interval": "300ms", "timeout": "1s"}
    configure(daemon, hosts)
    daemon.start()
    time.sleep(1)

    def outage(number, failing):
        began = time.time()
        responder.set(failing, [None])
        logged(daemon, "opened", number)
        stored(daemon, lambda found: len(failing) in (len(one["targets"]) for one in found))
        responder.set(failing)
        ended = time.time()
        logged(daemon, "closed", number)
        return pytest.approx((began, ended), abs=1)

    span = outage(1, east)
    (incident,) = stored(daemon, lambda found: found[0]["end"])
    assert (seconds(incident["start"]), seconds(incident["end"])) == span
    outage(2, east + west)
    first, second = logged(daemon, "closed").values()
    assert ("20 of 20 with upstream=east" in first, "uplink" in first, "uplink" in second) == (True, False, True)
    assert (len(logged(daemon, "opened")), daemon.log.count("warning")) == (2, 2)


def test_an_incident_outlives_a_kill_a_salvage_a_model_and_its_name_and_always_gets_its_close(daemon, responder):
    names = ("lasting", "mended", "dropped", "removed")
    addresses = {name: responder.address(256 * number + 1) for number, name in enumerate(names)}

    def hosts(*left_out):
        return [HOST, *({"name": name, "address": one} for name, one in addresses.items() if name not in left_out)]

    configure(daemon, hosts())
    daemon.start()
    for number, name in enumerate(names, 1):
        responder.set(addresses[name], [None])
        logged(daemon, "opened", number)
        time.sleep(0.5)
    ids = {one["targets"][0]: one["id"] for one in stored(daemon, lambda found: len(found) == len(names))}
    daemon.stop(signal.SIGKILL)
    stopped = time.time()
    spoil_page(daemon.state, page_of(daemon.state, "events_by_series"))

    responder.set(addresses["mended"])
    configure(daemon, hosts("dropped"), forecast={"model": "naive"})
    daemon.start()
    closed = logged(daemon, "closed", 2)
    ((fault, summary),) = logged(daemon, "opened", 1).items()
    assert "salvaged" in summary
    assert "while delaycast was stopped" in closed[ids["mended"]]
    assert "was removed" in closed[ids["dropped"]]

    daemon.output("rename", "lasting", "renamed")
    addresses["renamed"] = addresses.pop("lasting")
    configure(daemon, hosts("dropped", "removed"), forecast={"model": "naive"})
    daemon.reload()
    assert "was removed" in logged(daemon, "closed", 3)[ids["removed"]]
    responder.set(addresses["renamed"])
    assert re.match(r"renamed was down .* It has recovered", logged(daemon, "closed", 4)[ids["lasting"]])
    assert (daemon.stop(), list(logged(daemon, "opened"))) == (0, [fault])
    ends = {one["targets"][0]: seconds(one["end"]) for one in daemon.json("incidents")["incidents"] if one["targets"]}
    assert max(ends["mended"], ends["dropped"]) < stopped < ends["removed"] < ends["renamed"]


def test_a_locked_store_is_one_fault_and_loses_no_incident_even_over_a_stop(daemon, responder):
    configure(daemon, [HOST, dead := responder.address(1)])
    daemon.start()
    with connect(daemon.state) as db:
        db.execute("BEGIN IMMEDIATE")
        responder.set(dead, [None])
        opened = logged(daemon, "opened", 2)
        assert daemon.stop() == 0
        daemon.start()
        responder.set(dead)
        logged(daemon, "closed", 1)
    assert logged(daemon, "closed", 2).keys() == opened.keys()
    found = stored(daemon, lambda found: len(found) == 2 and all(one["end"] for one in found))
    assert {one["kind"]: one["targets"] for one in found} == {"down": [dead], "fault": []}
    assert (logged(daemon, "opened"), "write lock" in "".join(opened.values())) == ({}, True)


def test_hosts_that_cannot_be_measured_are_one_fault_until_they_can(daemon, responder):
    hosts = [{"address": responder.address(number), "interface": "absent0"} for number in (1, 2)]
    configure(daemon, [HOST, *hosts])
    daemon.start()
    (summary,) = logged(daemon, "opened", 1).values()
    assert re.match(r"2 hosts are not measured .*absent0", summary)
    configure(daemon, [HOST, *(host["address"] for host in hosts)])
    daemon.reload()
    (incident,) = stored(daemon, lambda found: found and found[0]["end"])
    assert (incident["kind"], incident["summary"].endswith("All are being measured again.")) == ("fault", True)


def test_tonights_threshold_and_a_near_capacity_date_are_told_once_and_the_passing_joins_in(daemon, responder):
    def bring(target, column, ago, values, *options):
        rows = "".join(f"{stamp},{value}\n" for stamp, value in zip(now - ago, values, strict=True))
        (file := daemon.folder / "history.csv").write_text(f"time,{column}\n{rows}")
        daemon.output("import", file, "--target", target, *options)

    now, host, ago = int(time.time()), responder.address(1), 300 * np.arange(14 * 288, 0, -1)
    # Each day it is slow from six to nine hours after the present time of day.
    bring(host, "rtt_ms", ago, np.where(-ago % 86_400 // 10_800 == 2, 150, 20) + ago % 7 / 10)
    ago = 3600 * np.arange(200 * 24, 0, -1)
    bring("lo", "in_bps", ago, 75e6 * np.exp(-ago / 86_400 / 200))
    responder.set(host, [20])
    traffic = {"interfaces": ["lo"], "interval": "1s", "speed": "100Mbit/s"}
    configure(daemon, [{"address": host, "threshold": "100ms"}], traffic=traffic)
    daemon.start()
    tonight, full = sorted(logged(daemon, "opened", 2).values())
    assert re.match(rf"{host} is expected to pass the threshold: 1\d\d ms is forecast in about [5-7] h", tonight)
    assert re.match(r"lo in is expected to be full: .* will reach 80.0 Mbit/s in about \d+ days", full)
    daemon.stop()

    responder.set(host, [150])
    daemon.start()
    stored(daemon, lambda found: any("as was forecast" in one["summary"] for one in found))
    assert (logged(daemon, "opened"), logged(daemon, "closed")) == ({}, {})

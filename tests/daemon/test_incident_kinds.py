"""Each kind of incident on real probes, through a kill and a change of model."""

import signal

from tests.daemon.test_incidents import stored
from tests.rig.waiting import wait_for

TROUBLES = {
    "flapping": [None] * 8 + [5] * 10,
    "lossy": [None] * 2 + [5] * 4,
    "slow": [150],
    "threshold": [5, 5, 400],
}


def test_each_kind_is_one_incident_that_outlives_a_kill(daemon, responder):
    addresses = {kind: responder.address(256 * number + 1) for number, kind in enumerate(TROUBLES)}
    hosts = [{"name": kind, "address": one, "threshold": 300} for kind, one in addresses.items()]
    tables = {"ping": {"interval": "50ms", "timeout": "600ms", "hosts": hosts}, "incidents": {"hold": "1s"}}
    daemon.configure(**tables)
    responder.set(list(addresses.values()), [5])
    daemon.start()
    wait_for(lambda: len(responder.requests(addresses["threshold"])) > 50)

    def kinds():
        return {one["target"]: one["state"] for one in daemon.json("status")["targets"]}

    for kind, delays in TROUBLES.items():
        responder.set(addresses[kind], delays)
    opened = stored(daemon, lambda found: sum(len(one["targets"]) for one in found) == len(TROUBLES))
    daemon.stop(signal.SIGKILL)
    daemon.configure(**tables, forecast={"model": "naive"})
    sent = len(responder.requests(addresses["slow"]))
    daemon.start()
    wait_for(lambda: len(responder.requests(addresses["slow"])) > sent + 80)
    assert kinds() == {kind: kind for kind in TROUBLES}
    assert (daemon.log.count(" opened: "), daemon.log.count(" closed: ")) == (0, 0)

    responder.set(list(addresses.values()), [5])
    closed = stored(daemon, lambda found: all(one["end"] for one in found))
    assert {one["id"] for one in closed} == {one["id"] for one in opened}
    assert all("recovered" in one["summary"] for one in closed)

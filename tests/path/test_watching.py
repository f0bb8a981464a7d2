"""The daemon's traces, and what they add to incidents."""

import json
import signal
import subprocess
import time
from operator import itemgetter

from delaycast.query import path
from delaycast.store import catalog, traces
from delaycast.store.database import Database
from tests.rig import packets
from tests.rig.processes import spawn
from tests.rig.routers import HERE


def incidents(daemon):
    return daemon.json("incidents")["incidents"]


def openings(daemon):
    return [line.partition(" opened: ")[2] for line in daemon.log.splitlines() if " opened: " in line]


def stored(daemon):
    with Database(daemon.state) as db:
        names = {series.id: series.target for series in catalog.everything(db)}
        return {names[number]: known for number, known in traces.read(db, names).items()}


def test_incidents_are_grouped_by_router_and_say_what_changed(routers, daemon, hosts_file, wait_for):
    routers.chain(HERE, "home", "core", "east", "e", wired=["east"])
    routers.chain("core", "west", "w", wired=["west"])
    routers.chain("core", "north", "n", wired=["north"])
    routers.chain("core", "detour", wired=["detour"])
    routers.link("detour", "north")
    routers.ip("detour", f"route add {routers.network('n')} {routers.via('detour', 'north')}")
    routers.wires["detour"].delay_ms = 70
    east, west, north = routers.hosts("e", 2), routers.hosts("w", 2), routers.address("n")
    hosts_file.write_text(f"{north} north.test\n")
    hosts = [*east, *west, {"name": "north", "address": "north.test"}]
    daemon.configure(ping={"hosts": hosts, "interval": "100ms", "timeout": "500ms"}, incidents={"hold": "2s"})
    daemon.start()
    wait_for(lambda: len(stored(daemon)) == 5, 30)
    assert stored(daemon)["north"].usual.address == north
    assert stored(daemon)["north"].usual.routers == tuple(map(routers.address, ["home", "core", "north"]))

    # The next run never reaches east or west, so it can know their routers only from the store.
    daemon.stop()
    daemon.output("rename", "north", "far")
    hosts[-1]["name"] = "far"
    daemon.configure(ping={"hosts": hosts, "interval": "100ms", "timeout": "500ms"}, incidents={"hold": "2s"})
    before = stored(daemon)
    routers.wires["east"].loss = routers.wires["west"].loss = 1
    daemon.start()
    wait_for(lambda: len(openings(daemon)) >= 2, 30)
    for own, node in ((east, "east"), (west, "west")):
        (told,) = [text for text in openings(daemon) if own[0] in text]
        assert f"{len(own)} of {len(own)} behind {routers.address(node)}" in told
        assert f"nothing answers beyond hop 2 ({routers.address('core')})" in told
    routers.wires["east"].loss = routers.wires["west"].loss = 0
    wait_for(lambda: daemon.log.count(" closed: ") == 2, 30)
    assert sorted(sorted(one["targets"]) for one in incidents(daemon)) == [east, west]

    routers.ip("north", f"route replace default via {routers.address('north', host=1, parent='detour')}")
    routers.ip("core", f"route replace {routers.network('n')} {routers.via('core', 'detour')}")
    wait_for(lambda: len(openings(daemon)) == 3, 30)
    assert "the route changed at hop 3" in openings(daemon)[2]
    assert f"ms added after {routers.address('core')}" in openings(daemon)[2]
    daemon.stop()
    assert len(openings(daemon)) == 3
    assert stored(daemon)["far"].usual.routers == before["far"].usual.routers
    assert stored(daemon)["far"].changes

    # Ctrl-C, as soon as it is under way, keeps what it has found.
    (sent := routers.wires["detour"].sent).clear()
    arguments = "path", "far", "--json", "--config", daemon.config, "--state-dir", daemon.state
    command = spawn(*daemon.prefix, daemon.program, *arguments, stdout=subprocess.PIPE)
    wait_for(lambda: sum(packet[0] == 0x45 for _, packet in list(sent)) >= 10, 30)
    command.send_signal(signal.SIGINT)
    found = json.loads(command.communicate(timeout=30)[0])
    assert command.returncode == 130
    assert "interrupted" in found["note"]
    assert found["suspect"] == 3
    assert found["hops"][-1]["usual_ms"] < 20
    assert "route changed" in found["summary"]
    daemon.output("forget", "far", "--yes")
    assert len(stored(daemon)) == 4


def test_a_router_that_dies_after_one_of_its_hosts_is_told_and_traced_anew(routers, daemon, wait_for):
    routers.chain(HERE, "home", "east", "e", wired=["east"])
    routers.chain("home", "west", "w")
    first, *others = east = routers.hosts("e", 4)
    hosts = [*east, *routers.hosts("w", 2)]
    daemon.configure(ping={"hosts": hosts, "interval": "200ms", "timeout": "500ms"}, incidents={"hold": "2s"})
    daemon.start()
    wait_for(lambda: sum(bool(known.usual) for known in stored(daemon).values()) == len(hosts), 60)
    routers.ip("east", f"route add blackhole {first}")
    wait_for(lambda: openings(daemon), 30)
    time.sleep(10)
    routers.wires["east"].loss = 1
    wait_for(
        lambda: [one for one in incidents(daemon) if others[0] in one["targets"] and "beyond hop 1" in one["summary"]],
        60,
    )
    assert [sorted(one["targets"]) for one in sorted(incidents(daemon), key=itemgetter("start"))] == [[first], others]
    with Database(daemon.state) as db:
        summaries = [path.stored(db, *catalog.named(db, host))["summary"] for host in others]
    assert not [text for text in summaries if "No hop is to blame" in text]


def test_many_hosts_keep_to_one_budget_and_tracing_can_be_turned_off(routers, daemon, wait_for):
    routers.chain(HERE, "home", "far", wired=["home"])
    ping, wire = {"hosts": routers.hosts("far", 200), "interval": "2s"}, routers.wires["home"]

    def probes():
        return [when for when, packet in list(wire.sent) if packet[0] == 0x45 and packets.ttl(packet) == 1]

    daemon.configure(ping=ping, path={"trace": False})
    daemon.start()
    wait_for(lambda: len(wire.sent) >= 200)
    assert not probes()

    daemon.configure(ping=ping)
    daemon.reload()
    wait_for(lambda: len(probes()) >= 7, 30)
    assert probes()[6] - probes()[0] > 7 - 5.5

    daemon.configure(ping=ping, path={"trace": False})
    daemon.reload()
    time.sleep(1.5)
    sent = len(probes())
    time.sleep(2.5)
    assert len(probes()) == sent

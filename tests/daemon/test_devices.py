"""The daemon and `check` on devices with quirks, and the speeds that the config gives."""

from contextlib import ExitStack

import pytest

from delaycast.series import TRAFFIC, Series
from delaycast.store import catalog
from delaycast.store.opening import open_store
from tests.daemon.checks import LISTEN, events, gather, metric
from tests.rig.daemon import influx_table
from tests.rig.switch import Port, Switch

TWINS = Port(b"lan", 8, descr=b"Port 1"), Port(b"lan", 16, descr=b"Port 2")


def inward(daemon, target):
    return [float(row["actual"]) / 1e6 for row in daemon.export(target) if row["direction"] == "in"]


def test_each_quirk_gives_the_right_rates_and_check_tells_of_it(daemon):
    def pair(names=(b"p1", b"p2"), **quirks):
        return Port(names[0], 8, **quirks), Port(names[1], 16, **quirks)

    switches = {
        "same-name": (Switch(*TWINS), ["lan (Port 1)", "lan"], "share a name"),
        "gbk-names": (Switch(*pair(["上联".encode("gbk"), "下联".encode("gbk")])), ["上联", "下联"], "not UTF-8"),
        "hc-zero": (Switch(*pair(wide=lambda _: 0)), ["p1", "p2"], "are stuck"),
        "too-big": (Switch(*pair(), most=5), ["p1", "p2"], "tooBig"),
        "slow-cache": (Switch(*pair(cache=5)), ["p1", "p2"], "refresh"),
    }
    with ExitStack() as stack:
        tables = [stack.enter_context(switch).table(name, interval="2s") for name, (switch, *_) in switches.items()]
        daemon.configure(snmp=tables)
        daemon.start()
        said = daemon.output("check")
        gather(daemon, "slow-cache/p1 in", 1)
        daemon.stop()
    for name, (_, ports, quirk) in switches.items():
        assert quirk in said.partition(f"SNMP {name}:")[2].partition("\nok")[0]
        for port, mbps in zip(ports, (8, 16), strict=True):
            rates = inward(daemon, f"{name}/{port}")
            assert rates == pytest.approx([mbps] * max(len(rates), 1), rel=0.2)


def test_names_and_an_imported_speed_outlast_a_restart(daemon):
    unstated = {"speed": 0, "high_speed": 0}
    daemon.state.mkdir()
    with open_store(daemon.state, write=True) as db:
        catalog.register(db, [Series(TRAFFIC, "sw/wan", "in", 1, {}, {"speed_bps": 5e7})])
    with Switch(TWINS[0], Port(b"wan", **unstated)) as switch:
        daemon.configure(snmp=[switch.table(interval="1s")])
        for twin in ({}, {9: TWINS[1]}):
            switch.ports |= twin
            daemon.start()
            gather(daemon, "sw/lan (Port 2) in" if twin else "sw/lan in", 1)
            assert daemon.json("traffic", "sw/wan")["directions"]["in"]["speed"] == 5e7
            daemon.stop()
    rates = inward(daemon, "sw/lan")
    assert rates == pytest.approx([8] * max(len(rates), 2), rel=0.2)


def test_a_reloaded_speed_reaches_every_output(daemon, veth, influxd, wait_for):
    veth.send(in_bps=2e6)
    tables = {"influxdb": influx_table(influxd), "http": {"listen": LISTEN}}
    traffic = {"interval": "100ms", "interfaces": [veth.name]}
    daemon.configure(traffic=traffic, **tables)
    daemon.start()
    gather(daemon, f"{veth.name} in", 1)
    daemon.configure(traffic=traffic | {"speed": {veth.name: {"in": "4Mbit/s"}}, "threshold": "1Mbit/s"}, **tables)
    daemon.reload()
    wait_for(lambda: events(daemon, veth.name, "threshold"), 60)
    wait_for(lambda: [way["speed"] for way in daemon.json("traffic", veth.name)["directions"].values()] == [4e6, 1e10])
    assert metric("delaycast_traffic_speed_bytes_per_second") == (4e6 + 1e10) / 8
    assert "of 4.00 Mbit/s" in " ".join(daemon.output("traffic", veth.name).split())
    wait_for(lambda: influxd.query("SELECT utilisation FROM traffic WHERE speed_bps = 4000000 AND utilisation > 0.2"))

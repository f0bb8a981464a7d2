"""Ports whose names are shared, missing or not text."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from delaycast.config.values import check_name
from delaycast.series import TRAFFIC, Series
from delaycast.sources.counters import mib, naming
from delaycast.sources.interface import Stored
from tests.rig.switch import Port

ONE, TWO = Port(b"lan", 8, descr=b"Port 1"), Port(b"lan", 16, descr=b"Port 2")
PHYSICAL = Port(b"Gi0/0", 8, descr=b"GigabitEthernet0/0")
MPLS = Port(b"Gi0/0", 2, descr=b"GigabitEthernet0/0-mpls layer", type=166)
GBK = [Port("上联".encode("gbk"), 8), Port("下联".encode("gbk"), 16)]


def store(bench, name, measured=True, **details):
    """As a release that kept no record of the port left it."""
    for way in TRAFFIC.directions:
        bench.stored[f"sw/{name}", way] = Stored(Series(TRAFFIC, f"sw/{name}", way, 10, {}, details), measured)


@pytest.mark.parametrize(
    ("ports", "expected"),
    [
        ([ONE, TWO], {"lan (Port 1)": 8, "lan": 16}),
        ([PHYSICAL, MPLS], {"Gi0/0": 8, "Gi0/0 (GigabitEthernet0/0-mpls layer)": 2}),
        ([Port(b"e0", 8), Port(b"e0", 16)], {"e0 (ifIndex 1)": 8, "e0": 16}),
        ([Port(b"e0", 8, status=None), Port(b"e0", 16, status=None)], {"e0 (ifIndex 1)": 8, "e0": 16}),
        ([Port(b"e0", 8), Port(b"e0", 0, status=2)], {"e0": 8}),
        (GBK, {"上联": 8, "下联": 16}),
        ([Port("Büro".encode("cp1252"), 8), Port("Łódź".encode(), 16)], {"Büro": 8, "Łódź": 16}),
        (
            [Port(b"p1\0\0", 8), Port(b"p2\0junk", 16), Port(b"", 4, descr=b"Port 3\0")],
            {"p1": 8, "p2": 16, "Port 3": 4},
        ),
        ([Port(b"", 8), Port(b"\0", 16), Port(b"", 0)], {"ifIndex 1": 8, "ifIndex 2": 16, "ifIndex 3": 0}),
        ([ONE, TWO, Port(b"lan (Port 1)", 4)], {"lan (ifIndex 1)": 8, "lan": 16, "lan (Port 1)": 4}),
    ],
)
def test_each_port_has_its_own_name_and_keeps_it_through_restarts_and_renumbering(bench, ports, expected):
    bench.start(switch := bench.switch(*ports))
    assert bench.measure() == expected
    switch.ports = {number + 1: port for number, port in switch.ports.items()}
    assert bench.measure() == expected
    switch.ports = {number + 500: port for number, port in switch.ports.items()}
    bench.start(switch)
    assert bench.measure() == expected
    assert {target[3:] for target, _ in bench.stored} == expected.keys()


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("twins", [(ONE, TWO), (Port(b"e", 8, address=b"1"), Port(b"e", 16, address=b"2"))])
def test_twins_that_swap_rows_keep_their_names(bench, twins, restart):
    bench.start(switch := bench.switch(*twins))
    before = bench.measure()
    switch.ports = {1: twins[1], 2: twins[0]}
    bench.samples.clear()
    if restart:
        bench.start(switch)
    bench.run(3)
    assert {name: {round(mbps) for mbps in bench.rates(name)} for name in before} == {n: {before[n]} for n in before}


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("row", [1, 9])
@pytest.mark.parametrize("descr", [b"Port 2", b"Port 1"])
def test_a_twin_that_comes_and_goes_takes_nothing_from_the_other(bench, restart, row, descr):
    def change(ports):
        switch.ports = ports
        if restart:
            bench.start(switch)
        return bench.measure()

    bench.start(switch := bench.switch())
    assert change({5: ONE}) == {"lan": 8}
    twin, name = replace(TWO, descr=descr), "lan (Port 2)" if descr == b"Port 2" else f"lan (ifIndex {row})"
    assert change({5: ONE, row: twin}) == {"lan": 8, name: 16}
    assert change({row: twin}) == {name: 16}
    assert change({5: ONE, row: twin}) == {"lan": 8, name: 16}
    assert change({5: ONE}) == {"lan": 8}


@pytest.mark.parametrize("status", [2, 1, None])
def test_a_recreated_interface_keeps_its_name_however_long_its_old_row_lingers(bench, status):
    bench.start(switch := bench.switch(Port(b"ppp0", status=status and 1)))
    bench.run(3)
    stopped = switch.seconds + 4
    old = Port(b"ppp0", status=status, active=lambda seconds: min(seconds, stopped))
    switch.ports = {1: old, 2: Port(b"ppp0", status=status and 1)}
    bench.run(6)
    assert {target for target, _ in bench.stored} == {"sw/ppp0"}
    assert bench.rates("ppp0") == pytest.approx([8] * 7, rel=0.02)


def test_a_standby_twin_that_takes_over_the_traffic_does_not_take_the_name(bench):
    bench.start(switch := bench.switch(Port(b"e0", 8), Port(b"e0", 0, status=2)))
    assert bench.measure() == {"e0": 8}
    switch.ports = {1: Port(b"e0", 0, status=2), 2: Port(b"e0", 16)}
    assert bench.measure() == {"e0": 0, "e0 (ifIndex 2)": 16}


def test_a_port_that_is_alone_keeps_its_name_whatever_else_changes(bench):
    bench.start(switch := bench.switch(ONE))
    bench.run(2)
    switch.ports = {7: replace(TWO, type=117)}
    assert bench.measure() == {"lan": 16}


@pytest.mark.parametrize(
    ("ports", "name", "details", "expected"),
    [
        ([ONE, TWO], "lan", {}, {"lan (Port 1)": 8, "lan": 16}),
        ([replace(ONE, speed=10**7), TWO], "lan", {"speed_bps": 1e7}, {"lan": 8, "lan (Port 2)": 16}),
        ([PHYSICAL, MPLS], "Gi0/0", {}, {"Gi0/0 (GigabitEthernet0/0)": 8, "Gi0/0": 2}),
        ([PHYSICAL, MPLS], "Gi0/0", {"measured": False}, {"Gi0/0": 8, "Gi0/0 (GigabitEthernet0/0-mpls layer)": 2}),
        (GBK, "\ufffd" * 4, {}, {"上联": 8, "\ufffd" * 4: 16}),
        ([Port(b"p1\0x", 8)], "p1\\x00x", {}, {"p1\\x00x": 8}),
    ],
)
def test_a_history_from_before_ports_were_recorded_stays_with_the_port_it_was_of(bench, ports, name, details, expected):
    store(bench, name, **details)
    switch = bench.switch(*ports)
    for _ in range(2):
        bench.start(switch)
        assert bench.measure() == expected


def test_renaming_hands_the_plain_name_from_a_layer_to_its_port(bench):
    store(bench, "Gi0/0")
    bench.start(switch := bench.switch(PHYSICAL, MPLS))
    bench.run(1)
    assert "Gi0/0 is a layer" in bench.check()
    new = {"sw/Gi0/0": "sw/Gi0/0 (mpls)", "sw/Gi0/0 (GigabitEthernet0/0)": "sw/Gi0/0"}
    bench.stored = {
        (new[target], way): Stored(one.series._replace(target=new[target]), True)
        for (target, way), one in bench.stored.items()
    }
    bench.start(switch)
    assert bench.measure() == {"Gi0/0": 8, "Gi0/0 (mpls)": 2}


def test_a_history_that_is_renamed_to_another_port_is_that_ports(bench):
    bench.start(switch := bench.switch(Port(b"a", 8), Port(b"b", 16)), interfaces=["a"])
    bench.run(1)
    bench.stored = {key: Stored(one.series._replace(target="sw/b"), True) for key, one in bench.stored.items()}
    bench.start(switch)
    assert bench.measure() == {"a": 8, "b": 16}


def test_ambiguous_names_wait_for_the_store(bench):
    bench.start(switch := bench.switch(ONE, Port(b"wan", 4)))
    bench.run(1)
    switch.ports[3], bench.readable = TWO, False
    bench.start(switch)
    assert bench.measure() == {"wan": 4}
    bench.readable = True
    assert bench.measure() == {"lan": 8, "lan (Port 2)": 16, "wan": 4}


def test_an_agent_that_fails_to_give_its_names_has_not_renamed_its_ports(bench):
    bench.start(switch := bench.switch(ONE))
    bench.run(1)
    switch.fails = lambda oid: oid.startswith(f"{mib.NAME}.")
    assert bench.measure() == {"lan": 8}
    bench.start(switch)
    assert bench.measure() == {"lan": 8}


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("lan", {"lan (Port 1)": 8, "lan": 16}), ("lan (Port 1)", {"lan (Port 1)": 8}), ("上*", {"上联": 8})],
)
def test_a_port_is_chosen_by_the_name_it_states_or_the_one_it_is_given(bench, pattern, expected):
    bench.start(bench.switch(ONE, TWO, *GBK), interfaces=[pattern])
    assert bench.measure() == expected


def test_check_tells_how_odd_names_are_read(bench):
    bench.start(bench.switch(ONE, TWO, *GBK, Port(b"")))
    said = bench.check()
    assert "kept apart, as lan and lan (Port 1)" in said
    assert "not UTF-8, and are read as 上联, 下联" in said
    assert "no name, and are called ifIndex 5" in said


texts = st.sampled_from([b"", b"\0", b"a", b"a\0b", b"a (b)", b"b", b"a\\", b"a\\_", b"\1", b"\\x01", b"\xff", b"\xfe"])


@given(st.lists(st.lists(st.tuples(texts, texts, st.sampled_from([6, 166])), max_size=6), max_size=4))
def test_whatever_the_table_each_port_in_use_soon_has_a_valid_name_of_its_own(tables):
    names = naming.Names()
    names.inform({})
    for table in tables:
        ports = [naming.Port(n, name, descr=descr, type=kind) for n, (name, descr, kind) in enumerate(table)]
        life = {port.number: naming.Life(True, True) for port in ports}
        names.read_encoding(ports)
        given = names.assign(ports, life)
        assert len(set(map(check_name, given.values()))) == len(ports)
        assert names.assign(ports, life) == given

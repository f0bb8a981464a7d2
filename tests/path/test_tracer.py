"""Traces through Linux routers. Time runs faster for these: the routers' limits are shortened with our pace."""

import socket

import pytest

from delaycast.hops.verdict import verdict
from delaycast.sources.icmp.sockets import SocketOptions
from delaycast.sources.path import allowance
from delaycast.sources.path.allowance import Allowance
from delaycast.sources.path.flow import Flow
from delaycast.sources.path.tracer import Plan, Tracer
from tests.rig import packets
from tests.rig.routers import HERE

NODES = ("r1", "r2", "r3", "host")
PERIOD_MS = 60
USUAL_PLAN = Plan(10, 30, 0.01)


@pytest.fixture
def line(routers, monkeypatch):
    monkeypatch.setattr(allowance, "PERIOD", PERIOD_MS / 1000)
    routers.chain(HERE, *NODES, wired=("r1", "r3"))
    for node in NODES:
        routers.limit_errors(node, PERIOD_MS // 2)
    return routers


def trace(address, protocol="icmp", plan=USUAL_PLAN, go_on=lambda _: True):
    with Flow(address, SocketOptions(6 if ":" in address else 4), protocol) as flow:
        return Tracer(flow, plan, Allowance(4), 0.6).run(go_on)


def addresses(path):
    return [hop.address for hop in path.hops]


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("sockets", ["datagram", "raw", "udp"])
def test_a_slow_link_is_found_with_any_socket(line, netns, version, sockets):
    netns.allow_datagram_icmp(sockets == "datagram")
    line.wires["r3"].delay_ms = 70
    path = trace(line.address("host", version), "udp" if sockets == "udp" else "icmp", Plan(5))
    assert addresses(path) == [line.address(node, version) for node in NODES]
    assert [hop.lost for hop in path.hops] == [0] * 4
    assert path.hops[1].fastest < 20
    assert 70 <= path.hops[2].fastest < 90
    suspect, sentence = verdict(path, None)
    assert suspect == 3
    assert f"added after {line.address('r2', version)}" in sentence


def test_a_lossy_link_is_blamed_and_not_the_limited_hop_before_it(line, monkeypatch):
    """A limit is known by its even gaps, so the rounds here are long beside a busy machine's pauses."""
    monkeypatch.setattr(allowance, "PERIOD", 0.5)
    line.wires["r3"].loss = 0.3
    line.limit_errors("r2", 2000)
    path = trace(line.address("host"), plan=Plan(10, 30, 0.05))
    assert path.hops[1].loss > 0.4
    assert path.hops[-1].loss == pytest.approx(0.3, abs=0.15)
    assert verdict(path, None).suspect == 3


def test_routers_that_limit_delay_or_withhold_their_answers_are_not_blamed(line):
    line.limit_errors("r1", 20 * PERIOD_MS)
    line.wires["r1"].late_from[line.address("r2")] = 150
    line.wires["r1"].inwards = lambda packet: packet if packets.source(packet) != line.address("r3") else None
    path = trace(line.address("host"), plan=Plan(15, 30, 0.01))
    assert path.hops[0].loss > 0.3
    assert path.hops[1].median > 140
    assert path.hops[2].address is None
    assert path.reached
    assert verdict(path, None).suspect is None


def test_a_host_that_limits_its_errors_is_not_blamed(line):
    line.limit_errors("host", 20 * PERIOD_MS)
    path = trace(line.address("host"), "udp")
    suspect, sentence = verdict(path, None)
    assert path.hops[-1].loss > 0.4
    assert suspect is None
    assert "limits" in sentence


def test_a_limit_on_pings_is_told_from_loss_by_slowing_down(line):
    tokens = {"left": 5.0, "at": 0.0}

    def firewall(packet):
        if packets.ttl(packet) > 1:
            now = line.wires["r3"].sent[-1][0]
            tokens.update(left=min(tokens["left"] + (now - tokens["at"]) * 30, 5), at=now)
            if tokens["left"] < 1:
                return None
            tokens["left"] -= 1
        return packet

    line.wires["r3"].outwards = firewall
    assert verdict(trace(line.address("host"), plan=Plan(20, 30, 0.01)), None).suspect is None


@pytest.mark.parametrize("protocol", ["icmp", "udp"])
def test_routers_that_quote_only_eight_bytes(line, protocol):
    """The delay is longer than the time between two rounds."""
    line.wires["r1"].inwards, line.wires["r3"].delay_ms = packets.quoting_little, 100
    path = trace(line.address("host"), protocol, Plan(5))
    assert min(hop.fastest for hop in path.hops[2:]) >= 100
    assert addresses(path) == [line.address(node) for node in NODES]
    assert verdict(path, None).suspect == 3


@pytest.mark.parametrize(
    ("node", "route", "suspect", "words"),
    [
        ("r2", "blackhole {network}", 2, "Nothing answers beyond hop 1"),
        ("r2", "unreachable {network}", 3, "({r2}), which says that it cannot reach the host"),
        ("r2", "prohibit {network}", 3, "({r2}), which says that it rejects these probes"),
        ("r3", "{network} via {back}", 3, "loop"),
    ],
)
def test_a_broken_path(line, node, route, suspect, words):
    names = {"network": line.network("host"), "r2": line.address("r2"), "back": line.address("r3", host=1)}
    line.ip(node, f"route add {route.format(**names).replace('0/24', '2/32')}")
    path = trace(line.address("host"))
    found = verdict(path, None)
    assert not path.reached
    assert found.suspect == suspect
    assert words.format(**names) in found.sentence


def test_a_host_that_ignores_pings_is_reached_by_handshakes(line):
    line.sysctl("host", "ipv4/icmp_echo_ignore_all", 1)
    path = trace(line.address("host"))
    assert addresses(path)[2:] == [line.address("r3"), None]
    assert "ignores these probes" in verdict(path, None).sentence

    with line.nodes["host"]:
        server = socket.create_server(("", 443))
    with server:
        for port in (443, 444):
            path = trace(line.address("host"), plan=Plan(6, port=port))
            assert addresses(path) == [line.address(node) for node in NODES]
            assert f"port {port}" in path.note
            assert not path.hops[-1].lost
            assert verdict(path, None).suspect is None


@pytest.fixture
def diamond(line):
    """r1 can also reach r3 through `other`."""
    line.chain("r1", "other")
    line.link("other", "r3")
    line.limit_errors("other", 0)
    for version in (4, 6):
        line.ip("other", f"route add {line.network('host', version)} {line.via('other', 'r3', version)}")
        line.sysctl("r1", f"ipv{version}/fib_multipath_hash_policy", 1)
    return line


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("protocol", ["icmp", "udp"])
def test_equal_cost_routes_give_one_path_every_time(diamond, version, protocol):
    ways = " ".join(f"nexthop {diamond.via('r1', node, version)}" for node in ("r2", "other"))
    diamond.ip("r1", f"route replace {diamond.network('host', version)} {ways}")
    paths = [trace(diamond.address("host", version), protocol, Plan(2)) for _ in range(4)]
    assert len({path.routers for path in paths}) == 1
    assert not any(path.note for path in paths)
    # Linux does not look at an ICMP checksum, but other routers take it for a port.
    start = 20 if version == 4 else 40
    probes = [packet for _, packet in diamond.wires["r1"].sent if packets.source(packet)[:4] in ("198.", "fd00")]
    assert len({packet[start : start + 4] for packet in probes}) == 1


def test_a_change_of_route_during_a_trace_is_not_loss(diamond):
    def reroute(done):
        if done >= 0.5:
            diamond.ip("r1", f"route replace {diamond.network('host')} {diamond.via('r1', 'other')}")
        return True

    path = trace(diamond.address("host"), go_on=reroute)
    assert path.routers[1:] == (diamond.address("other"), diamond.address("r3", parent="other"))
    assert "changed at hop" in path.note
    assert verdict(path, None).suspect is None


def test_each_ttl_keeps_to_the_allowance(line):
    trace(line.address("host"), plan=Plan(20))
    first_hop = [when for when, packet in line.wires["r1"].sent if packet[0] == 0x45 and packets.ttl(packet) == 1]
    assert len(first_hop) == 20
    assert (first_hop[-1] - first_hop[0]) * 1000 > 14 * PERIOD_MS

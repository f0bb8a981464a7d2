import errno
import itertools
import math
import socket
import subprocess

import pytest

from delaycast.config import Traffic
from delaycast.sources.counters.links import Link
from delaycast.sources.counters.local import LocalCounters, usual
from delaycast.sources.counters.naming import Names
from delaycast.sources.counters.rates import PollError, Rate
from tests.rig.tools import tool
from tests.rig.veth import FRAME, Veth

BITS = len(FRAME) * 8


def counters(patterns):
    """Polls that are two seconds apart."""
    (given := Names()).inform({})
    return LocalCounters(Traffic(interfaces=patterns), given, clock=itertools.count(0, 2).__next__)


def names(local):
    return {rate.interface for rate in local.poll()}


def test_rates_and_speed_are_those_of_the_callers_namespace(veth):
    local = counters([veth.name])
    assert local.poll() == [pytest.approx(Rate(veth.name, math.nan, math.nan, 1e10), nan_ok=True)]
    veth.burst(in_frames=30, out_frames=50)
    assert local.poll() == [Rate(veth.name, 15 * BITS, 25 * BITS, 1e10)]
    assert local.poll() == [Rate(veth.name, 0, 0, 1e10)]


def test_loopback_has_no_speed(netns):
    (rate,) = counters(["lo"]).poll()
    assert math.isnan(rate.speed_bps)


def test_a_recreated_interface_gives_a_gap_though_its_counters_are_higher(veth):
    local = counters([veth.name])
    local.poll()
    veth.recreate()
    veth.burst(10, 10)
    assert math.isnan(local.poll()[0].in_bps)
    veth.burst(2, 2)
    assert local.poll()[0].in_bps == BITS


def test_names_that_are_not_utf_8_stay_apart(netns):
    one, other = "上联".encode("gbk"), "下联".encode("gbk")
    subprocess.run([tool("ip"), "link", "add", one, "type", "veth", "peer", "name", other], check=True)
    assert names(counters(["*联"])) == {"上联", "下联"}


def test_interfaces_come_and_go(netns):
    local = counters(["wan*", "port[1]"])
    assert names(local) == set()
    with Veth("wan0"), Veth("port[1]") as port:
        assert names(local) == {"wan0", "port[1]"}
        port.delete()
        assert names(local) == {"wan0"}


def test_many_interfaces_are_all_read(netns):
    netns.ip(*(f"link add a{number} type veth peer name b{number}" for number in range(100)))
    assert names(counters(["a*"])) == {f"a{number}" for number in range(100)}


def test_a_container_watches_whatever_is_up_but_loopback(netns, veth, wait_for):
    netns.ip("link add idle0 type veth peer name idle1")
    local = counters(None)
    assert wait_for(lambda: names(local) == {veth.name, veth.peer})


def test_a_machine_watches_only_its_hardware_even_while_that_is_down():
    wired, unplugged = Link("eth0", 2, True, False, True, 0, 0), Link("eth1", 3, False, False, True, 0, 0)
    bridge = Link("br0", 4, True, False, False, 0, 0)
    assert usual([wired, unplugged, bridge]) == [wired]
    assert usual([unplugged, bridge]) == []


def test_a_sandbox_without_netlink_is_named(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EAFNOSUPPORT, "Address family not supported by protocol")

    monkeypatch.setattr(socket, "socket", refuse)
    with pytest.raises(PollError, match="AF_NETLINK"):
        counters(None).poll()

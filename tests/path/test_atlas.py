"""Which trace counts as usual, and what an incident takes from the latest."""

from delaycast.daemon.tracing.atlas import Atlas, Destination
from delaycast.daemon.tracing.locating import traced
from delaycast.hops.path import Hop, Known, Path
from delaycast.incidents.incident import Member
from delaycast.series import DELAY, Series
from delaycast.sources.icmp.sockets import SocketOptions

HOST = "192.0.2.1"


def path(routers="abc", added=0, lost=0, time=10, reached=True):
    """What is added or lost begins at hop 2."""
    names = [*routers, HOST if reached else None]
    hops = (Hop(ttl, name, 25, lost * (ttl > 1), *[1 + added * (ttl > 1)] * 2) for ttl, name in enumerate(names, 1))
    return Path(time, HOST, "icmp", tuple(hops), "reached" if reached else "silence")


def atlas_of(*addresses):
    atlas = Atlas()
    atlas.watch({key: Destination.of(one, one, SocketOptions(4), 2) for key, one in enumerate(addresses, 1)}, {})
    return atlas


def test_a_slower_path_is_usual_only_once_it_has_shown_twice_while_the_host_was_well():
    atlas, first, slower = atlas_of(HOST), path(), path(added=50)
    atlas.add(1, first, well=True)
    assert atlas.add(1, slower, well=True).usual == first
    assert atlas.add(1, slower, well=False).usual == first
    assert atlas.add(1, slower, well=True).usual == slower


def test_a_change_of_route_is_noted_once_even_across_a_break_and_only_the_last_ten_stay():
    atlas = atlas_of(HOST)
    for one in (path(), path("a", reached=False), path("abx"), path("abx")):
        known = atlas.add(1, one, well=one.reached)
    assert [change.text for change in known.changes] == ["the route changed at hop 3, from c to x"]
    for routers in ("abc", "abx") * 10:
        known = atlas.add(1, path(routers), well=True)
    assert len(known.changes) == 10


def test_an_untraced_host_is_taken_to_be_behind_its_subnets_routers():
    atlas = atlas_of(HOST, "192.0.2.2", "198.51.100.1")
    atlas.add(1, path(), well=True)
    assert atlas.routes().routers == dict.fromkeys([HOST, "192.0.2.2"], ("a", "b", "c"))


def test_a_host_may_be_behind_any_router_until_a_trace_gets_through():
    atlas = atlas_of(HOST)
    atlas.add(1, path("a", reached=False), well=False)
    assert atlas.routes().may_be_behind(HOST, "x")
    atlas.add(1, path(), well=False)
    assert not atlas.routes().may_be_behind(HOST, "x")


def test_an_incident_takes_only_a_fresh_trace_and_only_what_fits_its_kind():
    def said(kind, latest, address=HOST):
        series = Series(DELAY, "x", "", 1, {}, {"address": address})
        return traced(Member(series, kind, 5, None), Known(latest, path(time=0)))[1:4]

    assert said("lossy", path(added=50, lost=8)) == ("32% loss (8 of 25 probes) begins after a, at hop 2 (b)", 2, "b")
    assert said("slow", path(added=50, lost=8)) == ("50.0 ms added after a, at hop 2 (b)", 2, "b")
    assert said("slow", path(added=50, time=1)) == said("slow", path()) == ("", 0, "")
    assert "the machine itself answers" in said("down", path(), f"tcp://{HOST}:443")[0]

"""Agents whose counters, speeds or answers are not as the MIB has them."""

import math
import random
import re

import pytest

from delaycast.errors import DelaycastError
from delaycast.series import TRAFFIC, Series
from delaycast.sources.counters import mib
from delaycast.sources.interface import Stored
from tests.rig.switch import TOO_BIG, Port

WIDE = tuple(f"{column}." for column in mib.OCTETS[64])


def right(rates, mbps, least):
    return len(rates) >= least and rates == pytest.approx([mbps] * len(rates), rel=0.02)


@pytest.mark.parametrize("value", [0, 123_456_789, 2**64 - 1])
@pytest.mark.parametrize("cache", [0, 7])
def test_stuck_64_bit_counters_give_way_to_32_bit_ones(bench, value, cache):
    stuck = {"wide": lambda _: value, "cache": cache}
    bench.start(bench.switch(Port(b"a", **stuck), Port(b"idle", 0, **stuck), Port(b"sound", 16, cache=cache)))
    bench.run(6)
    assert right(bench.rates("a"), 8, 4)
    assert right(bench.rates("idle"), 0, 4)
    assert right(bench.rates("sound"), 16, 4)
    assert cache or re.search("64-bit counters of a(, idle)? are stuck", bench.check())


def test_stuck_counters_on_a_fast_port_are_followed_through_wraps(bench):
    port = Port(b"a", 300, wide=lambda _: 0, speed=10**9, high_speed=1000)
    bench.start(bench.switch(port), interval=60)
    bench.run(8)
    assert right(bench.rates("a"), 300, 7)


def test_64_bit_counters_that_stop_and_catch_up_give_no_dip_and_no_spike(bench):
    switch = bench.switch(Port(b"a"))
    switch.ports[1].wide = lambda octets: min(octets, 10**9 + 35 * 10**6) if switch.seconds < 85 else octets
    bench.start(switch)
    bench.run(14)
    assert right(bench.rates("a"), 8, 10), bench.rates("a")


@pytest.mark.parametrize("most", [1, 5, 10])
@pytest.mark.parametrize("version", [1, 2])
def test_requests_shrink_until_they_fit_and_stay_so(bench, most, version):
    switch = bench.switch(*(Port(b"p%d" % n, n) for n in range(1, 7)), most=most)
    bench.start(switch, version=version)
    assert bench.measure(2) == {f"p{n}": n for n in range(1, 7)}
    switch.statuses.clear()
    bench.run(2)
    assert TOO_BIG not in switch.statuses
    assert "tooBig" in bench.check()


def test_an_agent_for_which_one_value_is_too_big_is_named(bench):
    bench.start(bench.switch(Port(b"a"), most=0))
    with pytest.raises(DelaycastError, match="tooBig even for a single value"):
        bench.check()


def test_one_value_that_fails_costs_no_other_port_its_counters(bench):
    broken = {f"{mib.HIGH_SPEED}.2", f"{mib.NAME}.2", f"{mib.DISCONTINUITY}.1"}
    ports = [Port(b"p%d" % n, n, descr=b"Port %d" % n) for n in range(1, 5)]
    bench.start(switch := bench.switch(*ports, fails=broken.__contains__))
    assert bench.measure(5) == {"p1": 1, "Port 2": 2, "p3": 3, "p4": 4}
    switch.statuses.clear()
    bench.run(1)
    assert len(switch.statuses) < 20
    assert bench.faults.current() == ()


def test_an_error_for_64_bit_counters_is_a_fault_and_only_a_lasting_one_changes_counters(bench):
    """Its 64-bit counters are made to differ, to show which were used."""
    switch = bench.switch(Port(b"a", wide=lambda octets: 2 * octets), Port(b"b"))
    bench.start(switch)
    assert bench.measure() == {"a": 16, "b": 8}
    switch.fails = lambda oid: oid.startswith(WIDE) and oid.endswith(".1")
    assert bench.measure(2) == {"b": 8}
    assert "64-bit counters of a with an error (genErr" in bench.faults.current()[0]
    assert bench.measure() == {"a": 8, "b": 8}
    with pytest.raises(DelaycastError, match="genErr"):
        bench.check()
    switch.fails = lambda oid: False
    assert bench.measure() == {"a": 16, "b": 8}
    assert bench.faults.current() == ()


def test_errors_at_random_give_right_rates_under_the_same_names(bench):
    chance = random.Random(1).random
    ports = [Port(b"p%d" % n, n, descr=b"Port %d" % n) for n in range(1, 5)]
    bench.start(switch := bench.switch(*ports))
    bench.run(1)
    switch.fails = lambda _: chance() < 0.03
    bench.run(30)
    assert {target for target, _ in bench.stored} == {f"sw/p{n}" for n in range(1, 5)}
    assert all(right(bench.rates(f"p{n}"), n, 20) for n in range(1, 5))


@pytest.mark.parametrize(
    ("speed", "high_speed", "real", "noted"),
    [
        (10**8, 10**8, 1e8, True),
        (10**7, 10**7, 1e7, True),
        (10**9, 10**6, 1e9, True),
        (2**32 - 1, 10**7, 1e10, True),
        (2**32 - 1, 2**32 - 1, math.nan, True),
        (10**10 % 2**32, 10_000, 1e10, False),
        (2**32 - 2, 8000, 8e9, False),
        (2**32 - 1, 800_000, 8e11, False),
        (10**9, 0, 1e9, False),
    ],
)
def test_the_speed_is_found_whatever_unit_it_comes_in(bench, speed, high_speed, real, noted):
    bench.start(bench.switch(Port(b"a", speed=speed, high_speed=high_speed)))
    bench.run(1)
    assert bench.watches[-1].series.speed == pytest.approx(real, nan_ok=True)
    assert ("ifHighSpeed is not in Mbit/s" in bench.check()) == noted


def settings_of(bench):
    newest = {(one.series.target[3:], one.series.direction): one for one in bench.watches}
    return {key: (one.series.speed / 1e6, one.threshold / 1e6) for key, one in newest.items()}


def test_speeds_and_thresholds_follow_the_config_at_once(bench):
    bench.start(switch := bench.switch(Port(b"wan"), Port(b"lan")), threshold="50%")
    bench.run(2)
    assert set(settings_of(bench).values()) == {(100, 50)}
    bench.configure(switch, speed={"w*": {"out": "2Mbit/s"}}, threshold={"*": "50%", "lan": {"in": "7Mbit/s"}})
    expected = {("wan", "in"): (100, 50), ("wan", "out"): (2, 1), ("lan", "in"): (100, 7), ("lan", "out"): (100, 50)}
    assert settings_of(bench) == expected
    bench.run(1)
    assert bench.rates("wan", "out") == pytest.approx([4, 4], rel=0.02), "a rate above the circuit's is no gap"


def test_an_imported_speed_stands_until_another_is_known_and_a_configured_one_goes_with_its_key(bench):
    def store(name, speed):
        for way in TRAFFIC.directions:
            bench.stored[f"sw/{name}", way] = Stored(
                Series(TRAFFIC, f"sw/{name}", way, 10, {}, {"speed_bps": speed}), False
            )

    def speeds():
        return [settings_of(bench)[name, "in"][0] for name in "abc"]

    store("a", 5e7)
    store("c", 1e14)
    switch = bench.switch(*(Port(name, speed=0, high_speed=0) for name in (b"a", b"b", b"c")))
    bench.start(switch, speed={"b": "20M"})
    bench.run(2)
    assert speeds() == pytest.approx([50, 20, math.nan], nan_ok=True)
    store("c", 3e7)
    bench.configure(switch, speed={"b": "20M"})
    assert speeds() == [50, 20, 30]
    bench.start(switch)
    bench.run(1)
    assert speeds() == pytest.approx([50, math.nan, 30], nan_ok=True)


def test_check_tells_of_settings_that_do_nothing(bench):
    bench.start(bench.switch(Port(b"a", speed=0, high_speed=0)), speed={"eth9": "1G"}, threshold="80%")
    said = bench.check()
    assert "speed is given for eth9, and no watched interface has that name" in said
    assert "give speed for a" in said

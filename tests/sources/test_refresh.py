"""Agents that serve their counters from a cache."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rig.bench import open_bench
from tests.rig.switch import Port


def steady(rates, mbps, least):
    return len(rates) >= least and rates == pytest.approx([mbps] * len(rates), rel=0.04)


@pytest.mark.parametrize(
    ("cache", "interval"),
    [(0, 10), (1, 10), (5, 2), (7, 10), (9.7, 10), (10, 10), (10.3, 10), (15, 10), (25, 10), (60, 10), (25, 60)],
)
def test_a_steady_link_reads_steady_and_an_idle_one_zero(bench, cache, interval):
    ports = [Port(name, mbps, cache=cache, phase=0.05) for name, mbps in ((b"a", 8), (b"light", 0.002), (b"idle", 0))]
    bench.start(bench.switch(*ports), interval=interval)
    bench.run(14)
    assert steady(bench.rates("a"), 8, 1 if cache > 30 else 8), bench.rates("a")
    assert steady(bench.rates("a", "out"), 4, 1)
    assert steady(bench.rates("light"), 0.002, 1), bench.rates("light")
    assert steady(bench.rates("idle"), 0, 6)


@settings(max_examples=8)
@given(cache=st.floats(0.5, 45), phase=st.floats(0, 45), interval=st.sampled_from([5, 10, 30, 60]))
def test_any_cache_gives_the_right_rate_or_a_gap(cache, phase, interval):
    with open_bench() as bench:
        bench.start(bench.switch(Port(b"a", cache=cache, phase=phase)), interval=interval)
        bench.run(3 + int(2 * cache / interval))
        assert steady(bench.rates("a"), 8, 1), bench.rates("a")


def test_a_driver_that_is_slower_than_its_agent_says_is_found_out(bench):
    bench.start(bench.switch(Port(b"a", cache=25), states_cache=3))
    bench.run(6)
    bench.samples.clear()
    bench.run(10)
    assert steady(bench.rates("a"), 8, 3)


def test_an_agent_that_states_a_very_slow_cache_is_believed(bench):
    bench.start(bench.switch(Port(b"a", cache=120), states_cache=120), interval=60)
    bench.run(9)
    assert steady(bench.rates("a"), 8, 3)


@pytest.mark.parametrize(("cache", "early"), [(3, 0.1), (25, 0.1), (25, 8)])
def test_one_refresh_out_of_turn_does_not_mislead_for_good(bench, cache, early):
    def refreshed_at(seconds):
        return cache + early if cache + early <= seconds < 2 * cache else seconds // cache * cache

    bench.start(bench.switch(Port(b"a", active=refreshed_at)))
    bench.run(12)
    bench.samples.clear()
    bench.run(8)
    assert steady(bench.rates("a"), 8, 5), bench.rates("a")


def test_a_slow_cache_is_named_in_the_log_and_by_check(bench, caplog):
    bench.start(bench.switch(Port(b"a", cache=25)))
    assert "the counters of a stood still" in bench.check()
    bench.run(8)
    assert caplog.text.count("its counters refresh only about every 25 s") == 1


@pytest.mark.parametrize("count", [3, 12])
def test_ports_that_are_refreshed_in_turn_are_each_timed(bench, count):
    ports = [Port(b"p%d" % n, 8 + n, cache=12, phase=n * 12 / count) for n in range(count)]
    bench.start(bench.switch(*ports), interval=30)
    bench.run(5)
    for n in range(count):
        assert steady(bench.rates(f"p{n}"), 8 + n, 2), (n, bench.rates(f"p{n}"))


@pytest.mark.parametrize(("cache", "interval"), [(25, 10), (7, 10), (25, 60)])
def test_a_cached_port_beside_a_live_one_is_timed_by_itself(bench, cache, interval):
    bench.start(bench.switch(Port(b"live", 50), Port(b"cached", cache=cache, phase=cache - 6)), interval=interval)
    bench.run(10)
    assert steady(bench.rates("live"), 50, 9)
    assert steady(bench.rates("cached"), 8, 2), bench.rates("cached")


def test_many_ports_that_share_a_cache_are_timed_by_a_few(bench):
    switch = bench.switch(*(Port(b"p%d" % n, n, cache=7) for n in range(20)))
    bench.start(switch)
    bench.run(4)
    assert all(steady(bench.rates(f"p{n}"), n, 2) for n in range(20))
    assert len(switch.statuses) < 4 * 200


def test_a_live_agent_is_not_watched_once_it_is_known(bench):
    switch = bench.switch(Port(b"a"), Port(b"idle", 0))
    bench.start(switch)
    bench.run(2)
    began, asked = bench.now, len(switch.statuses)
    bench.run(1)
    assert (bench.now - began, len(switch.statuses) - asked < 10) == (10, True)


@pytest.mark.parametrize("polls", [4, 9])
def test_a_device_that_is_wholly_idle_reads_zero_at_every_poll(bench, polls):
    bench.start(bench.switch(Port(b"a", 0)))
    bench.run(polls)
    bench.source.stop()
    assert steady(bench.rates("a"), 0, polls - 1)


def test_a_run_too_short_to_tell_idle_from_stale_stores_nothing(bench):
    bench.start(bench.switch(Port(b"a", cache=25)))
    bench.run(2)
    bench.source.stop()
    assert bench.rates("a") == []


@pytest.mark.parametrize("cache", [0, 3, 25])
def test_traffic_that_stops_reads_zero_and_its_return_is_no_spike(bench, cache):
    port = Port(b"a", cache=cache, active=lambda seconds: min(seconds, 100) + max(seconds - 223, 0))
    bench.start(bench.switch(port))
    bench.run(32)
    samples = [(time - 1000, mbps) for time, mbps in bench.samples["sw/a", "in"]]
    assert max(bench.rates("a")) < 8.3
    assert steady([mbps for time, mbps in samples if 125 < time < 215], 0, 9)
    assert steady([mbps for time, mbps in samples if time > 265], 8, 2)


def test_lone_bursts_keep_their_volume(bench):
    """A megabyte every 40 s."""
    bench.start(bench.switch(Port(b"a", active=lambda seconds: (seconds + 3) // 40)))
    bench.run(21)
    rates = bench.rates("a")
    assert len(rates) >= 16
    assert sum(rates) / len(rates) == pytest.approx(0.2, rel=0.15)


def test_bursts_on_a_live_agent_are_not_taken_for_a_cache(bench):
    """Ten seconds of traffic in every thirty."""
    bench.start(bench.switch(Port(b"a", active=lambda seconds: seconds // 30 * 10 + min(seconds % 30, 10))))
    bench.run(10)
    assert bench.rates("a") == pytest.approx([8, 0, 0] * 3, abs=0.2)

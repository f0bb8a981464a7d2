import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from delaycast.sources.counters.rates import Count, Counters, Meter, Rate

GAP = math.nan
WRAP = 2**32


def rates(octets, packets=None, span=10, **link):
    """The inward rate after each reading but the first."""
    meter = Meter()
    counts = map(Count, octets, packets or [None] * len(octets))
    readings = [Counters(step * span, 1, count, Count(0, packets and 0), **link) for step, count in enumerate(counts)]
    first, *rest = (meter.update({"a": reading})[0].in_bps for reading in readings)
    assert math.isnan(first)
    return pytest.approx(rest, nan_ok=True)


def test_a_64_bit_wrap_gives_the_rate_and_a_reset_a_gap():
    assert rates([2**64 - 600, 400]) == [800]
    assert rates([9000, 10000, 100, 1100]) == [800, GAP, 800]


def test_a_32_bit_wrap_needs_the_previous_rate_or_the_packets_to_vouch_for_it():
    link = {"bits": 32, "speed_bps": 1e9}
    assert rates([WRAP - 1500, WRAP - 500, 500], **link) == [800, 800]
    assert rates([WRAP - 500, 500], [10, 11], **link) == [800]
    assert rates([WRAP - 10**8, WRAP - 10**8 + 1000, 500, 1500], **link) == [800, GAP, 800]
    assert rates([WRAP - 10**8, 500], [10**6, 1], **link) == [GAP]


def test_a_32_bit_counter_that_wraps_at_every_poll_is_followed():
    octets = [-step * 10**8 % WRAP for step in range(1, 5)]
    bps = (WRAP - 10**8) * 8 / 350
    assert rates(octets, span=350, bits=32, speed_bps=1e8) == [GAP, bps, bps]


@pytest.mark.parametrize("speed", [1e9, math.nan])
def test_unseen_wraps_give_a_gap_unless_the_packets_rule_them_out(speed):
    link = {"span": 60, "bits": 32, "speed_bps": speed}
    assert rates([0, 6000], **link) == [GAP]
    assert rates([0, 6000], [0, 10], **link) == [800]
    assert rates([0, 6000], [0, 3_000_000], **link) == [GAP]
    assert rates([0, 10**9], [0, 10], **link) == [GAP]


def test_a_jump_is_a_gap():
    assert rates([0, 1000, 10**12, 10**12 + 1000], speed_bps=1e9) == [800, GAP, 800]
    assert rates([0, 2**60, 2**61, 2**62]) == [GAP, GAP, GAP]


def test_a_counter_that_reads_zero_once_gives_no_spike():
    assert rates([10**9, 0, 10**9 + 2000, 10**9 + 3000]) == [GAP, GAP, 800]


def test_a_link_that_keeps_outrunning_its_stated_speed_is_believed():
    assert rates([0, 1000, 2000, 2000, 3000], speed_bps=100) == [GAP, 800, 0, 800]


def test_a_link_that_slowed_down_is_held_to_its_earlier_speed():
    meter = Meter()
    meter.update({"a": Counters(0, 1, Count(0), Count(0), 1e9)})
    assert meter.update({"a": Counters(1, 1, Count(10**8), Count(0), 1e7)}) == [Rate("a", 8e8, 0, 1e7)]


@pytest.mark.parametrize("change", [{"identity": 2}, {"bits": 32}, {"seconds": 0}, {"outward": Count(1)}])
def test_readings_that_cannot_be_compared_give_a_gap_both_ways(change):
    meter = Meter()
    meter.update({"a": Counters(0, 1, Count(100), Count(100))})
    (rate,) = meter.update({"a": Counters(1, 1, Count(200), Count(200))._replace(**change)})
    assert rate[1:3] == pytest.approx((GAP, GAP), nan_ok=True)


def test_an_interface_that_was_away_starts_afresh():
    meter = Meter()
    meter.update({"a": Counters(0, 1, Count(0), Count(0))})
    assert meter.update({}) == []
    assert math.isnan(meter.update({"a": Counters(2, 1, Count(9), Count(9))})[0].in_bps)


@given(
    bits=st.sampled_from([32, 64]),
    speed=st.sampled_from([1e7, 1e9, 1e11]),
    span=st.sampled_from([1, 10, 60, 300]),
    start=st.integers(0, 2**64 - 1),
    steps=st.lists(st.tuples(st.floats(0, 1), st.integers(64, 1500)), min_size=1, max_size=20),
)
def test_any_traffic_gives_the_right_rate_or_a_gap(bits, speed, span, start, steps):
    meter, octets, packets = Meter(), start, 0
    for step, (load, frame) in enumerate([(0, 64), *steps]):
        frames = int(load * speed * span / 8 / frame)
        octets, packets = octets + frames * frame, packets + frames
        count = Count(octets % 2**bits, packets if bits == 32 else None)
        (rate,) = meter.update({"a": Counters(step * span, 1, count, count, speed, bits)})
        if step and (speed * span / 8 < 2**bits or not math.isnan(rate.in_bps)):
            assert rate.in_bps == pytest.approx(frames * frame * 8 / span)


@given(st.integers(1, 2**63), st.lists(st.tuples(st.integers(0, 10**6), st.booleans()), min_size=1, max_size=20))
def test_resets_never_give_a_spike(octets, steps):
    meter = Meter()
    for step, (carried, reset) in enumerate([(0, False), *steps]):
        octets = carried + (0 if reset else octets)
        (rate,) = meter.update({"a": Counters(step, 1, Count(octets), Count(0))})
        assert math.isnan(rate.in_bps) or 0 <= rate.in_bps <= carried * 8

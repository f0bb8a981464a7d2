"""The clock and the backlog, on made-up times and samples."""

import time

import numpy as np

from delaycast.arrays import blank
from delaycast.daemon.backlog import MAX_BYTES, Backlog
from delaycast.records import SAMPLE
from delaycast.runtime.clock import Clock


def test_a_millisecond_that_comes_twice_gets_two_stamps_even_across_a_restart():
    offset, moment = [0], np.array([time.time_ns()])
    clock = Clock(lambda: time.time_ns() + offset[0])
    first = clock.stamps(moment)[0]
    offset[0] = -60 * 10**9
    assert clock.steps() == 1
    second, restarted = clock.stamps(moment)[0], Clock(lambda: time.time_ns() - 120 * 10**9)
    restarted.resume(int(second))
    third = restarted.stamps(moment)[0]
    assert len({first, second, third}) == 3
    assert first // 1000 == second // 1000 == third // 1000


def test_the_backlog_of_a_blocked_store_is_bounded_and_counted():
    backlog, block = Backlog(), blank(10_000, SAMPLE)
    for _ in range(300):
        backlog.add("delay", block)
        backlog.give_back(backlog.take(1_000_000))
    assert MAX_BYTES - 3_000_000 < backlog.samples * SAMPLE.itemsize <= MAX_BYTES
    assert backlog.samples + backlog.dropped == 300 * len(block)

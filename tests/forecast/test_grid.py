"""Traffic onto its time grid."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from delaycast.forecast.grid import to_grid
from delaycast.records import SECOND


def test_jittery_stamps_leave_no_gap_and_missed_polls_do():
    rng = np.random.default_rng(0)
    slots = np.flatnonzero(rng.random(500) > 0.05)
    times = ((slots + rng.uniform(-0.2, 0.2, len(slots))) * 10 * SECOND).astype(int)
    assert to_grid(times, np.ones(len(slots)))[1].tolist() == (slots - slots[0]).tolist()


def test_one_very_late_poll_leaves_no_gap():
    assert to_grid(np.array([0, 10, 20, 37, 40, 50, 60]), np.ones(7))[1].tolist() == list(range(7))


def test_an_extra_poll_does_not_hide_a_gap_elsewhere():
    assert to_grid(np.array([0, 10, 11, 20, 30, 60, 70]), np.ones(7))[1].tolist() == [0, 1, 2, 3, 4, 7, 8]


@settings(derandomize=True)
@given(st.lists(st.integers(0, 3) | st.integers(0, 10**15), max_size=200))
def test_every_sample_keeps_a_slot_in_a_grid_of_bounded_size(steps):
    values = np.arange(len(steps), dtype=float)
    grid, index = to_grid(np.cumsum(steps, dtype=np.int64), values)
    assert grid[index].tolist() == grid[~np.isnan(grid)].tolist() == values.tolist()
    assert len(grid) < 20_000

"""The spread of single replies in a coming hour."""

import numpy as np
import pytest

from delaycast.forecast.replies import Excesses, Replies
from delaycast.records import BAND

NONE = Excesses(*np.zeros((3, 0), int))
MONDAY = 4 * 24


def expected(bands, hours, past=NONE, levels=(), slowest=1e4, p95=np.nan):
    bands = np.array(bands, BAND)
    return Replies.expected(bands, np.full(len(bands), p95), np.array(hours), past, np.array(levels), slowest)


def three_weeks(extra):
    """A reply a minute, with `extra(hours, minutes)` added to its excess."""
    hours, minutes = np.divmod(np.arange(MONDAY * 60, (MONDAY + 21 * 24) * 60), 60)
    values = np.random.default_rng(0).gamma(2, 0.5, len(hours)) - 0.8 + extra(hours, minutes)
    return Excesses(np.ones(len(hours), int), hours, values)


@pytest.mark.parametrize("seed", range(10))
def test_quantiles_rise_and_agree_with_chances(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(0, 2000)) * (seed > 0)
    bands = [(x, x * rng.uniform(0, 1), x * rng.uniform(1.01, 3)) for x in rng.lognormal(3, 1, 24)]
    past = Excesses(rng.integers(1, 9, size), rng.integers(0, 336, size), rng.lognormal(0, 2, size))
    replies = expected(bands, range(336, 360), past, rng.lognormal(3, 1, 30 * seed), p95=40)
    levels = 0.5, 0.9, 0.99, 0.999
    bounds = np.array([replies.quantile(level) for level in levels])
    assert (np.diff(bounds, axis=0) >= 0).all()
    assert (bounds[2] >= 40 - 1e-3).all(), "the 99% bound is never below the p95"
    for level, bound in zip(levels, bounds, strict=True):
        assert (replies.chance_above(bound * 1.001) <= 1 - level).all()
        assert (replies.chance_above(bound * 0.999) >= 1 - level).all()


def test_with_nothing_to_go_by_it_is_the_medians_own_interval():
    replies = expected([(20, 18, 30)], [0])
    assert [replies.quantile(0.5)[0], replies.quantile(0.95)[0]] == pytest.approx([20, 30], rel=0.02)
    assert replies.chance_above(18) == pytest.approx(0.95, rel=0.01)


@pytest.mark.parametrize(
    ("extra", "slow", "quiet"),
    [
        (lambda hours, minutes: 500 * ((hours % 24 == 2) & (minutes < 2)), 2, 3),
        (lambda hours, minutes: 500 * (((hours - MONDAY) % 168 >= 120) & (hours % 24 == 20) & (minutes < 9)), 140, 20),
    ],
    ids=["a nightly job", "weekend evenings"],
)
def test_a_recurring_tail_belongs_to_its_own_hours(extra, slow, quiet):
    hours = MONDAY + 21 * 24 + np.array([slow, quiet])
    bounds = expected([(20, 19.8, 20.2)] * 2, hours, three_weeks(extra)).quantile(0.99)
    assert bounds == pytest.approx([520, 23], rel=0.05)


def test_an_interval_that_holds_one_past_incident_makes_it_neither_likely_nor_worse():
    replies = expected([(20, 19.8, 900)], [600], three_weeks(lambda *_: 0), [20] * 330 + [920] * 6, slowest=925)
    assert replies.chance_above(100) < 0.06
    assert replies.quantile(0.999) < 1150

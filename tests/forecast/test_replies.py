"""The spread of single replies in a coming hour."""

import numpy as np
import pytest

from delaycast.forecast.replies import Excesses, Replies
from delaycast.records import BAND


@pytest.mark.parametrize("seed", range(10))
def test_quantiles_rise_and_agree_with_chances(seed):
    rng = np.random.default_rng(seed)
    centre, size = rng.lognormal(3, 2, 24), int(rng.integers(0, 2000)) * (seed > 0)
    medians = np.array(
        list(zip(centre, centre * rng.uniform(0, 1, 24), centre * rng.uniform(1.01, 3, 24), strict=True)), BAND
    )
    past = Excesses(rng.integers(1, 9, size), rng.integers(0, 336, size), rng.lognormal(0, 2, size))
    replies = Replies.expected(medians, np.arange(336, 360), past, daily=bool(seed % 2))
    levels = 0.5, 0.9, 0.99, 0.999
    bounds = np.array([replies.quantile(level) for level in levels])
    assert (np.diff(bounds, axis=0) > 0).all()
    for level, bound in zip(levels, bounds, strict=True):
        assert replies.chance_above(bound) == pytest.approx(1 - level, rel=0.01)


def test_with_no_replies_to_go_by_it_is_the_medians_own_interval():
    medians, nothing = np.array([(20, 18, 30)], BAND), Excesses(*np.zeros((3, 0), int))
    replies = Replies.expected(medians, np.array([0]), nothing, daily=True)
    assert [replies.quantile(0.5)[0], replies.quantile(0.95)[0]] == pytest.approx([20, 30], rel=1e-3)
    assert replies.chance_above(18) == pytest.approx(0.95, rel=1e-3)

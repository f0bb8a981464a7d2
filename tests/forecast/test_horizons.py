"""Forecasts beyond the next sample."""

import numpy as np
import pytest

from benchmarks.horizons import STEPS, measure, outlooks


@pytest.fixture(scope="module")
def tables():
    """For a few kinds of series, the benchmark's table averaged over three of each."""
    rng, at = np.random.default_rng(0), np.arange(3000)
    makers = {
        "noise": lambda: 20 + rng.gamma(2, 1, len(at)),
        "walk": lambda: 500 + rng.normal(0, 1, len(at)).cumsum(),
        "cycle": lambda: 100 + 50 * np.sin(2 * np.pi * at / 144) + rng.normal(0, 1, len(at)),
    }
    series = [make() for make in makers.values() for _ in range(3)]
    measured = np.array([measure(*pair) for pair in zip(series, outlooks(series, "traffic"), strict=True)])
    return dict(zip(makers, measured.reshape(len(makers), 3, len(STEPS), -1).mean(axis=1), strict=True))


def test_on_noise_every_horizon_matches_the_best_median_and_covers(tables):
    own, _, long_median, coverage = tables["noise"].T
    assert (own < 1.02 * long_median).all()
    assert coverage[:-1] == pytest.approx(0.9, abs=0.02)
    assert 0.9 < coverage[-1] < 0.96  # the longest has a margin for its few stretches


def test_on_a_random_walk_the_near_horizons_match_naive_and_cover(tables):
    own, *_, coverage = tables["walk"][: STEPS.index(30) + 1].T
    assert (own < 1.08).all()
    assert coverage == pytest.approx(0.9, abs=0.04)


def test_a_cycle_is_seen_far_ahead(tables):
    assert (tables["cycle"][[STEPS.index(10), STEPS.index(100)], 0] < 0.5).all()

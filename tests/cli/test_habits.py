"""Telling on which days and at which hours a path keeps being slow or lossy."""

import numpy as np
import pytest

from delaycast.arrays import blank
from delaycast.query.habits import habits
from delaycast.store.overview import OVERVIEW

HOURS = np.arange(4 * 24, 25 * 24)
"""Three weeks from a Monday."""
DAYS, EVENING = np.arange(len(HOURS)) // 24, np.isin(HOURS % 24, [19, 20, 21, 22])


def found(slow=0, lossy=0, seed=0):
    past, rng = blank(len(HOURS), OVERVIEW), np.random.default_rng(seed)
    medians = rng.lognormal(3, 0.03, len(HOURS)) + 40 * slow
    past["p95"], past["loss"] = (
        medians + rng.gamma(2, 1, len(HOURS)),
        rng.binomial(60, 0.002 + 0.1 * lossy, len(HOURS)) / 60,
    )
    return habits(past, medians, HOURS)


@pytest.mark.parametrize(
    ("on", "days"),
    [
        (DAYS >= 0, "every day"),
        (DAYS % 7 < 5, "working days"),
        (DAYS % 7 >= 5, "weekends"),
        (DAYS >= 18, "lately"),
        (DAYS < 17, "no longer"),
        (DAYS % 2 == 1, "some days"),
    ],
)
def test_the_days_and_hours_of_a_habit_are_named(on, days):
    (habit,) = found(slow=on & EVENING)
    assert (habit.what, habit.days, habit.hours.nonzero()[0].tolist()) == ("slow", days, [19, 20, 21, 22])


def test_loss_alone_is_a_habit():
    assert [(habit.what, habit.days) for habit in found(lossy=EVENING)] == [("lossy", "every day")]


def test_steps_incidents_and_flipping_routes_are_seldom_taken_for_habits():
    def paths(rng):
        yield np.arange(len(HOURS)) > rng.integers(len(HOURS))
        yield np.abs(np.arange(len(HOURS)) - rng.integers(len(HOURS))) < 4
        yield (rng.random(len(HOURS)) < 0.2).cumsum() % 2

    mistaken = [bool(found(slow, slow, seed)) for seed in range(40) for slow in paths(np.random.default_rng(seed))]
    assert np.mean(mistaken) <= 0.025

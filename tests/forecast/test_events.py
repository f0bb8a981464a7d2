"""Events: raised for real changes, ended again, and absent from steady series."""

import numpy as np
import pytest

from benchmarks.events import STEADY, watch
from delaycast.forecast.api import Forecaster
from delaycast.records import EVENTS

pytestmark = pytest.mark.filterwarnings("error")


def noise(count, level=40.0, spread=1.0, seed=0):
    return np.random.default_rng(seed).normal(level, spread, count)


def events(values, history=None, kind="delay", threshold=None, horizon=1):
    """The events of `values` as (samples taken, name), after a steady history."""
    forecaster = Forecaster(kind)
    for value in noise(200, seed=9) if history is None else history:
        forecaster.update(value)
    forecaster.set_threshold(threshold, horizon)
    return [(at, event.name) for at, value in enumerate(values, start=1) for event in forecaster.update(value)]


def only(found, *names):
    return [(at, name) for at, name in found if name in names]


@pytest.mark.parametrize("spike", [0, 5000, np.nan])
def test_one_spike_is_no_event(spike):
    assert events([spike, *noise(80)], threshold=50, horizon=30) == []


def test_microseconds_of_delay_are_no_event():
    assert events(noise(80, 0.05, 0.001), history=noise(200, 0.01, 0.001)) == []


@pytest.mark.parametrize("level", [0, 7, 1e12, np.nan])
def test_flat_traffic_raises_nothing(level):
    assert events(np.full(150, level), history=[], kind="traffic") == []


def test_steady_series_raise_under_one_event_in_10_000_samples():
    rng = np.random.default_rng(1)
    samples = np.concatenate([make(rng, (1200, 8)) for _, make in STEADY.values()], axis=1)
    assert len(watch("delay", samples)) < samples.size / 10_000


def test_down_after_five_losses_and_up_at_the_first_reply():
    outage = [np.nan] * 100 + [40.0] * 100
    assert events(outage * 2) == [(5, "down"), (101, "up"), (206, "down"), (301, "up")]


def test_a_host_that_never_answered_is_down():
    assert events([np.nan] * 50, history=[]) == [(5, "down")]


def test_a_lossy_host_needs_a_longer_silence():
    lossy = np.where(np.arange(300) % 3, 40.0, np.nan)
    ((at, name),) = events([np.nan] * 40, history=lossy)
    assert name == "down"
    assert 10 < at <= 30


@pytest.mark.parametrize("level", [30, 45, 4000])
def test_a_shift_is_reported_once_within_ten_samples_and_leaves_nothing_standing(level):
    found = events(noise(300, level))
    ((at, _),) = only(found, "shift")
    assert at <= 10
    assert [name for _, name in only(found, "departure", "return")] in ([], ["departure", "return"])


def test_a_shift_says_from_what_to_what():
    forecaster = Forecaster()
    forecaster.extend(noise(500))
    (shift,) = [event for value in noise(20, 60) for event in forecaster.update(value) if event.name == "shift"]
    assert (shift.reference, shift.value) == pytest.approx((40, 60), abs=1.5)


def test_an_idle_link_that_wakes_is_one_shift():
    found = events(noise(900, 1e8, 1e7), history=np.zeros(100), kind="traffic")
    assert [name for _, name in found] == ["departure", "shift", "return"]
    assert found[-1][0] < 100


def test_a_storm_departs_and_returns():
    (began, first), (ended, second) = events([*np.tile([20.0, 60.0], 15), *noise(60)])
    assert (first, second) == ("departure", "return")
    assert began <= 10
    assert 30 < ended <= 45


def test_a_lasting_storm_becomes_the_norm():
    found = only(events(np.abs(noise(900, spread=15))), "departure", "return")
    assert (found[0][1], found[-1][1]) == ("departure", "return")
    assert found[-1][0] < 400


def test_a_threshold_is_crossed_once_and_cleared_once():
    values = [*noise(40, 55), *noise(100, 50, 0.3), *noise(40)]
    (began, first), (ended, second) = only(events(values, threshold=50), "threshold", "clear")
    assert (first, second) == ("threshold", "clear")
    assert began <= 10
    assert 140 < ended <= 150


def test_a_climb_is_reported_before_it_crosses():
    ramp = 1e6 * (100 + np.arange(400.0)) + noise(400, 0, 1e5)
    found = events(ramp[300:], history=ramp[:300], kind="traffic", threshold=450e6, horizon=30)
    ((at, _),) = only(found, "threshold")
    assert at < 48


def test_removing_a_threshold_clears_it():
    forecaster = Forecaster()
    forecaster.set_threshold(10)
    assert [event.name for value in noise(5) for event in forecaster.update(value)] == ["threshold"]
    forecaster.set_threshold(None)
    assert [event.name for event in forecaster.update(40)] == [EVENTS[-1]]

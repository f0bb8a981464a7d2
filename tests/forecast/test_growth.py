"""Growth in weekly peaks, and the regressions beneath it."""

import numpy as np
import pytest

from delaycast.forecast import peaks, regressions
from delaycast.forecast.growth import YEAR, project
from delaycast.forecast.regressions import Noise

pytestmark = pytest.mark.filterwarnings("error")
LINKS = 100


def years(weeks):
    return (np.arange(weeks) + 0.5 - weeks) / YEAR


def noisy(curve, sigma=0.03):
    return curve * np.exp(np.random.default_rng(len(curve)).normal(0, sigma, (LINKS, len(curve))))


def projected(weekly, limit=1.5):
    return project(weekly, np.zeros(len(weekly)), np.full(len(weekly), limit))


def held(found, weeks):
    return ((found.earliest <= weeks) & (weeks <= found.latest)).mean()


def between(first, last, factor, weeks=52):
    return np.where((first <= np.arange(weeks)) & (np.arange(weeks) < last), factor, 1.0)


DISTURBED = {
    "steady": np.ones(52),
    "a step up": between(0, 30, 0.6),
    "a step down": between(0, 20, 1.8),
    "a step a fortnight ago": between(0, 50, 0.6),
    "two steps": between(0, 15, 0.7) * between(0, 35, 0.7),
    "spikes": between(7, 8, 3) * between(40, 41, 2) * between(51, 52, 1.3),
    "a summer's dip": between(25, 34, 0.6),
    "a holiday just now": between(50, 52, 0.5),
    "a gap": between(15, 30, np.nan),
    "an outage": between(15, 19, 0),
}


@pytest.mark.parametrize("kind", DISTURBED)
def test_a_disturbance_is_no_trend_and_hides_none(kind):
    assert (projected(noisy(DISTURBED[kind])).trend != 0).mean() <= 0.04
    found = projected(noisy(DISTURBED[kind] * 1.5 ** years(52)))
    assert (found.trend == 1).mean() >= 0.9
    assert held(found, YEAR) >= 0.88
    assert np.median(found.expected) == pytest.approx(YEAR, rel=0.2)
    assert np.median(found.rate) == pytest.approx(0.5, abs=0.05)
    assert np.median(found.level) == pytest.approx(1, abs=0.03)


def test_a_step_within_a_long_gap_is_seldom_a_trend():
    """Only the eight weeks before the gap can tell it from growth."""
    assert (projected(noisy(between(0, 8, 0.6) * between(8, 50, np.nan), 0.02)).trend != 0).mean() <= 0.2


def test_a_step_is_dated():
    assert np.median(projected(noisy(DISTURBED["a step up"])).stepped) == 22
    assert np.isnan(projected(noisy(DISTURBED["steady"])).stepped).all()


def test_the_range_allows_for_a_step_in_the_last_week():
    assert held(projected(noisy(between(0, 51, 0.75) * 1.5 ** years(52))), YEAR) >= 0.6


def test_linear_growth_is_not_compounded():
    found = projected(noisy(1 + 0.3 * years(104)), limit=1.6)
    assert np.median(found.expected) == pytest.approx(2 * YEAR, rel=0.05)


def test_growth_that_has_stopped_gives_no_trend():
    assert (projected(noisy(1.5 ** np.minimum(years(104) + 0.8, 0))).trend == 1).mean() <= 0.05


def test_a_random_walk_is_seldom_a_trend():
    walk = np.exp(np.random.default_rng(0).normal(0, 0.03, (LINKS, 52)).cumsum(axis=1))
    assert (projected(noisy(np.ones(52)) * walk).trend == 1).mean() <= 0.15


def test_a_busy_season_is_no_trend_but_brings_the_earliest_date_forward():
    season = np.exp(0.15 * np.sin(2 * np.pi * years(130)))
    assert not projected(noisy(season)).trend.any()
    found = projected(noisy(season * 1.2 ** years(130)), limit=1.2)
    assert np.median(found.expected) == pytest.approx(YEAR, rel=0.15)
    assert 6 <= np.median(found.earliest) <= 13


def test_shrinking_never_fills():
    found = projected(noisy(0.7 ** years(52)))
    assert (found.trend == -1).mean() >= 0.9
    assert np.isinf(found.expected).all()


def test_odd_series_get_ordered_answers_that_owe_nothing_to_their_company():
    rng = np.random.default_rng(1)
    weekly = np.exp(rng.standard_t(2, (60, 70)).clip(-9, 9) * rng.choice([0, 0.01, 2], (60, 1)) + 3 * years(70))
    weekly[:5] = 7
    weekly[rng.random(weekly.shape) < rng.random((60, 1))] = np.nan
    weekly[np.arange(70) < rng.integers(0, 50, (60, 1))] = np.nan
    in_service = weekly > np.nan_to_num(peaks.medians(weekly[:, -5:]))[:, None] / 10
    found, enough = projected(weekly, 10), in_service.sum(axis=1) >= 8
    assert (np.isfinite(found.level) == enough).all()
    assert ((found.earliest <= found.expected) & (found.expected <= found.latest))[enough].all()
    for row in range(0, 60, 4):
        assert np.ravel(projected(weekly[[row]], 10)) == pytest.approx(np.array(found)[:, row], rel=1e-4, nan_ok=True)


def test_the_filter_agrees_with_generalised_least_squares():
    rng = np.random.default_rng(0)
    values, known, times = rng.normal(size=30), rng.random(30) < 0.7, np.arange(30.0)
    fits = Noise(known[None]).regress(values[None], [np.ones(30), times], 0, slopes=[1], scan=True)
    columns, steps = np.column_stack([np.ones(30), times, values])[known], np.tri(30)[known]
    for place, (phi, wander, _) in enumerate(regressions._NOISES):
        precision = np.linalg.inv(np.eye(known.sum()) + wander * phi ** np.abs(times[known] - times[known, None]))
        gram = columns.T @ precision @ columns
        assert fits.gram[:3, :3, 0, place, 0] == pytest.approx(gram)
        assert fits.steps[:3, :, 0, place, 0] == pytest.approx(columns.T @ precision @ steps)
        assert fits.steps[-1, :, 0, place, 0] == pytest.approx(np.diag(steps.T @ precision @ steps))
        slope = np.linalg.solve(gram[:2, :2], gram[:2, 2])[1]
        assert fits.given(2).gram[0, -1, 0, place, 0] == pytest.approx(slope)


def weekly(days):
    return peaks.weekly(days.reshape(len(days), -1), np.ones((len(days), days[0].size), bool))


def test_a_typical_week_is_steadier_than_its_highest_day_but_as_high():
    rng = np.random.default_rng(0)
    days = np.exp(rng.normal(0, 0.1, (LINKS, 52, 7))) * np.where(rng.random((LINKS, 52, 7)) < 0.03, 3, 1)
    weeks = weekly(days)
    assert np.log(weeks.typical).std(axis=1).mean() < 0.2 * np.log(weeks.highest).std(axis=1).mean()
    assert np.median(weeks.typical) == pytest.approx(np.median(weeks.highest), rel=0.02)


def test_only_the_days_that_set_the_peak_count():
    days = np.exp(np.random.default_rng(0).normal(0, 0.02, (1, 52, 7))) * 2 ** years(52)[:, None]
    days[0, :, 3] = 3
    assert weekly(days).typical == pytest.approx(3)


def test_a_week_with_only_its_weekend_is_unknown():
    days = np.tile([5.0, 5, 5, 5, 5, 1, 1], (1, 10, 1))
    days[0, 4, :5] = np.nan
    assert np.isnan(weekly(days).highest[0]).tolist() == [week == 4 for week in range(10)]

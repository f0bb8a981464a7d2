import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delaycast.records import DAY, HOUR, SECOND
from delaycast.series import DELAY, TRAFFIC
from delaycast.store import histograms, rollups
from delaycast.store.database import Database
from delaycast.store.history import History
from tests.store.samples import START, compact, enforce, hosts, made, record


def test_a_roll_up_sums_losses_extremes_and_errors_across_batches(db):
    series = hosts(db)
    for seconds, values in (([0, 1], [np.nan, np.nan]), ([2, 3], [10, 20]), ([4], [4])):
        record(db, made(series, seconds, values))
        compact(db)
    compact(db, 7200)
    (totals,) = History(db, DELAY).rollups(series[0].id).totals.tolist()
    assert totals == (START, series[0].id, 3600, 5, 2, 0, 34, 4, 20, 3, 1, 1 + 11 + 5, 2 + 12 + 4, 0, 5, 0, 0)


@settings(max_examples=40)
@given(st.lists(st.text(".xxx", min_size=1, max_size=12), min_size=1, max_size=6))
def test_an_outage_counts_once_wherever_batches_and_hours_cut_it(tmp_path_factory, stretches):
    with Database(tmp_path_factory.mktemp("store"), write=True) as db:
        series, second = hosts(db, 2), 0
        for stretch in stretches:
            compact(db, second)
            seconds = range(second, second := second + 600 * len(stretch), 600)
            record(db, made(series, seconds, [np.nan if mark == "x" else 1 for mark in stretch]))
        totals = History(db, DELAY).rollups(series[1].id).totals
    assert totals["outages"].sum() == len(re.findall("x{5,}", "".join(stretches)))
    assert totals["lost"].sum() == "".join(stretches).count("x")


@given(st.lists(st.dictionaries(st.integers(0, 8191), st.integers(1, 2**40), max_size=6), max_size=5))
def test_histograms_come_back_exactly_together_or_apart(given):
    filled = [(owner, *entry) for owner, bins in enumerate(given) for entry in sorted(bins.items())]
    data, ends = histograms.encode(histograms.Histograms(*np.array(filled, np.int64).reshape(-1, 3).T), len(given))
    assert list(zip(*histograms.decode(data, len(given)), strict=True)) == filled
    for bins, start, stop in zip(given, [0, *ends], ends, strict=False):
        assert dict(zip(*histograms.decode(data[start:stop], 1)[1:], strict=True)) == bins


@pytest.mark.parametrize("seed", range(3))
def test_any_percentile_of_any_range_is_within_half_a_percent_after_the_samples_and_hours_have_gone(db, seed):
    rng, series, seconds = np.random.default_rng(seed), hosts(db), np.arange(0, 3 * 86400, 20)
    values = (rng.lognormal(seed * 3 - 2, 1, len(seconds)) * (1 + seconds // 3600 % 24)).astype(np.float32)
    for part in np.array_split(np.arange(len(seconds)), 17):
        record(db, made(series, seconds[part], values[part]))
        compact(db, int(seconds[part[-1]]))
    hours = History(db, DELAY).rollups(series[0].id, START + 5 * HOUR, START + 9 * HOUR)
    assert hours.totals["time"].tolist() == [START + hour * HOUR for hour in range(5, 10)]
    enforce(db, 3650 * 86400)
    past = History(db, DELAY)
    days = past.rollups(series[0].id, period=DAY)
    assert (len(past.samples(series[0].id)), len(days.totals)) == (0, 3)
    assert len(past.rollups(series[0].id).totals) <= 1, "only the hour that never closed"
    for found, expected in (
        (hours, values.reshape(-1, 180)[5:10]),
        (days, values.reshape(3, -1)),
        (rollups.merge([days], 3650 * DAY), values[None]),
    ):
        for share in (0.01, 0.5, 0.95, 0.999):
            exact = np.quantile(expected, share, axis=1, method="inverted_cdf")
            assert found.quantiles(share) == pytest.approx(exact, rel=0.005)
        assert (found.totals["minimum"] == expected.min(axis=1)).all()
        assert (found.totals["maximum"] == expected.max(axis=1)).all()


def test_the_percentiles_of_traffic_are_of_five_minute_means_and_its_extremes_of_samples(db):
    series, seconds = hosts(db, metric=TRAFFIC), np.arange(0, 7200, 10)
    values = np.random.default_rng(0).exponential(1e8, len(seconds)).astype(np.float32)
    values[:30] = 0
    for part in np.array_split(np.arange(len(seconds)), 11):
        compact(db, int(seconds[part[0]]))
        record(db, made(series, seconds[part], values[part]), "traffic")
    hours, means = History(db, TRAFFIC).rollups(series[0].id), values.reshape(2, 12, 30).mean(axis=2)
    for share in (0.05, 0.5, 0.95):
        assert hours.quantiles(share) == pytest.approx(
            np.quantile(means, share, axis=1, method="inverted_cdf"), rel=0.005
        )
    assert hours.totals["maximum"].tolist() == values.reshape(2, -1).max(axis=1).tolist()


def test_a_damaged_histogram_costs_only_its_own_percentiles(db):
    series = hosts(db)
    record(db, made(series, range(0, 3 * 3600, 60)))
    compact(db, 86400)
    db.rows("UPDATE rollups SET histogram = x'81' WHERE time = ?", START + 3600 * SECOND)
    hours = History(db, DELAY).rollups(series[0].id)
    assert (np.isnan(hours.quantiles(0.5)).tolist(), hours.totals["sent"].tolist()) == ([False, True, False], [60] * 3)

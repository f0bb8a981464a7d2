import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delaycast import periods
from delaycast.query.chart import chart, sparklines
from delaycast.records import DAY, HOUR, SECOND
from delaycast.series import DELAY, TRAFFIC
from delaycast.store import catalog, chunks, coarse, journal, rollup_tables, rollups, tail
from delaycast.store.database import Database
from delaycast.store.history import History
from tests.query.test_figures import PAST, at, between, compact, measure
from tests.store.samples import hosts, made, record


@pytest.fixture
def db(tmp_path):
    with Database(tmp_path, write=True) as opened:
        yield opened


def drawn(db, series, since, until, count=600):
    points = chart(db, series, at(since), at(until), count).points
    assert (points["time"] < points["end"]).all()
    assert (points["end"][:-1] == points["time"][1:]).all()
    return points


def gaps(points):
    empty = points[(points["sent"] == 0) & (points["resolution"] == 0)]
    return [((start - at(0)) / SECOND, (end - at(0)) / SECOND) for start, end in empty[["time", "end"]].tolist()]


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """Three days at 10 s with one spike, one outage and two hours unmeasured. The last samples are not compacted."""
    seconds = np.setdiff1d(np.arange(0, 3 * 86400, 10), np.arange(36_000, 43_200))
    values = np.random.default_rng(0).gamma(9, size=len(seconds)).round(3)
    values[9000], values[20_000:20_006] = 900, np.nan
    with Database(tmp_path_factory.mktemp("days"), write=True) as db:
        (series,) = hosts(db, interval=10)
        measure(db, series, seconds, values, batch=20_000)
        yield db, series, at(seconds), values


@settings(max_examples=60)
@given(st.integers(-86400, 3 * 86400), st.floats(1.8, 7.5), st.integers(10, 2000))
def test_each_point_of_any_range_is_what_its_samples_give(days, since, power, count):
    db, series, times, values = days
    until = since + round(10**power)
    points = drawn(db, series, since, until, count)
    assert (points["sent"] > 0).sum() <= count + 3
    inside = (at(since) <= times) & (times <= at(until))
    assert points["sent"].sum() >= inside.sum()
    for point in points[:: max(len(points) // 25, 1)]:
        own = values[(point["time"] <= times) & (times < point["end"])]
        assert point["sent"] == len(own)
        if len(replies := own[~np.isnan(own)]):
            exact = replies.min(), replies.max(), replies.mean(), np.isnan(own).mean()
            assert point[["min", "max", "mean", "loss"]].tolist() == pytest.approx(exact, rel=1e-6)
            expected = np.quantile(replies, [0.05, 0.25, 0.5, 0.75, 0.95], method="inverted_cdf")
            assert point[["p5", "p25", "median", "p75", "p95"]].tolist() == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize("length", [3, 30, 400])
@pytest.mark.parametrize("count", [10, 600, 2000])
def test_no_spike_outage_or_newest_sample_vanishes_when_zoomed_out(days, length, count):
    db, series, times, _ = days
    points = drawn(db, series, (3 - length) * 86400, 3 * 86400, count)
    assert (np.nanmax(points["max"]), np.nansum(points["outages"])) == (900, 1)
    assert (points["sent"].sum(), np.nansum(points["sent"] * points["loss"])) == pytest.approx((len(times), 6))


def test_a_gap_is_one_empty_point_and_an_outage_is_loss(days):
    db, series, times, _ = days
    assert gaps(drawn(db, series, 0, 86400)) == gaps(drawn(db, series, 0, 20 * 86400)) == [(36_000, 43_200)]
    start = (times[20_000] - at(0)) // SECOND
    points = drawn(db, series, start - 10, start + 60)
    assert points["loss"].tolist() == [0, *[1] * 6, 0]
    assert np.isnan(points["median"]).sum() == 6


@pytest.mark.parametrize(("length", "count"), [(1, 10), (4, 10), (400, 400)])
def test_a_gap_shorter_than_a_point_is_told_by_that_point(db, length, count):
    (series,) = hosts(db, interval=60)
    measure(db, series, np.setdiff1d(np.arange(30, 3 * 86400, 60), np.arange(100_000, 101_800)), 5, batch=10**6)
    points = drawn(db, series, 86400 - length * 43200, 86400 + length * 43200, count)
    assert (gaps(points), points["unmeasured"].sum()) == ([], 1800)


def test_samples_take_over_from_imported_means_without_a_gap_or_a_dip(db):
    (series,) = hosts(db, interval=300, metric=TRAFFIC)
    seconds = np.arange(86400 + 21 * 3600 + 3300, 3 * 86400, 300)
    means = periods.of_means(at(0) + np.arange(144) * HOUR // 2, 1800, np.full(144, 8e6))
    coarse.add(db, series.id, periods.beyond(means, at(seconds)))
    measure(db, series, seconds, 2e6, batch=10**6)
    for count in (2000, 72, 3):
        points = drawn(db, series, 0, 3 * 86400 - 1, count)
        assert (gaps(points), np.nansum(points["unmeasured"])) == ([], 0)
    assert points["mean"][1] == pytest.approx((8e6 * 78900 + 2e6 * 7500) / 86400)
    found = between(db, series, 0, 3 * 86400)
    assert (found.unmeasured, found.volume_bytes) == (0, pytest.approx(1e6 * seconds[0] + 2.5e5 * 300 * len(seconds)))
    assert found.approximate == pytest.approx((8e6, 3600, 3 * 86400), rel=0.01)


def test_samples_further_apart_than_todays_interval_are_no_gaps(db):
    (series,) = hosts(db)
    measure(db, series, [*range(0, 3000, 300), *range(3000, 3030), *range(3060, 3090)], 5)
    assert gaps(drawn(db, series, 0, 3100, 2000)) == [(3030, 3060)]


def test_where_samples_have_expired_their_hours_and_days_stand_in(db):
    (series,) = hosts(db, interval=10)
    values = np.full(1080, 5.0)
    values[[100, 400, 730]], values[410] = (700, 700, 600), np.nan
    measure(db, series, np.arange(0, 10_800, 10), values)
    compact(db, 20_000)
    for batch in chunks.batches(db, "AND last < ?", at(5400)):
        chunks.drop_batch(db, batch.id)
    points = drawn(db, series, 0, 10_800)
    assert points[["end", "max", "sent"]][:2].tolist() == [(at(3600), 700, 360), (at(5400), 700, 180)]
    assert (points["loss"][1], points["sent"].sum()) == (1 / 180, 1080)
    assert set(points["max"][2:]) == {5, 600}
    chunks.drop_batch(db, chunks.batches(db, "AND first = ?", at(5400))[0].id)
    chunks.drop_batch(db, chunks.batches(db, "AND first = ?", at(7200))[0].id)
    points = drawn(db, series, 0, 10_800, 6)
    assert (points["max"].tolist(), points["sent"].sum()) == ([700, 700, 5, 600, 5], 1080)

    for batch in chunks.batches(db):
        chunks.drop_batch(db, batch.id)
    rollup_tables.expire_hours(db, 10**9)
    for until in (60, 10 * 86400, 400 * 86400):
        assert drawn(db, series, 0, until)[["time", "end", "max", "sent"]].tolist() == [(at(0), at(86400), 700, 1080)]


def test_imported_means_are_marked_and_keep_their_highest(db):
    (series,) = hosts(db, interval=60)
    means = np.full(96, 20.0)
    means[30] = 500
    coarse.add(db, series.id, periods.of_means(at(0) + np.arange(96) * HOUR // 2, 1800, means))
    measure(db, series, np.arange(2 * 86400 - 3600, 2 * 86400 + 3600, 60), 7)
    points = drawn(db, series, 0, 3 * 86400)
    imported = points[points["resolution"] > 0]
    assert (set(imported["resolution"]), set(imported["sent"])) == ({1800}, {0})
    assert np.isnan(imported["p95"]).all()
    assert (imported["end"][-1], points["sent"].sum(), gaps(points)) == (at(2 * 86400 - 3600), 120, [])
    far = drawn(db, series, -398 * 86400, 2 * 86400)
    assert far[["mean", "max"]][0].tolist() == (30, 500)
    assert History(db, DELAY).extent(series.id) == (at(0), at(2 * 86400 + 3540))


def test_rounds_of_pings_keep_their_smoke_and_loss_when_zoomed_in(db):
    (series,) = hosts(db, interval=300)
    medians = made([series], PAST + np.arange(0, 3600, 300), [np.nan, *[20.0] * 11])
    replies = np.tile([*np.linspace(11, 29, 18), np.nan, np.nan], (12, 1))
    batch = chunks.begin_batch(db, 0, 0)
    chunks.add(db, batch, medians)
    chunks.publish(db, batch)
    with db.transaction(write=True):
        rollup_tables.add(db, rollups.summarise_rounds(medians, 20, np.array([20.0, *[2] * 11]), replies), 10**9)
    points = drawn(db, series, 0, 3599)
    assert points["loss"].tolist() == pytest.approx([1, *[0.1] * 11])
    assert set(points[["min", "median", "max"]][1:].tolist()) == {(11, 20, 29)}


def test_a_sparkline_is_of_the_end_of_its_history(db):
    watched, old, empty = hosts(db, 3, interval=10)
    record(db, made([watched, old], PAST + np.arange(0, 7200, 10), np.arange(720.0)))
    lines = {line["id"]: line["points"] for line in sparklines(db, catalog.everything(db), {watched.id: at(7190)})}
    assert (lines[watched.id]["max"][0], lines[watched.id]["max"][-1]) == (539, 719)
    assert (lines[old.id]["max"], lines[old.id]["seconds"], lines[empty.id]["max"]) == ([719], [3 * 3600], [])


def test_a_tail_kept_in_memory_follows_the_journal(db, monkeypatch):
    monkeypatch.setattr(tail, "_kept", {})
    series = hosts(db, 3)

    def seconds():
        return ((History(db, DELAY, only=[series[1].id]).samples(series[1].id)["time"] - at(0)) // SECOND).tolist()

    for second in range(5):
        record(db, made(series, [PAST + second]))
        assert seconds() == list(range(second + 1))
        if second == 2:
            compact(db, 3)
    # As when a backup has been restored, and written to.
    db.rows("DELETE FROM journal WHERE id = ?", journal.end(db))
    record(db, made(series, [PAST + DAY // SECOND]))
    assert seconds() == [0, 1, 2, 3, 86400]

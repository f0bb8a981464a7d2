"""Coarse history is kept as what it is, and an import can be taken out again."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delaycast import periods
from delaycast.arrays import blank
from delaycast.config import load
from delaycast.daemon.seeding import seed
from delaycast.engine.rebuilding import model_of
from delaycast.errors import UsageError
from delaycast.forecast.state import SAVED
from delaycast.readers import Recording
from delaycast.readers.recording import Rounds
from delaycast.records import DAY, HOUR, SECOND
from delaycast.series import DELAY, TRAFFIC, Series
from delaycast.store import catalog, chunks, issued, models, targets
from delaycast.store.database import Database
from delaycast.store.history import History
from delaycast.store.opening import open_store
from tests.store import samples
from tests.store.frozen import thaw
from tests.store.samples import compact, enforce, hosts, kept, made, record

BEFORE = -400 * 86400
"""Seconds after `samples.START` that are surely in the past."""
START = samples.START + BEFORE * SECOND
CONFIG = load(None)


def recording(seconds, values, interval, kind="delay", **more):
    times = START + np.array(seconds, np.int64) * SECOND
    values = np.broadcast_to(values, len(times)).astype(float)
    fields = {"direction": "in" if kind == "traffic" else None, "format": "CSV"} | more
    return Recording(times, values, kind, interval, True, True, **fields)


def bring(db, read, target="host-0", **flags):
    return seed(db.folder, target, [read, *filter(None, [read.reverse])], CONFIG, **flags)[0][0]


def measure(db, series, seconds, values=None):
    record(db, made([series], np.array(seconds) + BEFORE, values), series.metric.name)


def everything(db, series):
    past = History(db, series.metric)
    views = (past.overview(series.id, period=period).tolist() for period in (HOUR, DAY))
    return repr([kept(past.samples(series.id)), past.rollups(series.id, period=DAY).totals.tolist(), *views])


def link(db):
    return catalog.register(db, [Series(TRAFFIC, "host-0", "in", 300.0, {}, {})])[0]


def test_hourly_means_are_no_samples_and_give_no_percentile_extreme_or_model(db):
    bring(db, recording(range(0, 2 * 86400, 3600), np.arange(48), 3600, "traffic", averaged=True))
    past = History(db, TRAFFIC)
    assert len(past.samples(1)) == len(past.rollups(1).totals) == db.value("SELECT count(*) FROM models") == 0
    hours, days = past.overview(1), past.overview(1, period=DAY)
    assert (hours["mean"].tolist(), days["mean"].tolist()) == (list(range(48)), [11.5, 35.5])
    for rows in (hours, days):
        assert set(rows["resolution"]) == {3600}
        assert np.isnan([rows["median"], rows["p95"], rows["peak"]]).all()
    enforce(db, 900 * 86400)
    assert past.overview(1)["mean"].tolist() == list(range(48)), "they stay for good"


@pytest.mark.parametrize(
    ("more", "coarse"),
    [({}, False), ({"averaged": True}, True)],
)
def test_hourly_delay_is_coarse_only_on_evidence_and_then_a_gap_is_no_loss(db, more, coarse):
    added = bring(db, recording([0, 3600, 7200], [10, np.nan, 12], 3600, **more)).addition
    assert (len(added.samples), len(added.means)) == ((0, 2) if coarse else (3, 0))


def test_two_hour_means_take_the_daily_shape_of_finer_history(db):
    bring(db, recording(range(0, 7 * 86400, 7200), 2, 7200, "traffic"))
    bring(db, recording(range(7 * 86400, 14 * 86400, 3600), [1, 3] * 84, 3600, "traffic"))
    assert History(db, TRAFFIC).hours(1, START + 14 * DAY, 400)["mean"].tolist() == [1, 3] * 168


def test_finer_history_fills_where_only_coarse_history_was_and_then_counts_for_more(db):
    for interval, value, start, stop in ((86400, 1, 0, 72), (7200, 2, 24, 72), (300, 3, 60, 72)):
        plan = bring(db, recording(range(start * 3600, stop * 3600, interval), value, interval, "traffic"))
        assert plan.skipped == 0
    past = History(db, TRAFFIC)
    assert past.overview(1)["mean"].tolist() == [1] * 24 + [2] * 36 + [3] * 12
    assert past.overview(1, period=DAY)[["mean", "resolution"]].tolist() == [(1, 86400), (2, 7200), (2.5, 7200)]
    assert past.rollups(1, period=DAY).quantiles(0.05).tolist() == [3]
    assert catalog.everything(db)[0].interval == 300
    assert bring(db, recording(range(60 * 3600, 72 * 3600, 3600), 9, 3600, "traffic")).skipped == 12


def test_the_forecaster_gets_slices_of_daily_means_only_for_want_of_real_hours(db):
    bring(db, recording(range(0, 30 * 86400, 86400), 1, 86400, "traffic"))
    assert len(History(db, TRAFFIC).hours(1, START + 40 * DAY, 2000)) == 30 * 24
    bring(db, recording(range(23 * 86400, 30 * 86400, 7200), 2, 7200, "traffic"))
    assert History(db, TRAFFIC).hours(1, START + 40 * DAY, 2000)["mean"].tolist() == [2] * 168


def test_a_peak_counts_only_for_an_hour_or_a_day_that_holds_all_of_its_period(db):
    archives = periods.of_means(START + np.arange(12) * 2 * HOUR, 7200, np.full(12, 5))
    archives["peak"] = np.arange(10, 22)
    bring(db, recording([86400], 5, 300, "traffic", archives=archives))
    past = History(db, TRAFFIC)
    assert np.isnan(past.overview(1)["peak"][:24]).all()
    assert past.overview(1, period=DAY)["peak"].tolist() == [21, 5]


def test_rounds_count_every_ping_and_a_later_file_carries_on_within_the_hour(db):
    replies = np.random.default_rng(0).gamma(9, size=(24, 20))
    replies[3, :5] = replies[[8, 9, 15]] = np.nan
    medians, lost = np.sort(replies)[:, 7], np.isnan(replies).sum(axis=1).astype(float)
    for count in (18, 24):
        bring(db, recording(np.arange(count) * 300, medians[:count], 300, rounds=Rounds(20, lost, replies)))
    past = History(db, DELAY)
    day = past.rollups(1, period=DAY)
    assert len(past.samples(1)) == 24
    assert day.totals[["sent", "lost", "outages"]].tolist() == [(480, 65, 2)]
    assert (day.totals["maximum"][0], day.means()[0]) == pytest.approx((np.nanmax(replies), np.nanmean(replies)))
    assert day.quantiles(0.95)[0] == pytest.approx(np.nanquantile(replies, 0.95, method="inverted_cdf"), rel=0.005)


SPANS = st.tuples(st.integers(0, 3 * 288), st.integers(1, 200)).map(lambda span: np.arange(span[0], sum(span)) * 300)


@settings(max_examples=15)
@given(measured=SPANS, wrong=SPANS, right=SPANS, coarse=st.booleans(), days=st.sampled_from([0, 30, 900]))
def test_after_a_replacement_it_is_as_if_the_earlier_imports_had_never_been(measured, wrong, right, coarse, days):
    """Also where they share hours with measurements, and once samples or hours have expired."""

    def outcome(mistaken):
        with TemporaryDirectory() as folder, Database(Path(folder), write=True) as db:
            measure(db, series := link(db), measured)
            compact(db)
            if mistaken:
                bring(db, recording(wrong, 1e9, 300, "traffic"))
                bring(db, recording(wrong * 12, 1e9, 3600, "traffic"))
            enforce(db, days * 86400)
            read = recording(right * 12, 7, 3600, "traffic") if coarse else recording(right, 7, 300, "traffic")
            bring(db, read, replace=mistaken)
            assert not db.rows("SELECT 1 FROM batches WHERE NOT ready")
            return everything(db, series)

    assert outcome(True) == outcome(False)


def saved_window(db, series):
    signature = model_of(series, made([series], [0]), "auto").signature
    (found,) = models.load(db, [series.id], signature, SAVED)
    return found.states["window"][found.states["window"] > 0]


def test_the_model_and_the_stored_forecasts_forget_what_was_replaced(db):
    (series,) = hosts(db)
    ahead = blank(1, issued.ISSUED)
    ahead["series"], ahead["time"], ahead["horizon"] = series.id, START, 3600
    issued.keep(db, ahead, 0)
    bring(db, recording(range(100), 9000, 1))
    assert 9000 in saved_window(db, series)
    ahead["time"] += HOUR
    issued.keep(db, ahead, 0)
    assert db.column("SELECT issued FROM day_ahead") == [START], "the second may have been made before the import"
    means = recording([-7200], 20, 3600, averaged=True)
    bring(db, means, replace=True)
    assert (len(saved_window(db, series)), db.rows("SELECT 1 FROM day_ahead")) == (0, [])
    measure(db, series, range(200, 250), np.full(50, 21))
    bring(db, means, replace=True)
    assert saved_window(db, series).tolist() == [21] * 50
    assert models.take_seeded(db) == [series.id]


def test_only_the_directions_being_imported_are_replaced_and_both_or_neither(db, monkeypatch):
    def both(value):
        return recording(
            [0, 300], value, 300, "traffic", reverse=recording([0, 300], value, 300, "traffic", direction="out")
        )

    def stored():
        return [History(db, TRAFFIC).samples(number)["actual"].tolist() for number in (1, 2)]

    bring(db, both(1))
    bring(db, both(2).reverse, replace=True)
    assert stored() == [[1, 1], [2, 2]]
    with monkeypatch.context() as patch:
        patch.setattr(catalog, "amend", lambda _db, number, *_: 1 / (number - 2))
        with pytest.raises(ZeroDivisionError):
            bring(db, both(3), replace=True)
    assert stored() == [[1, 1], [2, 2]]


def test_measured_samples_whose_batch_was_lost_to_damage_are_not_taken_for_an_import(db):
    (series,) = hosts(db)
    measure(db, series, range(50))
    compact(db)
    db.rows("DELETE FROM batches")
    chunks.adopt_orphans(db, 0)
    for _ in range(2):
        bring(db, recording([9000], 9, 1), replace=True)
    assert len(History(db, DELAY).samples(series.id)) == 51


def test_forgetting_a_target_takes_its_coarse_history(db):
    bring(db, recording([0, 3600], 1, 3600, "traffic"))
    targets.forget(db, catalog.everything(db))
    assert not db.rows("SELECT 1 FROM coarse")


def test_a_speed_is_set_even_if_nothing_is_new_and_other_details_stay(db):
    catalog.register(db, [Series(TRAFFIC, "host-0", "in", 10.0, {}, {"port": "kept"})])
    for speed in (1e9, 5e8, None):
        bring(db, recording([0, 300], 1, 300, "traffic"), speed=speed)
    assert catalog.everything(db)[0].details == {"port": "kept", "speed_bps": 5e8, "imported_speed_bps": 5e8}


@pytest.mark.parametrize(("value", "advice"), [(0.02, "--unit s"), (0.15, "--unit s"), (20_000, "--unit us")])
def test_an_assumed_unit_that_looks_wrong_is_asked_for(tmp_path, value, advice):
    read = recording(range(9), value, 1, unit_assumed=True)
    with pytest.raises(UsageError, match=advice):
        seed(tmp_path / "state", "web", [read], CONFIG)
    assert not (tmp_path / "state").exists()
    assert len(seed(tmp_path, "web", [replace(read, unit_assumed=False)], CONFIG)[0][0].addition.samples) == 9


def test_so_is_one_that_is_far_from_what_was_measured(db):
    (series,) = hosts(db)
    measure(db, series, range(100, 109), np.full(9, 0.4))
    with pytest.raises(UsageError, match="measured at 400 us"):
        bring(db, recording(range(9), 400, 1, unit_assumed=True))
    assert bring(db, recording(range(9), 0.5, 1, unit_assumed=True)).skipped == 0


OLD_START = 1_767_225_600 * SECOND
MEASURED = np.where(np.arange(210, 360) % 40, 20 + np.arange(210, 360) % 7, np.nan)
"""In `format-1-imported`, web has these at minutes 210 to 359. Release 0.1.0 imported 9,000 ms and more before them,
and the same into `other`. Its batches are web's first half hour, its other two hours, and the two imports."""


def replaced_in_old_store(folder, lost_batches=(), days=0):
    thaw("format-1-imported", folder)
    with open_store(folder, write=True) as db:
        for batch in lost_batches:
            chunks.drop_batch(db, batch)
        enforce(db, days * 86400, max_age=10**9)
        untouched = everything(db, other := catalog.named(db, "other")[0])
        read = replace(recording(range(0, 3600, 60), 5, 60), times=OLD_START + np.arange(60) * 60 * SECOND)
        foreseen, done = (bring(db, read, "web", replace=True, dry_run=dry).addition for dry in (True, False))
        assert (len(foreseen.samples), foreseen.replaced.samples) == (len(done.samples), done.replaced.samples)
        assert everything(db, other) == untouched
        past = History(db, DELAY)
        return done, past.rollups(1).totals, past.rollups(1, period=DAY).totals


@pytest.mark.parametrize(("days", "added"), [(0, 60), (500, 0)], ids=["in hours", "in a day, which is closed"])
def test_an_import_by_the_first_release_is_replaced_exactly_while_its_samples_last(tmp_path, days, added):
    done, _, (day,) = replaced_in_old_store(tmp_path, days=days)
    assert (done.replaced.samples, len(done.samples), done.replaced.partly_untraceable) == (210, added, False)
    assert day[["sent", "lost", "total"]].tolist() == (150 + added, 3, np.nansum(MEASURED) + 5 * added)
    assert day[["minimum", "maximum"]].tolist() == (5 if added else 20, 26)


def test_an_extreme_that_it_may_have_set_becomes_unknown_if_the_measured_samples_have_expired(tmp_path):
    done, hours, _ = replaced_in_old_store(tmp_path, [1])
    assert (done.replaced.extremes_lost, hours["sent"].tolist()) == (1, [60, 30, 60, 60])
    np.testing.assert_equal(hours[["total", "minimum", "maximum"]][1].tolist(), (MEASURED[:30].sum(), 20, np.nan))


def test_once_its_samples_have_expired_only_hours_that_the_daemon_cannot_have_touched_go(tmp_path):
    done, hours, _ = replaced_in_old_store(tmp_path, [1, 2, 3])
    assert (done.replaced.samples, done.replaced.partly_untraceable) == (120, True)
    assert ((hours["time"] - OLD_START) // HOUR).tolist() == [0, 2, 3, 4, 5]


def test_a_dry_run_neither_makes_a_store_nor_migrates_one(tmp_path):
    read = recording(range(9), 5, 1)
    assert len(seed(tmp_path / "none", "web", [read], CONFIG, dry_run=True)[0][0].addition.samples) == 9
    assert not (tmp_path / "none").exists()
    thaw("format-1-imported", tmp_path)
    before = (tmp_path / "delaycast.db").read_bytes()
    assert seed(tmp_path, "web", [read], CONFIG, dry_run=True, replace=True)[0][0].addition.replaced.samples == 210
    assert (tmp_path / "delaycast.db").read_bytes() == before


def test_a_name_in_another_letter_case_is_refused(db):
    bring(db, recording([0, 1], 10, 1), "web")
    with pytest.raises(UsageError, match="the store has 'web'"):
        bring(db, recording([2, 3], 10, 1), "Web")


def test_hourly_probes_leave_room_for_a_finer_log(db):
    bring(db, recording(range(0, 6 * 3600, 3600), 10, 3600))
    assert bring(db, recording(range(0, 6 * 3600, 10), 10, 10)).skipped == 6

import numpy as np
import pytest

from delaycast.records import HOUR, SECOND
from delaycast.series import DELAY, TRAFFIC
from delaycast.store import imports, journal, rollup_tables, rollups
from delaycast.store.history import History
from tests.store.samples import START, bring, compact, enforce, hosts, made, record


def seconds_taken(db, series, seconds, interval=1, shift=0):
    samples = made([series], seconds)
    samples["time"] += shift
    times = samples["time"][imports.Gaps(History(db, DELAY), series.id).fit_samples(samples["time"], interval, True)]
    return ((times - START) // SECOND).tolist()


def test_only_the_gaps_between_measured_samples_are_filled(db):
    (series,) = hosts(db)
    record(db, made([series], [*range(10, 20), *range(25, 30)]))
    assert seconds_taken(db, series, range(8, 32)) == [8, 9, 20, 21, 22, 23, 24, 30, 31]
    assert seconds_taken(db, series, range(9, 21), shift=SECOND // 2) == [20]


def test_finer_samples_do_not_get_between_measured_ones(db):
    (series,) = hosts(db)
    record(db, made([series], range(60, 601, 60)))
    assert seconds_taken(db, series, range(58, 603)) == [58, 59, 601, 602]


def test_an_hour_whose_samples_have_expired_keeps_its_measured_roll_up(db):
    (series,) = hosts(db)
    record(db, made([series], range(100)))
    compact(db, 86400)
    enforce(db, 30 * 86400)
    assert seconds_taken(db, series, [50, 3599, 3600]) == [3600]
    enforce(db, 500 * 86400)
    assert seconds_taken(db, series, [50, 3600, 86400]) == [86400], "and so does a day whose hours have"


def test_an_import_that_fails_shows_nothing_and_one_that_works_bypasses_the_journal(db, monkeypatch):
    (series,) = hosts(db)
    samples = made([series], np.arange(120_000))
    with monkeypatch.context() as patch:
        patch.setattr(rollup_tables, "add", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            bring(db, series, samples)
    assert len(History(db, DELAY).samples(series.id)) == db.value("SELECT count(*) FROM rollups") == 0
    bring(db, series, samples)
    assert History(db, DELAY).samples(series.id)[["time", "actual"]].tolist() == samples[["time", "actual"]].tolist()
    assert journal.end(db) == 0


@pytest.mark.parametrize("metric", [DELAY, TRAFFIC], ids=["delay", "traffic"])
def test_rolling_up_in_slices_gives_what_rolling_up_at_once_does(db, metric):
    samples = made(hosts(db), np.arange(60_000))
    samples["series"], samples["predicted"] = 0, np.nan
    if metric.counts_losses:
        samples["actual"][49_997:50_009] = np.nan
    whole = rollups.merge([rollups.summarise(samples, rollups.loss_runs(samples, 0), metric.percentile_seconds)], HOUR)
    sliced = imports.roll_up(samples, metric)
    np.testing.assert_allclose(sliced.totals.tolist(), whole.totals.tolist())
    np.testing.assert_array_equal(sliced.histograms, whole.histograms)

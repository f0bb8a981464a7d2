import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from delaycast.arrays import joined
from delaycast.outcomes import Outcome
from delaycast.records import HOUR, SAMPLE, SECOND
from delaycast.series import DELAY
from delaycast.store import chunks, history, journal, packing, targets
from delaycast.store.database import Database
from delaycast.store.history import History
from tests.store.samples import START, compact, enforce, hosts, kept, made, record

ticks = st.lists(st.tuples(st.integers(0, 9000), st.one_of(st.none(), st.integers(0, 500))), min_size=1, max_size=8)
few_decimals = st.integers(-(10**6), 10**6).map(lambda digits: np.float32(digits / 1000))


@given(
    st.one_of(
        arrays(np.float32, st.integers(1, 40)),
        arrays(np.float32, st.integers(1, 40), elements=few_decimals | st.just(np.nan)),
        arrays(np.int64, st.integers(1, 80), elements=st.integers(-(2**58), 2**58)),
    )
)
def test_a_packed_column_comes_back_exactly(column):
    first, second = packing.unpack(packing.pack([column, column[::-1]]))
    assert repr((first.tolist(), second.tolist())) == repr((column.tolist(), column[::-1].tolist()))


@given(arrays(np.float32, 20, elements=st.floats(2**-100, 2**100, width=32)))
def test_forecasts_are_rounded_by_at_most_a_thousandth_and_only_once(values):
    samples = np.zeros(len(values), SAMPLE)
    samples["actual"] = samples["predicted"]["upper"] = values
    rounded = chunks.rounded(samples)
    assert rounded["predicted"]["upper"] == pytest.approx(values, rel=0.001, abs=0)
    assert (rounded["actual"] == values).all()
    assert chunks.rounded(rounded).tobytes() == rounded.tobytes()


@settings(max_examples=40)
@given(st.lists(st.tuples(ticks, st.booleans()), min_size=1, max_size=6), st.integers(1, 30), st.integers(0, 9000))
def test_samples_and_roll_ups_are_the_same_wherever_compaction_falls_and_the_clock_goes(commits, batch, since):
    with tempfile.TemporaryDirectory() as folder, Database(Path(folder), write=True) as db:
        series, written = hosts(db, 2), []
        for tick, compacting in commits:
            written.append(made(series, [second for second, _ in tick], np.array([value for _, value in tick], float)))
            record(db, written[-1])
            if compacting:
                compact(db, tick[-1][0], batch)
                enforce(db)
        expected = joined(written, SAMPLE)
        expected = expected[expected["series"] == series[1].id]
        past = History(db, DELAY)

        read = past.samples(series[1].id)
        assert sorted(kept(read)) == sorted(kept(expected))
        assert (np.diff(read["time"]) >= 0).all()
        assert len(past.samples(series[1].id, START + since * SECOND)) == (read["time"] >= START + since * SECOND).sum()
        known = expected[~np.isnan(expected["actual"])]
        found = past.hours(series[1].id, START + 3 * HOUR, 10)
        hours, means = (found[name][found["loss"] < 1] for name in ("time", "mean"))
        assert hours.tolist() == sorted(set(known["time"] // HOUR * HOUR))
        assert means == pytest.approx([known["actual"][known["time"] // HOUR == hour // HOUR].mean() for hour in hours])


def test_a_sample_reads_the_same_before_and_after_compaction_with_the_reason_for_its_loss(db):
    series = hosts(db, 600)
    samples = made(series, range(10))
    samples["predicted"]["forecast"] = samples["actual"] * 1.01
    samples["actual"][::7], samples["outcome"][::7] = np.nan, Outcome.NO_UPLINK
    record(db, samples)
    before = [kept(History(db, DELAY).samples(one.id)) for one in series[::37]]
    compact(db)
    past = History(db, DELAY)
    assert [kept(past.samples(one.id)) for one in series[::37]] == before
    assert past.samples(series[0].id)["outcome"][0] == Outcome.NO_UPLINK
    assert sum(len(past.samples(one.id)) for one in series) == len(samples)


def test_a_reader_is_not_misled_by_a_compaction_under_it(db):
    (series,) = hosts(db)
    record(db, made([series], range(10)))
    past = History(db, DELAY)
    compact(db)
    enforce(db)
    assert len(past.samples(series.id)) == past.rollups(series.id).totals["sent"][0] == 10


def test_a_compaction_cut_short_leaves_nothing_doubled(db, monkeypatch):
    (series,) = hosts(db)
    record(db, made([series], range(10)))
    with monkeypatch.context() as patch:
        patch.setattr(chunks, "publish", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            compact(db)
    compact(db)
    past = History(db, DELAY)
    assert len(past.samples(series.id)) == past.rollups(series.id).totals["sent"].sum() == 10
    assert db.value("SELECT count(*) FROM chunks") == 1


def test_the_last_samples_span_the_journal_and_the_chunks(db):
    series = hosts(db, 2)
    for start in (0, 10, 20):
        compact(db)
        record(db, made(series, range(start, start + 10), range(start, start + 10)))
    assert history.last_measured(db, series[0], 15)["actual"].tolist() == list(range(15, 30))
    assert History(db, DELAY).last_samples(series[0], 25, START + 8 * SECOND)["actual"].tolist() == list(range(8, 30))


def test_commit_numbers_are_never_used_again(db):
    series = hosts(db)
    first = record(db, made(series, range(5)))
    compact(db)
    enforce(db)
    assert journal.after(db, 0, 100) == []
    assert record(db, made(series, [-100])) == first + 1


def test_an_entry_of_another_layout_is_read_by_field_name(db):
    (series,) = hosts(db)
    fields = [("retired", "u2"), ("actual", "f8"), ("series", "u4"), ("time", "i8")]
    journal.append(db, START, [("delay", np.array([(7, 1.5, series.id, START)], fields))])
    (sample,) = History(db, DELAY).samples(series.id)
    assert (sample["time"], sample["actual"], np.isnan(sample["predicted"]["forecast"])) == (START, 1.5, True)


def test_forgetting_one_series_leaves_its_neighbours_as_they_were_and_nothing_of_its_own(db):
    series = hosts(db, 5)
    for hour in range(3):
        compact(db, hour * 3600)
        record(db, made(series, range(hour * 3600, hour * 3600 + 3600, 60)))
    gone, others = series[2::2], [series[0], series[1], series[3]]
    before = [kept(History(db, DELAY).samples(one.id)) for one in others]
    targets.forget(db, gone)
    compact(db, 3 * 3600)
    past = History(db, DELAY)
    assert [kept(past.samples(one.id)) for one in others] == before
    assert [past.rollups(one.id).totals["sent"].sum() for one in series] == [180, 180, 0, 180, 0]
    assert [len(past.samples(one.id)) for one in gone] == [0, 0]
    assert db.value("SELECT total(bytes) FROM batches") == db.value("SELECT total(length(data)) FROM chunks")

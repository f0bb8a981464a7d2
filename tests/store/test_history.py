import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delaycast.records import HOUR, SAMPLE, SECOND
from delaycast.store import chunks, compaction, history, journal, retention
from delaycast.store.database import Database
from delaycast.store.history import History
from tests.store.samples import START, hosts, made, record

ticks = st.lists(st.tuples(st.integers(0, 9000), st.one_of(st.none(), st.integers(0, 500))), min_size=1, max_size=8)


@given(st.binary(min_size=SAMPLE.itemsize, max_size=20 * SAMPLE.itemsize))
def test_a_chunk_gives_back_every_bit(data):
    samples = np.frombuffer(data, SAMPLE, len(data) // SAMPLE.itemsize).copy()
    samples["series"] = 7
    ((series, chunk),) = chunks.pack(samples)
    assert chunks.unpack(series, chunk).tobytes() == samples.tobytes()


@settings(max_examples=40)
@given(st.lists(st.tuples(ticks, st.booleans()), min_size=1, max_size=6), st.integers(1, 30), st.integers(0, 9000))
def test_samples_and_roll_ups_are_the_same_wherever_compaction_falls_and_the_clock_goes(commits, batch, since):
    with tempfile.TemporaryDirectory() as folder, Database(Path(folder), write=True) as db:
        series, written = hosts(db, 2), []
        for tick, compact in commits:
            written.append(made(series, [second for second, _ in tick], np.array([value for _, value in tick], float)))
            record(db, written[-1])
            while compact and compaction.compact(db, START, 0, batch):
                retention.enforce(db, START, None, 10**9, None)
        expected = np.concatenate(written)
        expected = expected[expected["series"] == series[1].id]
        past = History(db, "delay")

        read = past.samples(series[1].id)
        assert sorted(map(bytes, read)) == sorted(map(bytes, expected))
        assert (np.diff(read["time"]) >= 0).all()
        assert len(past.samples(series[1].id, START + since * SECOND)) == (read["time"] >= START + since * SECOND).sum()
        known = expected[~np.isnan(expected["actual"])]
        hours, means = past.hourly(series[1].id, START + 3 * HOUR, 10)
        assert hours.tolist() == sorted(set(known["time"] // HOUR * HOUR))
        assert means == pytest.approx([known["actual"][known["time"] // HOUR == hour // HOUR].mean() for hour in hours])


def test_a_roll_up_sums_losses_extremes_and_errors_across_batches(db):
    series = hosts(db)
    for seconds, values in (([0, 1], [np.nan, np.nan]), ([2, 3], [10, 20]), ([4], [4])):
        record(db, made(series, seconds, values))
        compaction.compact(db, START, 0)
    assert db.rows("SELECT count, lost, total, low, high, scored, covered, error, naive_error FROM hourly") == [
        (3, 2, 34, 4, 20, 3, 1, 1 + 11 + 5, 2 + 12 + 4)
    ]


def test_a_reader_is_not_misled_by_a_compaction_under_it(db):
    (series,) = hosts(db)
    record(db, made([series], range(10)))
    past = History(db, "delay")
    compaction.compact(db, START, 0)
    retention.enforce(db, START, None, 10**9, None)
    assert len(past.samples(series.id)) == past.rollups(series.id, START // HOUR, START // HOUR)["count"][0] == 10


def test_a_compaction_cut_short_leaves_nothing_doubled(db, monkeypatch):
    (series,) = hosts(db)
    record(db, made([series], range(10)))
    with monkeypatch.context() as patch:
        patch.setattr(chunks, "publish", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            compaction.compact(db, START, 0)
    assert len(History(db, "delay").samples(series.id)) == 10
    compaction.compact(db, START, 0)
    retention.enforce(db, START, None, 10**9, None)
    assert len(History(db, "delay").samples(series.id)) == 10
    assert db.value("SELECT count(*) FROM chunks") == 1


def test_the_last_samples_span_the_journal_and_the_chunks(db):
    series = hosts(db, 2)
    for start in (0, 10, 20):
        compaction.compact(db, START, 0)
        record(db, made(series, range(start, start + 10), range(start, start + 10)))
    assert history.last_samples(db, series[0], 15)["actual"].tolist() == list(range(15, 30))


def test_commit_numbers_are_never_used_again(db):
    series = hosts(db)
    first = record(db, made(series, range(5)))
    compaction.compact(db, START, 0)
    retention.enforce(db, START, None, 10**9, None)
    assert journal.after(db, 0, 100) == []
    assert record(db, made(series, [-100])) == first + 1

import os
import re
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from delaycast.series import DELAY
from delaycast.store import catalog, chunks, journal, salvage
from delaycast.store.database import Database
from delaycast.store.history import History
from tests.store.damage import page_of, spoil_page
from tests.store.samples import compact, enforce, hosts, kept, made, record


@pytest.fixture
def filled(tmp_path):
    """The folder, and each series' samples."""
    with Database(tmp_path, write=True) as db:
        series = hosts(db, 20)
        for hour in range(60):
            compact(db, hour * 3600)
            enforce(db)
            record(db, made(series, range(hour * 3600, hour * 3600 + 3600, 300)))
        return tmp_path, {one.id: kept(History(db, DELAY).samples(one.id)) for one in series}


def assert_sound(folder):
    with closing(sqlite3.connect(folder / "delaycast.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("index", ["sqlite_autoindex_series_1", "rollups_by_expiry", "events_by_series"])
def test_a_bad_index_page_costs_nothing(filled, index):
    folder, samples = filled
    spoil_page(folder, page_of(folder, index))
    assert salvage.salvage(folder).incomplete == []
    assert_sound(folder)
    with Database(folder, write=True) as db:
        assert {number: kept(History(db, DELAY).samples(number)) for number in samples} == samples
        assert hosts(db, 21)[-1].id == 21


@pytest.mark.parametrize("table", ["series", "batches"])
def test_samples_are_found_again_when_the_table_that_lists_them_is_lost(filled, table):
    folder, samples = filled
    spoil_page(folder, page_of(folder, table))
    assert salvage.salvage(folder).incomplete == [table]
    with Database(folder, write=True) as db:
        chunks.adopt_orphans(db, 0)
        assert {one.id: kept(History(db, DELAY).samples(one.id)) for one in catalog.everything(db)} == samples


@pytest.mark.parametrize("seed", range(12))
def test_a_few_bad_pages_anywhere_cost_only_what_is_in_or_under_them(filled, seed):
    folder, samples = filled
    with Database(folder) as db:
        roots = db.column("SELECT rootpage FROM sqlite_master")
        schema = [found.start() // 4096 + 1 for found in re.finditer(b"CREATE TABLE", db.path.read_bytes())]
        pages = np.setdiff1d(np.arange(3, db.value("PRAGMA page_count") + 1), roots + schema)
    for page in np.random.default_rng(seed).choice(pages, 3, replace=False):
        spoil_page(folder, page)
    salvage.salvage(folder)
    assert_sound(folder)
    with Database(folder, write=True) as db:
        chunks.adopt_orphans(db, 0)
        past = History(db, DELAY)
        read = {number: kept(past.samples(number)) for number in samples}
        assert all(set(read[number]) <= set(samples[number]) for number in samples)
        assert sum(map(len, read.values())) > 0.75 * sum(map(len, samples.values()))
        assert sum(past.rollups(number).totals["sent"].sum() for number in samples) > 0.75 * 20 * 720
        assert journal.end(db) >= journal.compacted(db)


@pytest.mark.parametrize("lacking", [100, 4096, 10_000])
def test_a_file_that_is_cut_short_costs_only_its_end(filled, lacking):
    folder, samples = filled
    os.truncate(path := folder / "delaycast.db", path.stat().st_size - lacking)
    assert salvage.salvage(folder).incomplete is not None
    assert_sound(folder)
    with Database(folder, write=True) as db:
        chunks.adopt_orphans(db, 0)
        past = History(db, DELAY)
        assert sum(len(past.samples(number)) for number in samples) > 0.75 * sum(map(len, samples.values()))


def test_a_salvage_that_died_between_its_last_two_steps_is_finished(filled):
    folder, samples = filled
    (folder / "delaycast.db").rename(folder / "salvaged.db")
    salvage.finish(folder)
    with Database(folder) as db:
        assert kept(History(db, DELAY).samples(1)) == samples[1]

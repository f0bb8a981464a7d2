import re
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from delaycast.errors import DelaycastError
from delaycast.records import CHECKPOINT, Models
from delaycast.store import catalog, models
from delaycast.store.database import Database, StoreError
from delaycast.store.folder import Lock, daemon_running
from tests.rig.tools import REPOSITORY
from tests.store.samples import hosts

STATE = np.dtype([("count", "u2"), ("weights", "f4", 3)])


def model(series, count, signature="one", dtype=STATE):
    states = np.zeros(1, dtype)
    states["count"] = count
    return Models(signature, np.array([(0, series.id, 1, 1)], CHECKPOINT), states)


def counts(db, series, signature="one", dtype=STATE):
    return [int(found.states["count"][0]) for found in models.load(db, [series.id], signature, dtype)]


def test_a_clean_close_leaves_the_files_that_a_read_only_user_needs(tmp_path):
    Database(tmp_path, write=True).close()
    assert {file.name for file in tmp_path.iterdir()} == {"delaycast.db", "delaycast.db-wal", "delaycast.db-shm"}


def test_a_folder_with_awkward_characters_is_just_a_folder(tmp_path):
    (folder := tmp_path / "a?mode=ro #%41").mkdir()
    with Database(folder, write=True) as db:
        hosts(db)
    with Database(folder) as db:
        assert len(catalog.everything(db)) == 1


def test_another_programs_database_is_refused_untouched(tmp_path):
    with closing(sqlite3.connect(tmp_path / "delaycast.db")) as other:
        other.execute("CREATE TABLE theirs (x)")
    before = (tmp_path / "delaycast.db").read_bytes()
    with pytest.raises(StoreError, match="other program"):
        Database(tmp_path, write=True)
    assert (tmp_path / "delaycast.db").read_bytes() == before


def test_one_daemon_holds_the_folder(tmp_path):
    assert not daemon_running(tmp_path)
    with Lock(tmp_path, "daemon"):
        assert daemon_running(tmp_path)
        with pytest.raises(DelaycastError, match="already running"), Lock(tmp_path, "daemon"):
            pass
    assert not daemon_running(tmp_path)


def test_a_series_keeps_its_id_through_changes_and_is_found_by_case_or_address(db):
    (first,) = hosts(db)
    (second,) = catalog.register(db, [first._replace(labels={"a": "b"}, details={"address": "10.0.0.1"}, id=0)])
    assert second.id == first.id
    assert catalog.find(db, "HOST-0") == catalog.find(db, "10.0.0.1") == [second]
    assert catalog.find(db, "' OR 1=1 --") == catalog.find(db, "%") == []


def test_a_checkpoint_leaves_a_seeded_model_for_the_daemon_to_take(db):
    (series,) = hosts(db)
    models.save(db, model(series, 1), seeding=True)
    models.save(db, model(series, 2))
    assert (models.take_seeded(db), models.take_seeded(db), counts(db, series)) == ([series.id], [], [1])
    models.save(db, model(series, 2))
    assert counts(db, series) == [2]


def test_a_model_is_read_by_field_name_and_never_loaded_as_another_shape(db):
    (series,) = hosts(db)
    models.save(db, model(series, 5))
    assert counts(db, series, dtype=np.dtype([("weights", "f4", 3), ("count", "i8")])) == [5]
    assert counts(db, series, "another") == []
    assert counts(db, series, dtype=np.dtype([("count", "u2"), ("weights", "f4", 4)])) == []
    assert counts(db, series, dtype=np.dtype([*STATE.descr, ("added", "f4")])) == []


def test_no_sql_needs_more_than_sqlite_3_34():
    newer = r"\bRETURNING [\w*]|ON CONFLICT DO|DROP COLUMN|\bSTRICT\b|MATERIALIZED|(RIGHT|FULL) JOIN|->>|unixepoch"
    files = [*(REPOSITORY / "delaycast").rglob("*.py"), *(REPOSITORY / "delaycast").rglob("*.sql")]
    assert [file.name for file in files if re.search(newer, file.read_text())] == []

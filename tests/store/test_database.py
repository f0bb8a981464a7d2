import sqlite3
from contextlib import closing

import pytest

from delaycast.errors import DelaycastError
from delaycast.store import catalog, lock
from delaycast.store.catalog import SavedModel
from delaycast.store.database import Database, StoreError
from tests.store.samples import hosts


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
    assert not lock.daemon_running(tmp_path)
    with lock.hold(tmp_path, "daemon"):
        assert lock.daemon_running(tmp_path)
        with pytest.raises(DelaycastError, match="already running"), lock.hold(tmp_path, "daemon"):
            pass
    assert not lock.daemon_running(tmp_path)


def test_a_series_keeps_its_id_through_changes_and_is_found_by_case_or_address(db):
    (first,) = hosts(db)
    (second,) = catalog.register(db, [first._replace(labels={"a": "b"}, details={"address": "10.0.0.1"}, id=0)])
    assert second.id == first.id
    assert catalog.find(db, "HOST-0") == catalog.find(db, "10.0.0.1") == [second]
    assert catalog.find(db, "' OR 1=1 --") == catalog.find(db, "%") == []


def test_a_checkpoint_leaves_a_seeded_model_for_the_daemon_to_take(db):
    catalog.save_models(db, [seeded := SavedModel(1, 0, 1.0, 1.0, b"imported")])
    db.rows("INSERT INTO seeded VALUES (1)")
    catalog.save_models(db, [later := seeded._replace(state=b"the daemon's")])
    assert (catalog.take_seeded(db), catalog.take_seeded(db)) == ([seeded], [])
    catalog.save_models(db, [later])
    assert list(catalog.models(db, [1])) == [later]

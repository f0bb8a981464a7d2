"""Giving a series its model back while the daemon's writer saves it, as happens when a reload renames the series."""

from contextlib import closing

import pytest

from delaycast.daemon import restoring
from delaycast.daemon.connection import Connection
from delaycast.engine.engine import Engine
from delaycast.engine.rebuilding import model_of
from delaycast.runtime.faults import Faults
from delaycast.series import Watch
from delaycast.store import models
from delaycast.store.history import History
from tests.store.samples import hosts, made, record


@pytest.mark.parametrize("earlier", [0, 20])
@pytest.mark.parametrize("meanwhile", [0, 40, 50])
def test_every_sample_is_learnt_once_whenever_the_model_was_saved(tmp_path, monkeypatch, earlier, meanwhile):
    """The two numbers are how many samples the saved model has before and during the restoring."""
    with closing(Connection(tmp_path, faults := Faults())) as connection, connection.writing() as db:
        (series,) = hosts(db)
        record(db, samples := made([series], range(50)))

        def save(count):
            if count:
                models.save(db, model_of(series, samples[:count], "auto"))

        def open_history(*arguments):
            save(meanwhile)
            return History(*arguments)

        save(earlier)
        monkeypatch.setattr(restoring, "History", open_history)
        engine = Engine("auto", lambda *_: None, lambda: None, faults)
        engine.call(engine.trackers["delay"].watch, {7: Watch(series)})
        restoring.Restorer(connection, engine).restore({7: series})
        assert engine.stop(60)
    assert engine.published[1]["summary"]["samples"].tolist() == [50]

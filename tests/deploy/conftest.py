"""One filling of the database for the whole run, however many workers share it."""

import fcntl
import json
import os
import shutil

import pytest

from tests.deploy import sites


@pytest.fixture(scope="session")
def filling(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder = shared / "sites"
    with (shared / "sites.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            sites.fill(folder)
            (folder / "done").touch()
    return folder


@pytest.fixture(scope="module")
def database(filling, tmp_path_factory):
    folder = shutil.copytree(filling / "influxd", tmp_path_factory.mktemp("filled") / "influxd")
    with sites.Filled(folder) as server:
        yield server


@pytest.fixture
def answers(filling):
    return json.loads((filling / "answers.json").read_text())

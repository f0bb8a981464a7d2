import pytest

from delaycast.store.database import Database


@pytest.fixture
def db(tmp_path):
    with Database(tmp_path, write=True) as opened:
        yield opened

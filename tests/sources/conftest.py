import pytest

from tests.rig.bench import open_bench


@pytest.fixture
def bench():
    with open_bench() as opened:
        yield opened

import pytest

from tests.rig.receivers import Hooks


@pytest.fixture
def hooks():
    with Hooks() as server:
        yield server

import pytest

from tests.rig.daemon import Daemon
from tests.rig.mounts import Mounts


@pytest.fixture
def daemon(netns, tmp_path):
    with Daemon(tmp_path / "daemon") as idle:
        yield idle


@pytest.fixture
def mounts(daemon):
    with Mounts() as namespace:
        daemon.prefix = namespace.prefix
        yield namespace

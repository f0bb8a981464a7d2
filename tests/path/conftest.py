import pytest

from tests.rig.daemon import Daemon
from tests.rig.routers import Routers


@pytest.fixture
def routers(netns):
    netns.allow_datagram_icmp()
    with Routers() as network:
        yield network


@pytest.fixture
def daemon(tmp_path):
    with Daemon(tmp_path) as program:
        yield program

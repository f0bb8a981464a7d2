import pytest

from tests.rig.daemon import Daemon
from tests.rig.services import Dnsmasq, Nginx


@pytest.fixture
def nginx(netns, tmp_path):
    with Nginx(tmp_path / "nginx") as server:
        yield server


@pytest.fixture
def dnsmasq(netns, tmp_path):
    with Dnsmasq(tmp_path / "dnsmasq") as server:
        yield server


@pytest.fixture
def daemon(netns, tmp_path):
    with Daemon(tmp_path / "daemon") as idle:
        yield idle

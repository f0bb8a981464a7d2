import pytest

from tests.rig.daemon import Daemon
from tests.rig.mounts import Mounts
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


@pytest.fixture
def hosts_file(daemon):
    """What the daemon and its commands see as /etc/hosts."""
    (file := daemon.folder / "hosts").write_text("")
    with Mounts() as mounts:
        daemon.prefix = mounts.prefix
        mounts.mount("--bind", file, "/etc/hosts")
        yield file

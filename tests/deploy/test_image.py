"""The image's entry point, in a virtual environment laid out as the Dockerfile's is. No container is started."""

import os
import shutil
import site
import struct
import subprocess
import venv

import pytest

from tests.deploy.grafana import DEPLOY
from tests.rig.daemon import PROGRAM, Daemon
from tests.rig.tools import Unavailable, tool
from tests.rig.waiting import wait_for

_NET_RAW_EP = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)
_AS_ANY_USER = "--securebits=+noroot", "--inh-caps=-all"


@pytest.fixture
def program(netns, tmp_path):
    venv.create(root := tmp_path / "image", symlinks=False)
    (packages,) = root.glob("lib/*/site-packages")
    (packages / "outer.pth").write_text(f"import site; site.addsitedir({site.getsitepackages()[0]!r})\n")
    shutil.copy(PROGRAM, root / "bin")
    (root / "sbin").mkdir()
    try:
        os.setxattr(root / "bin/python", "security.capability", _NET_RAW_EP)
    except OSError as error:
        raise Unavailable(f"a file capability cannot be set: {error}") from None
    shutil.copy(DEPLOY / "entrypoint.sh", root / "sbin/delaycast")
    return root / "sbin/delaycast"


def test_it_pings_with_no_capability_as_in_a_restricted_pod(program, netns, tmp_path):
    netns.allow_datagram_icmp()
    with Daemon(tmp_path / "daemon", program) as daemon:
        daemon.prefix = tool("setpriv"), *_AS_ANY_USER, "--bounding-set=-all", "--no-new-privs"
        capable = subprocess.run([*daemon.prefix, program.parent / "../bin/python", "-c", ""], capture_output=True)
        assert b"Operation not permitted" in capable.stderr
        daemon.start()
        wait_for(lambda: daemon.status().get("127.0.0.1", {}).get("actual"), 60)
        assert daemon.stop() == 0


def test_it_uses_the_capability_where_it_may_as_on_the_hosts_network(program, tmp_path):
    daemon = Daemon(tmp_path / "daemon", program)
    daemon.prefix = tool("setpriv"), *_AS_ANY_USER, "--bounding-set=-all,+net_raw"
    assert "raw sockets are allowed" in daemon.output("check")

"""The main job, done by what pip installs, from outside the checkout."""

import subprocess

import pytest

from tests.rig import installed
from tests.rig.daemon import Daemon
from tests.rig.tools import tool


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    return installed.from_wheel(tmp_path_factory)


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    folder = tmp_path_factory.mktemp("git")
    source = installed.copy_sources(folder / "source")
    git = [tool("git"), "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "All"]):
        subprocess.run([*git, *arguments], check=True)
    return installed.install(f"git+{source.as_uri()}", folder / "venv")


@pytest.fixture(scope="module", params=["from_wheel", "from_git"])
def program(request):
    return request.getfixturevalue(request.param)


def test_it_runs_predicts_and_backtests(program, netns, tmp_path, wait_for):
    with Daemon(tmp_path, program) as daemon:
        daemon.start("127.0.0.2", "--interval", "20ms")
        wait_for(lambda: daemon.status() and len(daemon.export()) > 100, 120)
        answer = daemon.json("predict", "127.0.0.2")
        assert daemon.stop() == 0
        assert "error:" not in daemon.log
        earlier = len(daemon.export())
        daemon.output("run", "127.0.0.2", "--interval", "20ms", "--duration", "3s")
        assert len(daemon.export()) > earlier
        history = daemon.output("export")

    forecast = answer["forecasts"][0]
    assert answer["source"] == "daemon"
    assert 0 <= forecast["lower"] <= forecast["forecast"] <= forecast["upper"]
    done = subprocess.run([program, "backtest", "-"], input=history, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "naive" in done.stdout

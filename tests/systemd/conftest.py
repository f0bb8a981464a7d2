"""The installer runs once a test run. Each test then boots its own throwaway copy of the result."""

import subprocess

import pytest

from tests.rig import debian, installed
from tests.rig.cache import made_once, run_folder
from tests.rig.netns import Namespace
from tests.systemd.machine import HOST, Machine, documented


@pytest.fixture(scope="session")
def base():
    return debian.root()


@pytest.fixture(scope="session")
def wheels():
    return installed.wheels(debian.PYTHON)


@pytest.fixture(scope="session")
def first_install(tmp_path_factory, base, wheels):
    """A folder with the machine's `root`, and the installer's `output`."""

    def make(folder):
        subprocess.run(["cp", "--archive", "--reflink=auto", base, folder / "root"], check=True)
        source = installed.copy_sources(folder / "source")
        with Namespace(), Machine(folder / "root", wheels, source) as new:
            new.prepare()
            assert not new.run("ls /usr/bin/{python3,git,make}").stdout
            (folder / "output").write_text(new.admin(documented("Install")))
            new.wait_for_samples()
            assert f"{HOST}: from the daemon" in new.output(documented("Install", 1), "guest")

    return made_once(run_folder(tmp_path_factory) / "machine", make)


@pytest.fixture
def machine(first_install, wheels, netns):
    with Machine(first_install / "root", wheels) as booted:
        assert booted.unit("SubState") == "running", booted.output("journalctl -b -n 30")
        yield booted

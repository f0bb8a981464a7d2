"""delaycast as pip installs it for a user, away from the checkout and with no development packages."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv

from tests.rig.cache import digest, made_once, run_folder
from tests.rig.tools import FOLDER, REPOSITORY

PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
_SOURCES = ("pyproject.toml", "README.md", ".gitignore", "delaycast", "systemd")
_OWN_PYTHON = sysconfig.get_python_version()


def wheels(python=_OWN_PYTHON):
    """A folder of all that building and installing need. Only the first call for a set of requirements downloads."""
    table = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    project = table["project"]
    wanted = [*table["build-system"]["requires"], *project["dependencies"], *project["optional-dependencies"]["plot"]]
    download = [*PIP, "download", "--only-binary", ":all:", "--python-version", python, *wanted, "--dest"]
    return made_once(
        FOLDER / f"wheels-{digest(python, wanted)}", lambda folder: subprocess.run([*download, folder], check=True)
    )


def offline(wheel_folder):
    """The environment variables that keep pip to one folder."""
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheel_folder)}


def copy_sources(folder):
    """What a clone gives a build, with any changes that are not committed yet."""
    folder.mkdir(exist_ok=True)
    for name in _SOURCES:
        if (REPOSITORY / name).is_dir():
            shutil.copytree(REPOSITORY / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(REPOSITORY / name, folder)
    return folder


def install(requirement, folder):
    """Returns the program, in a new virtual environment."""
    venv.create(folder, symlinks=True)
    command = [*PIP, "--python", folder / "bin/python", "install", "--no-compile", requirement]
    subprocess.run(command, check=True, env=os.environ | offline(wheels()))
    return folder / "bin/delaycast"


def from_wheel(tmp_path_factory):
    """The program from a wheel built from the source archive, once a test run: `Daemon(folder, from_wheel(...))`."""

    def make(folder):
        command = [sys.executable, "-m", "build", "--outdir", folder, copy_sources(folder / "source")]
        subprocess.run(command, check=True, env=os.environ | offline(wheels()))
        shutil.rmtree(folder / "source")
        install(next(folder.glob("*.whl")), folder / "venv")

    return made_once(run_folder(tmp_path_factory) / "wheel", make) / "venv/bin/delaycast"

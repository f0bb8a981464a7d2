"""The last release, from this clone's history, to measure beside the working tree."""

import compileall
import subprocess
import sys

from tests.rig.cache import made_once
from tests.rig.tools import FOLDER, REPOSITORY, tool

COMMIT = "8e84246"
NAME = f"0.1.0 ({COMMIT})"
_LAUNCHER = """#!/bin/sh
PYTHONPATH="${{0%/*}}" exec "{python}" -P -m delaycast "$@"
"""


def tree():
    def unpack(folder):
        archive = subprocess.run([tool("git"), "-C", REPOSITORY, "archive", COMMIT], capture_output=True, check=True)
        subprocess.run([tool("tar"), "-x", "-C", folder], input=archive.stdout, check=True)
        (folder / "run").write_text(_LAUNCHER.format(python=sys.executable))
        (folder / "run").chmod(0o755)
        compileall.compile_dir(folder / "delaycast", quiet=1)

    return made_once(FOLDER / f"released-{COMMIT}", unpack)


def program():
    return tree() / "run"


def python(code, *arguments, folder=None):
    """What the code prints when it runs in that tree, or in another folder."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, cwd=folder or tree(), stdout=subprocess.PIPE, text=True, check=True).stdout


def fixture(name, daemon, *numbers):
    """Call a function of that release's own benchmarks/fixtures.py on the daemon's folder."""
    python(
        "import sys, pathlib, types; from benchmarks import fixtures\n"
        "config, state = map(pathlib.Path, sys.argv[1:3])\n"
        f"fixtures.{name}(types.SimpleNamespace(config=config, state=state), *map(int, sys.argv[3:]))",
        daemon.config,
        daemon.state,
        *numbers,
    )

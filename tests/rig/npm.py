"""Development tools from npm, fetched once into .tools/."""

import subprocess

from tests.rig.cache import digest, made_once
from tests.rig.tools import FOLDER, Unavailable, tool

TYPESCRIPT = "typescript@5.9"


def node_modules(*packages):
    """The folder that holds these packages."""

    def install(folder):
        flags = "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"
        command = tool("npm"), "install", "--prefix", folder, *flags, *packages
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise Unavailable(f"npm could not fetch {', '.join(packages)}:\n{done.stderr}")

    return made_once(FOLDER / f"npm-{digest(packages)}", install) / "node_modules"

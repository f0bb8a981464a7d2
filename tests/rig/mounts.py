"""A mount namespace, for a small disk or a private /etc/hosts that the machine never sees."""

import subprocess
from pathlib import Path

from tests.rig.processes import end, spawn
from tests.rig.tools import Unavailable, tool


class Mounts:
    """Commands run behind `prefix` see the mounts."""

    def __enter__(self):
        script = "echo; exec sleep infinity"
        self._holder = spawn(tool("unshare"), "--mount", "sh", "-c", script, stdout=subprocess.PIPE)
        with self._holder.stdout as ready:
            if not ready.readline():
                raise Unavailable("a mount namespace needs root")
        self.prefix = (tool("nsenter"), f"--mount=/proc/{self._holder.pid}/ns/mnt")
        return self

    def __exit__(self, *_):
        end(self._holder)

    def mount(self, *arguments):
        subprocess.run([*self.prefix, tool("mount"), *arguments], check=True)

    def inside(self, path):
        """That path as the namespace sees it."""
        return Path(f"/proc/{self._holder.pid}/root{path}")

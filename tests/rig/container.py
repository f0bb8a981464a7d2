"""A real systemd, booted in a container whose only network is the test's Namespace and the servers in it."""

import os
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from tests.rig.netns import require_own_namespace
from tests.rig.processes import spawn
from tests.rig.tools import Unavailable, tool
from tests.rig.waiting import wait_for

_POWER_OFF = signal.SIGRTMIN + 4
_ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "LANG": "C.UTF-8", "HOME": "/root"}
_JOIN_CGROUP = 'echo $$ >"$0/cgroup.procs" && exec "$@"'
_ISOLATE = ("--pid", "--fork", "--kill-child", "--mount-proc", "--mount", "--cgroup", "--ipc", "--uts")
# This runs in the new namespaces, so the machine sees none of these mounts and they end with the container.
_BOOT = """
set -e
nspawn=$0 root=$1 changes=$2
shift 2
mount -t tmpfs tmpfs /run
mount -t cgroup2 cgroup2 /sys/fs/cgroup
if [ "$changes" = discard ]; then
    mkdir /run/layers
    mount -t tmpfs tmpfs /run/layers
    cd /run/layers
    mkdir -m 755 upper work root
    mount -t overlay -o "lowerdir=$root,upperdir=upper,workdir=work" overlay root
    root=$PWD/root
fi
SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1 exec "$nspawn" --directory "$root" --machine container --boot --register=no \
    --keep-unit --link-journal=no --resolv-conf=off --timezone=off --console=read-only "$@"
"""


def _new_cgroup():
    mounts = [part.mountpoint for part in psutil.disk_partitions(all=True) if part.fstype == "cgroup2"]
    own = [line[4:] for line in Path("/proc/self/cgroup").read_text().splitlines() if line.startswith("0::/")]
    try:
        return Path(tempfile.mkdtemp(prefix="delaycast-test-", dir=Path(mounts[0], own[0])))
    except (IndexError, OSError) as error:
        raise Unavailable(f"a container needs root and a writable cgroup2 mount: {error}") from None


def _remove_cgroup(cgroup):
    wait_for(lambda: "populated 0" in (cgroup / "cgroup.events").read_text(), 60)
    for folder, _, _ in os.walk(cgroup, topdown=False):
        Path(folder).rmdir()


class Container:
    """Boots the system in `root`, which stays as it was unless `keep_changes`. `shared` maps read-only mounts."""

    def __init__(self, root, shared=None, *, keep_changes=False):
        binds = (f"--bind-ro={outside}:{inside}" for inside, outside in (shared or {}).items())
        self._boot = ("sh", "-c", _BOOT, tool("systemd-nspawn"), root, "keep" if keep_changes else "discard", *binds)
        self._init = None

    def __enter__(self):
        require_own_namespace()
        with ExitStack() as stack:
            cgroup = _new_cgroup()
            stack.callback(_remove_cgroup, cgroup)
            console = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
            command = ("sh", "-c", _JOIN_CGROUP, cgroup, tool("unshare"), *_ISOLATE, *self._boot)
            self._process = spawn(*command, stdout=console, stderr=console, umask=0o022)
            stack.callback(self._power_off)
            wait_for(lambda: self._process.poll() is not None or self._booted(), 180, 0.2)
            if self._process.poll() is not None:
                console.seek(0)
                raise RuntimeError(f"the container did not boot:\n{console.read()}")
            self._undo = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._undo.close()

    def _booted(self):
        with suppress(psutil.NoSuchProcess):
            family = psutil.Process(self._process.pid).children(recursive=True)
            self._init = self._init or next((process for process in family if process.name() == "systemd"), None)
        return self._init and self.run("systemctl is-system-running").stdout.strip() in ("running", "degraded")

    def _power_off(self):
        with suppress(psutil.NoSuchProcess, subprocess.TimeoutExpired):
            if self._init:
                self._init.send_signal(_POWER_OFF)
                self._process.wait(30)
        # The kernel takes the whole PID namespace down with this.
        self._process.kill()
        self._process.wait()

    def run(self, script, user="root", stdin=""):
        """Run shell commands in the user's home, stopping at the first that fails. None of our environment gets in."""
        enter = (tool("nsenter"), "--all", "--target", str(self._init.pid))
        command = (*enter, "runuser", "-u", user, "--", "bash", "-ec", f"cd\n{script}")
        return subprocess.run(command, input=stdin, capture_output=True, text=True, env=_ENVIRONMENT, umask=0o022)

    def output(self, script, user="root", stdin=""):
        done = self.run(script, user, stdin)
        assert done.returncode == 0, f"{script}\nexit {done.returncode}\n{done.stdout}{done.stderr}"
        return done.stdout.strip()

    def write(self, path, text):
        self.output(f'mkdir -p "$(dirname {path})"; cat >{path}', stdin=text)

"""A Debian machine with a clone in an operator's home, as the operator and the service see it."""

import csv
import io
import json
import re
import shlex

from tests.rig import installed
from tests.rig.container import Container
from tests.rig.tools import REPOSITORY
from tests.rig.waiting import wait_for

CONFIG = "/etc/delaycast/config.toml"
STATE = "/var/lib/delaycast"
HOST = "127.0.0.2"
CLONE = "/home/admin/delaycast"
_WHEELS = "/srv/wheels"
# The administrator and root have a strict umask, and a python3 that only root can reach comes first on sudo's PATH.
_PREPARE = f"""
useradd --create-home admin
useradd --create-home guest
cp -r /srv/source {CLONE}
chown -R admin: {CLONE}
chmod -R go= /home/admin
mkdir -p /root/bin
printf '#!/bin/sh\\nexit 1\\n' >/root/bin/python3
chmod +x /root/bin/python3
cat >/etc/sudoers.d/admin <<END
admin ALL=(ALL) NOPASSWD: ALL
Defaults umask=0077, secure_path="/root/bin:$PATH", env_keep+="PIP_*"
END
"""


def documented(heading, block=0):
    """A block of commands under that heading of the manual."""
    page = (REPOSITORY / "docs/deployment.md").read_text()
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)[block]


class Machine(Container):
    """`admin` may use sudo, and `guest` may not."""

    def __init__(self, root, wheels, source=None):
        """With `source` it is a new machine, whose changes are kept."""
        shared = {_WHEELS: wheels} | ({"/srv/source": source} if source else {})
        super().__init__(root, shared, keep_changes=bool(source))

    def prepare(self):
        self.output(_PREPARE)

    def admin(self, script, stdin="", *, succeeds=True):
        """Run commands in the clone. Returns all that they print."""
        variables = shlex.join(f"{name}={value}" for name, value in installed.offline(_WHEELS).items())
        done = self.run(f"exec 2>&1; export {variables}; cd {CLONE}\n{script}", "admin", stdin)
        assert (done.returncode == 0) == succeeds, f"{script}\n{done.stdout}\n{self.output('journalctl -u delaycast')}"
        return done.stdout

    def unit(self, name):
        return self.output(f"systemctl show --value --property {name} delaycast")

    def journal(self, options=""):
        """The service's own lines since boot."""
        return self.output(f"journalctl --sync; journalctl --quiet -b -t delaycast -o cat {options}").splitlines()

    def configure(self, text):
        self.write(CONFIG, f'state_dir = "{STATE}"\n{text}\n')

    def ask(self, command):
        return json.loads(self.output(f"delaycast {command} --json", "guest"))

    def samples(self, target=HOST):
        return list(csv.DictReader(io.StringIO(self.run(f"delaycast export {target}", "guest").stdout)))

    def wait_for_samples(self, target=HOST):
        """Returns them all, once there is an answered one that was not there at the call."""
        known = len(self.samples(target))
        wait_for(lambda: any(row["actual"] for row in self.samples(target)[known:]), 120, 0.5)
        return self.samples(target)

    def wait_for_restart(self, old_pid):
        wait_for(lambda: self.unit("MainPID") not in ("0", old_pid) and self.unit("SubState") == "running", 120, 0.5)

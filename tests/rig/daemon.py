"""The real `delaycast` program, run as its users run it."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.rig.processes import end, spawn
from tests.rig.waiting import wait_for

PROGRAM = Path(sys.executable).with_name("delaycast")


def toml(table):
    """A dict as TOML, with every table inline."""

    def value(item):
        if isinstance(item, dict):
            return "{" + ", ".join(f"{json.dumps(key)} = {value(inner)}" for key, inner in item.items()) + "}"
        if isinstance(item, list | tuple):
            return "[" + ", ".join(map(value, item)) + "]"
        return json.dumps(str(item) if isinstance(item, Path) else item, ensure_ascii=False)

    return "".join(f"{key} = {value(item)}\n" for key, item in table.items())


def influx_table(influxd):
    return {key: getattr(influxd, key) for key in ("url", "database", "username", "password")}


class Daemon:
    """A config and a state folder, the daemon on them, and the other commands pointed at them."""

    def __init__(self, folder, program=PROGRAM):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.program = folder, program
        self.config, self.state, self._log = folder / "config.toml", folder / "state", folder / "log"
        self.process = None
        self.prefix = ()
        """A command that every command is run behind."""
        self.configure()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            end(self.process)

    def configure(self, **tables):
        """Write the config afresh. Local interfaces are left alone unless `traffic` is given."""
        self.config.write_text(toml({"probe": "test", "traffic": {"interfaces": []}} | tables))

    def start(self, *arguments, prefix=(), environment=None, wait=True):
        """Run it, behind `prefix` if given, and return once it says that it is watching. The log starts afresh."""
        command = (
            *self.prefix,
            *prefix,
            self.program,
            "run",
            *arguments,
            "--config",
            self.config,
            "--state-dir",
            self.state,
        )
        with self._log.open("w") as log:
            self.process = spawn(
                *command, stdout=log, stderr=log, cwd=self.folder, env=os.environ | (environment or {})
            )
        if wait:
            wait_for(lambda: "info: watching" in self.log or self.process.poll() is not None, 60)
            assert "info: watching" in self.log, self.log
        return self

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        return self.process.wait(60)

    def reload(self):
        """Returns once the daemon has said how it went."""
        before = self.log.count(": reload")
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: self.log.count(": reload") > before, 60)

    @property
    def log(self):
        return self._log.read_text()

    def command(self, *arguments, **options):
        return self.run(*arguments, "--config", self.config, "--state-dir", self.state, **options)

    def run(self, *arguments, **options):
        """The program with these arguments alone."""
        command = (*self.prefix, self.program, *arguments)
        return subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=self.folder, **options)

    def output(self, *arguments):
        done = self.command(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *arguments):
        return json.loads(self.output(*arguments, "--json"))

    def export(self, *arguments):
        """A dict for each row."""
        return list(csv.DictReader(io.StringIO(self.output("export", *arguments))))

    def status(self):
        """Each series' entry by its target, followed by its direction if it has one. Empty until there are any."""
        done = self.command("status", "--json")
        entries = json.loads(done.stdout)["targets"] if done.returncode == 0 else []
        return {" ".join(filter(None, (entry["target"], entry["direction"]))): entry for entry in entries}

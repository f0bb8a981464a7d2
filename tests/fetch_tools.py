"""Unpack the programs that tests and benchmarks need from Debian's packages into .tools/.

Nothing is installed and no package script runs, so this needs no root and starts no service.
Usage: python -m tests.fetch_tools test|bench|TOOL...
"""

import fcntl
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.rig.tools import FOLDER, TOOLS

LIBRARY_FOLDERS = ("lib/*-linux-*", "usr/lib/*-linux-*", "usr/lib/*-linux-*/systemd", "usr/lib/*-linux-*/pulseaudio")
# The libraries that the machine lacks are unpacked beside the program. `exec` keeps the process id.
LAUNCHER = """#!/bin/sh
root="${{0%/*}}/../{package}"
LD_LIBRARY_PATH="{libraries}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}" exec "$root/{program}" "$@"
"""
# Private lists and archives, and none of the hooks that tend the system's own.
APT_CONFIG = """
Dir::State::Lists "{folder}/lists";
Dir::Cache "{folder}";
Dir::Cache::Archives "{folder}/archives";
Debug::NoLocking "true";
APT::Install-Recommends "false";
APT::Sandbox::User "root";
Acquire::Retries "3";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"""


def fetch(names, scratch):
    for folder in ("lists", "archives"):
        (scratch / folder / "partial").mkdir(parents=True)
    (scratch / "apt.conf").write_text(APT_CONFIG.format(folder=scratch))
    apt = ["apt-get", "-qq", "-c", scratch / "apt.conf"]
    # One unreachable third-party source fails the update, though Debian's own lists have arrived.
    subprocess.run([*apt, "update"], check=False)
    for package, beside in {TOOLS[name].package: TOOLS[name].beside for name in names}.items():
        print(f"Unpacking {package} into {FOLDER}", flush=True)
        if subprocess.run(
            [*apt, "install", "--download-only", "--reinstall", package, *beside], check=False
        ).returncode:
            sys.exit(f"Could not download {package}. Check apt's sources and the network, then try again.")
        shutil.rmtree(FOLDER / package, ignore_errors=True)
        for archive in (scratch / "archives").glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", archive, FOLDER / package], check=True)
            archive.unlink()
        for name, entry in TOOLS.items():
            if entry.package == package:
                expose(name, entry)


def expose(name, entry):
    root, link = FOLDER / entry.package, FOLDER / "bin" / name
    found = next(path for pattern in (entry.path, f"usr/{entry.path}") for path in root.glob(pattern))
    link.unlink(missing_ok=True)
    if {".so", ".otf"} & set(found.suffixes):
        link.symlink_to(Path("..") / found.relative_to(FOLDER))
        return
    folders = [path for pattern in LIBRARY_FOLDERS for path in root.glob(pattern)]
    libraries = ":".join(f"$root/{path.relative_to(root)}" for path in [*folders, root / "usr/lib"])
    link.write_text(LAUNCHER.format(package=entry.package, libraries=libraries, program=found.relative_to(root)))
    link.chmod(0o755)


def main(wanted):
    known = {*TOOLS, *(use for entry in TOOLS.values() for use in entry.uses)}
    if not wanted or not known.issuperset(wanted):
        sys.exit(f"Name one or more of: {', '.join(sorted(known))}")
    (FOLDER / "bin").mkdir(parents=True, exist_ok=True)
    with (FOLDER / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        names = [name for name, entry in TOOLS.items() if {name, *entry.uses} & set(wanted)]
        missing = [name for name in names if not (FOLDER / "bin" / name).exists()]
        if missing and not shutil.which("apt-get"):
            print(f"There is no apt-get here, so these must be on PATH: {', '.join(missing)}", file=sys.stderr)
        elif missing:
            with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
                fetch(missing, Path(scratch))


if __name__ == "__main__":
    main(sys.argv[1:])

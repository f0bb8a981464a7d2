"""A minimal Debian 12 in a folder, for containers to boot. Run as a module, this fetches all that they need."""

import hashlib
import os
import shutil
import subprocess

from tests.rig.cache import digest, made_once
from tests.rig.installed import wheels
from tests.rig.tools import FOLDER, Unavailable, tool

RELEASE = "bookworm"
PYTHON = "3.11"
_INSTALLED = ("systemd", "dbus", "sudo")
_ON_OFFER = ("python3-venv", "sqlite3")
_ARCHIVE = "srv/packages"


def root():
    """It has no Python, git or make. Its apt installs the packages on offer from a folder, so it needs no network."""
    if os.geteuid():
        raise Unavailable("a container needs root")
    # The outer folder is closed to other users, because the inner one holds set-uid programs that get no updates.
    return made_once(FOLDER / f"debian-{digest(RELEASE, _INSTALLED, _ON_OFFER)}", _bootstrap) / "root"


def _printed(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _mirror():
    """Asks apt's sources, not its lists, which a fresh machine lacks."""
    if shutil.which("apt-get"):
        sources = _printed("apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)")
        for release, uri in map(str.split, sources.splitlines()):
            if release in (RELEASE, "trixie", "stable", "oldstable") and uri.rstrip("/").endswith("/debian"):
                return uri
    raise Unavailable("a container needs a Debian mirror among apt's sources")


def _debootstrap(*arguments):
    environment = dict(os.environ)
    if (unpacked := FOLDER / "debootstrap/usr").exists():
        environment["DEBOOTSTRAP_DIR"] = str(unpacked / "share/debootstrap")
        environment["PATH"] += f":{unpacked}/bin:/usr/sbin:/sbin"
    if proxy := _printed("apt-config", "dump", "--format", "%v", "Acquire::http::Proxy"):
        environment.setdefault("http_proxy", proxy)
    # It mounts /proc in its target, and would leave that behind if it were killed.
    command = [tool("unshare"), "--mount", tool("debootstrap"), "--variant=minbase", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, umask=0o022)
    if done.returncode:
        raise RuntimeError(f"debootstrap failed:\n{done.stdout[-2000:]}{done.stderr}")


def _bootstrap(folder):
    mirror, target, packages = _mirror(), folder / "root", folder / "packages"
    print(f"Installing a minimal Debian into {target}", flush=True)
    folder.chmod(0o700)
    packages.mkdir()
    cache = f"--cache-dir={packages}"
    _debootstrap(cache, "--download-only", f"--include={','.join(_INSTALLED + _ON_OFFER)}", RELEASE, target, mirror)
    shutil.rmtree(target)
    _debootstrap(cache, f"--include={','.join(_INSTALLED)}", RELEASE, target, mirror)
    for used in target.glob("var/cache/apt/archives/*.deb"):
        (packages / used.name).unlink()
        used.unlink()
    shutil.rmtree(target / "var/lib/apt/lists")
    (packages / "Packages").write_text("\n".join(map(_index_entry, packages.glob("*.deb"))))
    packages.rename(target / _ARCHIVE)
    (target / "etc/apt/sources.list").write_text(f"deb [trusted=yes] file:/{_ARCHIVE} ./\n")
    # debootstrap copies these from the machine.
    (target / "etc/resolv.conf").write_text("")
    (target / "etc/hostname").write_text("container\n")
    (target / "etc/hosts").write_text("127.0.0.1 localhost container\n")


def _index_entry(package):
    data = package.read_bytes()
    place = f"Filename: ./{package.name}\nSize: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}\n"
    return _printed("dpkg-deb", "--field", package) + place


if __name__ == "__main__":
    wheels()
    try:
        root()
        wheels(PYTHON)
    except Unavailable as lack:
        print(f"The system service cannot be tested here: {lack}")

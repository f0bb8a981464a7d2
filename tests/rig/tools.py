"""The outside programs, and where they are."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

REPOSITORY = Path(__file__).resolve().parents[2]
FOLDER = REPOSITORY / ".tools"


class Unavailable(Exception):
    """This machine lacks a tool or a privilege. The test is skipped, or fails where CI is set."""


class Tool(NamedTuple):
    package: str
    path: str
    """A glob within the Debian package, without any leading `usr/`."""
    uses: tuple[str, ...] = ("test",)
    """The make targets that fetch it."""
    beside: tuple[str, ...] = ()
    """Packages whose files it looks for beside itself, so they are unpacked even where they are installed."""


TOOLS = {
    "ip": Tool("iproute2", "bin/ip", ("test", "bench")),
    "influxd": Tool("influxdb", "bin/influxd", ("test", "bench")),
    "snmpd": Tool("snmpd", "sbin/snmpd"),
    "nginx": Tool("nginx", "sbin/nginx", ("test", "bench")),
    "dnsmasq": Tool("dnsmasq-base", "sbin/dnsmasq", ("test", "bench")),
    "openssl": Tool("openssl", "bin/openssl", ("test", "bench")),
    "promtool": Tool("prometheus", "bin/promtool"),
    "prometheus": Tool("prometheus", "bin/prometheus"),
    "rrdtool": Tool("rrdtool", "bin/rrdtool"),
    "libfaketime": Tool("libfaketime", "lib/*/faketime/libfaketimeMT.so.1"),
    "debootstrap": Tool("debootstrap", "sbin/debootstrap"),
    "systemd-nspawn": Tool("systemd-container", "bin/systemd-nspawn"),
    "shellcheck": Tool("shellcheck", "bin/shellcheck"),
    "docker-compose": Tool("docker-compose", "bin/docker-compose"),
    "chromium-headless-shell": Tool(
        "chromium-headless-shell", "lib/chromium/chromium-headless-shell", ("test", "bench"), ("chromium-common",)
    ),
    "font": Tool("fonts-inter", "share/fonts/*/inter/Inter-Regular.otf", ("test", "bench")),
    "blackbox_exporter": Tool("prometheus-blackbox-exporter", "bin/prometheus-blackbox-exporter", ("bench",)),
    "mtr": Tool("mtr-tiny", "bin/mtr", ("bench",)),
    "mtr-packet": Tool("mtr-tiny", "bin/mtr-packet", ("bench",)),
    "fping": Tool("fping", "bin/fping", ("bench",)),
    "smokeping_prober": Tool("prometheus-smokeping-prober", "bin/*smokeping?prober", ("bench",)),
}


def tool(name: str) -> Path:
    """A program that is ready to run, from .tools/ or else PATH. For `libfaketime` and `font`, a file."""
    fetched = FOLDER / "bin" / name
    if fetched.exists():
        return fetched
    if found := shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"):
        return Path(found)
    fix = f"python -m tests.fetch_tools {name}" if name in TOOLS else "install it"
    raise Unavailable(f"{name} is missing; fix: {fix}")

"""The site that the manual's examples speak of, in the current Namespace: its hosts, files, servers and daemon."""

import os
import subprocess
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

import numpy as np

from tests.rig import rrds
from tests.rig.daemon import PROGRAM, Daemon
from tests.rig.influxd import Influxd
from tests.rig.mounts import Mounts
from tests.rig.netns import ip, sysctl
from tests.rig.prometheus import Prometheus
from tests.rig.receivers import Hooks, self_signed
from tests.rig.waiting import wait_for

DAY = 86_400
SHOP = "https://example.net/health"


def _write_files(folder, now):
    random = np.random.default_rng(0)
    hours = np.arange(now - 16 * DAY, now - DAY, 3600)
    for name, column, level in (("ping.csv", "rtt", 0.02), ("wan.csv", "rate", 40)):
        rows = (f"{hour},{level * random.gamma(100, 0.01):.5f}\n" for hour in hours)
        (folder / name).write_text(f"time,{column}\n" + "".join(rows))
    reply = "[{}.0] 64 bytes from 192.0.2.1: icmp_seq={} ttl=64 time={:.1f} ms\n"
    (folder / "ping.log").write_text("".join(reply.format(now - 600 + n, n + 1, 20 + n % 7) for n in range(60)))
    times = rrds.ends(now - 20 * DAY, 1)
    rrds.smokeping(folder / "web.rrd", times, rrds.rounds(len(times)), archives=rrds.SMOKEPING[:1])
    rrds.link(folder / "port-id7.rrd", now - DAY, 1, names=("INOCTETS", "OUTOCTETS"))
    (folder / "site.toml").write_text('[ping]\nhosts = ["192.0.2.1", "192.0.2.2"]\n[traffic]\ninterfaces = []\n')
    (folder / "secrets").mkdir()
    (folder / "secrets/influx").write_text("secret")
    (folder / "hosts").write_text("127.0.0.1 localhost example.net\n")
    (folder / ".venv").symlink_to(PROGRAM.parents[1])


def _prometheus(folder, now):
    server = Prometheus(folder)
    server.port = 9090
    times = np.arange(now - 5 * DAY, now - DAY, 120)
    probed = {'probe_duration_seconds{instance="web.example"}': (times[:50], np.full(50, 0.02))}
    octets = np.random.default_rng(0).integers(10**8, 10**9, len(times)).cumsum()
    return server.backfill(probed | {'ifHCInOctets{ifName="ge1"}': (times, octets)})


def _fill_influxdb(server, now):
    server.query("CREATE DATABASE telegraf; CREATE USER reader WITH PASSWORD 'secret'")
    server.query("GRANT READ ON telegraf TO reader")
    lines = (f"net,interface=eth0 bytes_recv={n * 10**7}i {now - 3600 + 10 * n}" for n in range(50))
    assert server.request("POST", "/write?db=telegraf&precision=s", "\n".join(lines))[0] == 204


class Site(Daemon):
    """Its config and store are a user's default ones, so commands need no flag to find them."""

    def __init__(self, folder):
        super().__init__(folder)
        self.config, self.state = folder / "config/delaycast/config.toml", folder / "state/delaycast"
        self.config.parent.mkdir(parents=True)

    def shell(self, line, home):
        """Start a line in the site's folder, as a user whose config and state are under `home`."""
        variables = {"XDG_CONFIG_HOME": str(home / "config"), "XDG_STATE_HOME": str(home / "state")}
        return subprocess.Popen(
            [*self.prefix, "bash", "-o", "pipefail", "-c", f'cd "$0" && {line}', self.folder],
            env=os.environ | variables | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )


@contextmanager
def example_site(folder):
    """The addresses reserved for examples are this namespace's own, and so is example.net."""
    now = int(time.time())
    ip("route add local 192.0.2.0/24 dev lo")
    sysctl("ipv4/ping_group_range", "0 2147483647")
    _write_files(folder, now)
    with ExitStack() as stack:
        mounts, site = stack.enter_context(Mounts()), stack.enter_context(Site(folder))
        mounts.mount("--bind", folder / "hosts", "/etc/hosts")
        site.prefix = mounts.prefix

        for name in ("prometheus", "influxd"):
            (folder / name).mkdir()
        stack.enter_context(_prometheus(folder / "prometheus", now))
        influxd = Influxd(folder / "influxd")
        influxd.port = 8086
        _fill_influxdb(stack.enter_context(influxd), now)
        tls, certificate = self_signed(folder, "DNS:example.net")
        stack.enter_context(Hooks(tls, port=443))

        hosts = [
            "127.0.0.1",
            "127.0.0.2",
            {"name": "web", "address": "192.0.2.1", "labels": {"site": "lab"}},
            {"name": "shop", "address": "192.0.2.2", "labels": {"site": "east"}},
            {"address": SHOP, "interval": "1s", "ca_file": certificate},
        ]
        site.configure(
            # It is always about noon here, so that last night is over.
            timezone=f"Etc/GMT{datetime.now(UTC).hour - 12:+d}",
            ping={"hosts": hosts, "interval": "200ms"},
            notify=[{"url": stack.enter_context(Hooks()).url("/hook")}],
        )
        site.output("import", folder / "ping.csv", "--target", "web", "--unit", "s")
        site.output("import", folder / "wan.csv", "--target", "eth0", "--unit", "Mbit/s", "--direction", "in")
        site.start()
        wait_for(lambda: len(site.export("127.0.0.1")) > 12 and site.export(SHOP), 60, 0.5)
        yield site

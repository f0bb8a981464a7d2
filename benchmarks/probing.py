"""What a probe costs and how exact it is, beside fping and smokeping_prober."""

import re
import subprocess
import time
from pathlib import Path

import numpy as np

from benchmarks import fixtures
from benchmarks.measure import usage
from benchmarks.tables import print_table
from tests.rig.daemon import Daemon
from tests.rig.processes import end, spawn, spawn_module
from tests.rig.tools import tool

HOSTS = 2000
_QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def _replies():
    """How many echo replies this namespace has received, so that nobody is credited with probes not sent."""
    names, values = (
        line.split() for line in Path("/proc/thread-self/net/snmp").read_text().splitlines() if line.startswith("Icmp:")
    )
    return int(values[names.index("InEchoReps")])


def _cost(process, seconds):
    """Microseconds of CPU for each reply, and replies a second."""
    time.sleep(8)
    start, before = time.monotonic(), _replies()
    cores = usage(process.pid, seconds).cores
    rate = (_replies() - before) / (time.monotonic() - start)
    end(process)
    return cores / rate * 1e6, rate


def cpu(folder, scale):
    hosts, seconds = fixtures.loopback(HOSTS), max(30 * scale, 10)
    fping = (tool("fping"), "--loop", "--quiet", "--period=1000", "--size=32")
    smokeping = (tool("smokeping_prober"), "--no-privileged", "--ping.size=32", "--web.listen-address=127.0.0.1:9374")
    costs = {
        "fping, sends spread": _cost(spawn(*fping, "--interval=0.4", *hosts, **_QUIET), seconds),
        "fping, sends in a burst": _cost(spawn(*fping, "--interval=0", *hosts, **_QUIET), seconds),
        "smokeping_prober": _cost(spawn(*smokeping, *hosts, **_QUIET), seconds),
        "delaycast, prober alone": _cost(spawn_module("benchmarks.prober_alone", HOSTS), seconds),
    }
    with Daemon(folder) as daemon:
        daemon.configure(ping={"hosts": hosts}, traffic={})
        fixtures.warm(daemon)
        # Long enough to take in a compaction.
        costs["delaycast, whole daemon"] = _cost(daemon.start().process, 400 * scale)
    peers = [cost for cost, _ in list(costs.values())[:3]]
    print_table(
        ("program", "CPU a probe", "probes a second", "/ fping, spread", "/ fping, burst", "/ smokeping_prober"),
        (
            (name, f"{cost:.1f} us", f"{rate:,.0f}", *(f"{cost / peer:.2f}" for peer in peers))
            for name, (cost, rate) in costs.items()
        ),
    )


def rtt_under_load(folder, scale):
    """A cold daemon, which trains most, and fping ping the same hosts at once while both cores spin."""
    hosts, output = fixtures.loopback(200), folder / "fping.txt"
    hogs = [spawn("sh", "-c", "while :; do :; done") for _ in range(2)]
    with Daemon(folder) as daemon, output.open("w") as file:
        daemon.start(*hosts)
        fping = spawn(
            tool("fping"), "--loop", "--period=1000", "--interval=4", "--size=32", *hosts, stdout=file, stderr=file
        )
        time.sleep(max(120 * scale, 45))
        for process in (fping, *hogs):
            end(process)
        daemon.stop()
        trainings = sum(entry["trainings"] for entry in daemon.status().values())
        rtts = {
            "fping": np.array(re.findall(r"bytes, ([\d.]+) ms", output.read_text()), float),
            "delaycast": np.array([row["actual"] or "nan" for row in daemon.export()], float),
        }
    print_table(
        ("program", "replies", "median", "p99", "worst"),
        (
            (name, f"{len(own):,}", *(f"{x:.3f} ms" for x in np.percentile(own, (50, 99, 100))))
            for name, own in rtts.items()
        ),
    )
    print(f"{trainings} retrainings ran meanwhile.")

"""What a probe costs and how exact it is, beside fping and smokeping_prober."""

import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks import fixtures, released
from benchmarks.measure import usage
from benchmarks.tables import print_table
from tests.rig.daemon import PROGRAM, Daemon
from tests.rig.netns import Namespace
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


def _cost(process, seconds, settle=5):
    """Microseconds of CPU for each reply, and replies a second."""
    time.sleep(settle)
    start, before = time.monotonic(), _replies()
    cores = usage(process.pid, seconds).cores
    rate = (_replies() - before) / (time.monotonic() - start)
    end(process)
    return cores / rate * 1e6, rate


def cpu(folder, scale):
    """Each prober on its own."""
    hosts, seconds = fixtures.loopback(HOSTS), max(20 * scale, 10)
    smokeping = (tool("smokeping_prober"), "--no-privileged", "--ping.size=32", "--web.listen-address=127.0.0.1:9374")
    costs = {
        "fping, sends spread": _cost(_fping(0.4), seconds),
        "fping, sends in a burst": _cost(_fping(0), seconds),
        "smokeping_prober": _cost(spawn(*smokeping, *hosts, **_QUIET), seconds),
        "delaycast, prober alone": _cost(spawn_module("benchmarks.prober_alone", HOSTS), seconds),
    }
    print_table(
        ("program", "CPU a probe", "probes a second"),
        ((name, f"{cost:.1f} us", f"{rate:,.0f}") for name, (cost, rate) in costs.items()),
    )


def _fping(gap_ms):
    options = "--loop", "--quiet", "--period=1000", "--size=32", f"--interval={gap_ms}"
    return spawn(tool("fping"), *options, *fixtures.loopback(HOSTS), **_QUIET)


def whole_daemon(folder, scale):
    """All at once, each in a namespace of its own, so that all meet the same machine."""
    seconds = 930 * scale  # long enough for 20 hosts' first compaction and checkpoint

    def daemon_cost(daemon):
        daemon.start()
        return _cost(daemon.process, seconds, settle=0)

    def written(daemon):
        process = psutil.Process(daemon.start().process.pid)
        before = process.io_counters().write_bytes
        time.sleep(seconds)
        return (process.io_counters().write_bytes - before) / seconds * 86400

    def alone(measure, *arguments):
        with Namespace() as namespace:
            namespace.allow_datagram_icmp()
            return measure(*arguments)

    jobs = {"fping": (lambda: _cost(_fping(0.4), seconds),)}
    versions = {
        "delaycast": (PROGRAM, fixtures.warm),
        released.NAME: (released.program(), partial(released.fixture, "warm")),
    }
    with ExitStack() as stack:
        for name, (program, warm) in versions.items():
            for case, hosts, measure in (
                ("steady", HOSTS, daemon_cost),
                ("cold", HOSTS, daemon_cost),
                ("small", 20, written),
            ):
                daemon = stack.enter_context(Daemon(folder / str(len(jobs)), program))
                daemon.configure(ping={"hosts": fixtures.loopback(hosts)}, traffic={"interfaces": ["lo"]})
                if case != "cold":
                    warm(daemon)
                jobs[name, case] = measure, daemon
        with ThreadPoolExecutor(len(jobs)) as pool:
            results = dict(zip(jobs, pool.map(lambda job: alone(*job), jobs.values()), strict=True))
    peer, rate = results["fping"]
    rows = [
        (
            f"CPU a sample, {case}",
            *(f"{cost:.1f} us, {cost / peer:.2f}x" for cost, _ in (results[name, case] for name in versions)),
        )
        for case in ("steady", "cold")
    ]
    rows.append(("written a day, 20 hosts", *(f"{results[name, 'small'] / 1e9:.2f} GB" for name in versions)))
    print_table((f"{HOSTS:,} hosts, beside fping's {peer:.1f} us at {rate:,.0f} a second", *versions), rows)


def rtt_under_load(folder, scale):
    """A cold daemon, which trains most, and fping ping the same hosts at once while both cores spin."""
    hosts, output = fixtures.loopback(200), folder / "fping.txt"
    hogs = [spawn("sh", "-c", "while :; do :; done") for _ in range(2)]
    with Daemon(folder) as daemon, output.open("w") as file:
        daemon.start(*hosts)
        fping = spawn(
            tool("fping"), "--loop", "--period=1000", "--interval=4", "--size=32", *hosts, stdout=file, stderr=file
        )
        time.sleep(45)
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

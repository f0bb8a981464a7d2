"""Timing processes."""

import os
import platform
import re
import statistics
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Usage(NamedTuple):
    cores: float
    """CPU seconds a second."""
    rss: float
    """The highest sum of resident MB, which counts shared libraries once for each process."""
    pss: float
    """MB at the end, with shared pages divided between their users."""


def hardware():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = model[1] if model else platform.machine()
    return f"{os.cpu_count()} cores of {name}, Linux {platform.release()}, Python {platform.python_version()}"


def _family(pid):
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def cpu_seconds(pid):
    """Of a process and its children, from their CPU clocks, which are not rounded to ticks as /proc's figures are."""
    return sum(time.clock_gettime(~process.pid << 3 | 2) for process in _family(pid))


def usage(pid, seconds):
    start, before, rss = time.monotonic(), cpu_seconds(pid), 0
    while time.monotonic() - start < seconds:
        time.sleep(0.25)
        with suppress(psutil.NoSuchProcess):
            rss = max(rss, sum(process.memory_info().rss for process in _family(pid)))
    cores = (cpu_seconds(pid) - before) / (time.monotonic() - start)
    return Usage(cores, rss / 1e6, sum(process.memory_full_info().pss for process in _family(pid)) / 1e6)


def wall_seconds(commands, repeats=15):
    """Each command's median time. They take turns, so that a change in the machine's mood touches all alike."""
    times = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            start = time.perf_counter()
            subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, check=True)
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(own) for name, own in times.items()}

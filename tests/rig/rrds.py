"""RRD files as SmokePing, MRTG, Cacti and LibreNMS lay them out, made and read back by the real rrdtool."""

import subprocess

import numpy as np

from tests.rig.tools import tool

STEP = 300
MRTG = ((1, 800), (6, 800), (24, 800), (288, 800))
"""Each archive's steps a row, and rows."""
SMOKEPING = ((1, 1008), (12, 4320), (144, 720))


def rrdtool(*arguments):
    return subprocess.run([tool("rrdtool"), *map(str, arguments)], check=True, capture_output=True).stdout


def make(path, sources, times, rows, archives=MRTG, functions=("AVERAGE", "MAX"), step=STEP):
    """`sources` are like "ds0:COUNTER". Each row is an update at its time, and NaN is unknown."""
    definitions = [f"DS:{source}:{2 * step}:0:U" for source in sources]
    definitions += [f"RRA:{function}:0.5:{steps}:{count}" for function in functions for steps, count in archives]
    rrdtool("create", path, "--start", int(times[0]) - step, "--step", step, *definitions)
    updates = [":".join(f"{number:.15g}" for number in row) for row in np.column_stack([times, rows]).tolist()]
    for first in range(0, len(updates), 2000):
        rrdtool("update", path, *(update.replace("nan", "U") for update in updates[first : first + 2000]))
    return path


def dumped(path, *flags):
    path.with_suffix(".xml").write_bytes(rrdtool("dump", path, *flags))
    return path.with_suffix(".xml")


def fetch(path, function, seconds, rows):
    """The last so many rows of that length: the stamps of their ends, and each data source's values."""
    end = int(rrdtool("last", path)) // seconds * seconds
    span = "--start", end - rows * seconds, "--end", end - 1
    names, _, *lines = rrdtool("fetch", path, function, "--resolution", seconds, *span).decode().splitlines()
    table = np.array([line.replace(":", "").split() for line in lines], float)
    assert (np.diff(table[:, 0]) == seconds).all(), "rrdtool chose another archive"
    return table[:, 0].astype(int), dict(zip(names.split(), table[:, 1:].T, strict=True))


def ends(end, days):
    return end // STEP * STEP - np.arange(days * 86400 // STEP)[::-1] * STEP


def link(path, end, days, names=("ds0", "ds1"), kind="COUNTER", **layout):
    """Inbound peaks at 20:00 UTC and grows, and outbound is a quarter of it. Returns each step's start and bit/s in."""
    times = ends(end, days)
    daily = 1 + 0.8 * np.cos((times % 86400 / 86400 - 20.5 / 24) * 2 * np.pi)
    noise = np.random.default_rng(days).gamma(100, 0.01, len(times))
    octets = (1e7 * daily * noise * np.linspace(0.7, 1, len(times))).round(-2)[:, None] * (1, 0.25)
    rows = octets if kind == "GAUGE" else (octets * STEP).cumsum(axis=0)
    make(path, [f"{name}:{kind}" for name in names], times, rows, **layout)
    return times - STEP, octets[:, 0] * 8


def smokeping(path, times, pings, archives=SMOKEPING):
    """`pings[round, n]` are in ms, and NaN is a loss. As in SmokePing, replies are sorted and losses pad both ends."""
    size, lost = pings.shape[1], np.isnan(pings).sum(axis=1)
    ordered = np.sort(pings, axis=1) / 1000
    median = ordered[np.arange(len(pings)), (size - lost) // 2]
    padded = np.take_along_axis(ordered, (np.arange(size) - lost[:, None] // 2) % size, axis=1)
    sources = [f"{name}:GAUGE" for name in ("uptime", "loss", "median", *(f"ping{n + 1}" for n in range(size)))]
    rows = np.column_stack([np.full(len(pings), np.nan), lost, median, padded])
    return make(path, sources, times, rows, archives, ("AVERAGE", "MAX", "MIN"))


def rounds(count, loss=0.02, size=20):
    random = np.random.default_rng(count)
    return np.where(random.random((count, size)) < loss, np.nan, 20 + random.gamma(2, 2, (count, size)).round(3))

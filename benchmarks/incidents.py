"""Incidents per host and week in real delay series, by kind, with default settings, and on made-up trouble.

python -m benchmarks.incidents FOLDER... [--plots FOLDER]

Each folder is searched for *.csv and *.csv.gz, whose first two columns are Unix seconds and ms. A row of the table is
a folder that holds such files.
"""

import argparse
import time
from collections import Counter, defaultdict
from datetime import UTC
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.tables import print_table
from delaycast.cli.plot import INCIDENT_COLOURS as COLOURS
from delaycast.engine.past_incidents import Judging, episodes_in
from delaycast.readers import Recording
from delaycast.records import DAY, SECOND
from tests.incidents.made_up import START, detector, observations

WEEK_SECONDS = 7 * 86_400
PANELS, HOSTS = 8, 100


def load(path):
    seconds, values = np.genfromtxt(path, delimiter=",", skip_header=1, usecols=(0, 1), unpack=True)
    times, interval = np.rint(seconds * SECOND).astype(np.int64), float(np.median(np.diff(seconds)))
    return Recording(times, values, "delay", interval, True, True, None, "CSV", f"{path.parent.name}/{path.name}")


def draw(found, path):
    figure = Figure((18, 1.9 * len(found)), layout="constrained")
    for axes, (read, episodes) in zip(figure.subplots(len(found), squeeze=False)[:, 0], found, strict=True):
        days, edge = (read.times - read.times[0]) / DAY, axes.get_xaxis_transform()
        axes.plot(days, read.values, ".", color="#333333", markersize=1)
        axes.vlines(days[np.isnan(read.values)], 0, 0.06, "red", linewidth=0.4, transform=edge)
        for one in episodes:
            span = (np.array([one.start, one.end]) - read.times[0]) / DAY
            axes.axvspan(*span, color=COLOURS[one.kind], alpha=0.4, hatch="//" * one.jittery)
        axes.set(ylim=(0, 1.3 * np.nanpercentile(read.values, 99.7)), xmargin=0.005)
        axes.set_title(f"{read.name}: {dict(Counter(one.kind for one in episodes))}", loc="left", size=9)
    figure.savefig(path)


def row(title, found):
    weeks = [len(read.times) * read.interval / WEEK_SECONDS for read, _ in found]
    kinds = Counter(one.kind for _, episodes in found for one in episodes)
    median = np.median([len(episodes) / own for (_, episodes), own in zip(found, weeks, strict=True)])
    rates = (f"{count / sum(weeks):.2f}" for count in (*(kinds[kind] for kind in COLOURS), kinds.total()))
    return [title, str(len(found)), f"{sum(weeks):.3g}", str(kinds.total()), *rates, f"{median:.2f}"]


def made_up():
    """An hour of each trouble at 1 s, on many hosts."""
    shape, rng = (HOSTS, 3600), np.random.default_rng(0)
    troubles = {f"{share:.0%} lost": np.where(rng.random(shape) < share, np.nan, 22) for share in (0.03, 0.07, 0.15)}
    troubles["4 in every 40 lost"] = np.where(np.arange(3600) % 40 < 4, np.nan, np.full(shape, 22))
    troubles["10 in every 60 lost"] = np.where(np.arange(3600) % 60 < 10, np.nan, np.full(shape, 22))
    troubles["22 ms becomes 81"] = np.full(shape, 81)
    troubles |= {f"{share:.0%} above the threshold": 22 + 300 * (rng.random(shape) < share) for share in (0.03, 0.25)}
    rows = []
    for title, trouble in troubles.items():
        values, judge = np.pad(trouble, ((0, 0), (600, 600)), constant_values=22), detector(threshold=100, count=HOSTS)
        told = judge.take(
            np.concatenate([observations(own + rng.random(len(own)), row=row) for row, own in enumerate(values)])
        )
        ended, first = [one for one in told if one.end], {one.series: one for one in reversed(told)}
        waits = [[one.at - START - 600 * SECOND for one in first.values()], [one.at - one.end for one in ended]]
        kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(one.kind for one in ended).items())
        rows.append([title, kinds or "none", *(f"{np.median(own) / SECOND:.0f} s" if own else "" for own in waits)])
    print_table([f"an hour of, on {HOSTS} hosts", "incidents", "opened after", "closed after"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--plots", type=Path, metavar="FOLDER", help="draw each series with its incidents")
    arguments = parser.parse_args()
    made_up()
    reads = [load(path) for folder in arguments.folders for path in sorted(folder.rglob("*.csv*"))]
    began = time.process_time()
    found = [(read, episodes_in(read, Judging(UTC, "auto"))) for read in reads]
    print(f"{sum(len(read.times) for read in reads):,} samples in {time.process_time() - began:.1f} s of CPU\n")
    sources = defaultdict(list)
    for read, episodes in found:
        sources[read.name.split("/")[0]].append((read, episodes))
    header = ["source", "hosts", "weeks", "incidents", *COLOURS, "all", "median host"]
    print_table(header, [*(row(*source) for source in sources.items()), row("all", found)])
    for at in range(0, len(found) if arguments.plots else 0, PANELS):
        arguments.plots.mkdir(parents=True, exist_ok=True)
        draw(found[at : at + PANELS], arguments.plots / f"{at // PANELS + 1}.png")


if __name__ == "__main__":
    main()

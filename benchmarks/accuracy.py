"""Forecast error on your own series, beside statsforecast and Chronos-2 on the same samples.

    python -m benchmarks.accuracy FOLDER [--task delay] [--peer chronos-2]

FOLDER holds a folder for each task, or for some of them, each with a subfolder of CSV files for each source.

    delay, traffic   the next sample, on a seeded draw of known samples from the 500th on
    day-ahead        each UTC day's hours of traffic, after 15 whole days
    delay-day        the same for delay
    week             each week's hours of traffic, after 8 whole weeks

The mean absolute error and the 90% interval (Winkler) score are divided by the naive forecast's error, then averaged
geometrically within each source and across the sources. Lower is better. For hourly traffic, the error in each period's
highest hour is divided by that of repeating the last period's.

The peers are in the `accuracy-peers` dependency group. Chronos-2 downloads its model from Hugging Face, and takes
about 0.1 s of CPU a forecast.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from benchmarks.accuracy_peers import PEERS, Peer
from benchmarks.series import load
from benchmarks.tables import print_table
from delaycast.arrays import Floats, Ints
from delaycast.forecast.backtest import backtest
from delaycast.forecast.grid import to_grid
from delaycast.forecast.hourly import backtest_hours, score_peaks
from delaycast.records import DAY, HOUR, Band
from delaycast.series import Kind, Model

TASKS: dict[str, Kind] = {
    "delay": "delay",
    "traffic": "traffic",
    "day-ahead": "traffic",
    "delay-day": "delay",
    "week": "traffic",
}
HOURLY = {"day-ahead": (1, 15), "delay-day": (1, 15), "week": (7, 56)}
"""The days in a period, and the days before the first that is scored."""
FIRST_SAMPLE = 500
SAMPLE_CONTEXT, HOUR_CONTEXT = 512, 2048
"""How much history a peer is given."""


@dataclass(frozen=True)
class Exam:
    """The histories to forecast from, what followed them `[histories, steps]`, and our forecasts of that."""

    histories: list[Floats]
    actual: Floats
    own: dict[str, NDArray[Band]]
    peaks: dict[str, dict[str, float | None] | None] = field(default_factory=dict)
    """Each model's scores for the periods' highest hours."""


def next_sample_exam(path: Path, kind: Kind, models: list[Model], count: int) -> Exam | None:
    series = load(path, kind)
    known = np.flatnonzero(np.isfinite(series.values))
    late = known[1:][known[1:] >= FIRST_SAMPLE]
    if not len(late):
        return None
    rows: Ints = np.sort(np.random.RandomState(0).choice(late, min(count, len(late)), replace=False))
    values: Floats = series.values
    if kind == "traffic":
        values, slots = to_grid(series.times, values)
        rows = slots[rows]
    pasts = (values[:row] for row in rows)
    # A peer sees delay as we do, without its losses, and traffic on its grid.
    histories = [(past[np.isfinite(past)] if kind == "delay" else past)[-SAMPLE_CONTEXT:] for past in pasts]
    return Exam(histories, values[rows, None], {model: backtest(values, kind, model)[rows, None] for model in models})


def hourly_exam(path: Path, kind: Kind, models: list[Model], days: int, skipped: int) -> Exam | None:
    series, period = load(path, kind), days * DAY
    first = -(-int(series.times[0]) // period) * period + skipped * DAY
    runs = {
        model: backtest_hours(series.metric, series.times, series.values, days, model=model, since=first)
        for model in models
    }
    hours, means, made, *_ = runs[models[0]]
    midnights = np.unique(hours[np.isfinite(means) & np.isfinite(made["naive"])] // period * period)
    if not len(midnights):
        return None

    def place(wanted: Ints) -> Ints:
        return hours.searchsorted(wanted).clip(max=len(hours) - 1)

    def means_at(wanted: Ints) -> Floats:
        return np.where(hours[place(wanted)] == wanted, means[place(wanted)], np.nan)

    wanted = midnights[:, None] + HOUR * np.arange(24 * days)
    histories = [means_at(np.arange(max(end - HOUR_CONTEXT * HOUR, hours[0]), end, HOUR)) for end in midnights]
    peaks = {model: score_peaks(run, days) for model, run in runs.items() if kind == "traffic"}
    return Exam(
        histories, means_at(wanted), {model: run.forecasts[place(wanted)] for model, run in runs.items()}, peaks
    )


def marks(actual: Floats, bands: NDArray[Band]) -> Floats:
    """The mean absolute error, the interval score and the coverage."""
    known = np.isfinite(actual)
    actual, bands = actual[known].astype(np.float32), bands[known]
    outside = np.abs(actual - actual.clip(bands["lower"], bands["upper"]))
    columns = np.abs(actual - bands["forecast"]), bands["upper"] - bands["lower"] + outside / 0.05, outside == 0
    return np.asarray(np.mean(columns, axis=1, dtype=float))


def score(task: str, folder: Path, models: list[Model], peers: dict[str, Peer], count: int) -> Iterator[list[str]]:
    by_source: dict[str, dict[Path, list[Floats]]] = defaultdict(lambda: defaultdict(list))
    for path in sorted(folder.rglob("*.csv")):
        print(path, file=sys.stderr)
        if task in HOURLY:
            exam = hourly_exam(path, TASKS[task], models, *HOURLY[task])
        else:
            exam = next_sample_exam(path, TASKS[task], models, count)
        naive = np.nanmean(np.abs(exam.actual - exam.own[models[0]]["naive"])) if exam else 0
        if not exam or not naive > 0:
            print("  skipped: too short, or it never changes", file=sys.stderr)
            continue
        forecasts = {f"delaycast {model}": made for model, made in exam.own.items()}
        forecasts |= {name: peer(exam.histories, exam.actual.shape[1]) for name, peer in peers.items()}
        for name, bands in forecasts.items():
            error, interval, coverage = marks(exam.actual, bands)
            peak = exam.peaks.get(name.removeprefix("delaycast ")) or {}
            ratios = np.log([error / naive, interval / naive, peak.get("to_naive") or np.nan])
            by_source[name][path.parent].append(np.array([*ratios, coverage, peak.get("coverage", np.nan)]))
    for name, sources in by_source.items():
        error, interval, peak, coverage, held = np.mean([np.mean(files, axis=0) for files in sources.values()], axis=0)
        peaks = ["", ""] if np.isnan(peak) else [f"{np.exp(peak):.3f}", f"{held:.1%}"]
        yield [task, name, f"{np.exp(error):.3f}", f"{np.exp(interval):.3f}", f"{coverage:.1%}", *peaks]


def available(names: list[str]) -> dict[str, Peer]:
    peers = {}
    for name in names:
        try:
            peers[name] = PEERS[name]()
        except ImportError as lack:
            print(f"Skipping {name}: {lack}. Install it with: pip install --group accuracy-peers", file=sys.stderr)
        except OSError as lack:
            print(f"Skipping {name}, which could not be loaded: {lack}", file=sys.stderr)
    return peers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--task", action="append", choices=TASKS, help="repeatable; by default, all in FOLDER")
    parser.add_argument("--model", action="append", choices=get_args(Model), help="repeatable; by default, auto")
    parser.add_argument("--peer", action="append", choices=[*PEERS, "none"], help="repeatable; by default, all")
    parser.add_argument("--samples", type=int, default=300, help="how many to score in a delay or traffic file")
    options = parser.parse_args()
    tasks = [task for task in options.task or TASKS if any((options.folder / task).rglob("*.csv"))]
    if not tasks:
        parser.error(f"{options.folder} has no CSV files under {', '.join(options.task or TASKS)}")
    if options.samples < 1:
        parser.error("--samples must be at least 1")
    models, peers = options.model or ["auto"], available([name for name in options.peer or PEERS if name != "none"])
    rows = [row for task in tasks for row in score(task, options.folder / task, models, peers, options.samples)]
    print_table(["task", "forecaster", "error", "interval score", "coverage", "peak error", "peak coverage"], rows)


if __name__ == "__main__":
    main()

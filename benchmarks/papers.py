"""Rerun the experiments of the papers that delaycast implements. docs/papers.md discusses the results.

    python -m benchmarks.papers --delay RTTS.csv... --traffic HOURLY.csv... --intrusion KDD.csv.gz...

Scaling, searching and stopping see the training samples only, and errors are those of the test samples unless they
are called training errors. Costs count passes over the training samples: one to score a candidate, three for an epoch.
"""

import argparse
import csv
import gzip
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.series import load
from benchmarks.tables import print_table
from delaycast.arrays import Floats
from delaycast.forecast.hourly import hourly_values
from delaycast.learn.bp import BP
from delaycast.learn.foa import FOA
from delaycast.learn.mpso import MPSO
from delaycast.learn.network import Network
from delaycast.learn.objective import Objective
from delaycast.learn.optimiser import Fit, Optimiser
from delaycast.learn.pso import PSO
from delaycast.learn.recipes import MPSO_ROUNDS, PAPER_DE, PAPER_GOAL, PAPER_PSO, PAPERS, hybrid
from delaycast.records import DAY, HOUR

Method = Callable[[Objective, np.random.Generator], Fit]

EPOCH_COST = 3
LINEAR_BP = BP(rate=0.1)
"""A linear output is steeper than a logistic one, and on traffic the delay paper's rate of 0.5 fits worse."""


@dataclass(frozen=True)
class Case:
    """One data set, split and scaled. An output `o` stands for `low + span * o`; `actual` is in those units."""

    objective: Objective
    inputs: Floats
    actual: Floats
    naive: Floats
    low: float = 0.0
    span: float = 1.0


@dataclass(frozen=True)
class Runs:
    """One method's fits `[case][seed]` and test outputs `[case][seed, sample]`."""

    fits: list[list[Fit]]
    outputs: list[Floats]

    def each(self, figure: Callable[[Fit], float]) -> Floats:
        return np.array([[figure(fit) for fit in fits] for fits in self.fits])

    @property
    def losses(self) -> Floats:
        return self.each(lambda fit: fit.loss)


def run(method: Method, cases: list[Case], seeds: int) -> Runs:
    fits = [[method(case.objective, np.random.default_rng(seed)) for seed in range(seeds)] for case in cases]
    outputs = [
        case.low + case.span * case.objective.network.predict(np.array([fit.weights for fit in row]), case.inputs)
        for case, row in zip(cases, fits, strict=True)
    ]
    return Runs(fits, outputs)


def restarts(descent: Optimiser, cost: int) -> Method:
    """The best by training error of as many descents from random weights as `cost` pays for."""
    count = round(cost / (EPOCH_COST * descent.iterations))
    return lambda *task: min((descent.minimise(*task) for _ in range(count)), key=lambda fit: fit.loss)


def cost_of(search: Optimiser, population: int) -> int:
    return population * (search.iterations + 1)


def to_naive(runs: Runs, cases: list[Case]) -> str:
    """The mean absolute error as a ratio to the naive forecast's: the geometric mean over all runs."""
    ratios = [
        np.abs(outputs - case.actual).mean(axis=1) / np.abs(case.naive - case.actual).mean()
        for case, outputs in zip(cases, runs.outputs, strict=True)
    ]
    return f"{geometric_mean(np.array(ratios)):.2f}"


def geometric_mean(values: Floats) -> float:
    return float(np.exp(np.log(values).mean()))


def epochs_to(goal: float, fit: Fit) -> float:
    return next((epoch for epoch, loss in enumerate(fit.history) if loss <= goal), np.inf)


def delay_case(path: Path) -> Case:
    values = load(path, "delay").values
    rtts = values[np.isfinite(values)][:500]
    if len(rtts) < 500 or not np.ptp(rtts[:400]):
        raise SystemExit(f"{path} needs 500 replies that are not all the same")
    low, span = rtts[:400].min(), np.ptp(rtts[:400])
    train, test = np.split(sliding_window_view((rtts - low) / span, 3), [398])
    objective = Objective(PAPERS["pso-bp"].network, train[:, :2], train[:, 2])
    return Case(objective, test[:, :2], rtts[400:], rtts[399:-1], low, span)


def delay(cases: list[Case], seeds: int) -> Iterator[list[str]]:
    descent, search_cost = BP(goal=PAPER_GOAL / 398), cost_of(PAPER_PSO, PAPER_PSO.population)
    methods: dict[str, Method] = {
        "BP": descent.minimise,
        "BP, rate applied to the summed error": replace(descent, rate=descent.rate * 398 / 2).minimise,
        "PSO-BP": partial(hybrid, PAPER_PSO, descent),
        "BP, restarts at equal cost": restarts(descent, search_cost + EPOCH_COST * descent.iterations),
        "BP, one run at equal cost": replace(
            descent, iterations=descent.iterations + search_cost // EPOCH_COST
        ).minimise,
        "BP from the best of as many random weights": partial(
            hybrid, PSO(population=search_cost, iterations=0), descent
        ),
    }
    results = {name: run(method, cases, seeds) for name, method in methods.items()}
    epochs = {name: runs.each(partial(epochs_to, PAPER_GOAL)) for name, runs in results.items()}
    both = np.isfinite(epochs["BP"]) & np.isfinite(epochs["PSO-BP"])
    yield [
        *("method", "reach the goal as a sum", "as a mean", "median epochs to it", "training error", "below PSO-BP's"),
        *("worst relative error", "error / naive"),
    ]
    for name, runs in results.items():
        worst = [np.abs(out / case.actual - 1).max(axis=1) for case, out in zip(cases, runs.outputs, strict=True)]
        yield [
            name,
            f"{(runs.losses <= descent.goal).mean():.0%}",
            f"{np.isfinite(epochs[name]).mean():.0%}",
            f"{np.median(epochs[name][both]):.0f}" if both.any() else "-",
            f"{geometric_mean(runs.losses):.5f}",
            f"{(runs.losses < results['PSO-BP'].losses).mean():.0%}",
            f"{np.median(worst):.1%}",
            to_naive(runs, cases),
        ]
    yield [
        "the last value",
        *"-----",
        f"{np.median([np.abs(c.naive / c.actual - 1).max() for c in cases]):.1%}",
        "1.00",
    ]


def traffic_case(path: Path) -> Case:
    series = load(path, "traffic")
    midnight = -(-series.times[0] // DAY) * DAY
    early = (series.times >= midnight) & (series.times < midnight + 16 * DAY)
    hours, means = hourly_values(series.metric, series.times[early], series.values[early])
    known = np.isfinite(means)
    if not len(hours) or hours[-1] < midnight + 16 * DAY - HOUR or not known[-24:].all():
        raise SystemExit(f"{path} needs 16 whole days, the last without gaps")
    days = np.interp(midnight + HOUR * np.arange(16 * 24), hours[known], means[known]).reshape(16, 24)
    low, span = days[:15].min(), np.ptp(days[:15])
    windows = sliding_window_view((days - low) / span, 6, axis=0)
    train = windows[:-1].reshape(-1, 6)
    objective = Objective(PAPERS["de-bp"].network, train[:, :5], train[:, 5])
    return Case(objective, windows[-1, :, :5], days[15], days[14], low, span)


def traffic(cases: list[Case], seeds: int) -> Iterator[list[str]]:
    cost, descent = cost_of(PAPER_DE, PAPER_DE.population), replace(LINEAR_BP, goal=PAPER_DE.goal)
    methods: dict[str, Method] = {
        "BP, one run at equal cost": replace(descent, iterations=cost // EPOCH_COST).minimise,
        "BP, restarts at equal cost": restarts(descent, cost),
    }
    for base, differences in (("rand", 1), ("best", 1), ("best", 2)):
        varying = replace(PAPER_DE, base=base, differences=differences)  # type: ignore[arg-type]
        methods[f"DE/{base}/{differences}, F = 0.5"] = replace(varying, varying=False, factor=0.5).minimise
        for factor in (0.25, 0.4):
            methods[f"DE/{base}/{differences}, varying F, a = {factor}"] = replace(varying, factor=factor).minimise
    yield ["method", "training error, a fifth of the way", "final training error", "below BP's", "error / naive"]
    results = {name: run(method, cases, seeds) for name, method in methods.items()}
    for name, runs in results.items():
        early = runs.each(lambda fit: fit.history[fit.iterations // 5])
        yield [
            name,
            f"{geometric_mean(early):.5f}",
            f"{geometric_mean(runs.losses):.5f}",
            f"{(runs.losses < results['BP, one run at equal cost'].losses).mean():.0%}",
            to_naive(runs, cases),
        ]


def intrusion_case(path: Path) -> Case:
    """Attack or not. The first half of the records trains, and its commoner class is the naive answer."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        records = [row for row in csv.reader(file) if row]
    if not records or any(len(row) != 42 for row in records):
        raise SystemExit(f"{path} needs KDD Cup 1999 records: 41 features and a label")
    half, (*columns, labels) = len(records) // 2, zip(*records, strict=True)
    x = np.array([coded(column, half) if at in (1, 2, 3) else column for at, column in enumerate(columns)], float).T
    span = np.ptp(x[:half], axis=0)
    x = (x - x[:half].min(axis=0)) / np.where(span, span, 1)
    y = np.array([not label.startswith("normal") for label in labels], float)
    return Case(Objective(Network(41), x[:half], y[:half]), x[half:], y[half:], np.round(y[:half].mean(keepdims=True)))


def coded(names: tuple[str, ...], trained: int) -> list[int]:
    """Each name's place in the alphabet of those seen in training; one past the end for a new one."""
    places = {name: place for place, name in enumerate(sorted(set(names[:trained])))}
    return [places.get(name, len(places)) for name in names]


def intrusion(cases: list[Case], seeds: int) -> Iterator[list[str]]:
    flies, swarm = FOA(), MPSO(population=50)
    cost = cost_of(flies, flies.population) + EPOCH_COST * LINEAR_BP.iterations
    methods: dict[str, Method] = {
        "BP": LINEAR_BP.minimise,
        "FOA-BP": partial(hybrid, flies, LINEAR_BP),
        "BP, restarts at FOA-BP's cost": restarts(LINEAR_BP, cost),
        "MPSO-BP": partial(hybrid, swarm, LINEAR_BP),
        "BP, restarts at MPSO-BP's cost": restarts(LINEAR_BP, MPSO_ROUNDS * cost),
        "BP, one run at MPSO-BP's cost": replace(LINEAR_BP, iterations=MPSO_ROUNDS * cost // EPOCH_COST).minimise,
    }
    yield ["method", *(f"accuracy, group {number + 1}" for number in range(len(cases))), "training error"]
    for name, method in methods.items():
        runs = run(method, cases, seeds)
        right = [((out > 0.5) == case.actual).mean(axis=1) for case, out in zip(cases, runs.outputs, strict=True)]
        yield [
            name,
            *(f"{row.mean():.1%} ± {100 * row.std():.1f}" for row in right),
            f"{geometric_mean(runs.losses):.4f}",
        ]
    yield ["the commoner class", *(f"{(case.naive == case.actual).mean():.1%}" for case in cases), "-"]


def main() -> None:
    experiments = {
        "delay": (delay_case, delay),
        "traffic": (traffic_case, traffic),
        "intrusion": (intrusion_case, intrusion),
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in experiments:
        parser.add_argument(f"--{name}", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--seeds", type=int, default=20)
    options = vars(parser.parse_args())
    if not any(options[name] for name in experiments):
        parser.error("name the files for at least one experiment")
    for name, (read_case, experiment) in experiments.items():
        if options[name]:
            header, *rows = experiment([read_case(path) for path in options[name]], options["seeds"])
            print(f"{name}: {len(options[name])} files, {options['seeds']} seeds\n")
            print_table(header, rows)


if __name__ == "__main__":
    main()

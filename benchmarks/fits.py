"""CPU time of one PSO-BP fit and one DE-BP fit, beside the same fit put together from well-known libraries.

    python -m benchmarks.fits

Both sides get the same samples, network, squared loss, population, generations and refinement iterations. The peers
(the `speed-peers` dependency group) score a whole population in one vectorised call, and refine by L-BFGS.
Our iterations cost more and gain more than theirs, so the last column lets them refine until their error is within
1% of ours, or for 500 iterations.
"""

import argparse
import contextlib
import importlib
import math
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks.tables import print_table
from delaycast.arrays import Floats
from delaycast.learn.losses import SQUARED
from delaycast.learn.network import Network
from delaycast.learn.recipes import BUDGETS, Budget, Effort, train

Fitter = Callable[[Floats, Floats, np.random.Generator], Floats]

SAMPLES = 2000
CLOSE_ENOUGH = 1.01
MOST_REFINEMENTS = 500
NETWORKS = {"pso-bp": Network(2), "de-bp": Network(5)}


def samples(inputs: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Lagged values of a noisy, non-linear autoregression of about unit scale, and the values that follow them."""
    series = 0.3 * rng.normal(size=SAMPLES + inputs)
    for at in range(2, len(series)):
        series[at] += 1.2 * np.tanh(2 * series[at - 1]) - 0.7 * series[at - 2]
    windows = np.lib.stride_tricks.sliding_window_view(series, inputs + 1)
    return windows[:, :-1].copy(), windows[:, -1].copy()


class Peers:
    def __init__(self) -> None:
        self.swarms, self.optimize, self.special, self.neural = (
            importlib.import_module(name)
            for name in ("pyswarms.single", "scipy.optimize", "scipy.special", "sklearn.neural_network")
        )

    def train(self, method: str, x: Floats, y: Floats, rng: np.random.Generator, budget: Budget) -> Floats:
        network = NETWORKS[method]
        some = rng.permutation(len(y))[: budget.search_samples]
        columns, targets = np.vstack([x[some].T, np.ones(len(some))]), y[some]

        def errors(population: Floats) -> Floats:
            first, second, bias = network.split(population)
            out = (second[:, None] @ self.special.expit(first @ columns))[:, 0] + bias
            return np.asarray(((out - targets) ** 2).mean(axis=1))

        first = rng.uniform(-1, 1, (budget.population, network.size))
        search = self._swarm if method == "pso-bp" else self._evolve
        return self._refine(network, search(errors, first, budget.generations, rng), x, y, budget.refinements)

    def _swarm(self, errors: Callable[[Floats], Floats], first: Floats, steps: int, rng: np.random.Generator) -> Any:
        np.random.seed(rng.integers(2**32))  # noqa: NPY002 - pyswarms draws from the global generator
        box = np.ones(first.shape[1])
        swarm = self.swarms.GlobalBestPSO(
            *first.shape,
            options={"c1": 1.49, "c2": 1.49, "w": 0.9},
            oh_strategy={"w": "lin_variation"},
            bounds=(-box, box),
            bh_strategy="nearest",
            velocity_clamp=(-1, 1),
            init_pos=first,
        )
        # It counts the scoring of the first positions as an iteration.
        return swarm.optimize(errors, steps + 1, verbose=False)[1]

    def _evolve(self, errors: Callable[[Floats], Floats], first: Floats, steps: int, rng: np.random.Generator) -> Any:
        return self.optimize.differential_evolution(
            lambda columns: errors(columns.T),
            [(-5, 5)] * first.shape[1],
            strategy="best1bin",
            maxiter=steps,
            init=first,
            mutation=(0.4, 0.8),
            recombination=0.9,
            tol=0,
            polish=False,
            vectorized=True,
            updating="deferred",
            seed=rng,
        ).x

    def _refine(self, network: Network, start: Floats, x: Floats, y: Floats, iterations: int) -> Floats:
        first, second, bias = network.split(start)
        layers = iter([(first[:, :-1].T.copy(), first[:, -1].copy()), (second[:, None].copy(), bias.copy())])
        model = self.neural.MLPRegressor(
            hidden_layer_sizes=(network.hidden,), activation="logistic", solver="lbfgs", alpha=0, max_iter=iterations
        )
        # There is no public way to give it starting weights without paying for a fit first.
        model._init_coef = lambda *_: next(layers)
        model.fit(x, y)
        hidden = np.column_stack([model.coefs_[0].T, model.intercepts_[0]])
        return np.concatenate([hidden.ravel(), model.coefs_[1].ravel(), model.intercepts_[1]])


def measure(fit: Fitter, network: Network, x: Floats, y: Floats, seed: int) -> tuple[float, float]:
    """CPU in ms and the mean squared error. A first run fills the caches, as earlier fits would in a trainer."""
    for _ in range(2):
        rng, began = np.random.default_rng(seed), time.process_time()
        weights = fit(x, y, rng)
        spent = time.process_time() - began
    return 1000 * spent, float(np.mean((network.predict(weights, x) - y) ** 2))


def compare(peers: Peers, method: str, effort: Effort, seeds: int) -> list[str]:
    """A table row of medians. The two sides take turns, so that other load on the machine slows both alike."""
    network, budget = NETWORKS[method], BUDGETS[effort]
    results = []
    for seed in range(seeds):
        case = (network, *samples(network.inputs, np.random.default_rng(seed)), seed)
        own = measure(partial(train, method, network, loss=SQUARED, effort=effort, decay=0), *case)
        equal = matched = measure(partial(peers.train, method, budget=budget), *case)
        longer = budget
        while matched[1] > CLOSE_ENOUGH * own[1] and longer.refinements < MOST_REFINEMENTS:
            longer = replace(longer, refinements=math.ceil(1.3 * longer.refinements))
            matched = measure(partial(peers.train, method, budget=longer), *case)
        results.append([*own, *equal, matched[0]])
    own_ms, own_loss, peer_ms, peer_loss, matched_ms = np.median(results, axis=0)
    return [
        f"{method}, {effort}",
        f"{budget.population} x {budget.generations}, then {budget.refinements}",
        f"{own_ms:.2f} ms, {own_loss:.4f}",
        f"{peer_ms:.1f} ms, {peer_loss:.4f}",
        f"{peer_ms / own_ms:.1f}x",
        f"{matched_ms / own_ms:.1f}x",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = parser.parse_args().seeds
    # pyswarms leaves a log file in the working directory, and scikit-learn warns of every budget that runs out.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), warnings.catch_warnings(action="ignore"):
        try:
            peers = Peers()
        except ImportError as lack:
            raise SystemExit(f"{lack}; install the peers with: pip install --group speed-peers") from None
        with importlib.import_module("threadpoolctl").threadpool_limits(1):
            rows = [compare(peers, method, effort, seeds) for method in NETWORKS for effort in BUDGETS]
    print_table(["fit", "budget", "CPU, error", "peer's", "speed-up, equal budget", "equal error"], rows)


if __name__ == "__main__":
    main()

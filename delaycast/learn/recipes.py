"""The named training methods: a population search, then back-propagation from its best."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from delaycast.learn.bp import BP
from delaycast.learn.de import DE
from delaycast.learn.foa import FOA
from delaycast.learn.losses import HUBER, SQUARED, Loss
from delaycast.learn.marquardt import Marquardt
from delaycast.learn.mpso import MPSO
from delaycast.learn.network import Network
from delaycast.learn.objective import Objective
from delaycast.learn.optimiser import Fit, Optimiser
from delaycast.learn.pso import PSO
from delaycast.records import Floats, Kind

Effort: TypeAlias = Literal["cheap", "thorough"]

METHODS = ("bp", "pso-bp", "mpso-bp", "de-bp", "foa-bp")

PAPER_NETWORKS: dict[Kind, Network] = {"delay": Network(2, output="logistic"), "traffic": Network(5)}
PAPER_PSO = PSO(population=30, iterations=100)
PAPER_GOAL = 0.01
"""For delay, read as a sum of squared errors like the swarm's fitness."""
PAPER_DE = DE(population=355, iterations=100, goal=0.001, base="best", factor=0.4, varying=True)


@dataclass(frozen=True)
class Budget:
    """What one fit may spend. The search only has to find a basin, so it sees at most `search_samples` samples."""

    population: int
    generations: int
    search_samples: int
    refinements: int


BUDGETS: dict[Effort, Budget] = {"cheap": Budget(12, 5, 256, 5), "thorough": Budget(30, 40, 512, 30)}

MPSO_ROUNDS = 3
_MPSO_GOAL = 0.001


def train(
    method: str,
    network: Network,
    x: Floats,
    y: Floats,
    rng: np.random.Generator,
    start: Floats | None = None,
    loss: Loss = HUBER,
    effort: Effort = "cheap",
    decay: float = 0.05,
) -> Floats:
    """Weights that map finite `x[k, inputs]` to `y[k]`, both of about unit scale, by one of METHODS.

    `start` joins the population. `decay` is the cost of the squared weights against the loss summed over the
    samples, so it steadies a short window and fades in a long one.

    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=(500, 2))
    >>> weights = train("pso-bp", Network(2), x, x[:, 0] - x[:, 1] / 2, rng)
    >>> round(float(Network(2).predict(weights, np.array([[1.0, 1.0]]))[0]), 1)
    0.5
    """
    budget = BUDGETS[effort]
    search, refine = _search(method, budget), Marquardt(iterations=budget.refinements)
    whole = Objective(network, x, y, loss, decay / max(len(y), 1))
    if search is None:
        return refine.minimise(whole, rng, start).weights
    some = rng.permutation(len(y))[: budget.search_samples]
    part = Objective(network, x[some], y[some], loss, whole.decay)
    return hybrid(search, refine, whole, rng, start, part).weights


def hybrid(
    search: Optimiser,
    refine: Optimiser,
    objective: Objective,
    rng: np.random.Generator,
    start: Floats | None = None,
    sketch: Objective | None = None,
) -> Fit:
    """Refine the best of a search, which runs on `sketch` if that cheaper objective is given.

    As published, an MPSO swarm searches again while the refined error misses its goal. The history is that of the
    last refinement.
    """
    for _ in range(MPSO_ROUNDS if isinstance(search, MPSO) else 1):
        found = search.minimise(sketch or objective, rng, start).weights
        # What wins on the sketch can lose to the warm start on all the samples.
        if start is not None and np.isfinite(start).all():
            pair = np.array([start, found], np.float32)
            found = pair[objective(pair).argmin()]
        fit = refine.minimise(objective, rng, found)
        start = fit.weights
        if fit.loss <= _MPSO_GOAL:
            break
    return fit


def train_paper(kind: Kind, x: Floats, y: Floats, rng: np.random.Generator) -> Floats:
    """Weights for `PAPER_NETWORKS[kind]` as published, from random ones. Scale `x` and `y` to [0, 1] first.

    Delay is PSO and then plain BP. Traffic is DE with a varying F and no BP step. Both use the squared error.
    """
    objective = Objective(PAPER_NETWORKS[kind], x, y, SQUARED)
    if kind == "traffic":
        return PAPER_DE.minimise(objective, rng).weights
    return hybrid(PAPER_PSO, BP(goal=PAPER_GOAL / len(y)), objective, rng).weights


def _search(method: str, budget: Budget) -> Optimiser | None:
    population, iterations = budget.population, budget.generations
    match method:
        case "bp":
            return None
        case "pso-bp":
            return PSO(population=population, iterations=iterations, reach=1)
        case "mpso-bp":
            return MPSO(population=population, iterations=iterations, reach=1)
        case "de-bp":
            return DE(population=population, iterations=iterations, reach=1, base="best", factor=0.4, varying=True)
        case "foa-bp":
            return FOA(population=population, iterations=iterations, reach=1)
    raise ValueError(f"{method!r} is not a training method; choose from {', '.join(METHODS)}")

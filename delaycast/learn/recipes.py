"""The named training methods: a population search, then back-propagation from its best."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from delaycast.arrays import Floats
from delaycast.learn.bp import BP
from delaycast.learn.de import DE
from delaycast.learn.foa import FOA
from delaycast.learn.losses import HUBER, SQUARED, Loss
from delaycast.learn.marquardt import Marquardt
from delaycast.learn.mpso import MPSO
from delaycast.learn.network import Network
from delaycast.learn.objective import Objective
from delaycast.learn.optimiser import Fit, Optimiser, finite_or, fittest
from delaycast.learn.pso import PSO

Effort: TypeAlias = Literal["quick", "cheap", "thorough"]

METHODS = ("bp", "pso-bp", "mpso-bp", "de-bp", "foa-bp")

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


BUDGETS: dict[Effort, Budget] = {
    "quick": Budget(8, 3, 48, 3),
    "cheap": Budget(12, 5, 256, 5),
    "thorough": Budget(30, 40, 512, 30),
}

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
    samples, so it steadies a short window and fades in a long one. With leading axes on `x`, `y` and `start`, many
    networks are trained at once.

    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=(500, 2))
    >>> weights = train("pso-bp", Network(2), x, x[:, 0] - x[:, 1] / 2, rng)
    >>> round(float(Network(2).predict(weights, np.array([[1.0, 1.0]]))[0]), 1)
    0.5
    """
    budget = BUDGETS[effort]
    search, refine = _search(method, budget), Marquardt(iterations=budget.refinements)
    whole = Objective(network, x, y, loss, decay / max(y.shape[-1], 1))
    if search is None:
        return refine.minimise(whole, rng, start).weights
    some = rng.permutation(y.shape[-1])[: budget.search_samples]
    part = Objective(network, x[..., some, :], y[..., some], loss, whole.decay)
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
        if start is not None:
            pair = np.array([finite_or(start, found), found])
            found = fittest(pair, objective(pair))[0]
        fit = refine.minimise(objective, rng, found)
        start = fit.weights
        if (fit.loss <= _MPSO_GOAL).all():
            break
    return fit


@dataclass(frozen=True)
class Paper:
    """A published recipe. With a `goal` for the sum of the squared errors, plain BP follows the search."""

    network: Network
    search: Optimiser
    goal: float | None = None

    def train(self, x: Floats, y: Floats, rng: np.random.Generator) -> Floats:
        """Weights found from random ones, under the squared error. Scale `x` and `y` to [0, 1] first."""
        objective = Objective(self.network, x, y, SQUARED)
        if self.goal is None:
            return self.search.minimise(objective, rng).weights
        return hybrid(self.search, BP(goal=self.goal / len(y)), objective, rng).weights


PAPERS = {
    "pso-bp": Paper(Network(2, output="logistic"), PAPER_PSO, PAPER_GOAL),
    "de-bp": Paper(Network(5), PAPER_DE),
}
"""The delay paper and the traffic paper, by their methods."""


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

"""The interface that all the training methods share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from delaycast.arrays import Floats
from delaycast.learn.objective import Objective

Steps: TypeAlias = Iterator[tuple[Floats, Floats]]


class Fit(NamedTuple):
    """The best weights found, and the best objective so far at the start and after each iteration."""

    weights: Floats
    history: list[Floats]

    @property
    def loss(self) -> Floats:
        return self.history[-1]

    @property
    def iterations(self) -> int:
        return len(self.history) - 1


@dataclass(frozen=True, kw_only=True)
class Optimiser(ABC):
    """Settings only, so one optimiser serves any number of fits. Random weights start within `reach` of zero."""

    iterations: int = 100
    goal: float = 0.0
    reach: float = 0.5

    def minimise(self, objective: Objective, rng: np.random.Generator, start: Floats | None = None) -> Fit:
        """Run until the objective is down to `goal` or the iterations are spent. The result is no worse than `start`.

        A `start` that is not finite is ignored, so that a damaged model heals at its next training. A batch runs
        until all of its problems are done.
        """
        steps = self._steps(objective, rng, start)
        weights, loss = next(steps)
        best, history = weights.copy(), [loss]
        for weights, loss in islice(steps, self.iterations if (history[0] > self.goal).any() else 0):
            np.copyto(best, weights, where=(loss < history[-1])[..., None])
            history.append(np.fmin(history[-1], loss))
            if not np.count_nonzero(history[-1] > self.goal):
                break
        return Fit(best, history)

    @abstractmethod
    def _steps(self, objective: Objective, rng: np.random.Generator, start: Floats | None) -> Steps:
        """Weights and their objective: first before any work, then after each iteration."""

    def _population(self, count: int, objective: Objective, rng: np.random.Generator, start: Floats | None) -> Floats:
        """Random weight vectors, the first of them being `start` where there is one."""
        population = (2 * rng.random((count, *objective.shape), np.float32) - 1) * self.reach
        population[0] = finite_or(start, population[0])
        return population


def finite_or(weights: Floats | None, otherwise: Floats) -> Floats:
    """Each weight vector if it is there and finite, and the other if not."""
    if weights is None:
        return otherwise
    return np.where(np.isfinite(weights).all(axis=-1, keepdims=True), weights, otherwise).astype(np.float32)


def fittest(population: Floats, losses: Floats) -> tuple[Floats, Floats]:
    """For each problem, the best member of `population[m, ..., size]` and its loss."""
    best = losses.argmin(axis=0), *np.indices(losses.shape[1:], sparse=True)
    return population[best], losses[best]

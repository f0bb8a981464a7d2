"""Differential evolution."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from delaycast.arrays import Floats, Ints
from delaycast.learn.objective import Objective
from delaycast.learn.optimiser import Optimiser, Steps, fittest


@dataclass(frozen=True, kw_only=True)
class DE(Optimiser):
    """DE/`base`/`differences`/bin. F is `factor`; if `varying`, it starts at twice that and falls to it.

    Wang Xiaomin, Liu Hongwei and Li Shiyan, a BP learning algorithm based on differential evolution.

    >>> from delaycast.learn.network import Network
    >>> x = np.linspace(-2, 2, 50)[:, None]
    >>> search = DE(base="best", factor=0.4, varying=True)
    >>> search.minimise(Objective(Network(1), x, x[:, 0] / 4), np.random.default_rng(0)).loss < 0.01
    np.True_
    """

    population: int = 40
    base: Literal["rand", "best"] = "rand"
    differences: Literal[1, 2] = 1
    factor: float = 0.5
    varying: bool = False
    crossover: float = 0.9

    def __post_init__(self) -> None:
        if self.population < 2 * self.differences + 2:
            raise ValueError(f"DE needs a population of at least {2 * self.differences + 2}")

    def factor_at(self, generation: int) -> float:
        """F in generations 1 to `iterations`."""
        if not self.varying:
            return self.factor
        return self.factor * math.pow(2, math.exp(1 - self.iterations / (self.iterations + 1 - generation)))

    def _steps(self, objective: Objective, rng: np.random.Generator, start: Floats | None) -> Steps:
        members = self._population(self.population, objective, rng, start)
        losses = objective(members)
        leader, loss = fittest(members, losses)
        yield leader, loss
        for generation in range(1, self.iterations + 1):
            donors = members[self._partners(rng)]
            difference = donors[1] - donors[2]
            if self.differences == 2:
                difference += donors[3] - donors[4]
            trials = (leader if self.base == "best" else donors[0]) + self.factor_at(generation) * difference
            draws = rng.random(members.shape, np.float32)
            kept = draws >= self.crossover
            # One weight always comes from the mutant, so no trial is a copy of its parent.
            np.put_along_axis(kept, draws.argmin(axis=-1, keepdims=True), False, axis=-1)
            np.copyto(trials, members, where=kept)
            trial_losses = objective(trials)
            np.copyto(members, trials, where=(trial_losses <= losses)[..., None])
            np.fmin(losses, trial_losses, out=losses)
            leader, loss = fittest(members, losses)
            yield leader, loss

    def _partners(self, rng: np.random.Generator) -> Ints:
        """A column of distinct other members for each member: those that follow it in a random ring."""
        ring = rng.permutation(self.population)
        places = ring.argsort() + np.arange(1, 2 * self.differences + 2)[:, None]
        return ring.take(places, mode="wrap")

"""Particle swarm optimisation."""

from dataclasses import dataclass

import numpy as np

from delaycast.arrays import Floats
from delaycast.learn.objective import Objective
from delaycast.learn.optimiser import Optimiser, Steps, fittest


@dataclass(frozen=True, kw_only=True)
class PSO(Optimiser):
    """A global-best swarm whose inertia falls linearly. Positions and velocities are clipped to `reach`.

    The defaults are those of Shi Weiguo and Lei Hefen, network delay prediction with a PSO-BP neural network.

    >>> from delaycast.learn.network import Network
    >>> x = np.linspace(-2, 2, 50)[..., None]
    >>> PSO().minimise(Objective(Network(1), x, x[:, 0] / 4), np.random.default_rng(0)).loss < 0.01
    np.True_
    """

    population: int = 30
    attraction: float = 1.49
    first_inertia: float = 0.9
    last_inertia: float = 0.4

    def inertia(self, iteration: int) -> float:
        return self.last_inertia + (self.first_inertia - self.last_inertia) * self._left(iteration / self.iterations)

    def _left(self, progress: float) -> float:
        """The share of the inertia's fall that is still to come."""
        return 1 - progress

    def _steps(self, objective: Objective, rng: np.random.Generator, start: Floats | None) -> Steps:
        positions = self._population(self.population, objective, rng, start)
        velocities = self._population(self.population, objective, rng, None)
        # Refined weights may lie outside the box, and the swarm must be able to reach them.
        high = np.maximum(np.abs(positions[0]), self.reach)
        low = -high
        bests, best_losses = positions.copy(), objective(positions)
        leader, loss = fittest(bests, best_losses)
        yield leader, loss
        for iteration in range(self.iterations):
            own, social = self.attraction * rng.random((2, *positions.shape), np.float32)
            velocities *= self.inertia(iteration)
            velocities += own * (bests - positions) + social * (leader - positions)
            np.minimum(np.maximum(velocities, -self.reach), self.reach, out=velocities)
            np.minimum(np.maximum(positions + velocities, low), high, out=positions)
            losses = objective(positions)
            np.copyto(bests, positions, where=(losses < best_losses)[..., None])
            np.minimum(best_losses, losses, out=best_losses)
            leader, loss = fittest(bests, best_losses)
            yield leader, loss

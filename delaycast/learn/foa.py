"""The fruit fly optimisation algorithm."""

from dataclasses import dataclass

import numpy as np

from delaycast.arrays import Floats
from delaycast.learn.objective import Objective
from delaycast.learn.optimiser import Optimiser, Steps, fittest

_NEAREST = 1e-3


@dataclass(frozen=True, kw_only=True)
class FOA(Optimiser):
    """Each weight is the reciprocal of a point's distance from the origin; flies try offsets of up to `flight`.

    A distance has no sign, so the weight takes that of the point's X.

    Xu Xingfang, a BP network optimised by the fruit fly algorithm, doi:10.16707/j.cnki.fjpc.2017.06.013.

    >>> from delaycast.learn.network import Network
    >>> x = np.linspace(-2, 2, 50)[:, None]
    >>> FOA().minimise(Objective(Network(1), x, x[:, 0] / 4), np.random.default_rng(0)).loss < 0.01
    np.True_
    """

    population: int = 50
    flight: float = 1.0

    def _steps(self, objective: Objective, rng: np.random.Generator, start: Floats | None) -> Steps:
        first = self._population(1, objective, rng, start)
        weights, loss = first[0], objective(first)[0]
        bearing = (rng.random(weights.shape, np.float32) - 0.5) * np.pi
        distance = np.copysign(1 / np.maximum(np.abs(weights), _NEAREST), weights)
        swarm = np.concatenate([distance * np.cos(bearing), distance * np.sin(bearing)], axis=-1)
        while True:
            yield weights, loss
            flies = swarm + self.flight * (2 * rng.random((self.population, *swarm.shape), np.float32) - 1)
            x, y = np.split(flies, 2, axis=-1)
            candidates = np.copysign(1 / np.maximum(np.sqrt(x * x + y * y), _NEAREST), x)
            losses = objective(candidates)
            leader, least = fittest(candidates, losses)
            better = (least < loss)[..., None]
            swarm = np.where(better, fittest(flies, losses)[0], swarm)
            weights, loss = np.where(better, leader, weights), np.fmin(loss, least)

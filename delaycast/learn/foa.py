"""The fruit fly optimisation algorithm."""

from dataclasses import dataclass

import numpy as np

from delaycast.learn.objective import Objective
from delaycast.learn.optimiser import Optimiser, Steps, fittest
from delaycast.records import Floats

_NEAREST = 1e-3


@dataclass(frozen=True, kw_only=True)
class FOA(Optimiser):
    """Each weight is the reciprocal of a point's distance from the origin; flies try offsets of up to `flight`.

    A distance has no sign, so the weight takes that of the point's X.

    Xu Xingfang, a BP network optimised by the fruit fly algorithm, doi:10.16707/j.cnki.fjpc.2017.06.013.

    >>> from delaycast.learn.network import Network
    >>> x = np.linspace(-2, 2, 50)[:, None]
    >>> FOA().minimise(Objective(Network(1), x, x[:, 0] / 4), np.random.default_rng(0)).loss < 0.01
    True
    """

    population: int = 50
    flight: float = 1.0

    def _steps(self, objective: Objective, rng: np.random.Generator, start: Floats | None) -> Steps:
        first = self._population(1, objective, rng, start)
        weights, loss = first[0], float(objective(first)[0])
        bearing = (rng.random(len(weights), np.float32) - 0.5) * np.pi
        distance = np.copysign(1 / np.maximum(np.abs(weights), _NEAREST), weights)
        swarm = distance * np.stack([np.cos(bearing), np.sin(bearing)])
        while True:
            yield weights, loss
            flies = swarm + self.flight * (2 * rng.random((self.population, *swarm.shape), np.float32) - 1)
            x, y = flies[:, 0], flies[:, 1]
            candidates = np.copysign(1 / np.maximum(np.sqrt(x * x + y * y), _NEAREST), x)
            losses = objective(candidates)
            if losses.min() < loss:
                swarm = flies[losses.argmin()]
                weights, loss = fittest(candidates, losses)

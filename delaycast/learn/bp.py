"""Plain back-propagation."""

from dataclasses import dataclass

import numpy as np

from delaycast.arrays import Floats
from delaycast.learn.objective import Objective
from delaycast.learn.optimiser import Optimiser, Steps


@dataclass(frozen=True, kw_only=True)
class BP(Optimiser):
    """Gradient descent at a fixed rate, with one update an epoch.

    Rumelhart, Hinton and Williams, Learning representations by back-propagating errors, Nature 323 (1986).

    >>> from delaycast.learn.network import Network
    >>> x = np.linspace(-2, 2, 50)[:, None]
    >>> BP(rate=0.1).minimise(Objective(Network(1), x, x[:, 0] / 2), np.random.default_rng(0)).loss < 0.01
    np.True_
    """

    iterations: int = 1000
    rate: float = 0.5

    def _steps(self, objective: Objective, rng: np.random.Generator, start: Floats | None) -> Steps:
        weights = self._population(1, objective, rng, start)[0]
        # Too high a rate diverges; stop well before float32 overflows.
        while True:
            loss, gradient = objective.gradient(weights)
            yield weights, loss
            weights = weights - self.rate * gradient
            if not np.abs(weights).max() < 1e6:
                return

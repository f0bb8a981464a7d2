"""Back-propagation with second-order steps."""

from dataclasses import dataclass

import numpy as np

from delaycast.learn.objective import Objective
from delaycast.learn.optimiser import Optimiser, Steps
from delaycast.records import Floats

_STRETCHES = np.array([[0.5], [1.0], [2.0]], np.float32)
"""Multiples of each step to try. Under a Huber loss the Gauss-Newton step falls short, so a longer one often wins."""


@dataclass(frozen=True, kw_only=True)
class Marquardt(Optimiser):
    """Damped Gauss-Newton steps on back-propagated derivatives. A few do the work of hundreds of plain epochs.

    It stops early once a lightly damped step gains less than `tolerance` of the objective.

    Hagan and Menhaj, Training feedforward networks with the Marquardt algorithm, IEEE Trans. Neural Networks 5 (1994).

    >>> from delaycast.learn.network import Network
    >>> x = np.linspace(-2, 2, 50)[:, None]
    >>> Marquardt().minimise(Objective(Network(1), x, np.sin(2 * x[:, 0])), np.random.default_rng(0)).loss < 0.001
    True
    """

    iterations: int = 50
    damping: float = 0.01
    tolerance: float = 1e-3

    def _steps(self, objective: Objective, rng: np.random.Generator, start: Floats | None) -> Steps:
        first = self._population(1, objective, rng, start)
        weights, loss = first[0], float(objective(first)[0])
        yield weights, loss
        damping, identity = self.damping, np.eye(len(weights))
        while True:
            gradient, hessian = objective.curvature(weights)
            # Below this floor, float32 rounding in the Hessian could leave the system singular.
            damping = max(damping, 1e-7 * float(hessian.trace()))
            while True:
                step = np.linalg.solve(hessian + damping * identity, gradient).astype(np.float32)
                trials = weights - _STRETCHES * step
                losses = objective(trials)
                best = int(losses.argmin())
                if losses[best] < loss:
                    break
                damping *= 10
                if damping > 1e4:
                    return
            gain = loss - float(losses[best])
            weights, loss = trials[best], float(losses[best])
            yield weights, loss
            if gain < self.tolerance * loss and damping < self.damping / 10:
                return
            damping *= 0.2 if best else 2

"""Back-propagation with second-order steps."""

from dataclasses import dataclass

import numpy as np

from delaycast.arrays import Floats
from delaycast.learn.objective import Objective
from delaycast.learn.optimiser import Optimiser, Steps, fittest

_STRETCHES = np.array([0.5, 1.0, 2.0], np.float32)
"""Multiples of each step to try. Under a Huber loss the Gauss-Newton step falls short, so a longer one often wins."""


@dataclass(frozen=True, kw_only=True)
class Marquardt(Optimiser):
    """Damped Gauss-Newton steps on back-propagated derivatives. A few do the work of hundreds of plain epochs.

    It stops early once a lightly damped step gains less than `tolerance` of the objective.

    Hagan and Menhaj, Training feedforward networks with the Marquardt algorithm, IEEE Trans. Neural Networks 5 (1994).

    >>> from delaycast.learn.network import Network
    >>> x = np.linspace(-2, 2, 50)[:, None]
    >>> Marquardt().minimise(Objective(Network(1), x, np.sin(2 * x[:, 0])), np.random.default_rng(0)).loss < 0.001
    np.True_
    """

    iterations: int = 50
    damping: float = 0.01
    tolerance: float = 1e-3

    def _steps(self, objective: Objective, rng: np.random.Generator, start: Floats | None) -> Steps:
        first = self._population(1, objective, rng, start)
        weights, loss = first[0], objective(first)[0]
        yield weights, loss
        damping, identity = np.full(loss.shape, self.damping), np.eye(weights.shape[-1])
        while True:
            gradient, hessian = objective.curvature(weights)
            # Below this floor, float32 rounding in the Hessian could leave the system singular.
            damping = np.fmax(damping, 1e-7 * hessian.trace(axis1=-2, axis2=-1))
            # In a batch, a problem whose step fails while another's succeeds tries again in the next iteration.
            while True:
                step = np.linalg.solve(hessian + damping[..., None, None] * identity, gradient[..., None])
                trials = weights - np.multiply.outer(_STRETCHES, step[..., 0].astype(np.float32))
                losses = objective(trials)
                leader, least = fittest(trials, losses)
                better = least < loss
                damping = np.where(better, damping, 10 * damping)
                if better.any():
                    break
                if (damping > 1e4).all():
                    return
            settled = (loss - least < self.tolerance * least) & (damping < self.damping / 10)
            weights, loss = np.where(better[..., None], leader, weights), np.fmin(loss, least)
            yield weights, loss
            if (settled & better).all():
                return
            damping *= np.where(better, np.where(losses.argmin(axis=0) > 0, 0.2, 2), 1)

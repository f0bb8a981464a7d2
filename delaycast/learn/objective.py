"""A network, its training samples and a loss: the function that every optimiser minimises."""

import numpy as np

from delaycast.arrays import Floats
from delaycast.learn.losses import SQUARED, Loss
from delaycast.learn.network import Network

_CACHED_FLOATS = 1 << 17
"""A population is taken in blocks whose hidden units fit in the processor's second-level cache."""


class Objective:
    """The mean loss over samples `x[k, inputs]`, `y[k]`, plus `decay` times the sum of the squared weights.

    With further leading axes on `x` and `y`, it is a batch of separate problems, each with its own weights.
    """

    def __init__(self, network: Network, x: Floats, y: Floats, loss: Loss = SQUARED, decay: float = 0.0) -> None:
        if not y.ndim or not y.size or x.shape != (*y.shape, network.inputs):
            raise ValueError(f"need x of shape (k, {network.inputs}) and y of (k,), k > 0; got {x.shape}, {y.shape}")
        self.network, self.loss, self.decay = network, loss, float(decay)
        self._columns, self._y = network.columns(x), y.astype(np.float32)
        if not (np.isfinite(self._columns).all() and np.isfinite(self._y).all()):
            raise ValueError("training samples must be finite")
        self._share = np.full(y.shape[-1], 1 / y.shape[-1], np.float32)
        self.shape = (*y.shape[:-1], network.size)
        """Of the weights."""
        self._block = max(1, _CACHED_FLOATS // (network.hidden * y.size))

    def __call__(self, population: Floats) -> Floats:
        """The objective `[m, ...]` of each weight vector in `population[m, ..., size]`."""
        if len(population) > self._block:
            return np.concatenate(
                [self(population[at : at + self._block]) for at in range(0, len(population), self._block)]
            )
        return self._value(population, self.network.forward(population, self._columns)[1] - self._y)

    def gradient(self, weights: Floats) -> tuple[Floats, Floats]:
        """The objective of one weight vector and its gradient, by back-propagation."""
        hidden, out = self.network.forward(weights, self._columns)
        errors = out - self._y
        pull = self.loss.stiffness(errors) * errors * self._share
        gradient = self.network.backward(weights, self._columns, hidden, out, pull)
        return self._value(weights, errors), gradient + 2 * self.decay * weights

    def curvature(self, weights: Floats) -> tuple[Floats, Floats]:
        """The gradient and the Gauss-Newton estimate of the Hessian."""
        hidden, out = self.network.forward(weights, self._columns)
        errors = out - self._y
        root = np.sqrt(self.loss.stiffness(errors) * self._share)
        shares = self.network.jacobian(weights, self._columns, hidden, out, root)
        hessian = shares @ shares.mT
        np.einsum("...ii->...i", hessian)[:] += 2 * self.decay
        return (shares @ (root * errors)[..., None])[..., 0] + 2 * self.decay * weights, hessian

    def _value(self, weights: Floats, errors: Floats) -> Floats:
        value: Floats = self.loss.cost(errors) @ self._share
        if self.decay:
            value = value + self.decay * np.vecdot(weights, weights)
        return value

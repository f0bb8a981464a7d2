"""The network: one hidden layer of logistic units and one output."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from delaycast.records import Floats


@dataclass(frozen=True)
class Network:
    """A shape only. The weights are a flat vector that the caller keeps.

    The vector holds each hidden unit's input weights and bias in turn, then the output's weights and bias.

    >>> Network(2).size, Network(5).size
    (41, 71)
    >>> Network(2).predict(np.zeros((1000, 41)), np.ones((1000, 1, 2))).shape
    (1000, 1)
    """

    inputs: int
    hidden: int = 10
    output: Literal["linear", "logistic"] = "linear"

    @property
    def size(self) -> int:
        return self.hidden * (self.inputs + 2) + 1

    def predict(self, weights: Floats, x: Floats) -> Floats:
        """Outputs `[..., k]` for weights `[..., size]` and inputs `[..., k, inputs]`. Leading axes broadcast."""
        return self.forward(np.asarray(weights, np.float32), self.columns(x))[1]

    def columns(self, x: Floats) -> Floats:
        """Inputs `[..., k, inputs]` as `forward` takes them: a column each, with a row for the bias, all halved.

        The logistic of z is (1 + tanh(z / 2)) / 2, and numpy's tanh is quicker than its exp and cannot overflow.
        """
        columns = np.full((*x.shape[:-2], self.inputs + 1, x.shape[-2]), 0.5, np.float32)
        columns[..., :-1, :] *= x.swapaxes(-1, -2)
        return columns

    def forward(self, weights: Floats, columns: Floats) -> tuple[Floats, Floats]:
        """The hidden units `[..., hidden, k]`, stretched from (0, 1) to (-1, 1), and the outputs `[..., k]`."""
        first, second, bias = self.split(weights)
        if columns.ndim == 2:
            # With shared inputs a whole population is one matrix product, not one for each member.
            hidden = (first.reshape(-1, self.inputs + 1) @ columns).reshape(*first.shape[:-1], columns.shape[-1])
        else:
            hidden = first @ columns
        np.tanh(hidden, out=hidden)
        half = second * 0.5
        out = (half[..., None, :] @ hidden)[..., 0, :]
        out += half.sum(axis=-1, keepdims=True) + bias
        return hidden, 0.5 + 0.5 * np.tanh(0.5 * out) if self.output == "logistic" else out

    def backward(self, weights: Floats, columns: Floats, hidden: Floats, out: Floats, pull: Floats) -> Floats:
        """The gradient `[size]` of `sum(pull * out)`, given what `forward` returned for one weight vector."""
        pull, slopes = self._slopes(weights, hidden, out, pull)
        total = pull.sum(keepdims=True)
        return np.concatenate([(slopes @ columns.T).ravel(), 0.5 * (hidden @ pull + total), total])

    def jacobian(self, weights: Floats, columns: Floats, hidden: Floats, out: Floats, pull: Floats) -> Floats:
        """Each sample's share `[size, k]` of `backward`."""
        pull, slopes = self._slopes(weights, hidden, out, pull)
        shares = np.empty((self.size, len(out)), hidden.dtype)
        cut = -self.hidden - 1
        np.multiply(slopes[:, None, :], columns, out=shares[:cut].reshape(self.hidden, self.inputs + 1, -1))
        np.multiply(hidden + 1, 0.5 * pull, out=shares[cut:-1])
        shares[-1] = pull
        return shares

    def _slopes(self, weights: Floats, hidden: Floats, out: Floats, pull: Floats) -> tuple[Floats, Floats]:
        """`pull` carried back to the sums that enter the output unit and the hidden units."""
        if self.output == "logistic":
            pull = pull * out * (1 - out)
        slopes = 1 - hidden * hidden
        slopes *= 0.5 * self.split(weights)[1][:, None]
        slopes *= pull
        return pull, slopes

    def split(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Views of the hidden units `[..., hidden, inputs + 1]`, the output weights and the output bias."""
        cut = -self.hidden - 1
        first = weights[..., :cut].reshape(*weights.shape[:-1], self.hidden, self.inputs + 1)
        return first, weights[..., cut:-1], weights[..., -1:]

"""The network: one hidden layer of logistic units and one output."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from delaycast.arrays import Floats

_HALF = np.array(0.5, np.float32)


def _logistic(z: Floats) -> Floats:
    """By way of tanh, which in numpy is quicker than exp and cannot overflow."""
    return _HALF + _HALF * np.tanh(_HALF * z)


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
        # `forward` makes a matrix product for each network, which is slow for many networks with one input each.
        first, second, bias = self.split(np.asarray(weights, np.float32))
        sums = np.einsum("...hi,...ki->...hk", first[..., :-1], np.asarray(x, np.float32)) + first[..., -1:]
        return self._activate(np.einsum("...h,...hk->...k", second, _logistic(sums)) + bias)

    def columns(self, x: Floats) -> Floats:
        """Inputs `[..., k, inputs]` as `forward` takes them: a column each, with a row for the bias, all halved.

        That saves `forward` a step, since the logistic of z is (1 + tanh(z / 2)) / 2.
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
        return hidden, self._activate(out)

    def backward(self, weights: Floats, columns: Floats, hidden: Floats, out: Floats, pull: Floats) -> Floats:
        """The gradient `[..., size]` of `sum(pull * out)`, given what `forward` returned."""
        pull, slopes = self._slopes(weights, hidden, out, pull)
        total, first = pull.sum(axis=-1, keepdims=True), (slopes @ columns.mT).reshape(*out.shape[:-1], -1)
        return np.concatenate([first, 0.5 * ((hidden @ pull[..., None])[..., 0] + total), total], axis=-1)

    def jacobian(self, weights: Floats, columns: Floats, hidden: Floats, out: Floats, pull: Floats) -> Floats:
        """Each sample's share `[..., size, k]` of `backward`."""
        pull, slopes = self._slopes(weights, hidden, out, pull)
        shares = np.empty((*out.shape[:-1], self.size, out.shape[-1]), hidden.dtype)
        cut = -self.hidden - 1
        first = shares[..., :cut, :].reshape(*hidden.shape[:-1], self.inputs + 1, -1)
        np.multiply(slopes[..., None, :], columns[..., None, :, :], out=first)
        np.multiply(hidden + 1, 0.5 * pull[..., None, :], out=shares[..., cut:-1, :])
        shares[..., -1, :] = pull
        return shares

    def _activate(self, out: Floats) -> Floats:
        return _logistic(out) if self.output == "logistic" else out

    def _slopes(self, weights: Floats, hidden: Floats, out: Floats, pull: Floats) -> tuple[Floats, Floats]:
        """`pull` carried back to the sums that enter the output unit and the hidden units."""
        if self.output == "logistic":
            pull = pull * out * (1 - out)
        slopes = 1 - hidden * hidden
        slopes *= 0.5 * self.split(weights)[1][..., None]
        slopes *= pull[..., None, :]
        return pull, slopes

    def split(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Views of the hidden units `[..., hidden, inputs + 1]`, the output weights and the output bias."""
        cut = -self.hidden - 1
        first = weights[..., :cut].reshape(*weights.shape[:-1], self.hidden, self.inputs + 1)
        return first, weights[..., cut:-1], weights[..., -1:]

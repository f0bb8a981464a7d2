"""A small pretrained network that turns simple forecasts and their records into a forecast with an interval."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from delaycast.records import Floats

MOST = 4
"""The largest multiple of a spread."""


class Evidence(NamedTuple):
    """What a gate decides on, for any number of cases along the leading axes.

    `members` are forecasts in logs, and `priors` the logs of the shares that their record alone would give them.
    `spreads` are measures of how far off they may be, and `clues` are the network's inputs.
    """

    members: Floats
    priors: Floats
    spreads: Floats
    clues: Floats


class Gate(NamedTuple):
    """Layers of rectified linear units, each a matrix whose last row is the bias.

    It puts out no value of its own: only shares for the members, and multiples of the spreads for each bound.
    """

    layers: list[Floats]

    def activations(self, clues: Floats) -> list[Floats]:
        """The inputs, then each layer's outputs."""
        found = [clues]
        for layer in self.layers:
            sums = found[-1] @ layer[:-1] + layer[-1]
            found.append(sums if layer is self.layers[-1] else np.maximum(sums, 0))
        return found

    def band(self, evidence: Evidence) -> Floats:
        """`[3, ...]`: the median, and the 5% and 95% points."""
        shares, widths = decode(self.activations(evidence.clues)[-1], evidence)
        centre, (below, above) = np.vecdot(shares, evidence.members), np.moveaxis(widths.sum(axis=-1), -1, 0)
        return np.array([centre, centre - below, centre + above])


def decode(outputs: Floats, evidence: Evidence) -> tuple[Floats, Floats]:
    """The members' shares, and `[..., 2, spreads]`: what each spread adds to the width below and above."""
    scores, multiples = np.split(outputs, [evidence.members.shape[-1]], axis=-1)
    scores = scores + evidence.priors
    shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
    multiples = (MOST / 2 * (1 + np.tanh(multiples / 2))).reshape(*outputs.shape[:-1], 2, -1)
    return shares / shares.sum(axis=-1, keepdims=True), multiples * evidence.spreads[..., None, :]


@cache
def pretrained(name: str) -> Gate:
    """The gate that ships with the package, as `python -m pretraining` made it."""
    with files(__package__).joinpath(f"{name}.npz").open("rb") as file, np.load(file) as layers:
        return Gate([layer.astype(np.float32) for layer in layers.values()])

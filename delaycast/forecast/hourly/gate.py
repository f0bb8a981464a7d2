"""A small pretrained network that turns simple forecasts and their records into a forecast with an interval."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from delaycast.arrays import Floats

LARGEST_MULTIPLE = 4
SIDES = np.array([-1, 1], np.float32)


class Evidence(NamedTuple):
    """What a gate decides on, in logs. The leading axes hold any number of cases."""

    members: Floats
    """Forecasts, which it blends."""
    priors: Floats
    """The logs of the shares that the members' record alone would give them."""
    extremes: Floats
    """`[..., 2, extremes]`: low and high values that were seen. A bound may start from these, not from the median."""
    spreads: Floats
    """Measures of how far off the forecast may be. Multiples of them set each bound apart from where it starts."""
    clues: Floats
    """The network's inputs."""

    @property
    def outputs(self) -> tuple[int, int, int]:
        """How many the network needs for the members, the extremes and the spreads."""
        return self.members.shape[-1], 2 * self.extremes.shape[-1], 2 * self.spreads.shape[-1]


class Decision(NamedTuple):
    """A gate's outputs, and the steps from them to a median and its bounds `[..., 2]`."""

    shares: Floats
    median: Floats
    pulls: Floats
    """The extremes' shares in where each bound starts. The median has the rest."""
    starts: Floats
    multiples: Floats
    bounds: Floats

    @classmethod
    def of(cls, outputs: Floats, evidence: Evidence) -> "Decision":
        scores, *sided = np.split(outputs, np.cumsum(evidence.outputs[:2]), axis=-1)
        pulls, multiples = (part.reshape(*outputs.shape[:-1], 2, -1) for part in sided)
        scores = scores + evidence.priors
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        shares /= shares.sum(axis=-1, keepdims=True)
        median = np.vecdot(shares, evidence.members)
        pulls = np.exp(pulls.clip(-30, 30))
        pulls /= 1 + pulls.sum(axis=-1, keepdims=True)
        starts = median[..., None] + np.vecdot(pulls, evidence.extremes - median[..., None, None])
        multiples = LARGEST_MULTIPLE / 2 * (1 + np.tanh(multiples / 2))
        bounds = starts + SIDES * np.vecdot(multiples, evidence.spreads[..., None, :])
        return cls(shares, median, pulls, starts, multiples, bounds)


class Gate(NamedTuple):
    """Layers of rectified linear units, each a matrix whose last row is the bias.

    It puts out shares and multiples, never a value, so on a series unlike any it has seen it still stays near the data.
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
        decision = Decision.of(self.activations(evidence.clues)[-1], evidence)
        return ordered(decision.median, *np.moveaxis(decision.bounds, -1, 0))


def ordered(median: Floats, lower: Floats, upper: Floats) -> Floats:
    """The three stacked, with neither bound on the wrong side of the median."""
    return np.array([median, np.minimum(lower, median), np.maximum(upper, median)])


@cache
def pretrained(name: str) -> Gate:
    """A gate that ships with the package, as `python -m pretraining` made it."""
    with files(__package__).joinpath(f"{name}.npz").open("rb") as file, np.load(file) as layers:
        return Gate([layer.astype(np.float32) for layer in layers.values()])

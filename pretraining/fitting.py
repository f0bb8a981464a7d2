"""Back-propagation of the pinball loss through a gate, with Adam."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from delaycast.arrays import Floats
from delaycast.forecast.hourly.gate import LARGEST_MULTIPLE, SIDES, Decision, Evidence, Gate

TAILS = np.array([0.046, 0.952], np.float32)
"""A little outside 5% and 95%, since clipping mutes the largest misses and real series have more surprises."""

_BATCH, _RATE, _DECAY = 512, 2e-3, 0.1
_WARM_UP_STEPS = 200
_LARGEST_SLOPE = 10


class Cases(NamedTuple):
    """The fields of Evidence, the log that followed, and how much an error in it counts."""

    members: Floats
    priors: Floats
    extremes: Floats
    spreads: Floats
    clues: Floats
    actual: Floats
    weight: Floats

    @property
    def evidence(self) -> Evidence:
        return Evidence(*self[:-2])


def gradients(gate: Gate, cases: Cases) -> list[Floats]:
    """For each layer, of the weighted pinball losses of the median and both bounds, averaged over the cases."""
    found, count = gate.activations(cases.clues), len(cases.actual)
    made = Decision.of(found[-1], cases.evidence)
    on_bounds = cases.weight[:, None] * ((made.bounds > cases.actual[:, None]) - TAILS)
    on_median = cases.weight * np.sign(made.median - cases.actual) / 2 + np.vecdot(on_bounds, 1 - made.pulls.sum(-1))
    on_scores = on_median[:, None] * made.shares * (cases.members - made.median[:, None])
    on_pulls = on_bounds[..., None] * made.pulls * (cases.extremes - made.starts[..., None])
    growth = made.multiples * (1 - made.multiples / LARGEST_MULTIPLE) * cases.spreads[:, None]
    on_multiples = (on_bounds * SIDES)[..., None] * growth
    slope = np.hstack([on_scores, on_pulls.reshape(count, -1), on_multiples.reshape(count, -1)])
    # One wild case must not throw the weights.
    slope /= np.maximum(np.linalg.norm(slope, axis=1, keepdims=True) / _LARGEST_SLOPE, 1) * count
    slopes = []
    for layer, inputs in zip(gate.layers[::-1], found[-2::-1], strict=True):
        slopes.append(np.vstack([inputs.T @ slope, slope.sum(axis=0)]))
        if inputs is not found[0]:
            slope = slope @ layer[:-1].T * (inputs > 0)
    return slopes[::-1]


def fit(cases: Cases, hidden: tuple[int, ...], steps: int, rng: np.random.Generator) -> Gate:
    outputs = cases.evidence.outputs
    sizes = pairwise([cases.clues.shape[1], *hidden, sum(outputs)])
    gate = Gate([rng.standard_normal((m + 1, n), np.float32) / m**0.5 for m, n in sizes])
    # It starts from the members' priors, and from a little of every extreme and spread.
    gate.layers[-1][:] *= 0.1
    gate.layers[-1][-1, outputs[0] :] = -3
    means, squares = ([np.zeros_like(layer) for layer in gate.layers] for _ in range(2))
    for step in range(steps):
        rows = rng.integers(len(cases.actual), size=_BATCH)
        slopes = gradients(gate, Cases(*(part.take(rows, axis=0) for part in cases)))
        rate = _RATE * min(step / _WARM_UP_STEPS, 1 - step / steps)
        for layer, slope, mean, square in zip(gate.layers, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            layer -= rate * mean / (np.sqrt(square) + 1e-8)
            layer[:-1] *= 1 - rate * _DECAY
    return gate

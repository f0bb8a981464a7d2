"""Back-propagation of the pinball loss through a gate, with Adam."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from delaycast.forecast.hourly.gate import MOST, Evidence, Gate, decode
from delaycast.records import Floats

_BATCH, _RATE, _DECAY = 512, 2e-3, 0.1
_TAILS = np.array([0.05, 0.95], np.float32)
_SIDES = np.array([-1, 1], np.float32)


class Cases(NamedTuple):
    """Evidence, the log that followed, and how much an error in it counts."""

    members: Floats
    priors: Floats
    spreads: Floats
    clues: Floats
    actual: Floats
    weight: Floats


def gradients(gate: Gate, cases: Cases) -> list[Floats]:
    evidence, found = Evidence(*cases[:-2]), gate.activations(cases.clues)
    shares, widths = decode(found[-1], evidence)
    centre = np.vecdot(shares, cases.members)
    bounds = centre[:, None] + _SIDES * widths.sum(axis=-1)
    on_bounds = cases.weight[:, None] * ((bounds > cases.actual[:, None]) - _TAILS)
    on_centre = cases.weight * np.sign(centre - cases.actual) / 2 + on_bounds.sum(axis=1)
    on_scores = on_centre[:, None] * shares * (cases.members - centre[:, None])
    growth = widths * (1 - widths / (MOST * cases.spreads[:, None] + 1e-12))
    pull = np.hstack([on_scores, ((on_bounds * _SIDES)[..., None] * growth).reshape(len(centre), -1)])
    # One wild case must not throw the weights.
    pull /= np.maximum(np.linalg.norm(pull, axis=1, keepdims=True) / 10, 1) * len(centre)
    slopes = []
    for layer, inputs in zip(gate.layers[::-1], found[-2::-1], strict=True):
        slopes.append(np.vstack([inputs.T @ pull, pull.sum(axis=0)]))
        if inputs is not found[0]:
            pull = pull @ layer[:-1].T * (inputs > 0)
    return slopes[::-1]


def fit(cases: Cases, hidden: tuple[int, ...], steps: int, rng: np.random.Generator) -> Gate:
    members, spreads = cases.members.shape[1], cases.spreads.shape[1]
    sizes = pairwise([cases.clues.shape[1], *hidden, members + 2 * spreads])
    gate = Gate([rng.standard_normal((m + 1, n), np.float32) / m**0.5 for m, n in sizes])
    gate.layers[-1][:] *= 0.1
    gate.layers[-1][-1, members:] = -3
    means, squares = ([np.zeros_like(layer) for layer in gate.layers] for _ in range(2))
    for step in range(steps):
        rows = rng.integers(len(cases.actual), size=_BATCH)
        slopes = gradients(gate, Cases(*(part.take(rows, axis=0) for part in cases)))
        rate = _RATE * min(step / 200, 1 - step / steps)
        for layer, slope, mean, square in zip(gate.layers, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            layer -= rate * mean / (np.sqrt(square) + 1e-8)
            layer[:-1] *= 1 - rate * _DECAY
    return gate

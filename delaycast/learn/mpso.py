"""Mutation particle swarm optimisation."""

import math
from dataclasses import dataclass

from delaycast.learn.pso import PSO


@dataclass(frozen=True, kw_only=True)
class MPSO(PSO):
    """A swarm whose inertia falls exponentially, so that it stops exploring early.

    Song Ling et al., a BP network optimised by mutation PSO, for intrusion detection.

    >>> [round(MPSO(iterations=100).inertia(k), 2) for k in (0, 4, 20)]
    [0.9, 0.58, 0.4]
    """

    def _left(self, progress: float) -> float:
        return math.exp(-25 * progress)

"""What an error costs."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from delaycast.arrays import Floats


class Loss(Protocol):
    def cost(self, errors: Floats) -> Floats:
        """The cost of each error."""

    def stiffness(self, errors: Floats) -> Floats:
        """The cost's slope divided by the error: each sample's weight in the equivalent least-squares problem."""


@dataclass(frozen=True)
class Squared:
    """The papers' loss. It fits the mean, so one spike can outweigh a whole window."""

    def cost(self, errors: Floats) -> Floats:
        return errors * errors

    def stiffness(self, errors: Floats) -> Floats:
        return np.full_like(errors, 2)


@dataclass(frozen=True)
class Huber:
    """The smooth (pseudo-Huber) loss: quadratic within about `width` of zero and the absolute error beyond.

    >>> Huber(3).cost(np.array([0.0, -4.0])).tolist()
    [0.0, 2.0]
    """

    width: float = 0.1

    def cost(self, errors: Floats) -> Floats:
        return self._length(errors) - self.width

    def stiffness(self, errors: Floats) -> Floats:
        return 1 / self._length(errors)

    def _length(self, errors: Floats) -> Floats:
        return np.sqrt(errors * errors + self.width**2)


SQUARED = Squared()
HUBER = Huber()

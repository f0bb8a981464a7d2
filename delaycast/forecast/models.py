"""The models that a user can name: what each one's network is given, and how it is trained."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from delaycast.arrays import Bools, Floats
from delaycast.forecast.baselines import View
from delaycast.forecast.state import TINY, States
from delaycast.learn.network import Network
from delaycast.learn.recipes import METHODS, PAPERS, Effort, Paper, train
from delaycast.series import Metric, Model

_PAPER_SAMPLES = 400


class Learner:
    """The part of a model that holds the network. This one has none, and repeats the last value."""

    network: Network | None = None

    def predict(self, states: States, view: View) -> Floats:
        return view.value

    def train(self, states: States, view: View, count: int, rng: np.random.Generator) -> None:
        """Train the networks in `states` on the first `count` steps of the view."""

    def usable(self, states: States) -> Bools:
        """Whether each series has a network to keep if a new one does no better."""
        return np.ones_like(states["period"], bool)


class Robust(Learner):
    """A network on squashed distances from the median of three, which is its forecast until it is trained."""

    network: Network

    def __init__(self, network: Network, method: str, effort: Effort) -> None:
        self.network, self.method, self.effort = network, method, effort

    def predict(self, states: States, view: View) -> Floats:
        out = self.network.predict(states["weights"][: self.network.size, :, 0].T, self._inputs(view))
        return view.unsquash(out, view.median3)

    def train(self, states: States, view: View, count: int, rng: np.random.Generator) -> None:
        x, y = self._inputs(view)[:, :count], view.residuals(view.median3)[:, :count]
        weights = states["weights"][: self.network.size, :, 0].T
        # At all zeros no hidden unit has a gradient, so that is no place to start from.
        start = np.where(weights.any(axis=1, keepdims=True), weights, np.nan)
        weights[:] = train(self.method, self.network, x, y, rng, start, effort=self.effort)

    def _inputs(self, view: View) -> Floats:
        """The latest values and the median of 15, each as a squashed distance from the median of three."""
        raw = np.concatenate([view.lags[: self.network.inputs - 1], view.median15[None]])
        return view.squash(raw - view.median3).transpose(1, 2, 0)


class Published(Learner):
    """A paper's network, on values scaled to [0, 1]. It repeats the last value until it is trained."""

    network: Network

    def __init__(self, paper: Paper) -> None:
        self.paper, self.network = paper, paper.network

    def predict(self, states: States, view: View) -> Floats:
        least, span = states["range"]
        x = self._inputs(view, least, np.maximum(span, TINY))
        out = self.network.predict(states["weights"][: self.network.size, :, 0].T, x)
        return np.asarray(np.where(span > 0, np.maximum(least + span * out, 0), view.value))

    def train(self, states: States, view: View, count: int, rng: np.random.Generator) -> None:
        first = max(count - _PAPER_SAMPLES, 0)
        values = view.value[:, first : count + 1]
        least, span = values.min(axis=1, keepdims=True), np.maximum(np.ptp(values, axis=1, keepdims=True), TINY)
        x, y = self._inputs(view, least, span)[:, first:count], (values[:, 1:] - least) / span
        for series in range(len(x)):  # one at a time, so that each stops at the paper's goal
            states["weights"][: self.network.size, series, 0] = self.paper.train(x[series], y[series], rng)
        states["range"] = least, span

    def usable(self, states: States) -> Bools:
        return np.asarray(states["range"][1] > 0)

    def _inputs(self, view: View, least: Floats, span: Floats) -> Floats:
        return ((view.lags[: self.network.inputs] - least) / span).transpose(1, 2, 0)


@dataclass(frozen=True)
class Recipe:
    """How one model forecasts one metric. If it `blends`, the learner is one expert among several."""

    metric: Metric
    learner: Learner
    blends: bool = False


def recipe_for(metric: Metric, model: Model) -> Recipe:
    network, method = Network(metric.tuning.network_inputs), metric.tuning.optimiser
    recipes = {
        "auto": Recipe(metric, Robust(network, method, "quick"), blends=True),
        **{name: Recipe(metric, Robust(network, name, "cheap")) for name in METHODS},
        "paper": Recipe(metric, Published(PAPERS[method])),
        "naive": Recipe(metric, Learner()),
    }
    if model not in recipes:
        raise ValueError(f"{model!r} is not a model; choose from {', '.join(get_args(Model))}")
    return recipes[model]

"""The network as a forecaster: what its inputs and output mean, and how it is retrained."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from delaycast.forecast.baselines import View
from delaycast.forecast.state import TINY
from delaycast.learn.network import Network
from delaycast.learn.recipes import PAPER_NETWORKS, train, train_paper
from delaycast.records import Floats, Kind, Model, Records

_PAPER_SAMPLES = 400


@dataclass(frozen=True)
class Recipe:
    """How one model forecasts one kind of series."""

    kind: Kind
    model: Model

    @cached_property
    def network(self) -> Network:
        published = PAPER_NETWORKS[self.kind]
        return published if self.model == "paper" else Network(published.inputs)

    @property
    def method(self) -> str:
        return {"delay": "pso-bp", "traffic": "de-bp"}[self.kind] if self.model == "auto" else self.model

    def forecast(self, fitted: Records, view: View) -> Floats:
        """Untrained, this is the median of three; for `paper` and `naive`, the last value."""
        if self.model == "naive":
            return np.asarray(view.lags[0])
        weights = fitted["weights"][:, : self.network.size]
        if self.model != "paper":
            return view.unsquash(self.network.predict(weights, self._inputs(view)), view.median3)
        least, span = fitted["range"].T[..., None]
        out = self.network.predict(weights, self._paper_inputs(view, least, np.maximum(span, TINY)))
        return np.asarray(np.where(span > 0, np.maximum(least + span * out, 0), view.lags[0]))

    def retrained(self, fitted: Records, view: View, count: int, rng: np.random.Generator) -> Records:
        """A copy of one series' `fitted`, with a network trained on the first `count` steps of the view."""
        new, size = fitted.copy(), self.network.size
        if self.model == "paper":
            first = max(count - _PAPER_SAMPLES, 0)
            values = view.lags[0, 0, first : count + 1]
            least, span = values.min(), np.maximum(np.ptp(values), TINY)
            x = self._paper_inputs(view, least, span)[0, first:count]
            new["weights"][0, :size] = train_paper(self.kind, x, (values[1:] - least) / span, rng)
            new["range"] = least, span
        elif self.model != "naive":
            y = view.surprises(view.median3)[:count]
            old = fitted["weights"][0, :size]
            # At all zeros no hidden unit has a gradient, so that is no place to start from.
            start = old if old.any() else None
            new["weights"][0, :size] = train(self.method, self.network, self._inputs(view)[0, :count], y, rng, start)
        return new

    def _inputs(self, view: View) -> Floats:
        """The latest values and the median of 15, each as a squashed distance from the median of three."""
        raw = np.concatenate([view.lags[: self.network.inputs - 1], view.median15[None]])
        return view.squash(raw - view.median3).transpose(1, 2, 0)

    def _paper_inputs(self, view: View, least: Floats, span: Floats) -> Floats:
        return ((view.lags[: self.network.inputs] - least) / span).transpose(1, 2, 0)

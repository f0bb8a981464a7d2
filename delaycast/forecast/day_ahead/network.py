"""The 5-10-1 network, as delaycast uses it and as it was published."""

import numpy as np

from delaycast.forecast.day_ahead.days import LEADS, Days, earlier
from delaycast.learn.losses import Huber
from delaycast.learn.network import Network
from delaycast.learn.recipes import PAPER_NETWORKS, train, train_paper
from delaycast.records import Floats

_NETWORK = Network(5)
_PAPER_DAYS = 15
DECAY = 1.0
V = 0


def network_forecast(days: Days, typical: Floats, weekly: Floats, method: str, rng: np.random.Generator) -> Floats:
    def f(y):
        return np.log(y + 0.2)

    roots, usual = f(days.rates), f(typical)
    departure = earlier(roots - usual)
    level = earlier(roots).mean(axis=1, keepdims=True)
    inputs = np.stack(
        np.broadcast_arrays(
            departure,
            f(weekly) - usual,
            departure[:, -2:].mean(axis=1, keepdims=True) * np.exp(-LEADS / 8),
            departure[:, -12:].mean(axis=1, keepdims=True),
            (np.roll(usual, 1, 1) + np.roll(usual, -1, 1)) / 2 - usual if V else level - usual,
        ),
        axis=-1,
    )
    seen = days.rehearsed
    if not seen.any():
        return typical
    targets = (roots - usual)[seen]
    spread = np.abs(targets).mean() + 1e-6
    inputs = np.arcsinh(inputs / spread / 2)
    weights = train(method, _NETWORK, inputs[seen], targets / spread / 2, rng, loss=Huber(), decay=DECAY)
    return np.maximum(np.exp(usual + 2 * spread * _NETWORK.predict(weights, inputs)) - 0.2, 0)


def paper_forecast(days: Days, rng: np.random.Generator) -> Floats:
    """The same hour on five days running gives it on the sixth: min-max scaled, trained on the last 15 days."""
    window = days.rates[-_PAPER_DAYS - 1 : -1]
    low, span = window.min(), np.ptp(window) or 1.0
    scaled = (days.rates - low) / span
    inputs = np.stack([earlier(scaled, back) for back in range(5, 0, -1)], axis=-1)
    seen = days.rehearsed
    seen[: max(len(seen) - 1 - (_PAPER_DAYS - 5), 0)] = False
    if not seen.any():
        return earlier(days.rates)
    weights = train_paper("traffic", inputs[seen], scaled[seen], rng)
    return np.maximum(low + span * PAPER_NETWORKS["traffic"].predict(weights, inputs), 0)

"""The member that learns from the series itself: the papers' network, as delaycast uses it and as it was published."""

import numpy as np

from delaycast.arrays import Floats
from delaycast.forecast.hourly.members import MEMBERS, REHEARSED
from delaycast.forecast.hourly.rehearsal import Rehearsal
from delaycast.forecast.hourly.table import DAYS, Table, filled
from delaycast.learn.network import Network
from delaycast.learn.recipes import PAPERS, train

_INPUTS = [
    MEMBERS.index(member)
    for member in (("flat", 3), ("daily", 24), ("quick regression", 0), ("last of type", 0), ("weekday median", 0))
]
_DECAY = 1.0
"""Far above the usual weight decay: the 24 hours of a day are far from 24 independent samples."""
_HELD_OUT = slice(1, None, 3)
"""Every third day is kept from training, and the network's share is earned on those."""
_LARGEST_SHARE, _SHARPNESS = 0.4, 20

_PAPER = PAPERS["de-bp"]
_PAPER_DAYS = 15


def network_forecast(rehearsal: Rehearsal, inputs: int, method: str, seed: int) -> tuple[Floats, Floats]:
    """Logs `[series, REHEARSED + 7, 24]`, and the share of the forecast that each series' network has earned.

    It learns how far an hour departs from the first blend, given how far some members do.
    """
    blend, errors = rehearsal.blend, rehearsal.errors
    count, network = len(blend), Network(inputs)
    spread = 2 * rehearsal.error_of(blend)[:, None, None]
    apart = (rehearsal.members[:, _INPUTS[:inputs]] - blend[:, None]) / spread[:, None]
    x = np.arcsinh(filled(np.moveaxis(apart, 1, -1)))
    taught = np.delete(np.arange(REHEARSED), _HELD_OUT)
    # A batch needs as many samples of each series, so an unknown hour stands as one in which nothing departed.
    seen = np.where(rehearsal.scored[..., None], x[:, :REHEARSED], 0)[:, taught].reshape(count, -1, inputs)
    wanted = filled(errors / spread)[:, taught].reshape(count, -1)
    weights = train(method, network, seen, wanted, np.random.default_rng(seed), effort="quick", decay=_DECAY)
    corrections = spread * network.predict(weights, x.reshape(count, -1, inputs)).reshape(blend.shape)
    with_it, without = rehearsal.error_of(blend + corrections, _HELD_OUT), rehearsal.error_of(blend, _HELD_OUT)
    share = _LARGEST_SHARE / (1 + np.minimum(with_it / without, 2) ** _SHARPNESS)
    return blend + corrections, share * rehearsal.scored[:, _HELD_OUT].any(axis=2).mean(axis=1)


def paper_forecast(table: Table, seed: int) -> Floats:
    """Logs `[series, REHEARSED + 7, 24]`. The same hour on five days running gives it on the sixth.

    The values are min-max scaled, and the network is trained on the last 15 days. Later days build on its forecasts.
    """
    forecasts = []
    for logs, values in zip(table.logs, table.values(table.logs), strict=True):
        known = np.flatnonzero(~np.isnan(logs))
        days = np.interp(np.arange(logs.size), known, values.flat[known]).reshape(DAYS, 24)
        low, span = days[-_PAPER_DAYS:].min(), np.ptp(days[-_PAPER_DAYS:]) or 1.0
        scaled = (days - low) / span
        windows = np.lib.stride_tricks.sliding_window_view(scaled, 6, axis=0)
        samples = windows[5 - _PAPER_DAYS :][~np.isnan(logs[5 - _PAPER_DAYS :])]
        samples = samples if len(samples) else windows[-1]
        weights = _PAPER.train(samples[:, :5], samples[:, 5], np.random.default_rng(seed))
        for _ in range(7):
            scaled = np.vstack([scaled, _PAPER.network.predict(weights, scaled[-5:].T)])
        rehearsed = _PAPER.network.predict(weights, windows[-REHEARSED:, :, :5])
        forecasts.append(np.maximum(low + span * np.vstack([rehearsed, scaled[DAYS:]]), 0).ravel())
    return table.logs_of(np.array(forecasts)).reshape(len(forecasts), -1, 24)

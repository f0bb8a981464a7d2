"""Other people's forecasters, each imported only when it is asked for."""

from collections.abc import Callable
from importlib import import_module

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats
from delaycast.records import BAND, Band

Peer = Callable[[list[Floats], int], NDArray[Band]]
"""From histories, in which NaN is a gap, and a number of steps, to BAND records `[histories, steps]`."""


def statsforecast() -> Peer:
    """AutoETS for the next sample; for hours, MSTL with a daily and a weekly season."""
    models = import_module("statsforecast.models")

    def forecast(histories: list[Floats], steps: int) -> NDArray[Band]:
        bands = np.empty((len(histories), steps), BAND)
        for band, history in zip(bands, histories, strict=True):
            model = models.AutoETS() if steps == 1 else models.MSTL(season_length=[24, 168])
            known = np.flatnonzero(np.isfinite(history))
            made = model.forecast(np.interp(np.arange(len(history)), known, history[known]), steps, level=[90])
            band["forecast"], band["lower"], band["upper"] = made["mean"], made["lo-90"], made["hi-90"]
        return bands

    return forecast


def chronos() -> Peer:
    """The pretrained Chronos-2, with its median as the forecast."""
    pipeline = import_module("chronos").Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")

    def forecast(histories: list[Floats], steps: int) -> NDArray[Band]:
        quantiles, _ = pipeline.predict_quantiles(
            [history.astype(np.float32) for history in histories],
            prediction_length=steps,
            quantile_levels=[0.5, 0.05, 0.95],
            batch_size=8,
        )
        return np.array([made[0].numpy() for made in quantiles], np.float32, order="C").view(BAND)[..., 0]

    return forecast


PEERS = {"statsforecast": statsforecast, "chronos-2": chronos}

"""How good a run of forecasts was."""

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats
from delaycast.records import Band

FEWEST_SCORED = 10


def score(actual: Floats, forecasts: NDArray[Band], naive: Floats) -> dict[str, float | None] | None:
    """Errors over the samples that have a value, a forecast and a naive forecast; None if those are too few.

    `mape` is in percent, and is undefined if a value is zero. `coverage` is a share.

    >>> from delaycast.records import BAND
    >>> score(np.full(10, 4.0), np.full(10, np.array((5, 3, 6), BAND)), np.full(10, 2.0))
    {'samples': 10, 'mae': 1.0, 'rmse': 1.0, 'mape': 25.0, 'to_naive': 0.5, 'coverage': 1.0}
    """
    scored = np.isfinite(actual) & np.isfinite(forecasts["forecast"]) & np.isfinite(naive)
    if np.count_nonzero(scored) < FEWEST_SCORED:
        return None
    # Forecasts are float32: held against wider numbers, an exact one would miss by its rounding.
    seen, made = actual[scored].astype(np.float32).astype(float), forecasts[scored]
    errors, naive_error = np.abs(seen - made["forecast"]), np.abs(seen - naive[scored].astype(np.float32)).mean()
    bounded = ~np.isnan(made["lower"] + made["upper"])
    inside = (made["lower"] <= seen) & (seen <= made["upper"])
    return {
        "samples": len(seen),
        "mae": float(errors.mean()),
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "mape": float(100 * np.mean(errors / np.abs(seen))) if seen.all() else None,
        "to_naive": float(errors.mean() / naive_error) if naive_error else None,
        "coverage": float(inside[bounded].mean()) if bounded.any() else None,
    }


def score_quantile(actual: Floats, bounds: Floats, level: float, *, time_out: bool) -> dict[str, float | None] | None:
    """The share of values that `exceeded` their bounds, and the pinball loss; None if they are too few.

    For a `time_out`, the same is given of TCP's, and `to_tcp` is the ratio of the losses.
    """
    known = np.isfinite(actual)
    seen, scored = actual[known].astype(np.float32).astype(float), np.isfinite(bounds[known])
    if np.count_nonzero(scored) < FEWEST_SCORED:
        return None

    def measure(made: Floats) -> tuple[float, float]:
        over = (seen - made)[scored]
        return float(np.mean(over > 0)), pinball_loss(over, level)

    exceeded, loss = measure(bounds[known])
    tcp_exceeded, tcp_loss = measure(tcp_timeouts(seen)) if time_out else (None, None)
    own = {"quantile": level, "samples": int(scored.sum()), "exceeded": exceeded, "pinball_loss": loss}
    return own | {"tcp_exceeded": tcp_exceeded, "to_tcp": loss / tcp_loss if tcp_loss else None}


def pinball_loss(overshoots: Floats, level: float) -> float:
    """Of values minus their bounds. The true quantile at this level is the bound that makes it least."""
    return float(np.maximum(level * overshoots, (level - 1) * overshoots).mean())


def tcp_timeouts(replies: Floats) -> Floats:
    """The time-out of RFC 6298 that stood for each reply, with no floor.

    >>> tcp_timeouts(np.array([8.0, 16.0, 8.0])).tolist()
    [nan, 24.0, 29.0]
    """
    first, *later = replies.tolist()
    smooth, variation, timeouts = first, first / 2, [np.nan]
    for reply in later:
        timeouts.append(smooth + 4 * variation)
        variation += (abs(smooth - reply) - variation) / 4
        smooth += (reply - smooth) / 8
    return np.array(timeouts)

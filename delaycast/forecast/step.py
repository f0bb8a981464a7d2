"""The one forecasting path: a block of samples in, the forecast after each out.

The daemon passes many series and one sample, and a backtest one series and many.
"""

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Floats, Ints
from delaycast.forecast import blend, horizons, interval, tails
from delaycast.forecast.baselines import clip, observe
from delaycast.forecast.loss import PRIORS, loss_chance
from delaycast.forecast.models import Recipe
from delaycast.forecast.season import Past
from delaycast.forecast.smoothing import ewma, total
from delaycast.forecast.state import LARGEST, NAN, ONE, RUNNING, STATE, WINDOW, ZERO, State, States, constant
from delaycast.records import PREDICTION, Prediction

LONG_GAP = 60
"""This many traffic slots in a row without a value restart warm-up."""

_SCORE_RATE = constant(1 / 300)
_LOSS_CHANCE = (PREDICTION.names or ()).index("loss_chance")


def untrained() -> NDArray[State]:
    """The state of one series that has seen nothing."""
    state = np.zeros(1, STATE)
    state["next"] = state["threshold"] = np.nan
    state["loss_chances"] = PRIORS
    horizons.reset(state["fitted"])
    state["fitted"]["period"], state["fitted"]["interval_weights"] = 1, interval.PRIOR
    state["fitted"]["body"] = tails.BODY_PRIOR
    return state


def clean(values: Floats) -> Floats:
    """Samples as `advance` takes them: float32, NaN unless finite, and never negative, nor a negative zero."""
    bounded = np.abs(clip(values, ZERO, LARGEST)).astype(np.float32)
    return np.where(np.isfinite(values), bounded, NAN)


def advance(recipe: Recipe, states: States, rings: Floats, rows: Ints, samples: Floats) -> Floats:
    """Learn `samples[series, k]`, where one size is 1, and return a Prediction's fields `[7, series, k]` after each."""
    lost = np.isnan(samples)
    known = ~lost
    # A gap keeps its slot, so that the seasons stay aligned.
    kept = known if recipe.metric.counts_losses else known | lost
    past = Past(rings, WINDOW * rows[:, None], total(states["slots"], kept) - 1)
    rings.put(past.places(past.slots)[kept], samples[kept])
    total(states["values"], known)

    if np.count_nonzero(lost):
        made = _forecast_known(recipe, states, past, samples, known)
        since = known[:, ::-1].argmax(axis=1, keepdims=True)
        states["missing"] = np.where(known.any(axis=1, keepdims=True), since, states["missing"] + samples.shape[1])
        if not recipe.metric.counts_losses:
            states["age"] *= states["missing"] < LONG_GAP
    else:
        made, states["missing"] = _forecast(recipe, states, past, samples), 0

    if recipe.metric.counts_losses:
        made[_LOSS_CHANCE] = loss_chance(states, lost.astype(np.float32))
    states["next"] = made[..., -1:]
    return made


def tally(states: States, samples: Floats, frozen: NDArray[Prediction]) -> None:
    """Count `samples[series, k]` and their losses, and score the forecasts that were frozen for them."""
    count = total(states["samples"], np.ones(samples.shape, bool)).astype(np.float32)
    ewma(states["loss"], np.isnan(samples), np.maximum(ONE / count, _SCORE_RATE))
    inside = (frozen["lower"] <= samples) & (samples <= frozen["upper"])
    marks = np.abs(np.array([samples - frozen["forecast"], samples - frozen["naive"], inside]))
    scored = np.isfinite(marks[0] + marks[1])
    count = np.maximum(total(states["scored"], scored).astype(np.float32), ONE)
    ewma(states["scores"], np.where(scored, marks, ZERO), np.maximum(ONE / count, _SCORE_RATE) * scored)


def _forecast_known(recipe: Recipe, states: States, past: Past, samples: Floats, known: Bools) -> Floats:
    """`_forecast`, where a sample without a value leaves the forecast as it stood."""
    times, idle, before = np.asarray(known.any(axis=0)), np.flatnonzero(~known.any(axis=1)), states["next"]
    if not times.any():
        return before.repeat(len(times), axis=-1)
    # It is quicker to forecast a few idle series and undo that than to copy out all the others.
    held = {name: states[name][..., idle, :] for name in RUNNING.names or ()}
    values = np.where(known, samples, states["recent"][:, -1:])[:, times]
    made = _forecast(recipe, states, Past(past.rings, past.starts, past.slots[:, times]), values)
    for name, field in held.items():
        states[name][..., idle, :] = field
    made[:, idle] = before[:, idle]
    return made if times.all() else np.concatenate([before, made], axis=-1)[..., times.cumsum()]


def _forecast(recipe: Recipe, states: States, past: Past, values: Floats) -> Floats:
    view = observe(states, values)
    forecast = network = recipe.learner.predict(states, view)
    cycles = past.seasonal(states["period"], view.median15)
    if recipe.blends:
        forecast = blend.correct(states, view, *blend.consult(states, view, past, cycles[1], network))
    widths = interval.widths(states, view, forecast, interval.features(states, view, forecast, cycles))
    horizons.track(recipe, states, view, forecast, widths)
    widths = interval.calibrate(states, view, forecast, widths)
    lower, upper, unknown = np.maximum(forecast - widths[0], ZERO), forecast + widths[1], values + NAN
    jitter = view.jitter if recipe.metric.counts_losses else unknown
    return np.array([forecast, lower, upper, network, values, unknown, jitter])

"""The one forecasting path: a block of samples in, the forecast after each out.

The daemon passes many series and one sample, and a backtest one series and many.
"""

import numpy as np

from delaycast.forecast import blend, horizons, interval
from delaycast.forecast.baselines import observe
from delaycast.forecast.loss import PRIORS, loss_chance
from delaycast.forecast.neural import Recipe
from delaycast.forecast.season import Past
from delaycast.forecast.smoothing import smooth
from delaycast.forecast.state import LARGEST, STATE, WINDOW, fresh, opaque
from delaycast.records import FORECAST, Floats, Ints, Records

LONG_GAP = 60
"""This many traffic slots in a row without a value restart warm-up."""

_SCORE_RATE = 1 / 300


def untrained() -> Records:
    """The state of one series that has seen nothing."""
    states = fresh(1)
    states["loss_chances"] = PRIORS
    horizons.reset(states["fitted"])
    states["fitted"]["signs"] = interval.PRIOR
    return states


def clean(values: Floats) -> Floats:
    """Samples as `advance` takes them: float32, NaN unless finite, and never negative, nor a negative zero."""
    bounded = np.abs(np.minimum(np.maximum(values, 0, dtype=float), LARGEST))
    return np.where(np.isfinite(values), bounded, np.nan).astype(np.float32)


def advance(recipe: Recipe, states: Records, rings: Floats, rows: Ints, samples: Floats) -> Records:
    """Learn `samples[series, k]`, where one of the two sizes is 1, and return the FORECAST after each."""
    known = ~np.isnan(samples)
    count = known.cumsum(axis=1)
    # Traffic keeps a slot for each gap, so that its seasons stay aligned.
    kept = known if recipe.kind == "delay" else np.ones_like(known)
    slots = states["slots"][:, None] + kept.cumsum(axis=1) - 1
    rings.put((rows[:, None] * WINDOW + (slots & (WINDOW - 1)))[kept], samples[kept])
    states["slots"] = slots[:, -1] + 1
    states["samples"] += samples.shape[1]
    states["values"] += count[:, -1]

    live = count[:, -1] > 0
    if known.all():
        made = _forecast(recipe, states, Past(rings, rows, slots), samples)
    else:
        # A sample without a value leaves the forecast as it stood.
        made = np.empty((len(rows), count.max() + 1), FORECAST)
        made[:, 0] = states["next"]
        if live.any():
            some, shape = opaque(states)[live].view(STATE), (-1, made.shape[1] - 1)
            past = Past(rings, rows[live], slots[known].reshape(shape))
            made[live, 1:] = _forecast(recipe, some, past, samples[known].reshape(shape))
            opaque(states)[live] = opaque(some)
        made = made.take(count + made.shape[1] * np.arange(len(rows))[:, None])

    states["missing"] = np.where(live, 0, states["missing"]) + (count == count[:, -1:]).sum(axis=1) - live
    if recipe.kind == "delay":
        made["loss_chance"] = loss_chance(states, ~known)
    else:
        states["age"] *= states["missing"] < LONG_GAP
    states["next"] = made[:, -1]
    return made


def tally(states: Records, samples: Floats, frozen: Records) -> None:
    """Score the forecasts that were frozen for `samples[series, k]`. Call it once `advance` has counted them."""
    counts = (states["samples"][:, None] + np.arange(1 - samples.shape[1], 1)).astype(np.float32)
    smooth(states["loss"], np.isnan(samples), np.maximum(1 / counts, _SCORE_RATE))
    inside = (frozen["lower"] <= samples) & (samples <= frozen["upper"])
    marks = np.array([np.abs(samples - frozen["forecast"]), np.abs(samples - frozen["naive"]), inside])
    scored = np.isfinite(marks[0] + marks[1])
    count = states["scored"][:, None] + scored.cumsum(axis=1)
    states["scored"] = count[:, -1]
    rate = np.maximum(1 / np.maximum(count, 1).astype(np.float32), _SCORE_RATE)
    smooth(states["scores"], np.where(scored, marks, 0), rate * scored)


def _forecast(recipe: Recipe, states: Records, past: Past, values: Floats) -> Records:
    view = observe(states, values)
    forecast = network = recipe.forecast(states["fitted"], view)
    cycles = past.seasonal(states["fitted"]["period"], view.median15)
    if recipe.model == "auto":
        forecast = blend.correct(states, view, *blend.consult(states, view, past, cycles[1], network))
    reach = interval.reach(states["fitted"], view, forecast, interval.signs(states, view, forecast, cycles[::2]))
    horizons.track(recipe, states, view, forecast, reach)
    reach = interval.calibrate(states, view, forecast, reach)
    made = np.empty(values.shape, FORECAST)
    made["forecast"], made["network"], made["naive"] = forecast, network, values
    made["lower"], made["upper"] = np.maximum(forecast - reach[0], 0), forecast + reach[1]
    made["loss_chance"], made["jitter"] = np.nan, view.jitter if recipe.kind == "delay" else np.nan
    return made

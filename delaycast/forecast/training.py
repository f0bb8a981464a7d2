"""Retraining: from a snapshot of some series to new models for them. It is pure, so it can run in another process."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats, Ints, blank
from delaycast.forecast import blend, horizons, interval, tails
from delaycast.forecast.baselines import View, observe
from delaycast.forecast.models import Learner, Recipe, recipe_for
from delaycast.forecast.season import Past, fit_lags
from delaycast.forecast.state import FITTED, STATE, WINDOW, Parameters, Saved, States
from delaycast.records import TRAINING, Training
from delaycast.series import Metric, Model

FEWEST = 12
"""A window with fewer values than this is not trained on."""

_HELD_OUT = 256
_BATCH_VALUES = 8192
"""The most values that are fitted at once. More would not fit the processor's cache."""
_KEPT = 0.85
"""Series are fitted together on windows of one length, for which each keeps at least this share of its own."""


@dataclass(frozen=True)
class Job:
    seed: int
    serials: Ints
    """Tells each series from a later one in the same row."""
    states: NDArray[Saved]


@dataclass(frozen=True)
class Fitted:
    serials: Ints
    trained_at: Ints
    models: NDArray[Parameters]
    reports: NDArray[Training]


def fit(metric: Metric, model: Model, job: Job) -> Fitted:
    """New models for the job's series. A network is replaced only by one that is better on held-out samples."""
    recipe, states = recipe_for(metric, model), job.states
    models, reports = np.array(states["fitted"], FITTED), blank(len(states), TRAINING)
    windows = np.full((len(states), WINDOW), np.nan, np.float32)
    for window, ring, slots in zip(windows, states["window"], states["slots"].tolist(), strict=True):
        window[:slots] = np.roll(ring, -slots) if slots > WINDOW else ring[:slots]
    counts = np.count_nonzero(~np.isnan(windows), axis=1)
    for batch in _batches(counts):
        count, values = counts[batch].min(), states["values"][batch]
        slots = np.array([np.flatnonzero(~np.isnan(windows[at]))[-count:] for at in batch])
        scratch = States.of(np.zeros(len(batch), STATE))
        scratch.write(np.arange(len(batch)), models[batch])
        rng, unseen = np.random.default_rng([job.seed, values[0]]), values - states["trained_at"][batch]
        with np.errstate(all="ignore"):
            reports[batch] = _fit_batch(recipe, scratch, Past(windows, WINDOW * batch[:, None], slots), unseen, rng)
        models[batch] = scratch.read(slice(None), models[batch])
    return Fitted(job.serials, states["values"].copy(), models, reports)


def _batches(counts: Ints) -> Iterator[Ints]:
    """The series that have enough values to train on, in groups with similar counts."""
    left = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= FEWEST)]
    while len(left):
        most = counts[left[0]]
        size = min(np.count_nonzero(counts[left] >= _KEPT * most), _BATCH_VALUES // most)
        yield left[:size]
        left = left[size:]


def _fit_batch(recipe: Recipe, states: States, past: Past, unseen: Ints, rng: np.random.Generator) -> NDArray[Training]:
    """Replay the windows through scratch states, fitting each stage on what the stages before it give."""
    view = observe(states, past.rings.take(past.places(past.slots)))
    forecast, reports = _fit_network(recipe.learner, states, view, unseen, rng)
    fit_lags(states, view.residuals(forecast), past.slots[:, 1:])
    cycles = past.seasonal(states["period"], view.median15)
    if recipe.blends:
        blended, terms = blend.consult(states, view, past, cycles[1], forecast)
        blend.fit_correction(states, view, blended, terms)
        forecast = blend.correct(states, view, blended, terms)
    features = interval.features(states, view, forecast, cycles)
    interval.fit_weights(states, view, forecast, features)
    widths = interval.widths(states, view, forecast, features)
    tails.fit_shape(states, view.value[:, 1:] - forecast[:, :-1], widths[..., :-1])
    horizons.fit_horizons(recipe, states, past, horizons.track(recipe, states, view, forecast, widths), unseen)
    return reports


def _fit_network(
    learner: Learner, states: States, view: View, unseen: Ints, rng: np.random.Generator
) -> tuple[Floats, NDArray[Training]]:
    """Train new networks, keep those that beat the old ones, and return the forecasts of whichever was kept."""
    count = view.value.shape[1]
    held = max(min(count // 5, _HELD_OUT, int(unseen.min())), 1)
    trial = States({name: states[name].copy() for name in ("weights", "range")})
    learner.train(trial, view, count - 1 - held, rng)
    old, new = learner.predict(states, view), learner.predict(trial, view)
    old_error, new_error = np.abs(np.array([old, new])[..., -held - 1 : -1] - view.value[:, -held:]).mean(axis=-1)
    accepted = (new_error < np.nan_to_num(old_error, nan=np.inf))[:, None] | ~learner.usable(states)
    for name, field in trial.items():
        np.copyto(states[name], field, where=accepted)
    reports = blank(len(old), TRAINING)
    reports["samples"], reports["accepted"] = count, accepted[:, 0]
    reports["old_error"], reports["new_error"] = old_error, new_error
    return np.where(accepted, new, old), reports

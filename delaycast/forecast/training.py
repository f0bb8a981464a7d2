"""Retraining: from a snapshot of some series to new models for them. It is pure, so it can run in another process."""

from dataclasses import dataclass

import numpy as np

from delaycast.forecast import blend, horizons, interval
from delaycast.forecast.baselines import observe
from delaycast.forecast.neural import Recipe
from delaycast.forecast.season import Past, find_lags
from delaycast.forecast.state import FITTED, WINDOW, fresh
from delaycast.records import TRAINING, Floats, Ints, Kind, Model, Records, blank

FEWEST = 12
"""A window with fewer values than this is not trained on."""

_HELD_OUT = 256


@dataclass(frozen=True)
class Job:
    seed: int
    tenants: Ints
    """Tells each series from a later one in the same row."""
    states: Records
    rings: Floats


@dataclass(frozen=True)
class Fitted:
    tenants: Ints
    trained_at: Ints
    models: Records
    reports: Records


def fit(kind: Kind, model: Model, job: Job) -> Fitted:
    """New models for the job's series. A network is replaced only by one that is better on held-out samples."""
    recipe, states = Recipe(kind, model), job.states
    models, reports = np.array(states["fitted"], FITTED), blank(len(states), TRAINING)
    for at, state in enumerate(states):
        slots = int(state["slots"])
        window = np.roll(job.rings[at], -slots)[-slots:] if slots else job.rings[at, :0]
        if np.count_nonzero(~np.isnan(window)) >= FEWEST:
            rng = np.random.default_rng([job.seed, int(state["values"])])
            unseen = int(state["values"] - state["trained_at"])
            with np.errstate(all="ignore"):
                _fit_one(recipe, models[at : at + 1], reports[at : at + 1], window, unseen, rng)
    return Fitted(job.tenants, states["values"].copy(), models, reports)


def _fit_one(
    recipe: Recipe, fitted: Records, report: Records, window: Floats, unseen: int, rng: np.random.Generator
) -> None:
    """Replay the window through a scratch state, fitting each stage on what the stages before it give."""
    slots = np.flatnonzero(~np.isnan(window))
    values, scratch = window[slots], fresh(1)
    past = Past(np.resize(window, (1, WINDOW)), np.zeros(1, int), slots[None])
    view = observe(scratch, values[None])

    held = max(min(len(values) // 5, _HELD_OUT, unseen), 1)
    candidate = recipe.retrained(fitted, view, len(values) - 1 - held, rng)
    old, new = recipe.forecast(fitted, view), recipe.forecast(candidate, view)
    old_error, new_error = (np.abs(made[0, -held - 1 : -1] - values[-held:]).mean() for made in (old, new))
    # `paper` has no network to fall back on until its first is taken.
    accepted = new_error < np.nan_to_num(old_error, nan=np.inf) or (
        recipe.model == "paper" and not fitted["range"].any()
    )
    if accepted:
        fitted[:] = candidate
    report["samples"], report["accepted"] = len(values), accepted
    report["old_error"], report["new_error"] = old_error, new_error

    forecast = new if accepted else old
    fitted["period"], fitted["echoes"] = find_lags(view.surprises(forecast), slots[1:])
    cycles = past.seasonal(fitted["period"], view.median15)
    if recipe.model == "auto":
        scratch["fitted"] = fitted
        blended, terms = blend.consult(scratch, view, past, cycles[1], forecast)
        scratch["fitted"]["correction"] = fitted["correction"] = blend.fit_correction(view, blended, terms)
        forecast = blend.correct(scratch, view, blended, terms)
    signs = interval.signs(scratch, view, forecast, cycles[::2])
    fitted["signs"] = interval.fit_signs(view, forecast, signs)
    reach = interval.reach(fitted, view, forecast, signs)
    horizons.fit_rungs(recipe, fitted, past, *horizons.track(recipe, scratch, view, forecast, reach))

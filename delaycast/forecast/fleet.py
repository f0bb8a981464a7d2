"""Many series of one metric, forecast together as the rows of a few arrays."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delaycast.arrays import Bools, Floats, Ints, joined
from delaycast.forecast import distribution, events, horizons, level, repair, step, survey, tails
from delaycast.forecast.models import recipe_for
from delaycast.forecast.season import LONGEST_BLOCK, Past
from delaycast.forecast.state import FITTED, SAVED, STATE, VERSION, WARM, WINDOW, Saved, States
from delaycast.forecast.training import Fitted, Job, fit
from delaycast.records import (
    BAND,
    CONDITIONS,
    EVENT,
    HORIZONS,
    PREDICTION,
    SHAPE,
    SUMMARY,
    Band,
    EventRecord,
    Prediction,
    Shape,
    Summary,
    Training,
)
from delaycast.series import Metric, Model

__all__ = ["Fitted", "Fleet", "Job", "fit"]

_FIRST_TRAINING = 30
_EARLY_SPACING, _LONGEST_SPACING = 500, 2500
_CONDITIONS = tuple(CONDITIONS.values())
_SURVIVING = ("slots", "values", "samples", "missing", "trainings", "threshold", "threshold_steps", *_CONDITIONS)
_LONG_SURVEY, _MOST_SURVEYS = 512, 5000
"""When a large fleet falls due at once, only so many long windows are surveyed in a call, lest samples queue up."""
_CHUNK = 4096
"""Rows worked on at once. More would not fit the processor's cache."""


class Fleet:
    """`rows` is always an integer array without repeats, and may be empty. A fleet is not thread-safe.

    >>> from delaycast.series import DELAY
    >>> fleet = Fleet(DELAY)
    >>> rows = fleet.add(2)
    >>> _ = fleet.settle(rows, np.array([20.0, np.nan]), fleet.next(rows))
    >>> fleet.next(rows)["forecast"].tolist()
    [20.0, nan]
    """

    def __init__(self, metric: Metric, model: Model = "auto", seed: int = 0) -> None:
        self.metric, self.model, self.seed = metric, model, seed
        self._recipe = recipe_for(metric, model)
        network = self._recipe.learner.network
        self.trains = network is not None
        shape = f"{network.inputs}-{network.hidden}-1" if network else "none"
        self.signature = f"{metric.name} {model} {shape} v{VERSION}"
        """All that must be equal for a saved state to be loadable."""
        self._untrained = step.untrained()
        self._states = States.of(np.zeros(0, STATE))
        self._rings = np.zeros((0, WINDOW), np.float32)
        self._serials = np.zeros(0, np.int64)  # a number that no other series has had; zero in a free row
        self._admitted = 0

    def add(self, count: int) -> Ints:
        """Rows for new series, reusing removed ones."""
        size = len(self._serials) + max(count - int(np.count_nonzero(self._serials == 0)), 0)
        # In place, the allocator remaps the pages instead of copying them. No view of these outlives a call.
        self._rings.resize((size, WINDOW), refcheck=False)
        self._serials.resize(size, refcheck=False)
        if size > len(self._states["age"]):
            self._states.grow(size + size // 8)
        rows = np.flatnonzero(self._serials == 0)[:count]
        self._renumber(rows)
        self._rings[rows] = 0
        self._states.write(rows, self._untrained)
        self._states["due_at"][rows, 0] = self._next_turn(rows, np.zeros_like(rows))
        return rows

    def remove(self, rows: Ints) -> None:
        self._serials[rows] = 0

    def next(self, rows: Ints) -> NDArray[Prediction]:
        """The prediction of each series' next sample: NaN until it has had a value."""
        return _predictions(self._states["next"].take(rows, axis=1))

    def settle(self, rows: Ints, actual: Floats, frozen: NDArray[Prediction] | None) -> NDArray[EventRecord]:
        """Score `frozen` against one sample of each series, learn the sample, and return the events that it causes.

        NaN is a lost probe for delay and an empty slot for traffic. Each event's `series` is its row.
        Without `frozen`, the summary does not count the sample.
        """
        rows, samples, found = np.asarray(rows, np.intp), step.clean(actual)[:, None], []
        with np.errstate(all="ignore"):
            for part in _chunks(len(rows)):
                states = self._states.select(rows[part])
                if frozen is not None:
                    step.tally(states, samples[part], frozen[part, None])
                found += self._settle(states, rows[part], samples[part])
        return joined(found, EVENT)

    def replay(self, row: int, values: Floats, train: bool = True, points: Floats | None = None) -> NDArray[Prediction]:
        """Take one series through many samples, retraining it when due, and return the prediction made for each.

        This gives the numbers of `next` and `settle` in turn, but looks for no events. If `points` is given, it
        is filled with those of each sample's distribution.
        """
        rows, samples, train = np.array([row]), step.clean(values), train and self.trains
        states, made, at = self._states.select(rows), np.empty(len(samples), PREDICTION), 0
        with np.errstate(all="ignore"):
            while at < len(samples):
                block = samples[at : at + LONGEST_BLOCK]
                block = block[None, : self._undisturbed(states, block, train)]
                frozen = made[at : at + block.size]
                frozen[:1] = self.next(rows)
                frozen[1:] = _predictions(step.advance(self._recipe, states, self._rings, rows, block))[:-1]
                step.tally(states, block, frozen[None])
                before = states["root_excess"].copy()
                after = tails.track(states, block, frozen["upper"])
                if points is not None:
                    roots = np.concatenate([before, after[..., :-1]], axis=-1)
                    excesses = tails.excesses(states, roots, frozen["upper"] - frozen["forecast"])[:, 0].T
                    points[at : at + block.size] = distribution.next_points(frozen, states["body"][:, 0, 0], excesses)
                if train and states["values"] >= states["due_at"]:
                    self.retrain(rows)
                at += block.size
            if len(samples):
                level.rebase(states)
        return made

    def skip(self, row: int, values: Floats) -> None:
        """Give a new series a past without forecasting it: the samples are only counted and put in its window."""
        samples, states = step.clean(values), self._states.select(np.array([row]))
        lost = np.isnan(samples)
        kept = samples[~lost] if self.metric.counts_losses else samples
        self._rings[row, np.arange(len(kept))[-WINDOW:] % WINDOW] = kept[-WINDOW:]
        states["slots"], states["values"], states["samples"] = len(kept), (~lost).sum(), len(samples)
        states["loss"] = lost[-WINDOW:].mean() if len(lost) else 0

    def outlook(self, rows: Ints) -> NDArray[Band]:
        """Bands `[len(rows), len(HORIZONS)]`, of which the first horizon is `next`."""
        rows, bands = np.asarray(rows, np.intp), np.empty((len(rows), len(HORIZONS), 3), np.float32)
        with np.errstate(all="ignore"):
            self._survey(rows)
            for part in _chunks(len(rows)):
                states = self._states.select(rows[part])
                bands[part] = horizons.outlook(states, self._past(states, rows[part])).T[0]
        return bands.view(BAND)[..., 0]

    def shape(self, rows: Ints) -> NDArray[Shape]:
        """What `distribution` needs besides the outlook."""
        with np.errstate(all="ignore"):
            self._survey(rows)
            states, shape = self._states.select(rows), np.empty(len(rows), SHAPE)
            excesses = tails.excesses(states, states["root_excess"], states["next"][2] - states["next"][0])
        derived = {"excesses": excesses, "values": states["tail_values"], "coverage": horizons.coverage(states)}
        for name in SHAPE.names or ():
            shape[name] = (derived if name in derived else states)[name].T[0]
        return shape

    def summary(self, rows: Ints) -> NDArray[Summary]:
        states, summary = self._states.select(rows), np.empty((len(rows), 1), SUMMARY)
        for name in ("samples", "scored", "trainings", *_CONDITIONS):
            summary[name] = states[name]
        summary["model_age"] = states["values"] - states["trained_at"]
        summary["warming"] = states["age"] < WARM
        scores = np.where(states["scored"] > 0, states["scores"], np.nan)
        summary["mae"], summary["naive_mae"], summary["coverage"] = scores[0], scores[1], np.minimum(scores[2], 1)
        measured = (states["samples"] > 0) & self.metric.counts_losses
        summary["loss"] = np.where(measured, np.minimum(states["loss"], 1), np.nan)
        share = states["network_share"] if self._recipe.blends else self.trains
        summary["network_share"] = share * (states["weights"][0] != 0)
        return summary[:, 0]

    def warming(self, row: int) -> bool:
        return bool(self._states["age"][row, 0] < WARM)

    def set_threshold(self, rows: Ints, values: ArrayLike, steps: ArrayLike) -> None:
        """Report when the forecast up to `steps` samples ahead passes `values`. NaN sets no threshold."""
        self._states["threshold"][rows, 0] = values
        self._states["threshold_steps"][rows, 0] = np.clip(steps, 1, HORIZONS[-1])

    def over_threshold(self, rows: Ints) -> Bools:
        return np.asarray(self._states["over_threshold"][rows, 0])

    def interrupt(self, rows: Ints) -> None:
        """Restart warm-up after a long gap. The network stays, and so does the last forecast until a value comes."""
        self._states["age"][rows] = 0

    def due(self, limit: int) -> Ints:
        """Up to `limit` rows to retrain: those never trained first, then the most overdue."""
        overdue = (self._states["values"] - self._states["due_at"])[: len(self._serials), 0]
        rows: Ints = (overdue >= 0).nonzero()[0]
        if not (len(rows) and self.trains):
            return rows[:0]
        rows = rows[self._serials[rows] > 0]
        return rows[np.lexsort((-overdue[rows], self._states["trained_at"][rows, 0] > 0))[:limit]]

    def job(self, rows: Ints) -> Job:
        """A snapshot for `fit`. The rows are not due again until their next turn, whatever becomes of it."""
        self._states["due_at"][rows, 0] = self._next_turn(rows, self._states["values"][rows, 0])
        return Job(self.seed, self._serials[rows], self.save(rows))

    def adopt(self, rows: Ints, fitted: Fitted) -> NDArray[Training]:
        """Take up what `fit` made of these rows' job, and return a record of each training."""
        numbers = fitted.models.view(np.float32).reshape(len(rows), FITTED.itemsize // 4)
        taken = np.isfinite(numbers).all(axis=1) & (fitted.serials == self._serials[rows])
        taken &= fitted.reports["samples"] > 0
        self._states.write(rows[taken], fitted.models[taken])
        self._states["trained_at"][rows[taken], 0] = fitted.trained_at[taken]
        self._states["trainings"][rows[taken]] += 1
        reports = fitted.reports.copy()
        reports["series"] = rows
        reports["accepted"] &= taken
        return reports

    def retrain(self, rows: Ints) -> NDArray[Training]:
        """`job`, `fit` and `adopt`, here and now."""
        return self.adopt(rows, fit(self.metric, self.model, self.job(rows)))

    def save(self, rows: Ints) -> NDArray[Saved]:
        saved = self._states.read(rows, np.empty(len(rows), SAVED))
        saved["window"] = self._rings[rows]
        return saved

    def load(self, rows: Ints, saved: NDArray[Saved]) -> None:
        """Restore what `save` gave, but keep each row's threshold. Jobs already taken for these rows become void.

        A series whose numbers are damaged keeps its window and counts, and otherwise starts afresh.
        """
        states, windows, sound = repair.repaired(saved, self._untrained)
        states["due_at"] = np.minimum(states["due_at"], states["values"] + _LONGEST_SPACING)
        for name in states.keys() - {"threshold", "threshold_steps"}:
            self._states[name][..., rows, :] = states[name]
        self._rings[rows] = windows
        self._renumber(rows)
        if not sound.all():
            self._restart(rows[~sound])

    def resume(self, rows: Ints, summary: NDArray[Summary]) -> None:
        """Take up the conditions and counts last reported, so that no event is raised twice or left without its end."""
        states, summary = self._states.select(rows), summary[:, None]
        states["missing"] *= summary["down"] | ~states["down"]
        states["threshold_run"] *= states["over_threshold"] == summary["over_threshold"]
        level.resume(states, summary["departed"])
        # A raised count would leave an empty mean to climb slowly from zero.
        scores = np.nan_to_num([summary["mae"], summary["naive_mae"], summary["coverage"]])
        states["scores"] = np.where(states["scored"] > 0, states["scores"], scores)
        states["loss"] = np.where(states["samples"] > 0, states["loss"], np.nan_to_num(summary["loss"]))
        for name in _CONDITIONS:
            states[name] = summary[name]
        for name in ("samples", "scored", "trainings"):
            states[name] = np.maximum(states[name], summary[name])
        states.store()

    def _settle(self, states: States, rows: Ints, samples: Floats) -> list[NDArray[EventRecord]]:
        log = events.Log(rows)
        tails.track(states, samples, states["next"][2])
        made = step.advance(self._recipe, states, self._rings, rows, samples)
        if self.metric.counts_losses:
            events.watch_losses(log, states, samples)
        level.watch_level(log, self.metric, states, samples)
        if np.count_nonzero(~np.isnan(states["threshold"]) | states["over_threshold"]):
            events.watch_threshold(log, states, samples, horizons.forecasts(states, self._past(states, rows)))
        states.store()
        sound = np.isfinite(made[2]) | np.isnan(samples)
        if np.count_nonzero(sound) < len(rows):
            self._restart(rows[~sound[:, 0]])
        return log.found

    def _past(self, states: States, rows: Ints) -> Past:
        return Past(self._rings, WINDOW * rows[:, None], states["slots"] - 1)

    def _survey(self, rows: Ints) -> None:
        """Bring these rows' surveys up to date. Only those who look beyond the next sample pay for this."""
        due = survey.last_due(self._states["slots"][rows, 0])
        last = self._states["surveyed_at"][rows, 0]
        if np.count_nonzero(stale := due != last):
            may_wait = stale & (last >= _LONG_SURVEY)
            stale &= ~may_wait | (may_wait.cumsum() <= _MOST_SURVEYS)
            self._states.write(rows[stale], survey.survey(self.metric, self._rings, rows[stale], due[stale]))

    def _next_turn(self, rows: Ints, values: Ints) -> Ints:
        """The count of values at which each row is next trained. Under `auto`, row 0 has 30, 90, 270, 770, 1270...

        Each row's turns come up to a quarter sooner, by multiples of the golden ratio, so that no two keep in step.
        """
        share, spacing = 1 - 0.25 * (rows * 0.6180339887 % 1), values // 2
        if self._recipe.blends:  # the other experts cover for a stale network
            spacing = np.maximum(spacing, np.minimum(2 * values, _EARLY_SPACING * share))
        return np.asarray(values + np.clip(spacing, _FIRST_TRAINING * share, _LONGEST_SPACING * share), np.int64)

    def _renumber(self, rows: Ints) -> None:
        self._serials[rows] = self._admitted + 1 + np.arange(len(rows))
        self._admitted += len(rows)

    def _restart(self, rows: Ints) -> None:
        """Start broken series afresh. Their windows, counts and conditions stay; their models go."""
        old, new = self.save(rows), self._untrained.repeat(len(rows))
        for name in _SURVIVING:
            new[name] = old[name]
        new["due_at"] = new["values"] + _FIRST_TRAINING
        self._states.write(rows, new)

    def _undisturbed(self, states: States, block: Floats, train: bool) -> int:
        """How many of one series' samples can go as a block: up to a retraining, or a gap that restarts warm-up."""
        known, places = ~np.isnan(block), np.arange(len(block))
        stops = (known.cumsum() == max((states["due_at"] - states["values"]).item(), 1)) & train
        if not self.metric.counts_losses:
            stops |= places - np.maximum.accumulate(np.where(known, places, -1 - states["missing"][0])) == step.LONG_GAP
        return int(stops.argmax()) + 1 if stops.any() else len(block)


def _predictions(fields: Floats) -> NDArray[Prediction]:
    """Records from their fields `[7, ...]`."""
    return fields.reshape(len(fields), -1).T.copy().view(PREDICTION)[:, 0]


def _chunks(count: int) -> list[slice]:
    return [slice(at, at + _CHUNK) for at in range(0, count, _CHUNK)]

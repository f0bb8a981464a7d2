"""Many series of one kind, forecast together as the rows of a few arrays."""

import zlib
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from delaycast.forecast import events, horizons, level, step
from delaycast.forecast.neural import Recipe
from delaycast.forecast.season import LONGEST_BLOCK
from delaycast.forecast.state import FITTED, STATE, WARM, WINDOW, opaque, sound
from delaycast.forecast.training import Fitted, Job, fit
from delaycast.records import BAND, FORECAST, LADDER, SUMMARY, Floats, Ints, Kind, Model, Records

__all__ = ["Fitted", "Fleet", "Job", "fit"]

_FIRST_TRAINING = 30
_LONGEST_SPACING = 2500
_CONDITIONS = ("down", "departed", "over_threshold")
_SURVIVING = ("slots", "values", "samples", "missing", "trainings", "threshold", "threshold_steps", *_CONDITIONS)
_CHUNK = 1024
"""Rows worked on at once. More would not fit the processor's cache."""


class Fleet:
    """`rows` is always an integer array without repeats, and may be empty. A fleet is not thread-safe.

    >>> fleet = Fleet("delay")
    >>> rows = fleet.add(2)
    >>> _ = fleet.settle(rows, np.array([20.0, np.nan]), fleet.next(rows))
    >>> fleet.next(rows)["forecast"].tolist()
    [20.0, nan]
    """

    def __init__(self, kind: Kind, model: Model = "auto", seed: int = 0) -> None:
        for name, given, choices in (("kind", kind, get_args(Kind)), ("model", model, get_args(Model))):
            if given not in choices:
                raise ValueError(f"{given!r} is not a {name}; choose from {', '.join(choices)}")
        self.kind, self.model, self.seed = kind, model, seed
        self._recipe = Recipe(kind, model)
        self._untrained = step.untrained()
        self._signature = zlib.crc32(f"{kind} {model} {WINDOW} {STATE.descr}".encode()).to_bytes(4, "little")
        self._states = np.zeros(0, STATE)
        self._rings = np.zeros((0, WINDOW), np.float32)
        self._tenants = np.zeros(0, np.int64)  # a number that no other series has had; zero in a free row
        self._admitted = 0

    def add(self, count: int) -> Ints:
        """Rows for new series, reusing removed ones."""
        lacking = count - np.count_nonzero(self._tenants == 0)
        if lacking > 0:
            # In place, the allocator remaps the pages instead of copying them. No view of these outlives a call.
            size = len(self._tenants) + lacking
            self._states.resize(size, refcheck=False)
            self._rings.resize((size, WINDOW), refcheck=False)
            self._tenants.resize(size, refcheck=False)
        rows = np.flatnonzero(self._tenants == 0)[:count]
        self._tenants[rows] = self._admitted + 1 + np.arange(count)
        self._admitted += count
        opaque(self._states)[rows] = opaque(self._untrained)
        self._states["due_at"][rows] = _stagger(rows, _FIRST_TRAINING)
        return rows

    def remove(self, rows: Ints) -> None:
        self._tenants[rows] = 0

    def next(self, rows: Ints) -> Records:
        """The FORECAST of each series' next sample: NaN until it has had a value."""
        forecasts: Records = self._states["next"].view((np.void, FORECAST.itemsize))[rows].view(FORECAST)
        return forecasts

    def settle(self, rows: Ints, actual: Floats, frozen: Records) -> Records:
        """Score `frozen` against one sample of each series, learn the sample, and return the EVENT records it causes.

        NaN is a lost probe for delay and an empty slot for traffic. Each event's `series` is its row.
        """
        rows, samples = np.asarray(rows, np.intp), step.clean(actual)
        with np.errstate(all="ignore"):
            found = [self._settle(rows[part], samples[part], frozen[part]) for part in _chunks(len(rows))]
        return found[0] if len(found) == 1 else np.concatenate([events.Log(rows).events(), *found])

    def replay(self, row: int, values: Floats) -> Records:
        """Take one series through many samples, retraining it when due, and return the FORECAST made for each.

        This gives the numbers of `next` and `settle` in turn, but looks for no events.
        """
        rows, samples = np.array([row]), step.clean(values)
        states, made, at = self._states[row : row + 1], np.empty(len(samples), FORECAST), 0
        while at < len(samples):
            block = samples[at : at + LONGEST_BLOCK]
            block = block[: self._undisturbed(states, block)]
            frozen = made[at : at + len(block)]
            frozen[0] = states["next"][0]
            with np.errstate(all="ignore"):
                frozen[1:] = step.advance(self._recipe, states, self._rings, rows, block[None])[0, :-1]
                step.tally(states, block[None], frozen[None])
            if states["values"][0] >= states["due_at"][0] and self.model != "naive":
                self.retrain(rows)
            at += len(block)
        level.rebase(states)
        return made

    def outlook(self, rows: Ints) -> Records:
        """BAND records `[len(rows), len(LADDER)]`, of which the first rung is `next`."""
        rows, bands = np.asarray(rows, np.intp), np.empty((len(rows), len(LADDER)), BAND)
        for part in _chunks(len(rows)):
            horizons.fill(bands[part], self._states, self._rings, rows[part])
        return bands

    def summary(self, rows: Ints) -> Records:
        states, summary = self._states, np.zeros(len(rows), SUMMARY)
        for name in ("samples", "scored", "trainings", *_CONDITIONS):
            summary[name] = states[name][rows]
        summary["model_age"] = states["values"][rows] - states["trained_at"][rows]
        summary["warming"] = states["age"][rows] < WARM
        scores = np.where(summary["scored"] > 0, states["scores"][rows].T, np.nan)
        summary["mae"], summary["naive_mae"], summary["coverage"] = scores[0], scores[1], np.minimum(scores[2], 1)
        measured = (summary["samples"] > 0) & (self.kind == "delay")
        summary["loss"] = np.where(measured, np.minimum(states["loss"][rows], 1), np.nan)
        share = states["network_share"][rows] if self.model == "auto" else self.model != "naive"
        summary["network_share"] = share * (states["fitted"]["weights"][rows, 0] != 0)
        return summary

    def set_threshold(self, rows: Ints, values: ArrayLike, steps: ArrayLike) -> None:
        """Report when the forecast up to `steps` samples ahead passes `values`. NaN sets no threshold."""
        self._states["threshold"][rows] = values
        self._states["threshold_steps"][rows] = np.clip(steps, 1, LADDER[-1])

    def interrupt(self, rows: Ints) -> None:
        """Restart warm-up after a long gap. The network stays, and so does the last forecast until a value comes."""
        self._states["age"][rows] = 0

    def due(self, limit: int) -> Ints:
        """Up to `limit` rows to retrain: those never trained first, then the most overdue."""
        overdue = self._states["values"] - self._states["due_at"]
        rows = np.flatnonzero((overdue >= 0) & (self._tenants > 0) & (self.model != "naive"))
        return rows[np.lexsort((-overdue[rows], self._states["trainings"][rows] > 0))[:limit]]

    def job(self, rows: Ints) -> Job:
        """A snapshot for `fit`. The rows are not due again until their next turn, whatever becomes of it."""
        values = self._states["values"][rows]
        self._states["due_at"][rows] = values + _stagger(rows, np.clip(values // 2, _FIRST_TRAINING, _LONGEST_SPACING))
        return Job(self.seed, self._tenants[rows], opaque(self._states)[rows].view(STATE), self._rings[rows])

    def adopt(self, rows: Ints, fitted: Fitted) -> Records:
        """Take up what `fit` made of these rows' job, and return a TRAINING record for each."""
        numbers = fitted.models.view(np.float32).reshape(len(rows), FITTED.itemsize // 4)
        taken = np.isfinite(numbers).all(axis=1) & (fitted.tenants == self._tenants[rows])
        taken &= fitted.reports["samples"] > 0
        self._states["fitted"][rows[taken]] = fitted.models[taken]
        self._states["trained_at"][rows[taken]] = fitted.trained_at[taken]
        self._states["trainings"][rows[taken]] += 1
        reports = fitted.reports.copy()
        reports["series"] = rows
        reports["accepted"] &= taken
        return reports

    def retrain(self, rows: Ints) -> Records:
        """`job`, `fit` and `adopt`, here and now."""
        return self.adopt(rows, fit(self.kind, self.model, self.job(rows)))

    def save(self, rows: Ints) -> list[bytes]:
        """Each series' whole state, window included."""
        states, slots = opaque(self._states), self._states["slots"]
        return [self._signature + states[row].tobytes() + self._rings[row, : slots[row]].tobytes() for row in rows]

    def load(self, row: int, blob: bytes) -> bool:
        """Restore what `save` gave, keeping the row's threshold. False for another layout, kind or model."""
        start = len(self._signature) + STATE.itemsize
        if len(blob) < start or not blob.startswith(self._signature):
            return False
        state = np.frombuffer(blob, STATE, 1, len(self._signature))
        filled = min(int(state["slots"][0]), WINDOW)
        if filled < 0 or len(blob) != start + 4 * filled:
            return False
        threshold, steps = self._states["threshold"], self._states["threshold_steps"]
        kept = threshold[row], steps[row]
        opaque(self._states)[row] = opaque(state)[0]
        threshold[row], steps[row] = kept
        self._rings[row, :filled] = np.frombuffer(blob, np.float32, filled, start)
        self._admitted += 1
        self._tenants[row] = self._admitted
        return True

    def _settle(self, rows: Ints, samples: Floats, frozen: Records) -> Records:
        states = opaque(self._states)[rows].view(STATE)
        step.advance(self._recipe, states, self._rings, rows, samples[:, None])
        step.tally(states, samples[:, None], frozen[:, None])
        broken = ~sound(states)
        if broken.any():
            states[broken] = self._restarted(rows[broken], samples[broken])
        log = events.Log(rows)
        if self.kind == "delay":
            events.watch_losses(log, states, samples)
        level.watch_level(log, self.kind, states, samples)
        opaque(self._states)[rows] = opaque(states)

        watched = ~np.isnan(states["threshold"])
        if watched.any() or states["over_threshold"].any():
            peaks = np.full(len(rows), np.nan)
            peaks[watched] = events.peak(self.outlook(rows[watched]), states["threshold_steps"][watched])
            events.watch_threshold(log, states, samples, peaks)
            opaque(self._states)[rows] = opaque(states)
        return log.events()

    def _restarted(self, rows: Ints, samples: Floats) -> Records:
        """New states for broken series, begun from this sample. Their windows and counts stay; their models go."""
        states = self._untrained.repeat(len(rows))
        for name in _SURVIVING:
            states[name] = self._states[name][rows]
        states["due_at"] = states["values"] + _FIRST_TRAINING
        step.advance(self._recipe, states, self._rings, rows, samples[:, None])
        return states

    def _undisturbed(self, states: Records, block: Floats) -> int:
        """How many of one series' samples can go as a block: up to a retraining, or a gap that restarts warm-up."""
        known, places = ~np.isnan(block), np.arange(len(block))
        stops = (known.cumsum() == max(states["due_at"][0] - states["values"][0], 1)) & (self.model != "naive")
        if self.kind == "traffic":
            stops |= places - np.maximum.accumulate(np.where(known, places, -1 - states["missing"][0])) == step.LONG_GAP
        return int(stops.argmax()) + 1 if stops.any() else len(block)


def _chunks(count: int) -> list[slice]:
    return [slice(at, at + _CHUNK) for at in range(0, count, _CHUNK)]


def _stagger(rows: Ints, spacing: Ints | int) -> Ints:
    """The spacing less up to a quarter, by multiples of the golden ratio, so that no two rows keep in step."""
    return np.asarray(spacing * (1 - 0.25 * (rows * 0.6180339887 % 1)), np.int64)

"""One metric's watched series: it feeds their samples to the fleet, and passes on all that results."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Ints, blank, grown, opaque
from delaycast.engine.horizons import Horizons
from delaycast.engine.judging import Judge, foreseen
from delaycast.engine.order import Sequencer
from delaycast.engine.rows import Rows
from delaycast.forecast.fleet import Fleet
from delaycast.forecast.training import Fitted, Job
from delaycast.records import (
    CHECKPOINT,
    CONDITIONS,
    EVENTS,
    PREDICTION,
    SECOND,
    Latest,
    Measurement,
    Models,
    Sample,
    Stamped,
    alike_intervals,
    long_gaps,
)
from delaycast.series import Metric, Model, Series, Watch

Emit: TypeAlias = Callable[[str, NDArray[Any]], None]
"""Takes a topic of the journal, and records with keys in `series`."""

_THRESHOLD_STEPS = 60


def describe(fleet: Fleet, rows: Ints, latest: NDArray[Latest]) -> NDArray[Latest]:
    """Fill in what the fleet says of these rows."""
    asked = {"next": fleet.next, "outlook": fleet.outlook, "summary": fleet.summary, "distribution": fleet.shape}
    for name, ask in asked.items():
        opaque(latest[name])[:] = opaque(ask(rows))
    return latest


class Tracker:
    """Series come and go by their keys, which are never used again. Inside, each has a row of the fleet."""

    def __init__(self, metric: Metric, model: Model, emit: Emit) -> None:
        self.metric, self._emit = metric, emit
        self.fleet = Fleet(metric, model)
        self.event_counts = np.zeros(len(EVENTS), int)
        self.publishing = True
        """Forecasts at the longer horizons are issued and scored only while a sink takes them."""
        self._watches: dict[int, Watch] = {}
        self._series: list[Series] | None = None
        self._rows = Rows()
        self.judge = Judge(metric, self._rows)
        self._sequencer, self._horizons = Sequencer(), Horizons()
        self._intervals, self._thresholds = np.zeros(0), np.zeros(0, np.float32)
        self._has_thresholds = False
        self._outdated = np.zeros(0, bool)
        self._unsaved = np.zeros(0, np.int64)

    def watch(self, watches: Mapping[int, Watch]) -> None:
        """A key that is already watched keeps its row and its model."""
        self.judge.catch_up()
        keys = np.fromiter(watches, np.int64)
        new = keys[~self._rows.of(keys)[1]]
        added = self.fleet.add(len(new))
        size = int(added.max(initial=-1)) + 1
        self._outdated, self._unsaved = grown(self._outdated, size), grown(self._unsaved, size)
        self._intervals, self._thresholds = grown(self._intervals, size), grown(self._thresholds, size)
        self._rows.add(new, added)
        self.judge.reset(added)
        self._outdated[added] = True

        rows, retimed = self._rows.of(keys)[0], {}
        for row, watch in zip(rows.tolist(), watches.values(), strict=True):
            old, self._watches[row] = self._watches.get(row), watch
            if not old or (old.horizons, old.series.interval) != (watch.horizons, watch.series.interval):
                retimed[row] = watch.horizons
        self._horizons.configure(np.fromiter(retimed, np.intp), list(retimed.values()))
        intervals = [watch.series.interval for watch in watches.values()]
        self.fleet.interrupt(rows[self._intervals[rows] != intervals])
        self._intervals[rows], self._series = intervals, None
        self._thresholds[rows] = [watch.threshold for watch in watches.values()]
        self.fleet.set_threshold(rows, self._thresholds[rows], _THRESHOLD_STEPS)
        self.judge.configure(rows, self._intervals[rows], self._thresholds[rows])
        self._has_thresholds = bool((self._thresholds > 0).any())

    def unwatch(self, keys: Ints, most_saved: int) -> Models:
        """Returns their models, or the first so many, for the store to keep."""
        rows = self._rows.of(keys)[0]
        self.flush(rows)
        models = self._save(rows[self._unsaved[rows] > 0][:most_saved])
        self.fleet.remove(rows)
        self.judge.reset(rows)
        for row in rows.tolist():
            del self._watches[row]
        self._rows.remove(rows)
        self._unsaved[rows], self._outdated[rows], self._series = 0, False, None
        return models

    def restore(self, models: Models, saved: bool = True) -> None:
        """A series that has had samples meanwhile keeps its latest, its counts and its conditions."""
        rows, own = self._rows.of(models.checkpoints["series"])
        models, running = models.where(own), self._rows.latest["sent"][rows] > 0
        summaries = self.fleet.summary(rows[running])
        self.fleet.load(rows, models.states)
        self.fleet.resume(rows[running], summaries)
        self.fleet.interrupt(rows[~alike_intervals(models.checkpoints["interval"], self._intervals[rows])])
        for name in ("time", "actual"):
            self._rows.latest[name][rows[~running]] = models.checkpoints[name][~running]
        self._outdated[rows] = True
        self._unsaved[rows] += not saved

    def resume(self, earlier: NDArray[Latest]) -> None:
        """Take up the counts and conditions that an earlier run left, so that each condition ends with its event."""
        rows, own = self._rows.of(earlier["series"])
        summaries, current = earlier["summary"][own], self.fleet.summary(rows)
        for flag in CONDITIONS.values():
            summaries[flag] |= current[flag] & (self._rows.latest["sent"][rows] > 0)
        self.fleet.resume(rows, summaries)
        self._outdated[rows] = True
        self.judge.recall(rows, earlier[own])

    def take(self, measurements: NDArray[Measurement]) -> None:
        """Those of other metrics, and of series that are no longer watched, are ignored."""
        rows, own = self._rows.of(measurements["series"])
        if rows.size:
            measurements = measurements.compress(own)
            measurements["series"] = rows
            measurements["actual"] = measurements["actual"].astype(float).round(self.metric.decimals)
            self._sequencer.add(measurements, self.fleet.next)
            for wave in self._sequencer.release():
                self._settle(wave)

    def flush(self, rows: Ints | None = None) -> None:
        """Settle all that waits behind a probe in flight, for these rows or for all."""
        for wave in self._sequencer.release(np.arange(len(self._rows.latest)) if rows is None else rows):
            self._settle(wave)
        self.judge.catch_up()

    def _settle(self, wave: NDArray[Sample]) -> None:
        rows, latest, actual = wave["series"].astype(np.intp), self._rows.latest, wave["actual"].copy()
        last, intervals = latest["time"][rows], self._intervals[rows]
        self._bridge(rows, np.where(last, wave["time"] - last, 0) / SECOND)
        events = self.fleet.settle(rows, actual, wave["predicted"])

        lost = np.isnan(actual)
        latest["time"][rows], latest["actual"][rows] = wave["time"], actual
        latest["sent"][rows] += 1
        latest["lost"][rows[lost]] += 1
        latest["total"][rows] += np.where(lost, 0, actual)
        self._outdated[rows] = True
        self._unsaved[rows] += 1
        for ahead in self._horizons.advance(wave, intervals, self.fleet.outlook) if self.publishing else ():
            self._pass_on(f"{self.metric.name}_forecast", ahead)
        if len(events):
            events["time"] = wave["time"][rows.searchsorted(events["series"])]
            self.event_counts += np.bincount(events["event"], minlength=len(EVENTS))
            self._pass_on("event", events)
        self._pass_on(self.metric.name, wave)
        coming = foreseen(self.fleet, rows, actual, intervals, self._thresholds[rows]) if self._has_thresholds else None
        self.judge.add(rows, wave, coming)

    def _bridge(self, rows: Ints, gaps: NDArray[np.float64]) -> None:
        """Restart warm-up after a long gap. Over a short one, keep a series that lies on a time grid in step."""
        slots = gaps / self._intervals[rows]
        if slots.max() < 1.5:
            return
        long = long_gaps(gaps, self._intervals[rows])
        self.fleet.interrupt(rows[long])
        if not self.metric.counts_losses:
            missed = np.where(long, 0, np.rint(slots) - 1)
            for slot in range(int(missed.max())):
                empty = rows[missed > slot]
                self.fleet.settle(empty, np.full(len(empty), np.nan), blank(len(empty), PREDICTION))

    def _pass_on(self, topic: str, records: NDArray[Stamped]) -> None:
        if len(records):
            records["series"] = self._rows.keys(records["series"])
            self._emit(topic, records)

    def snapshot(self) -> tuple[list[Series], NDArray[Latest]]:
        """Every watched series, and how it stands. Neither is changed afterwards, so other threads may keep them."""
        self.judge.catch_up_if_due(self._intervals)
        if (rows := np.flatnonzero(self._outdated)).size:
            self._rows.latest.put(rows, describe(self.fleet, rows, self._rows.latest.take(rows)))
            self._outdated[rows] = False
        if self._series is None:
            self._series = [self._watches[row].series for row in sorted(self._watches)]
        return self._series, self._rows.latest.compress(self._rows.latest["series"] > 0)

    @property
    def unsaved(self) -> int:
        """How many models have learnt something since they were saved."""
        return int(np.count_nonzero(self._unsaved))

    def checkpoint(self, most: int, older_than: float = 0) -> Models:
        """The models that have gone longest unsaved, of those that have for so many seconds of samples."""
        seconds = self._unsaved * self._intervals
        rows = np.flatnonzero(seconds > older_than)
        return self._save(np.sort(rows[np.argsort(-seconds[rows], kind="stable")[:most]]))

    def _save(self, rows: Ints) -> Models:
        self._unsaved[rows] = 0
        checkpoints = np.empty(len(rows), CHECKPOINT)
        for name in ("time", "series", "actual"):
            checkpoints[name] = self._rows.latest[name][rows]
        checkpoints["interval"] = self._intervals[rows]
        return Models(self.fleet.signature, checkpoints, self.fleet.save(rows))

    def training_job(self, most: int) -> tuple[Ints, Ints, Job] | None:
        """The keys and rows of the series that are most overdue for retraining, and what `fit` needs for them."""
        rows = self.fleet.due(most)
        return (self._rows.keys(rows), rows, self.fleet.job(rows)) if len(rows) else None

    def adopt(self, keys: Ints, rows: Ints, fitted: Fitted, now: int, seconds: float) -> None:
        trainings = self.fleet.adopt(rows, fitted)
        trainings["time"], trainings["seconds"] = now, seconds / len(rows)
        # A reload may meanwhile have freed a row, or given it to another series.
        same = keys == self._rows.keys(rows)
        self._outdated[rows[same]] = True
        self._pass_on("training", trainings[same])

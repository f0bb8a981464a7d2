"""One kind's watched series: it feeds their samples to the forecaster, and passes on all that results."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from delaycast.daemon.horizons import Horizons, grown
from delaycast.daemon.log import Ration
from delaycast.forecast.fleet import Fleet
from delaycast.publish.report import describe_event
from delaycast.records import EVENT, EVENTS, FORECAST, LATEST, SECOND, Ints, Kind, Model, Records, Series, blank
from delaycast.store.catalog import SavedModel

LONG_GAP_SAMPLES = 60
LONG_GAP_SECONDS = 300.0
_THRESHOLD_STEPS = 60


class Wish(NamedTuple):
    """A series as the config wants it watched. `threshold` is in the series' unit, or NaN."""

    series: Series
    horizons: tuple[int, ...]
    threshold: float


def describe(fleet: Fleet, rows: Ints, latest: Records) -> Records:
    """Fill in what the forecaster says of these rows."""
    latest["next"], latest["outlook"], latest["summary"] = fleet.next(rows), fleet.outlook(rows), fleet.summary(rows)
    return latest


def standing(latest: Records) -> Records:
    """An EVENT for each condition that holds. Repeating them lets an alert end when its target is no longer watched."""
    flags = {"down": "down", "departure": "departed", "threshold": "over_threshold"}
    condition, place = np.nonzero([latest["summary"][flag] for flag in flags.values()])
    events = blank(len(place), EVENT)
    events["series"], events["time"] = latest["series"][place], latest["time"][place]
    events["event"] = np.array([EVENTS.index(name) for name in flags])[condition]
    return events


def _waves(samples: Records) -> Iterator[Records]:
    """The samples in order, in blocks that hold each row once at most."""
    while len(samples):
        rest = samples[:0]
        if np.bincount(samples["series"]).max() > 1:
            first = np.zeros(len(samples), bool)
            first[np.unique(samples["series"], return_index=True)[1]] = True
            samples, rest = samples.compress(first), samples.compress(~first)
        yield samples
        samples = rest


class Tracker:
    """Records come in with rows in `series`, and leave through `emit` with the store's ids there."""

    def __init__(self, kind: Kind, model: Model, emit: Callable[[str, Records], None]) -> None:
        self.kind, self.model, self._emit = kind, model, emit
        self.lock = threading.RLock()
        self.fleet = Fleet(kind, model)
        self.wishes: dict[int, Wish] = {}
        self.event_counts = np.zeros(len(EVENTS), int)
        self._rows: dict[int, int] = {}
        self._log = Ration(logging.WARNING, "every event is in the store")
        self._horizons = Horizons()
        self._latest = np.zeros(0, LATEST)
        self._intervals = np.zeros(0)
        self._outdated = np.zeros(0, bool)
        self._unsaved = np.zeros(0, np.int64)

    def watch(self, wishes: Sequence[Wish], saved: Callable[[list[int]], Iterable[SavedModel]]) -> list[int]:
        """Each wish's row. A series that is already watched keeps its row and its model."""
        with self.lock:
            new = [wish.series.id for wish in wishes if wish.series.id not in self._rows]
            added = self.fleet.add(len(new))
            size = int(added.max(initial=-1)) + 1
            self._latest, self._intervals = grown(self._latest, size), grown(self._intervals, size)
            self._outdated, self._unsaved = grown(self._outdated, size), grown(self._unsaved, size)
            self._latest[added] = blank(1, LATEST)
            self._latest["series"][added], self._outdated[added] = new, True
            self._rows.update(zip(new, added.tolist(), strict=True))

            rows = [self._rows[wish.series.id] for wish in wishes]
            for row, wish in zip(rows, wishes, strict=True):
                old, self.wishes[row] = self.wishes.get(row), wish
                self._intervals[row] = wish.series.interval
                if old and old.series.interval != wish.series.interval:
                    self.fleet.interrupt(np.array([row]))
                if not old or (old.horizons, old.series.interval) != (wish.horizons, wish.series.interval):
                    self._horizons.configure(row, wish.horizons)
            self.restore(saved(new))
            self.fleet.set_threshold(np.array(rows, np.intp), [wish.threshold for wish in wishes], _THRESHOLD_STEPS)
            return rows

    def restore(self, models: Iterable[SavedModel]) -> None:
        with self.lock:
            for model in models:
                if (row := self._rows.get(model.series)) is not None and self.fleet.load(row, model.state):
                    self._latest["time"][row], self._outdated[row] = model.time, True
                    self._latest["actual"][row] = model.actual
                    if not model.suits(self._intervals[row]):
                        self.fleet.interrupt(np.array([row]))

    def unwatch(self, rows: Ints) -> list[SavedModel]:
        """Returns the rows' models, for the store to keep."""
        with self.lock:
            models = self._save(rows[self._unsaved[rows] > 0])
            self.fleet.remove(rows)
            for row in rows.tolist():
                del self._rows[self.wishes.pop(row).series.id]
            self._latest["series"][rows], self._outdated[rows] = 0, False
            return models

    def settle(self, samples: Records) -> None:
        """Learn and score samples, oldest first. Delay samples bring their frozen forecasts; traffic gets its here."""
        with self.lock:
            for wave in _waves(samples):
                rows = wave["series"].astype(np.intp)
                last, intervals = self._latest["time"][rows], self._intervals[rows]
                self._bridge(rows, np.where(last, wave["time"] - last, 0) / SECOND)
                frozen = wave.view(np.uint8).reshape(len(wave), -1)[:, -FORECAST.itemsize :].view(FORECAST)[:, 0]
                if self.kind == "traffic":
                    frozen[:] = self.fleet.next(rows)
                events = self.fleet.settle(rows, wave["actual"], frozen)

                # A loss settles after later replies have, and is not the latest sample. After a clock step any is.
                newest = (wave["time"] > last) | ((wave["time"] - last) % 1000 != 0)
                self._latest["time"][rows[newest]] = wave["time"][newest]
                self._latest["actual"][rows[newest]] = wave["actual"][newest]
                self._outdated[rows] = True
                self._unsaved[rows] += 1
                for ahead in self._horizons.advance(wave, intervals, self.fleet.outlook):
                    self._pass_on(f"{self.kind}_forecast", ahead)
                if len(events):
                    order = np.argsort(rows)
                    events["time"] = wave["time"][order[np.searchsorted(rows, events["series"], sorter=order)]]
                    self._announce(events)
                self._pass_on(self.kind, wave)

    def _bridge(self, rows: Ints, gaps: Records) -> None:
        """Restart warm-up after a long gap. Over a short one, keep traffic on its time grid."""
        slots = gaps / self._intervals[rows]
        if slots.max() < 1.5:
            return
        long = (slots > LONG_GAP_SAMPLES) & (gaps > LONG_GAP_SECONDS)
        self.fleet.interrupt(rows[long])
        if self.kind == "traffic":
            missed = np.where(long, 0, np.rint(slots) - 1)
            for slot in range(int(missed.max())):
                empty = rows[missed > slot]
                self.fleet.settle(empty, np.full(len(empty), np.nan), blank(len(empty), FORECAST))

    def _announce(self, events: Records) -> None:
        self.event_counts += np.bincount(events["event"], minlength=len(EVENTS))
        about = ((self.wishes[row].series, event) for row, _, *event in events.tolist())
        self._log.write(f"{series.title} {describe_event(series, *event)}" for series, event in about)
        self._pass_on("event", events)

    def _pass_on(self, topic: str, records: Records) -> None:
        if len(records):
            records["series"] = self._latest["series"][records["series"]]
            self._emit(topic, records)

    def latest(self) -> Records:
        """A LATEST record for each watched series."""
        with self.lock:
            if (rows := np.flatnonzero(self._outdated)).size:
                self._latest.put(rows, describe(self.fleet, rows, self._latest.take(rows)))
                self._outdated[rows] = False
            return self._latest.compress(self._latest["series"] > 0)

    def snapshot(self) -> tuple[list[Series], Records]:
        with self.lock:
            return [self.wishes[row].series for row in sorted(self.wishes)], self.latest()

    def checkpoint(self, most: int) -> list[SavedModel]:
        """The models that have learnt most since they were last saved."""
        with self.lock:
            rows = np.flatnonzero(self._unsaved)
            return self._save(rows[np.argsort(-self._unsaved[rows], kind="stable")[:most]])

    def _save(self, rows: Ints) -> list[SavedModel]:
        self._unsaved[rows] = 0
        columns = *(self._latest[name][rows] for name in ("series", "time", "actual")), self._intervals[rows]
        return list(map(SavedModel, *(column.tolist() for column in columns), self.fleet.save(rows)))

    @property
    def training_due(self) -> bool:
        with self.lock:
            return bool(len(self.fleet.due(1)))

    def retrain(self, most: int, fit: Callable[[Any], tuple[Any, float]], now: Callable[[], int]) -> float | None:
        """Retrain the most overdue series, without holding up their samples. Returns the CPU time, if any was due."""
        with self.lock:
            if not len(rows := self.fleet.due(most)):
                return None
            job, ids = self.fleet.job(rows), self._latest["series"][rows]
        fitted, seconds = fit(job)
        with self.lock:
            trainings = self.fleet.adopt(rows, fitted)
            trainings["time"], trainings["seconds"] = now(), seconds / len(rows)
            # A reload may meanwhile have freed a row, or given it to another series.
            same = ids == self._latest["series"][rows]
            self._outdated[rows[same]] = True
            self._unsaved[rows[same]] += 1
            self._pass_on("training", trainings[same])
        return seconds

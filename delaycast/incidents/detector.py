"""Judging many series of one metric, whose samples go in and whose episodes come out."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats, Ints, blank, grown
from delaycast.incidents import rules
from delaycast.incidents.batch import LOST, SENT, TALLY, TIME, UNTIL, Batch, Mark, Observation, Runs
from delaycast.incidents.dispatch import Dispatcher
from delaycast.incidents.episode import Episode
from delaycast.incidents.pace import PACE, paces
from delaycast.incidents.usual import Usual
from delaycast.incidents.window import Window
from delaycast.records import CONDITION, DEFAULT_HOLD, HOUR, OUTAGE, SECOND, Condition, long_gaps
from delaycast.series import Metric

NEW_LEVEL_AFTER = 6 * HOUR
_FORGETS_AFTER = 3600.0
"""After a long gap of this many seconds, what had not yet become an episode is dropped."""


class Detector:
    """Series are rows, which the caller gives out. The episodes depend on the samples, and not on their batching."""

    def __init__(self, metric: Metric, hold: float = DEFAULT_HOLD, repeats: int = 1) -> None:
        """`repeats` is how many samples in a row share one measured value."""
        self.hold, self._repeats, self._has_path = hold, repeats, metric.counts_losses
        self._usual, self._window = Usual(), Window()
        self._slowness = rules.Slow(self._usual), rules.Jittery(self._usual)
        path = (rules.Lossy(), *self._slowness) if self._has_path else ()
        self._latches = {latch.name: latch for latch in (*path, rules.Above(), rules.Foreseen())}
        self._dispatcher = Dispatcher()
        self._tallies, self._paces = np.zeros(0, TALLY), np.zeros(0, PACE)
        self._marks = np.zeros((0, len(Mark._fields)))
        self._due = np.zeros(0, np.int64)  # the count of replies at which a row's level is next noted

    def reset(self, rows: Ints) -> None:
        """These rows are new, or free. Their open episodes are dropped unsaid."""
        size = max(len(self._due), int(rows.max(initial=-1)) + 1)
        self._tallies, self._paces = grown(self._tallies, size), grown(self._paces, size)
        self._marks, self._due = grown(self._marks, size), grown(self._due, size)
        self._tallies[rows], self._marks[rows], self._due[rows] = blank(1, TALLY), 0, 0
        for part in (self._usual, self._dispatcher, *self._latches.values()):
            part.reset(rows, size)
        self._window.reset(rows, size, self._marks[rows])

    def configure(self, rows: Ints, intervals: Floats, thresholds: Floats) -> None:
        retimed = rows[self._tallies["interval"][rows] != intervals]
        self._tallies["interval"][rows], self._tallies["threshold"][rows] = intervals, thresholds
        self._paces[rows] = paces(intervals, self.hold, self._repeats)
        unstarted = np.union1d(retimed, rows[self._replies(rows) == 0])
        self._due[unstarted] = self._replies(unstarted) + self._paces["first_level"][unstarted]
        self._window.reset(retimed, len(self._due), self._marks[retimed])

    def set_hold(self, seconds: float) -> None:
        self.hold, rows = seconds, np.flatnonzero(self._tallies["interval"] > 0)
        self.configure(rows, self._tallies["interval"][rows], self._tallies["threshold"][rows])

    def expect(self, rows: Ints, times: Ints, medians: Floats, p95s: Floats) -> None:
        """Take forecasts of hours. One made while a series may be slow has already begun to follow that."""
        doubted = np.any([latch.on[rows] | (latch.sums[rows] > 0) for latch in self._slowness], axis=0)
        self._usual.expect(rows, times, medians, p95s, doubted)

    def _replies(self, rows: Ints) -> Ints:
        return np.asarray(self._marks[rows, SENT] - self._marks[rows, LOST], np.int64)

    def take(self, samples: NDArray[Observation]) -> list[Episode]:
        """Each row's samples are in the order sent. Returns the episodes that opened, changed their kind or ended."""
        if not self._has_path:
            samples = samples.compress(~np.isnan(samples["actual"]))
        samples, told = samples.take(np.argsort(samples["series"], kind="stable")), []
        while len(samples):
            now = self._undisturbed(samples)
            first, samples = samples.compress(now), samples.compress(~now)
            usual = self._usual.at(first["series"].astype(np.intp), first["time"])
            told += self._judge(Batch(first, self._tallies, self._marks, usual))
        return told

    def _undisturbed(self, samples: NDArray[Observation]) -> NDArray[np.bool_]:
        """Which samples can go as one batch: a row's up to where its level is noted, or up to a very long gap."""
        rows = samples["series"].astype(np.intp)
        runs, replied = Runs(rows), ~np.isnan(samples["actual"])
        gaps = (samples["time"] - runs.previous(samples["time"], self._marks[runs.rows, TIME])) / SECOND
        stops = gaps > _FORGETS_AFTER
        if stops.any():
            stops &= long_gaps(gaps, self._tallies["interval"][rows])
            self._forget(runs.rows[stops[runs.starts]])
            stops[runs.starts] = False
        if self._has_path:
            until_due = self._due[runs.rows] - self._replies(runs.rows)
            stops |= runs.sums(replied) - replied >= until_due.repeat(runs.sizes)
        return ~runs.last_where(stops)[1]

    def _forget(self, rows: Ints) -> None:
        rows = self._dispatcher.forget(rows)
        self._tallies["run"][rows] = 0
        for latch in self._latches.values():
            latch.sums[rows] = 0
        self._window.reset(rows, len(self._due), self._marks[rows])

    def _judge(self, batch: Batch) -> list[Episode]:
        # Where probes are sparse one reply ends an outage, but not the episode if that reply is slow.
        stirring = self._slowness[0].bad(batch)
        turns = [turn for latch in self._latches.values() for turn in latch.scan(batch, self._paces, stirring)]
        told = self._dispatcher.take(batch, turns, stirring, self._paces, self._tallies)
        self._usual.take(batch)
        self._window.take(batch, self._paces)
        rows = batch.runs.rows
        if self._has_path and len(due := rows[batch.replies[batch.runs.stops - 1] >= self._due[rows]]):
            told += self._note_levels(due)
        return told

    def _note_levels(self, rows: Ints) -> list[Episode]:
        """Levels are noted often at first, and never while a series is slow, until that is the new level."""
        pace, replies, levels = self._paces[rows], self._replies(rows), self._usual.recent(rows)
        self._due[rows] = replies + np.minimum(np.maximum(replies // 4, pace["first_level"]), pace["level"])
        slow, lasting = np.zeros((2, len(rows)), bool)
        for latch, level in zip(self._slowness, levels.T, strict=True):
            slow |= latch.on[rows] | latch.stirring(rows)
            lasting |= latch.on[rows] & ~(level < latch.recovered_under(rows))
        self._usual.note(rows[~slow], levels[~slow])
        self._usual.established[rows] |= replies >= 2 * pace["level"]
        if not slow.any():
            return []
        left = (self._dispatcher.slow_since(rows) + NEW_LEVEL_AFTER - self._marks[rows, TIME]) / SECOND
        samples_left = np.maximum(np.ceil(left / self._tallies["interval"][rows]), pace["first_level"])
        self._due[rows] = np.minimum(self._due[rows], replies + samples_left)
        lasting &= left <= 0
        lasting |= self._slowness[0].on[rows] & np.isnan(self._slowness[0].was_usual[rows])
        self._usual.accept(rows := rows[lasting], levels[lasting])
        for latch in self._slowness:
            latch.reset(rows, len(self._due))
        return self._dispatcher.accept_levels(rows, self._marks[rows])

    def episodes(self, rows: Ints) -> list[Episode]:
        """Those of these rows that are open, with their figures up to now."""
        return self._dispatcher.episodes(rows, self._marks[rows])

    def finish(self, row: int, time: int) -> list[Episode]:
        """The row's open episode, if any, ended because its samples end at this time."""
        return self._dispatcher.finish(row, Mark(*self._marks[row].tolist())._replace(time=time))

    def brewing(self) -> tuple[Ints, Ints]:
        """The rows that have no episode but may be about to, and since when."""
        starts = np.where(self._tallies["run"] > 1, self._tallies["run_start"], np.inf)
        for latch in self._latches.values():
            rows = np.flatnonzero(latch.stirring(np.arange(len(latch.on))))
            starts[rows] = np.minimum(starts[rows], latch.onsets[rows, TIME])
        rows = np.flatnonzero(np.isfinite(starts))
        rows = rows[~self._dispatcher.states["open"][rows]]
        return rows, starts[rows].astype(np.int64)

    def conditions(self, rows: Ints) -> NDArray[Condition]:
        made, marks, sizes = np.empty(len(rows), CONDITION), self._marks.take(rows, axis=0), self._paces["window"][rows]
        made["kind"], made["since"] = self._dispatcher.states["kind"][rows], self._dispatcher.states["since"][rows]
        made["recent"], made["jitter"] = self._usual.recent(rows).T
        made["usual"], made["usual_jitter"] = self._usual.at(rows, marks[:, TIME].astype(np.int64)).T
        for name, latch in zip(("usual", "usual_jitter"), self._slowness * self._has_path, strict=False):
            made[name] = np.where(latch.on[rows], latch.was_usual[rows], made[name])
        sent, lost, above = self._window.counts(rows, marks, sizes)
        with np.errstate(invalid="ignore"):
            made["loss"] = lost / sent if self._has_path else np.nan
            made["above"] = np.where(np.isnan(self._tallies["threshold"][rows]), np.nan, above / (sent - lost))
        made["window"] = np.where(sent > 0.9 * sizes, sizes, sent) * self._tallies["interval"][rows]
        made["outcome"] = self._tallies["outcome"][rows]
        return made

    def recall(self, rows: Ints, times: Ints, conditions: NDArray[Condition]) -> None:
        """Take up what an earlier run, whose last samples had these times, knew of these rows."""
        levels = np.stack([conditions["usual"], conditions["usual_jitter"]], axis=1)
        known = ~np.isnan(levels[:, 0]) & self._has_path
        self._usual.note(rows[known], levels[known])
        self._usual.established[rows[known]] = True
        fresh = self._marks[rows, SENT] == 0
        self._marks[rows[fresh], TIME] = self._marks[rows[fresh], UNTIL] = times[fresh]
        self._tallies["outcome"][rows[fresh]] = conditions["outcome"][fresh]
        self._dispatcher.recall(rows[fresh], conditions[fresh])

    def resume(self, episodes: Iterable[Episode]) -> None:
        """Go on with episodes that an earlier run left open. They end by the usual rules, and do not open again."""
        for episode in episodes:
            row, mark = episode.series, Mark(*self._marks[episode.series].tolist())
            usual = self._usual.at(np.array([row]), np.array([int(mark.time)]))[0]
            stored = np.array([episode.usual, episode.usual_jitter])
            usual = np.where(np.isnan(stored), usual, stored)
            self._tallies["outcome"][row] = self._tallies["outcome"][row] or episode.outcome
            resumed = self._dispatcher.resume(episode, mark, self._paces[row], self._tallies[row], usual)
            for name in self._latches.keys() & resumed:
                self._latches[name].resume(row, resumed[name], usual)
            if episode.kind == "down" and resumed:
                self._tallies["run"][row] = max(self._tallies["run"][row], OUTAGE)

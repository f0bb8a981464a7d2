"""Finding the few samples of a batch at which something happens, and taking them to their series' Trouble."""

# mypy: disable-error-code="misc"

import math
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Floats, Ints, grown, layout
from delaycast.incidents.batch import ABOVE, Batch, Mark, Tally
from delaycast.incidents.episode import Episode
from delaycast.incidents.latch import Turn
from delaycast.incidents.pace import Pace
from delaycast.incidents.trouble import KINDS, Trouble
from delaycast.records import INCIDENT_KINDS, OUTAGE, Condition

_SLOWNESS = ("slow", "jittery")


class State(np.void):
    """What whole batches need to know of a row's Trouble. `kind` and `since` are those of a Condition."""

    kind: np.uint8
    since: np.int64
    open: np.bool_
    down: np.bool_
    stirring: np.bool_


class Dispatcher:
    """It keeps the Trouble of each row that has had any."""

    def __init__(self) -> None:
        self.states = np.zeros(0, layout(State))
        self._troubles: dict[int, Trouble] = {}
        self._deadlines = np.zeros(0)

    def reset(self, rows: Ints, size: int) -> None:
        self.states, self._deadlines = grown(self.states, size), grown(self._deadlines, size)
        self.states[rows], self._deadlines[rows] = 0, np.inf
        for row in self._troubles.keys() & rows.tolist():
            del self._troubles[row]

    def forget(self, rows: Ints) -> Ints:
        """Drop what is known of those rows that have no open episode, and return them."""
        rows = rows[~self.states["open"][rows]]
        since = self.states["since"][rows] * (self.states["kind"][rows] == 0)
        self.reset(rows, 0)
        self.states["since"][rows] = since
        return np.asarray(rows)

    def recall(self, rows: Ints, conditions: NDArray[Condition]) -> None:
        well = (conditions["kind"] == 0) & ~self.states["open"][rows]
        self.states["since"][rows[well]] = conditions["since"][well]

    def _of(self, row: int) -> Trouble:
        if row not in self._troubles:
            self._troubles[row] = Trouble(row, well_since=int(self.states["since"][row]))
        return self._troubles[row]

    def take(
        self, batch: Batch, turns: list[Turn], stirring: Bools, paces: NDArray[Pace], tallies: NDArray[Tally]
    ) -> list[Episode]:
        runs, rows, run = batch.runs, batch.rows, batch.run
        was_stirring = runs.previous(stirring, self.states["stirring"][runs.rows])
        self.states["stirring"][runs.rows] = stirring[runs.stops - 1]
        down, flap = paces["down"][rows], paces["flap"][rows]
        # After each further hold, an outage may have outlasted the flaps before it.
        eventful = (run == OUTAGE) | (run == flap) | ((run > 0) & (run < flap) & (run % np.maximum(down, 1) == 0))
        eventful |= (run == 0) & (batch.run_before >= OUTAGE)
        # A reload can shorten the hold to less than an outage has lasted.
        eventful[runs.starts] |= (run[runs.starts] > down[runs.starts]) & ~self.states["down"][runs.rows]
        turns_at = defaultdict(list)
        for turn in turns:
            turns_at[turn.place].append(turn)
            eventful[turn.place] = True
        involved = np.logical_or.reduceat(eventful, runs.starts) | self.states["open"][runs.rows]
        if not involved.any():
            return []
        eventful |= (stirring != was_stirring) & involved.repeat(runs.sizes)

        told: list[Episode] = []
        last = runs.stops - 1
        visited = np.logical_or.reduceat(eventful, runs.starts) | (batch.replies[last] >= self._deadlines[runs.rows])
        places = np.flatnonzero(eventful)
        spans = np.stack([runs.rows, runs.starts, runs.stops, *places.searchsorted([runs.starts, runs.stops])], axis=1)
        for row, start, stop, first, end in spans[visited].tolist():
            trouble, pace, tally = self._of(row), paces[row], tallies[row]
            for place in [*places[first:end].tolist(), stop]:
                while (due := start + self._reaches(batch.replies[start:stop], trouble.deadline)) < place:
                    told += self._visit(trouble, batch, due, [], bool(stirring[due]), pace, tally)
                if place < stop:
                    own = turns_at.get(place, [])
                    told += self._visit(trouble, batch, place, own, bool(stirring[place]), pace, tally)
            self._note(row, trouble)
        return told

    @staticmethod
    def _reaches(replies: Ints, deadline: float) -> int:
        return len(replies) if deadline == math.inf else int(replies.searchsorted(math.ceil(deadline)))

    @staticmethod
    def _visit(
        trouble: Trouble, batch: Batch, place: int, turns: list[Turn], stirring: bool, pace: Pace, tally: Tally
    ) -> list[Episode]:
        now, run = Mark(*batch.after[place].tolist()), int(batch.run[place])
        hold, down, flap, slow_flap = pace.item()[:4]
        trouble.stirring = stirring
        trouble.keep_pace(float(tally["interval"]), down, flap)
        if run >= OUTAGE and not trouble.outages.since:
            began = float(batch.run_starts[place])
            start = Mark(began, began, now.sent - run, now.lost - run, *now[ABOVE:])
            trouble.outage_begins(start, hold, flap, slow_flap)
        if run >= down and trouble.outages.since:
            trouble.begin("down", trouble.outages.since)
        if run == 0 and trouble.outages.since:
            trouble.outage_ends(Mark(*batch.before[place].tolist()), hold, slow_flap)
        trouble.advance(now)
        was_slow, threshold = trouble.has_been(_SLOWNESS), float(tally["threshold"])
        for turn in turns:
            if turn.on:
                trouble.begin(turn.name, turn.onset)
            else:
                lifted = KINDS[turn.name] == "threshold" and math.isnan(threshold)
                trouble.end(turn.name, turn.onset, "no threshold" if lifted else "recovered")
        if trouble.open:
            if not trouble.figures or (trouble.has_been(_SLOWNESS) and not was_slow):
                trouble.figures |= dict(zip(("usual", "usual_jitter"), batch.usual[place].tolist(), strict=True))
            trouble.figures["outcome"] = int(batch.outcomes[place])
            if not math.isnan(threshold):
                trouble.figures["threshold"] = threshold
        return [episode] if (episode := trouble.tell(now)) else []

    def _note(self, row: int, trouble: Trouble) -> None:
        kind, since = trouble.current
        code = INCIDENT_KINDS.index(kind) + 1 if kind else 0
        self.states[row] = code, since, bool(trouble.open), "down" in trouble.active, self.states["stirring"][row]
        self._deadlines[row] = trouble.deadline

    def slow_since(self, rows: Ints) -> Floats:
        actives = (self._troubles[row].active if row in self._troubles else {} for row in rows.tolist())
        return np.array([min((own[name].time for name in _SLOWNESS if name in own), default=np.inf) for own in actives])

    def accept_levels(self, rows: Ints, marks: Floats) -> list[Episode]:
        told = []
        for row, mark in zip(rows.tolist(), marks.tolist(), strict=True):
            trouble, now = self._of(row), Mark(*mark)
            for name in _SLOWNESS:
                trouble.end(name, now, "new level")
            trouble.stirring = self.states["stirring"][row] = False
            told.append(trouble.tell(now))
            self._note(row, trouble)
        return [episode for episode in told if episode]

    def episodes(self, rows: Ints, marks: Floats) -> list[Episode]:
        open_ = self.states["open"][rows]
        found = zip(rows[open_].tolist(), marks[open_].tolist(), strict=True)
        return [self._troubles[row].episode(Mark(*mark)) for row, mark in found]

    def finish(self, row: int, now: Mark) -> list[Episode]:
        return [self._troubles[row].finish(now)] if self.states["open"][row] else []

    def resume(self, episode: Episode, now: Mark, pace: Pace, tally: Tally, usual: Floats) -> dict[str, Mark]:
        """Returns the conditions taken up, with their starts. None are if the row already has an episode of its own."""
        trouble = self._of(episode.series)
        if trouble.open:
            trouble.open.start = min(trouble.open.start, trouble.open.start._replace(time=episode.start))
            return {}
        names = [name for name, kind in KINDS.items() if kind == episode.kind and name != "foreseen"]
        if episode.kind == "slow" and (episode.jittery or np.isnan(usual[1])):
            names = ["jittery" if episode.jittery else "slow"]
        now = now._replace(time=(last := max(now.time, episode.start, episode.at)), until=last)
        trouble.resume(names, episode, now, int(pace["hold"]), int(pace["flap"]), float(tally["interval"]))
        trouble.figures = dict(zip(("usual", "usual_jitter"), usual.tolist(), strict=True))
        trouble.figures |= {"outcome": int(tally["outcome"]), "threshold": episode.threshold}
        self._note(episode.series, trouble)
        return trouble.active

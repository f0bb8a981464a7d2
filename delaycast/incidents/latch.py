"""A condition that turns on and off by a cumulative sum of evidence (CUSUM), for many series at once."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Floats, Ints, grown
from delaycast.incidents.batch import SENT, Batch, Mark, Runs
from delaycast.incidents.pace import Pace

RESET = -(1 << 24)
"""A weight that undoes all evidence so far."""
_APART = 1 << 44


class Turn(NamedTuple):
    """A latch has turned at a batch's sample `place`, on evidence that began at `onset`."""

    place: int
    name: str
    on: bool
    onset: Mark


class Latch(ABC):
    """The sum never falls below zero, so the place where it last left zero is the true start, or end.

    Weights are whole numbers, which makes the result the same however the samples are batched.
    """

    name: str
    stirs_at: int
    """A sum from which the condition may be on its way."""

    def __init__(self) -> None:
        self.on, self.sums = np.zeros(0, bool), np.zeros(0, np.int64)
        self.onsets = np.zeros((0, len(Mark._fields)))
        """The mark at which each sum last left zero, and below it the one from which the latch is on."""
        self.starts = np.zeros((0, len(Mark._fields)))

    def reset(self, rows: Ints, size: int) -> None:
        self.on, self.sums = grown(self.on, size), grown(self.sums, size)
        self.onsets, self.starts = grown(self.onsets, size), grown(self.starts, size)
        self.on[rows] = self.sums[rows] = 0

    @abstractmethod
    def bad(self, batch: Batch) -> Bools:
        """The samples that can speak for it."""

    @abstractmethod
    def rising(self, batch: Batch, at: Ints, bad: Bools) -> Ints:
        """How much the samples at these places say for it. `bad` is theirs."""

    @abstractmethod
    def falling(self, batch: Batch, at: Ints, bad: Bools) -> Ints:
        """How much they say for its being over."""

    @abstractmethod
    def limits(self, pace: NDArray[Pace], course: Floats) -> tuple[Ints, Ints | Floats]:
        """The sums at which it turns on, and off. `course` has the counts from its start to its seeming end."""

    def may_begin(self, batch: Batch, at: Ints, bad: Bools) -> Bools:
        return bad

    def begun(self, batch: Batch, at: Ints) -> None:  # noqa: B027
        """It has turned on at these places."""

    def resume(self, row: int, start: Mark, usual: Floats) -> None:
        self.on[row], self.sums[row], self.starts[row] = True, 0, start

    def stirring(self, rows: Ints) -> Bools:
        return ~self.on[rows] & (self.sums[rows] >= self.stirs_at)

    def scan(self, batch: Batch, paces: NDArray[Pace], stirring: Bools) -> Iterator[Turn]:
        """Take in a batch, and set `stirring` for the samples after which it stirs. Quiet series cost nothing more."""
        bad, runs = self.bad(batch), batch.runs
        busy = np.logical_or.reduceat(bad, runs.starts) | self.on[runs.rows] | (self.sums[runs.rows] > 0)
        at: Ints = np.flatnonzero(busy.repeat(runs.sizes))
        while len(at):
            at, turns = self._to_first_turn(batch, at, paces.take(batch.rows[at]), bad[at], stirring)
            yield from turns

    def _to_first_turn(
        self, batch: Batch, at: Ints, pace: NDArray[Pace], bad: Bools, stirring: Bools
    ) -> tuple[Ints, list[Turn]]:
        """Take each row as far as its first turn. Returns the places that are left."""
        rows = batch.rows[at]
        runs, on, places = Runs(rows), self.on[rows], np.arange(len(at))
        weights = self.rising(batch, at, bad)
        if on.any():
            weights = np.where(on, self.falling(batch, at, bad), weights)
        carried = self.sums[runs.rows]
        totals = runs.sums(weights) + carried.repeat(runs.sizes)
        # Each row lies far below the one before, so one running minimum serves them all.
        apart = (np.arange(len(carried)) * _APART).repeat(runs.sizes)
        sums = totals - np.minimum(np.minimum.accumulate(totals - apart) + apart, 0)
        began, here = runs.last_where(runs.previous(sums, carried) == 0)
        onsets = np.where(here[:, None], batch.before.take(at[began], axis=0), self.onsets.take(rows, axis=0))
        to_begin, to_end = self.limits(pace, onsets - self.starts.take(rows, axis=0))
        turning = np.where(on, sums >= to_end, (sums >= to_begin) & self.may_begin(batch, at, bad))
        turning &= batch.after[at, SENT] - onsets[:, SENT] >= pace["hold"]

        stops = np.minimum(np.minimum.reduceat(np.where(turning, places, len(at)), runs.starts), runs.stops - 1)
        done, turned = places <= stops.repeat(runs.sizes), turning[stops]
        stirring[at[done & ~on & ~turning & (sums >= self.stirs_at)]] = True
        self.sums[runs.rows], self.onsets[runs.rows] = sums[stops] * ~turned, onsets[stops]
        return at[~done], self._turn(batch, at[stops[turned]]) if turned.any() else []

    def _turn(self, batch: Batch, at: Ints) -> list[Turn]:
        rows = batch.rows[at]
        self.on[rows] = on = ~self.on[rows]
        self.starts[rows] = self.onsets[rows]
        self.begun(batch, at[on])
        found = zip(at.tolist(), on.tolist(), self.onsets[rows].tolist(), strict=True)
        return [Turn(place, self.name, now, Mark(*onset)) for place, now, onset in found]

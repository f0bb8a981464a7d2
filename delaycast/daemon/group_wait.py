"""Waiting a moment for the companions of a new incident, so that its one message names them all."""

import time
from collections.abc import Callable, Sized
from contextlib import suppress
from functools import cache

import numpy as np

from delaycast.daemon.roster import Roster
from delaycast.engine.engine import Engine
from delaycast.incidents.group import Group
from delaycast.incidents.incident import Member
from delaycast.records import OUTAGE
from delaycast.series import Series

LONGEST_WAIT = 8.0
_MEMBERS_A_SECOND = 2000
"""A change to a large incident is posted no more often than its size allows at this rate."""


class Gathering:
    def __init__(self, engine: Engine, roster: Roster, unread: Sized) -> None:
        """`unread` has the news that the groups do not show yet."""
        self._engine, self._roster, self._unread = engine, roster, unread
        self._since: dict[str, float] = {}

    @property
    def under_way(self) -> bool:
        return bool(self._since)

    def waits_now(self, hold: float) -> Callable[[Group], bool]:
        """Says whether a group that has changed is to wait for another turn. One that fails alone waits for nothing."""
        before, self._since, now, brewing = self._since, {}, time.monotonic(), cache(self._brewing)

        def has_companions(group: Group) -> bool:
            if (found := brewing()) is None or len(self._unread):
                return True
            soon = ((series, start) for series, start in found if OUTAGE * series.interval < hold + LONGEST_WAIT)
            return any(group.began_with(Member(series, group.first.kind, start, None)) for series, start in soon)

        def waits(group: Group) -> bool:
            waited = now - (since := before.get(group.id, now))
            if group.told and not group.latecomers():
                wait = group.lasting > 0 and waited < len(group.members) // _MEMBERS_A_SECOND
            else:
                wait = group.first.origin == "measured" and waited < LONGEST_WAIT and has_companions(group)
            if wait:
                self._since[group.id] = since
            return wait

        return waits

    def _brewing(self) -> list[tuple[Series, int]] | None:
        """The series whose trouble has yet to last for `hold`, and since when. None while the engine is too busy."""
        watches, found = self._roster.watches, []
        with suppress(TimeoutError):
            for tracker in self._engine.trackers.values():
                keys, starts = self._engine.call(tracker.judge.brewing).result(1)
                found += [(watches.get(key), start) for key, start in zip(keys.tolist(), starts.tolist(), strict=True)]
            return [(watch.series, start) for watch, start in found if watch]
        return None

    def all_silent(self, targets: set[str]) -> bool:
        """Whether no host but these answered its last probe."""
        series, latest = self._engine.published
        answering = (series[place] for place in np.flatnonzero(~np.isnan(latest["actual"])))
        return all(one.target in targets or not one.metric.counts_losses for one in answering)

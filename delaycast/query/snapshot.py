"""How every watched series stands at one moment, from the daemon's memory or from its folder."""

from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.records import LATEST, SECOND, Latest
from delaycast.series import Problem, Series
from delaycast.store import catalog, status
from delaycast.store.database import Database, StoreError
from delaycast.store.folder import daemon_running, has_store
from delaycast.store.opening import open_store
from delaycast.store.status import Notes, Status

STATES = ("down", "problem", "threshold", "departure", "stale", "lossy", "waiting", "warming", "ok")
"""Worst first."""
UNMEASURED = ("problem", "stale", "waiting")
"""The states in which the latest figures say nothing about now."""
_LOSSY = 0.05
_STALE_SECONDS = 10.0
_NO_PROBLEM = Problem("", False, [])


class Snapshot(NamedTuple):
    series: list[Series]
    latest: NDArray[Latest]
    """One for each of `series`."""
    notes: Notes

    def problems(self) -> list[Problem]:
        """For each series; its text is empty if it has none."""
        found = {number: problem for problem in self.notes.problems for number in problem.series}
        return [found.get(number, _NO_PROBLEM) for number in self.latest["series"].tolist()]

    def states(self, now: int) -> list[str]:
        """One of STATES for each series."""
        latest, summary = self.latest, self.latest["summary"]
        measured = latest["time"] > 0
        patience = [_STALE_SECONDS + 2 * one.interval + one.details.get("timeout", 0) for one in self.series]
        stale = measured & (np.abs(now - latest["time"]) > np.array(patience) * SECOND)
        silent = summary["down"] | (np.isnan(latest["next"]["forecast"]) & (summary["loss"] > 0))
        rules = {
            "down": silent & measured & ~stale,
            "problem": np.array([problem.blocking for problem in self.problems()], bool),
            "stale": stale,
            "waiting": ~measured,
            "threshold": summary["over_threshold"],
            "departure": summary["departed"],
            "lossy": summary["loss"] >= _LOSSY,
            "warming": summary["warming"],
        }
        return list(np.select(list(rules.values()), list(rules), "ok").tolist())

    def only(self, places: list[int]) -> "Snapshot":
        return Snapshot([self.series[place] for place in places], self.latest.take(places), self.notes)

    def worst_first(self, now: int) -> tuple["Snapshot", list[str]]:
        """By state, then by loss, then hosts by delay and interfaces by name. With each one's state."""
        states = self.states(now)
        hosts = np.array([series.metric.counts_losses for series in self.series], bool)
        delay = np.nan_to_num(self.latest["next"]["forecast"]) * hosts
        loss = np.nan_to_num(self.latest["summary"]["loss"]).round(2) * hosts
        ranks = np.array([STATES.index(state) for state in states], int)
        order = np.lexsort((np.array([series.title for series in self.series], str), -delay, -loss, ~hosts, ranks))
        return self.only(order.tolist()), [states[place] for place in order.tolist()]


def matches(series: Series, pattern: str | None) -> bool:
    """The pattern is part of a name, a glob, a label's value or LABEL=VALUE. Letter case is ignored."""
    if pattern is None:
        return True
    pattern = pattern.lower()
    labels = [f"{key}={value}".lower() for key, value in series.labels.items()]
    texts = [series.target.lower(), *(labels if "=" in pattern else map(str.lower, series.labels.values()))]
    return pattern in texts[0] or any(fnmatchcase(text, pattern) for text in texts)


def count_states(found: list[str]) -> str:
    """
    >>> count_states(["ok", "down", "ok"])
    '1 down, 2 ok'
    """
    counts = Counter(found)
    return ", ".join(f"{counts[state]:,} {state}" for state in STATES if counts[state])


def _of(current: Status, among: Iterable[Series]) -> Snapshot:
    known = {series.id: series for series in among}
    latest = current.latest.compress(np.isin(current.latest["series"], list(known)))
    return Snapshot([known[number] for number in latest["series"].tolist()], latest, current.notes)


def read(db: Database, among: Iterable[Series]) -> Snapshot:
    """Those of these series that are watched."""
    return _of(status.current(db), among)


def of_folder(folder: Path, pattern: str | None) -> tuple[Snapshot, list[Series]]:
    """The watched series that match, and those that are only imported. A running daemon's faults need no store."""
    current, stored, imported = status.read_file(folder, running=True) if daemon_running(folder) else None, [], []
    try:
        if has_store(folder):
            with open_store(folder, patience=1 if current else 10) as db:
                current = current or status.current(db)
                stored, imported = catalog.by_ids(db, current.latest["series"].tolist()), catalog.imported(db)
    except StoreError:
        if not (current and current.notes.faults):
            raise
    current = current or Status(Notes(), np.zeros(0, LATEST))
    watched = {series.id for series in stored}
    unwatched = [series for series in imported if series.id not in watched and matches(series, pattern)]
    return _of(current, (series for series in (*stored, *current.unstored) if matches(series, pattern))), unwatched

"""How every watched series stands at one moment, from the daemon's memory or from its folder."""

from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast.addresses import is_url
from delaycast.arrays import Bools, Floats, Ints
from delaycast.incidents.incident import Incident, Member
from delaycast.outcomes import LOSS_REASONS, Outcome
from delaycast.records import INCIDENT_KINDS, LATEST, SECOND, Latest
from delaycast.series import Problem, Series
from delaycast.store import catalog, history, incidents, status
from delaycast.store.database import Database, StoreError
from delaycast.store.folder import daemon_running, has_store
from delaycast.store.opening import open_store
from delaycast.store.status import Notes, Status

STATES = ("down", "flapping", "problem", "lossy", "slow", "threshold", "departure", "stale", "waiting", "warming", "ok")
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
    incidents: tuple[Incident, ...] = ()
    """The open ones, oldest first."""

    def problems(self) -> list[Problem]:
        """For each series; its text is empty if it has none."""
        found = {number: problem for problem in self.notes.problems for number in problem.series}
        return [found.get(number, _NO_PROBLEM) for number in self.latest["series"].tolist()]

    def incidents_of(self, series: Series) -> list[tuple[Incident, Member]]:
        """The open ones from which it has not recovered, with its own part in each."""
        parts = ((incident, member) for incident in self.incidents for member in incident.members)
        return [
            (incident, own) for incident, own in parts if own.end is None and own.series.identity == series.identity
        ]

    def silent(self) -> Bools:
        """Which hosts were not answering when they were last probed. One that is flapping is so part of the time."""
        summary = self.latest["summary"]
        return np.asarray(summary["down"] | (np.isnan(self.latest["next"]["forecast"]) & (summary["loss"] > 0)))

    def losses(self) -> Floats:
        """The share of each host's probes that were lost in its condition's window; NaN for an interface."""
        hosts = np.array([series.metric.counts_losses for series in self.series], bool)
        return np.where(hosts, self.latest["condition"]["loss"], np.nan)

    def loss_reasons(self) -> list[str]:
        """Why each host's last lost probe was lost, if it has lost any lately; otherwise nothing."""
        outcomes = np.where(self.losses() > 0, self.latest["condition"]["outcome"], Outcome.UNSTATED)
        return [LOSS_REASONS.get(outcome, "") for outcome in outcomes.tolist()]

    def phases(self) -> dict[str, list[float | None]]:
        """Each series' `connect` and `tls` times in ms, which only a web server has, and only while it answers."""
        timed = {one.series: one for one in self.notes.phases}
        found = [timed.get(number) for number in self.latest["series"].tolist()]
        return {
            "connect": [one.connect / 1000 if one else None for one in found],
            "tls": [one.tls / 1000 if one and one.tls is not None else None for one in found],
        }

    def states(self, now: int) -> list[str]:
        """One of STATES for each series."""
        latest, summary, kinds = self.latest, self.latest["summary"], self._kinds()
        measured = latest["time"] > 0
        patience = [_STALE_SECONDS + 2 * one.interval + one.details.get("timeout", 0) for one in self.series]
        stale = measured & (np.abs(now - latest["time"]) > np.array(patience) * SECOND)
        # A forecast from ten seconds of probing has no condition, and only its model's estimate of loss.
        unjudged = ~(latest["condition"]["window"] > 0)
        rules = {
            "down": self.silent() & measured & ~stale & (kinds != "flapping"),
            "problem": np.array([problem.blocking for problem in self.problems()], bool),
            "stale": stale,
            "waiting": ~measured,
            "flapping": kinds == "flapping",
            "lossy": (kinds == "lossy") | (unjudged & (summary["loss"] >= _LOSSY)),
            "slow": kinds == "slow",
            "threshold": (kinds == "threshold") | summary["over_threshold"],
            "departure": summary["departed"],
            "warming": summary["warming"],
        }
        return list(np.select(list(rules.values()), list(rules), "ok").tolist())

    def _kinds(self) -> NDArray[np.str_]:
        return np.array(["ok", *INCIDENT_KINDS]).take(self.latest["condition"]["kind"])

    def since(self, states: list[str]) -> Ints:
        """When each series' state began, or 0 if that is not known. A stale one's began with its last sample."""
        state = np.array(states, str)
        known = np.where(state == self._kinds(), self.latest["condition"]["since"], 0)
        return np.where(state == "stale", self.latest["time"], known)

    def only(self, places: list[int]) -> "Snapshot":
        return self._replace(series=[self.series[place] for place in places], latest=self.latest.take(places))

    def worst_first(self, now: int) -> tuple["Snapshot", list[str]]:
        """By state, then by how bad that is, then hosts by loss and delay, then by name. With each one's state."""
        states, condition = self.states(now), self.latest["condition"]
        state, since = np.array(states, str), self.since(states)
        hosts = np.array([series.metric.counts_losses for series in self.series], bool)
        with np.errstate(divide="ignore", invalid="ignore"):
            rise = condition["recent"] / condition["usual"]
        measures = {"down": np.where(since, now - since, 0), "slow": rise, "departure": rise}
        measures["threshold"] = condition["above"]
        badness = np.nan_to_num(np.select([state == name for name in measures], list(measures.values()), 0))
        loss, delay = np.nan_to_num(self.losses()).round(3), np.nan_to_num(condition["recent"]) * hosts
        names = np.array([series.title for series in self.series], str)
        ranks = np.array([STATES.index(name) for name in states], int)
        order = np.lexsort((names, -delay, -loss, ~hosts, -badness, ranks)).tolist()
        return self.only(order), [states[place] for place in order]


def matches(series: Series, pattern: str | None) -> bool:
    """The pattern is part of a name, a glob, a label's value or LABEL=VALUE. Letter case is ignored."""
    if pattern is None:
        return True
    pattern = pattern.lower()
    labels = [f"{key}={value}".lower() for key, value in series.labels.items()]
    texts = [series.target.lower(), *(labels if "=" in pattern else map(str.lower, series.labels.values()))]
    if is_url(pattern):
        texts.append(series.details.get("address", "").lower())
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
    found = _of(status.current(db), among)
    return found._replace(incidents=tuple(incidents.read(db, history.LATEST, of=[one.id for one in found.series])))


def of_folder(folder: Path, pattern: str | None) -> tuple[Snapshot, list[Series]]:
    """The watched series that match, and those that are only imported. A running daemon's faults need no store."""
    current, stored, imported = status.read_file(folder, running=True) if daemon_running(folder) else None, [], []
    still_open = list[Incident]()
    try:
        if has_store(folder):
            with open_store(folder, patience=1 if current else 10) as db:
                current = current or status.current(db)
                stored, imported = catalog.by_ids(db, current.latest["series"].tolist()), catalog.imported(db)
                still_open = incidents.still_open(db)
    except StoreError:
        if not (current and current.notes.faults):
            raise
    current = current or Status(Notes(), np.zeros(0, LATEST))
    watched = {series.id for series in stored}
    unwatched = [series for series in imported if series.id not in watched and matches(series, pattern)]
    found = _of(current, (series for series in (*stored, *current.unstored) if matches(series, pattern)))
    shown = {series.id for series in found.series}
    theirs = (one for one in still_open if not pattern or any(member.series.id in shown for member in one.members))
    return found._replace(incidents=tuple(theirs)), unwatched

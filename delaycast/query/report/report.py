"""The figures of many series for one range, worst first, with their incidents."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from delaycast.incidents.incident import Incident
from delaycast.query import incidents
from delaycast.query.measured import measured
from delaycast.query.report.figures import NOTABLE_LOSS, Figures, figures
from delaycast.records import SECOND
from delaycast.series import METRICS, Series
from delaycast.store import status
from delaycast.store.database import Database
from delaycast.store.folder import daemon_running
from delaycast.store.history import History
from delaycast.units import format_time, unix_microseconds


class Report(NamedTuple):
    since: int
    until: int
    hosts: list[Figures]
    interfaces: list[Figures]
    incidents: list[Incident]
    """Oldest first. That of a group has the times of these series' part in it."""
    damaged: bool
    """Whether some samples could not be read."""
    probe: str
    """The name of the daemon that measures these series, if any does."""
    stopped: int | None
    """None while a daemon runs. Otherwise when the last one last measured, or 0."""
    unmeasured_in_longest: float = 0
    """Seconds of the longest incident in which its targets were not measured."""

    @property
    def measured(self) -> tuple[list[Figures], list[Figures]]:
        """The hosts, and the interfaces, that have anything in the range."""
        hosts, links = ([one for one in own if one.measured_seconds] for own in (self.hosts, self.interfaces))
        return hosts, links

    @property
    def troubles(self) -> list[Incident]:
        """The incidents that the network had, without those only forecast and the faults of delaycast itself."""
        return [one for one in self.incidents if one.kind != "fault" and one.cause != "forecast"]

    @property
    def longest(self) -> Incident | None:
        """Of the troubles, within the range."""
        return max(
            self.troubles,
            key=lambda one: min(self.known_until(one), self.until) - max(one.start, self.since),
            default=None,
        )

    def known_until(self, incident: Incident) -> int:
        """Its end or, while it is open, the last time at which it is known to have gone on."""
        return incident.end or max(unix_microseconds() if self.stopped is None else self.stopped, incident.start)

    def document(self) -> dict[str, Any]:
        """What `report --json` prints."""
        return {
            "since": format_time(self.since),
            "until": format_time(self.until),
            "targets": [one.document() for one in self.hosts],
            "interfaces": [one.document() for one in self.interfaces],
            "incidents": [incident.document() for incident in self.incidents],
        }


def report(db: Database, series: Sequence[Series], since: int, until: int) -> Report:
    """From `since` up to `until`, or up to now if that is sooner."""
    until, hosts, interfaces = max(min(until, unix_microseconds()), since), list[Figures](), list[Figures]()
    damaged = False
    for metric in METRICS.values():
        # Neighbouring ids share chunks and blocks of roll-ups, so each of those is read once.
        if own := sorted((one for one in series if one.metric is metric), key=lambda one: one.id):
            history = History(db, metric, only=[one.id for one in own])
            (hosts if metric.counts_losses else interfaces).extend(
                figures(db, one, since, until, history, len(series)) for one in own
            )
            damaged |= bool(history.unreadable)
    hosts.sort(key=_host_rank)
    interfaces.sort(key=_interface_rank)
    ids = {one.id for one in series}
    found = (_narrowed(incident, ids) for incident in incidents.of_series(db, series, since, until))
    overlapping = [one for one in found if one.start < until and (one.end is None or one.end > since)]
    overlapping.sort(key=lambda one: one.start)
    current = status.current(db)
    probe = "" if ids.isdisjoint(current.latest["series"].tolist()) else current.notes.probe
    stopped = None if daemon_running(db.folder) else int(current.latest["time"].max(initial=0))
    made = Report(since, until, hosts, interfaces, overlapping, damaged, probe, stopped)
    if (longest := made.longest) and (end := made.known_until(longest)) > longest.start:
        own = [member.series for member in longest.members if member.series.id in ids]
        if not (covered := measured(db, own, longest.start, end)).complete:
            missing = (end - longest.start) / SECOND - covered.seconds - covered.unexamined_seconds
            return made._replace(unmeasured_in_longest=missing)
    return made


def _narrowed(incident: Incident, ids: set[int]) -> Incident:
    own = [member for member in incident.members if member.series.id in ids]
    if len(own) == len(incident.members):
        return incident
    ends = [member.end for member in own if member.end is not None]
    return incident._replace(
        start=min(member.start for member in own), end=max(ends) if len(ends) == len(own) else None
    )


def _known(*values: float) -> float:
    return next((value for value in values if not math.isnan(value)), 0)


def _host_rank(host: Figures) -> tuple[object, ...]:
    """By the share lost where there was an outage or notable loss, and then by how far p95 lay above the median."""
    loss = _known(host.loss, host.coarse.loss if host.coarse else 0)
    harm = max(1 - _known(host.availability, 1), loss if loss >= NOTABLE_LOSS else 0)
    return not host.measured_seconds, -harm, -_known(host.p95 - host.p50), host.series.target


def _interface_rank(link: Figures) -> tuple[object, ...]:
    """By the share of its speed in use, where that is known, and then by the rate."""
    rate = _known(link.p95, link.peak)
    return not link.measured_seconds, -_known(rate / link.series.speed), -rate, link.series.identity

"""What a destination is sent: JSON for a program, and a title and a few lines for a person."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from delaycast.incidents.incident import UPLINK, Incident
from delaycast.incidents.summary import lasted, leading_members, subject_of
from delaycast.local_time import format_day, format_length, format_moment, local
from delaycast.records import SECOND
from delaycast.text import counted, printable
from delaycast.units import format_time

Severity: TypeAlias = Literal["success", "info", "warning", "failure"]
"""Apprise's names, the mildest first."""

_URGENT = {"down", "flapping", "fault"}
_RECOVERIES = {None, "recovered", "while stopped", "withdrawn"}
_DIGEST_LINES = 15
_TITLE_NAME_LENGTH = 60


class Notice(NamedTuple):
    """As much of an incident as its messages need. Times are Unix microseconds."""

    start: int
    end: int | None
    title: str
    severity: Severity
    document: dict[str, Any]

    @classmethod
    def of(cls, incident: Incident) -> "Notice":
        title = _headline(incident)
        severity: Severity = "failure" if incident.kind in _URGENT else "warning"
        if incident.end is not None:
            # A close that is no recovery must not read as one.
            others = {member.closing for member in incident.members} - _RECOVERIES
            outcome = "New level" if "new level" in others else "Closed" if others else "Ended"
            title, severity = f"{outcome}: {title}", "info" if others else "success"
        return cls(incident.start, incident.end, title, severity, incident.document())

    @property
    def id(self) -> str:
        return str(self.document["id"])

    @property
    def state(self) -> str:
        return "opened" if self.end is None else "closed"

    def abandoned(self, now: int) -> "Notice":
        """Closed, although nobody knows how it ended."""
        summary = f"{self.document['summary']} delaycast lost track of it in a restart; if it goes on, it opens anew."
        document = self.document | {"end": format_time(now), "summary": summary}
        return Notice(self.start, now, f"Lost track: {self.title}", "info", document)


class Message(NamedTuple):
    document: dict[str, Any]
    title: str
    body: str
    severity: Severity


def compose(notices: Sequence[Notice], probe: str, zone: tzinfo, now: int, shard: str = "") -> Message:
    """Several notices make a digest."""
    documents = [notice.document | {"state": notice.state, "probe": probe} for notice in notices]
    if len(notices) == 1:
        (notice,), (document,) = notices, documents
        title, lines = notice.title, [document["summary"], *_times(notice, zone, now)]
    else:
        still_open = sum(notice.end is None for notice in notices)
        title = f"{counted(len(notices), 'incident')}, " + (f"{still_open:,} still open" if still_open else "all over")
        document, lines = _digest(notices, title) | {"probe": probe, "incidents": documents}, _list(notices, zone, now)
    body = "\n".join(map(printable, [*lines, f"Seen from {probe}" + f", shard {shard}" * bool(shard)]))
    severity = max((notice.severity for notice in notices), key=get_args(Severity).index)
    return Message(document, printable(title), body, severity)


def trial(probe: str, zone: tzinfo, now: int) -> Message:
    """For `check --notify`."""
    summary, time = "This is a test of delaycast's notifications. Nothing is wrong.", format_time(now)
    document = {"id": f"test-{now}", "kind": "test", "targets": [], "start": time, "end": time, "summary": summary}
    body = f"{summary}\nSent {_clock(now, zone)} from {probe}"
    return Message(document | {"state": "test", "probe": probe}, "Test from delaycast", body, "info")


def _headline(incident: Incident) -> str:
    """It counts only the members that are of the incident's kind. The summary names the others."""
    kind, is_open, members = incident.kind, incident.end is None, leading_members(incident)
    if not members:
        length = "" if incident.end is None else f" for {format_length((incident.end - incident.start) / SECOND)}"
        part = _short(incident.cause.partition("\n")[0])
        return f"delaycast {'has' if is_open else 'had'} a fault{length}" + f" ({part})" * bool(part)
    alone = len({one.series.target for one in members}) == 1
    name = _short(members[0].series.target) if alone else subject_of(members)
    present, past = ("is", "was") if alone else ("are", "were")
    threshold = "forecast to pass the threshold" if incident.cause == "forecast" else "over the threshold"
    state = {"lossy": "losing packets", "threshold": threshold, "fault": "not measured"}.get(kind, kind)
    if not is_open and incident.cause != "forecast":
        state += f" for {lasted(members)}"
    hint = "every host" if incident.cause == UPLINK else _short(incident.shared)
    return f"{name} {present if is_open else past} {state}" + f" ({hint})" * bool(hint and not alone)


def _short(text: str) -> str:
    return text if len(text) <= _TITLE_NAME_LENGTH else f"{text[:_TITLE_NAME_LENGTH]}..."


def _times(notice: Notice, zone: tzinfo, now: int) -> list[str]:
    if notice.end is None:
        return [f"Since {_clock(notice.start, zone)} ({format_length((now - notice.start) / SECOND)} so far)"]
    return [f"Began {_clock(notice.start, zone)}", f"Ended {_clock(notice.end, zone)}"]


def _clock(time: int, zone: tzinfo) -> str:
    moment = local(time, zone)
    return f"{moment:%H:%M:%S %Z}, {format_day(moment)}"


def _list(notices: Sequence[Notice], zone: tzinfo, now: int) -> list[str]:
    """What is still open comes first, and then the latest."""
    ranked = sorted(notices, key=lambda notice: (notice.end is not None, -notice.start))
    lines = [f"{one.title}, from {format_moment(one.start, now, zone)}" for one in ranked[:_DIGEST_LINES]]
    if len(ranked) > len(lines):
        lines.append(f"And {len(ranked) - len(lines):,} more, which 'delaycast incidents' lists")
    return [*lines, f"Times are {local(now, zone):%Z}"]


def _digest(notices: Sequence[Notice], title: str) -> dict[str, Any]:
    """It has an incident's keys, so that a receiver which knows nothing of digests can still show it."""
    ends = [notice.end for notice in notices if notice.end is not None]
    return {
        "id": f"digest-{notices[0].id}-{len(notices)}",
        "kind": "digest",
        "targets": list(dict.fromkeys(target for notice in notices for target in notice.document["targets"])),
        "start": format_time(min(notice.start for notice in notices)),
        "end": format_time(max(ends)) if len(ends) == len(notices) else None,
        "summary": f"{title}, waited to be delivered.",
        "state": "closed" if len(ends) == len(notices) else "opened",
    }

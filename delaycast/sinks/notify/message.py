"""What a destination is sent: JSON for a program, and a title and a few lines for a person."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import Any, Literal, NamedTuple

from delaycast.incidents.incident import Incident
from delaycast.local_time import format_day, format_length, format_moment, local
from delaycast.records import SECOND
from delaycast.text import counted, printable
from delaycast.units import format_time

_DIGEST_LINES = 15
_TITLE_NAME_LENGTH = 60


class Notice(NamedTuple):
    """As much of an incident as its messages need. Times are Unix microseconds."""

    start: int
    end: int | None
    cause: str
    document: dict[str, Any]

    @classmethod
    def of(cls, incident: Incident) -> "Notice":
        return cls(incident.start, incident.end, incident.cause, incident.document())

    @property
    def id(self) -> str:
        return str(self.document["id"])

    @property
    def state(self) -> str:
        return "opened" if self.end is None else "closed"

    def abandoned(self, now: int) -> "Notice":
        """Closed, although nobody knows how it ended."""
        summary = f"{self.document['summary']} delaycast lost track of it in a restart; if it goes on, it opens anew."
        return self._replace(end=now, document=self.document | {"end": format_time(now), "summary": summary})


class Message(NamedTuple):
    document: dict[str, Any]
    title: str
    body: str
    severity: Literal["info", "success", "warning", "failure"]


def compose(notices: Sequence[Notice], probe: str, zone: tzinfo, now: int) -> Message:
    """Several notices make a digest."""
    documents = [notice.document | {"state": notice.state, "probe": probe} for notice in notices]
    if len(notices) == 1:
        (notice,), (document,) = notices, documents
        title, lines = _headline(notice), [document["summary"], *_times(notice, zone, now)]
    else:
        still_open = sum(notice.end is None for notice in notices)
        title = f"{counted(len(notices), 'incident')}, " + (f"{still_open:,} still open" if still_open else "all over")
        document, lines = _digest(notices, title) | {"probe": probe, "incidents": documents}, _list(notices, zone, now)
    body = "\n".join(map(printable, [*lines, f"Seen from {probe}"]))
    kinds = {notice.document["kind"] for notice in notices if notice.end is None}
    urgent = kinds & {"down", "flapping", "fault"}
    return Message(document, printable(title), body, "failure" if urgent else "warning" if kinds else "success")


def trial(probe: str, zone: tzinfo, now: int) -> Message:
    """For `check --notify`."""
    summary, time = "This is a test of delaycast's notifications. Nothing is wrong.", format_time(now)
    document = {"id": f"test-{now}", "kind": "test", "targets": [], "start": time, "end": time, "summary": summary}
    body = f"{summary}\nSent {_clock(now, zone)} from {probe}"
    return Message(document | {"state": "test", "probe": probe}, "Test from delaycast", body, "info")


def _headline(notice: Notice) -> str:
    kind, targets = notice.document["kind"], notice.document["targets"]
    name = targets[0] if len(targets) == 1 else counted(len(targets), "target")
    name = name if len(name) <= _TITLE_NAME_LENGTH else f"{name[:_TITLE_NAME_LENGTH]}..."
    one, is_open = len(targets) == 1, notice.end is None
    verb = ("is" if one else "are") if is_open else ("was" if one else "were")
    if kind == "fault":
        what = f"delaycast {'has' if is_open else 'had'} a fault"
    elif kind == "threshold":
        what = f"{name} {verb} {'forecast to go ' * (notice.cause == 'forecast')}over the threshold"
    else:
        what = f"{name} {verb} {'losing packets' if kind == 'lossy' else kind}"
    return what if notice.end is None else f"Ended: {what} for {format_length((notice.end - notice.start) / SECOND)}"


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
    lines = [f"{_headline(one)}, from {format_moment(one.start, now, zone)}" for one in ranked[:_DIGEST_LINES]]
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

"""Incidents in which delaycast itself cannot measure, store or deliver."""

from collections.abc import Collection, Hashable, Mapping
from typing import Generic, NamedTuple, TypeVar

from delaycast.incidents.board import Change
from delaycast.incidents.group import LATE
from delaycast.incidents.incident import Incident, make_id
from delaycast.local_time import format_length
from delaycast.records import SECOND
from delaycast.text import counted

K = TypeVar("K", bound=Hashable)

_STORING = ("storing", "the writer", "the backlog", "the status file", "saving the models", "upkeep", "the outbox")
"""The parts that one full or locked store makes fail, the most telling first."""
_INFLUXDB, _DEVICE = "InfluxDB", "SNMP device "
_ALSO = " The same goes for "
_RELAPSE_HOLDS = 20
"""A fault that is back within so many holds of its close is over only once it has been gone for as many."""


class Moment(NamedTuple):
    """A stamp, and the time of a clock that never steps, in seconds."""

    stamp: int
    steady: float


class Held(Generic[K]):
    """Conditions that count as begun, or as over, only once they have been so for a while."""

    def __init__(self) -> None:
        self.standing: set[K] = set()
        self._turning: dict[K, Moment] = {}
        self._ended: dict[K, float] = {}

    def resume(self, condition: K, gone_since: Moment) -> None:
        self.standing.add(condition)
        self._turning[condition] = gone_since

    def turned(self, present: Collection[K], now: Moment, hold: float) -> dict[K, int]:
        """Those that have just begun or ended, and since when. One that comes and goes ends up standing throughout."""
        patience = _RELAPSE_HOLDS * hold
        self._ended = {one: at for one, at in self._ended.items() if one in self.standing or now.steady - at < patience}
        relapsed = self.standing & self._ended.keys()
        self._turning = {one: self._turning.get(one, now) for one in self.standing.symmetric_difference(present)}
        turned = {
            one: since.stamp
            for one, since in self._turning.items()
            if now.steady - since.steady >= (patience if one in relapsed else hold)
        }
        self._ended |= dict.fromkeys(self.standing & turned.keys(), now.steady)
        self.standing ^= turned.keys()
        self._turning = {one: since for one, since in self._turning.items() if one not in turned}
        return turned


def by_cause(messages: Mapping[str, str]) -> dict[str, str]:
    """One message for each cause, from those of the daemon's parts."""
    storing = [messages[part] for part in _STORING if part in messages]
    causes = {"storing": storing[0]} if storing else {}
    for part, message in messages.items():
        if part not in _STORING:
            causes.setdefault(_INFLUXDB if part.startswith(_INFLUXDB) else part, message)
    return causes


class FaultIncidents:
    """One for each cause. SNMP devices that fall silent together share one."""

    def __init__(self) -> None:
        self._held = Held[str]()
        self._open: dict[str, Incident] = {}
        self._stopped = 0
        self.moved_devices: Collection[str] = ()
        """The names of the SNMP devices that other shards poll."""

    def resume(self, incident: Incident, gone_since: Moment) -> None:
        """Unless its cause shows again, it ended while the daemon was stopped."""
        self._open[incident.id], self._stopped = incident, gone_since.stamp
        for cause in incident.cause.split("\n"):
            self._held.resume(cause, gone_since)

    def update(self, messages: Mapping[str, str], now: Moment, hold: float) -> list[Change]:
        causes, before, closed = by_cause(messages), dict(self._open), []
        for cause, since in self._held.turned(causes, now, hold).items():
            own = [one for one in self._open.values() if cause in one.cause.split("\n")]
            if cause in causes and not own:
                self._begin(cause, causes[cause], since)
            closed += [self._close(one, since) for one in own if self._held.standing.isdisjoint(one.cause.split("\n"))]
        news = (one for one in self._open.values() if one is not before.get(one.id))
        return [*closed, *(Change("changed" if one.id in before else "opened", one) for one in news)]

    def _begin(self, cause: str, message: str, since: int) -> None:
        alike = (one for one in self._open.values() if cause.startswith(_DEVICE) and one.cause.startswith(_DEVICE))
        if incident := next((one for one in alike if since - one.start <= LATE), None):
            others = counted(incident.cause.count("\n") + 1, "other device")
            summary = f"{incident.summary.partition(_ALSO)[0]}{_ALSO}{others}."
            incident = incident._replace(summary=summary, cause=f"{incident.cause}\n{cause}")
        else:
            summary = f"delaycast has a fault: {message.removesuffix('.')}."
            incident = Incident(make_id(cause, since), "fault", since, None, summary, cause=cause)
        self._open[incident.id] = incident

    def _close(self, incident: Incident, since: int) -> Change:
        del self._open[incident.id]
        end = max(since, incident.start)
        length = format_length((end - incident.start) / SECOND)
        how = "was gone when delaycast started again" if since == self._stopped else f"ended after {length}"
        causes = incident.cause.split("\n")
        if any(one.startswith(_DEVICE) and one.removeprefix(_DEVICE) in self.moved_devices for one in causes):
            how = "may go on at another shard, to which a device has moved"
        told, also, others = incident.summary.replace(" has ", " had ", 1).partition(_ALSO)
        # What follows a semicolon is the remedy, for which there is no more need.
        summary = f"{told.partition('; ')[0].removesuffix('.')}.{also}{others} It {how}."
        return Change("closed", incident._replace(end=end, summary=summary))

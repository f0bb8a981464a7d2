"""Having a few members of each incident traced, and noting on them what that shows."""

import math
import time
from collections import defaultdict

from delaycast.addresses import is_url
from delaycast.daemon.roster import Roster
from delaycast.daemon.tracing.tracing import Tracing
from delaycast.hops.path import Known
from delaycast.hops.verdict import findings
from delaycast.incidents.correlation import Correlator
from delaycast.incidents.group import LOSING, Group, same_sort
from delaycast.incidents.incident import Identity, Member, Traced
from delaycast.records import SECOND

LONGEST_WAIT = 7.0
_MOST_TRACED = 3
_SPREAD_AFTER = 5 * SECOND


def traced(member: Member, known: Known | None) -> Traced:
    """What the latest trace says of this kind of trouble, if it was made since that began."""
    if not known or known.latest.time < member.start:
        return Traced(member.kind)
    path, usual = known.latest, known.usual
    kinds = ("break", "loss", "route") if member.kind in LOSING else ("delay", "route")
    found = [one for one in findings(path, usual) if one.kind in kinds]
    if not found and path.reached and is_url(member.series.details.get("address", "")) and member.kind != "lossy":
        return Traced(member.kind, "no hop is to blame, and the machine itself answers")
    suspect = next((one.suspect for one in found if one.suspect), 0)
    beyond = (hop.address for hop in (usual or path).hops[:-1] if hop.address and hop.ttl >= suspect > 0)
    return Traced(member.kind, "; ".join(one.text for one in found), suspect, next(beyond, ""))


def _is_outdated(member: Member, group: Group) -> bool:
    """A trace says nothing of trouble that has since changed its kind, or spread."""
    if not (found := member.traced):
        return True
    return not same_sort(found.kind, member.kind) or group.newest.start > found.newest + _SPREAD_AFTER


class Locating:
    """Only the thread that keeps the incidents uses it."""

    def __init__(self, tracing: Tracing, correlator: Correlator, roster: Roster) -> None:
        self._tracing, self._correlator, self._roster = tracing, correlator, roster
        self._asked: dict[Identity, tuple[float, int]] = {}
        """For each awaited trace: since when, and the start of its incident's newest trouble."""

    def collect(self) -> None:
        for identity in list(self._asked):
            if (key := self._roster.key_of(identity)) not in self._tracing.asked:
                newest = self._asked.pop(identity)[1]
                if member := self._correlator.member(identity, "measured"):
                    found = traced(member, self._tracing.atlas.known.get(key))
                    self._correlator.note(identity, found._replace(newest=newest))

    def waits(self, group: Group) -> bool:
        """Ask for the traces that a group which has changed lacks. Returns whether its news is to wait for them."""
        waiting = False
        for router, members in list(self._by_last_router(group).items())[:_MOST_TRACED]:
            member = max(members, key=self._readiness)
            if _is_outdated(member, group):
                since = self._ask(member, group.newest.start)
                waiting |= bool(router) and time.monotonic() - since < LONGEST_WAIT
        return waiting and (not group.told or bool(group.latecomers()))

    def _by_last_router(self, group: Group) -> dict[str, list[Member]]:
        """Those that last and can be traced. "" stands for a path that is not known yet."""
        atlas, found = self._tracing.atlas, defaultdict(list)
        for member in group.members:
            key = self._roster.key_of(member.series.identity)
            if member.end is None and member.origin == "measured" and key in atlas.destinations:
                if (routers := atlas.routers(key)) is None:
                    found[""].append(member)
                elif routers:
                    found[routers[-1]].append(member)
        return found

    def _readiness(self, member: Member) -> tuple[int, ...]:
        key = self._roster.key_of(identity := member.series.identity)
        known = self._tracing.atlas.known.get(key)
        return (
            bool(member.traced),
            identity in self._asked,
            key == self._tracing.current,
            known.latest.time if known else 0,
        )

    def _ask(self, member: Member, newest: int) -> float:
        """Returns since when its trace has been awaited. One made while the trouble was young may already do."""
        key = self._roster.key_of(identity := member.series.identity)
        if identity not in self._asked:
            if not member.traced and (early := traced(member, self._tracing.atlas.known.get(key))).suspect:
                self._correlator.note(identity, early._replace(newest=member.start))
                return -math.inf
            self._asked[identity] = time.monotonic(), newest
            self._tracing.ask(key, lossy=member.kind == "lossy")
        return self._asked[identity][0]

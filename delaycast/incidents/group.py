"""The members of one open incident, and who may join them. docs/incidents.md gives the rules."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from delaycast.incidents.incident import UPLINK, Identity, Incident, Member, make_id
from delaycast.incidents.routes import NEARLY_ALL, Routes
from delaycast.incidents.summary import summarised
from delaycast.incidents.traits import Census, Trait, traits
from delaycast.outcomes import UNANSWERED
from delaycast.records import INCIDENT_KINDS, SECOND, IncidentKind

LATE = 300 * SECOND
"""How long after an incident began others can join it, and how soon after recovering a member can come back."""
LOSING = ("down", "flapping", "lossy")
_SLACK, _MOST_VAGUE = SECOND, 30 * SECOND
_SEPARATE, _OUTNUMBER = 10 * SECOND, 2
"""Latecomers are news if they began so much later than all who were told of, and are over so many times as many."""
_VAGUE_SAMPLES = {"lossy": 30, "slow": 10, "threshold": 10}
"""About how many samples apart the starts of two series may be placed, when one cause began both."""


def _answered(member: Member) -> bool:
    """Whether its losses are refusals and the like, which show that the way there is open."""
    return bool(member.episode and member.episode.outcome not in UNANSWERED)


def same_sort(one: IncidentKind, other: IncidentKind) -> bool:
    return one == other or {one, other} == {"down", "flapping"}


def _reach(one: Member, other: Member) -> float:
    """How far apart their starts may be placed, if one cause began both."""
    samples = _VAGUE_SAMPLES.get(one.kind, 1) if one.kind == other.kind else 1
    interval = max(one.series.interval, other.series.interval) * SECOND
    return max(interval, min(samples * interval, _MOST_VAGUE)) + _SLACK


class Group:
    """The members of an incident that has not closed."""

    def __init__(self, first: Member, census: Census, incident_id: str = "") -> None:
        self.id = incident_id or make_id(first.series.identity, first.origin, first.start)
        self.first = self.newest = first
        self.census = census
        self.members: list[Member] = []
        self.places: dict[Identity, int] = {}
        """Where each series last is in `members`."""
        self.lasting = 0
        self.told: Incident | None = None
        self.routes: Callable[[], Routes] = lambda: Routes({})
        self.router = ""
        """The one that its hosts failed behind, as was settled when it was first told of."""
        self._targets: set[str] = set()
        self._by_trait: dict[Trait, set[str]] = defaultdict(set)
        self._explained: dict[Trait, str] | None = None
        self._grown = False

    def add(self, member: Member) -> None:
        self.places[member.series.identity] = len(self.members)
        self.members.append(member)
        self.lasting += member.end is None
        self.newest = max(self.newest, member, key=lambda one: one.start)
        if (target := member.series.target) not in self._targets:
            self._targets.add(target)
            self._explained, self._grown = None, True
            for trait in traits(member.series):
                self._by_trait[trait].add(target)

    def replace(self, members: Sequence[Member]) -> None:
        """With the same ones, as another run or other names have them."""
        self.members, self.places, self.lasting, self._targets, grown = [], {}, 0, set(), self._grown
        self.newest = members[0]
        self._by_trait.clear()
        for member in members:
            self.add(member)
        self._grown = grown

    def latecomers(self) -> list[Member]:
        """The targets that have joined since it was last told of, and whose trouble began well after the others'."""
        if not self.told or self.first.origin != "measured" or not (new := self.members[len(self.told.members) :]):
            return []
        last, known = max(self.told.members, key=lambda one: one.start), set(self.told.targets)
        late = (one for one in new if one.start > last.start + _reach(one, last) + _SEPARATE)
        return [one for one in late if one.series.target not in known]

    def shed_outbreak(self) -> list[Member]:
        """Give up the latecomers if they are so many that nobody who was told of the others would expect them."""
        late = self.latecomers()
        if not (late and self.told) or len({one.series.target for one in late}) <= _OUTNUMBER * len(self.told.targets):
            return []
        gone = {one.series.identity for one in late}
        self.replace([one for one in self.members if one.series.identity not in gone])
        return late

    def _alike(self, member: Member) -> bool:
        first, place = self.first, self.places.get(member.series.identity)
        same = (member.origin, member.problem) == (first.origin, first.problem)
        return same and member.series.metric is first.series.metric and (place is None or bool(self.members[place].end))

    def began_with(self, member: Member) -> bool:
        """Whether it began when the others did, as nearly as their probes can tell."""
        if not self._alike(member) or abs(member.start - self.first.start) > LATE:
            return False
        if member.origin == "forecast":
            return True
        if (
            self.router
            and member.kind != "lossy"
            and not self.routes().may_be_behind(member.series.target, self.router)
        ):
            return False
        for other in (self.first, self.newest):
            at_once = abs(member.start - other.start) <= _reach(member, other)
            if at_once and (same_sort(member.kind, other.kind) or self._related(member)):
                return True
        return False

    def _related(self, member: Member) -> bool:
        """Whether more than the moment speaks for one cause: most targets have failed, or most with its trait."""
        having, everyone = self.census.having, len(self.census)
        if member.series.target in self._targets or 2 * len(self._targets) > everyone:
            return True
        shared = (trait for trait in traits(member.series) if trait in self._by_trait and not trait.weak)
        return any(having[trait] < min(2 * (len(self._by_trait[trait]) + 1), everyone) for trait in shared)

    def draws_in(self, member: Member) -> bool:
        """Whether it is a latecomer that shares their trait. The more of those have failed, the later it may be."""
        kinds = {member.kind, self.first.kind}
        # Once most have recovered, the few that stay dead must not hide the next failure.
        mostly_over = 2 * self.lasting < len(self.places)
        if mostly_over or not self._alike(member) or (len(kinds) > 1 and not kinds <= set(LOSING)):
            return False
        if (place := self.places.get(member.series.identity)) is not None:
            return member.start - (self.members[place].end or 0) <= LATE
        apart, having = abs(member.start - self.first.start), self.census.having
        if apart > LATE:
            return False
        if member.series.target in self._targets or (self.told and self.told.cause == UPLINK):
            return True
        behind = self.router in self.routes().routers.get(member.series.target, ())
        if behind and apart * self.routes().behind[self.router] <= LATE * (len(self._targets) + 1):
            return True
        if len(self._targets) > 1:
            known = list(self._explanation())
        else:
            known = [trait for trait in self._by_trait if not trait.weak and having[trait] < len(self.census)]
        own = [trait for trait in traits(member.series) if trait in known]
        return any(apart * having[trait] <= LATE * (len(self._by_trait[trait]) + 1) for trait in own)

    def is_one_failure(self, all_silent: Callable[[set[str]], bool] | None) -> bool:
        """Whether it is so whatever their paths: every host has failed, or nearly all that share a trait with them."""
        count, having = len(self._targets), self.census.having
        shared = (trait for trait, own in self._by_trait.items() if len(own) == count and not trait.weak)
        return self._is_everyone(self._targets, all_silent) or any(count >= NEARLY_ALL * having[one] for one in shared)

    def _is_everyone(self, targets: set[str], all_silent: Callable[[set[str]], bool] | None) -> bool:
        most = len(targets) > max(len(self.census) / 2, 1)
        return most and (len(targets) >= len(self.census) or bool(all_silent and all_silent(targets)))

    def _explanation(self) -> dict[Trait, str]:
        if self._explained is None:
            self._explained = self.census.explain(self._by_trait, len(self._targets))
        return self._explained

    def incident(self, all_silent: Callable[[set[str]], bool] | None) -> Incident:
        """What they share is settled as they join, so a later change of the config does not rewrite it."""
        members, (cause, shared) = self.members, (self.told.cause, self.told.shared) if self.told else ("", "")
        if self._grown:
            behind = self.routes().shared(self._targets)
            words = [text for trait, text in self._explanation().items() if not (behind and trait.weak)]
            self._grown, shared = False, " and ".join(filter(None, [*words, behind]))
            losing = {one.series.target for one in members if one.kind in LOSING and not _answered(one)}
            if self._is_everyone(losing, all_silent):
                cause = UPLINK
        if cause != UPLINK:
            cause = "forecast" * all(one.origin == "forecast" for one in members)
        kind = min({one.kind for one in members}, key=INCIDENT_KINDS.index)
        start, end = min(one.start for one in members), None if self.lasting else max(one.end or 0 for one in members)
        return summarised(Incident(self.id, kind, start, end, "", tuple(members), cause, shared))

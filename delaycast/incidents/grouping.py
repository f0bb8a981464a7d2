"""Putting the series that fail together into one incident. docs/incidents.md gives the rules."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from delaycast.incidents.board import Change
from delaycast.incidents.episode import Episode
from delaycast.incidents.incident import UPLINK, Identity, Incident, Member, make_id
from delaycast.incidents.summary import summarised
from delaycast.incidents.traits import Census, Trait, traits
from delaycast.records import INCIDENT_KINDS, SECOND
from delaycast.series import METRICS, Series

LATE = 300 * SECOND
"""How long after an incident began others can join it, and how soon after recovering a member can come back."""
LOSING = ("down", "flapping", "lossy")
_SLACK, _MOST_VAGUE = SECOND, 30 * SECOND
_VAGUE_SAMPLES = {"lossy": 30, "slow": 10, "threshold": 10}
"""About how many samples apart the starts of two series may be placed, when one cause began both."""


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
        self._by_trait.clear()
        for member in members:
            self.add(member)
        self._grown = grown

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
        for other in (self.first, self.newest):
            samples = _VAGUE_SAMPLES.get(member.kind, 1) if member.kind == other.kind else 1
            interval = max(member.series.interval, other.series.interval) * SECOND
            reach = max(interval, min(samples * interval, _MOST_VAGUE)) + _SLACK
            if abs(member.start - other.start) <= reach:
                return True
        return False

    def draws_in(self, member: Member) -> bool:
        """Whether it is a latecomer that shares their trait. The more of those have failed, the later it may be."""
        kinds = {member.kind, self.first.kind}
        if not self.lasting or not self._alike(member) or (len(kinds) > 1 and not kinds <= set(LOSING)):
            return False
        if (place := self.places.get(member.series.identity)) is not None:
            return member.start - (self.members[place].end or 0) <= LATE
        apart, having = abs(member.start - self.first.start), self.census.having
        if apart > LATE:
            return False
        if member.series.target in self._targets or (self.told and self.told.cause == UPLINK):
            return True
        if len(self._targets) > 1:
            known = list(self._explanation())
        else:
            known = [trait for trait in self._by_trait if not trait.weak and having[trait] < len(self.census)]
        own = [trait for trait in traits(member.series) if trait in known]
        return any(apart * having[trait] <= LATE * (len(self._by_trait[trait]) + 1) for trait in own)

    def _explanation(self) -> dict[Trait, str]:
        if self._explained is None:
            self._explained = self.census.explain(self._by_trait, len(self._targets))
        return self._explained

    def incident(self, all_silent: Callable[[set[str]], bool] | None) -> Incident:
        """What they share is settled as they join, so a later change of the config does not rewrite it."""
        members, (cause, shared) = self.members, (self.told.cause, self.told.shared) if self.told else ("", "")
        if self._grown:
            self._grown, shared = False, " and ".join(self._explanation().values())
            losing = {one.series.target for one in members if one.kind in LOSING}
            most = len(losing) > max(len(self.census) / 2, 1)
            if most and (len(losing) >= len(self.census) or (all_silent and all_silent(losing))):
                cause = UPLINK
        if cause != UPLINK:
            cause = "forecast" * all(one.origin == "forecast" for one in members)
        kind = min({one.kind for one in members}, key=INCIDENT_KINDS.index)
        start, end = min(one.start for one in members), None if self.lasting else max(one.end or 0 for one in members)
        return summarised(Incident(self.id, kind, start, end, "", tuple(members), cause, shared))


class Grouper:
    def __init__(self, watched: Iterable[Series] = ()) -> None:
        self._groups: dict[str, Group] = {}
        self._homes: dict[tuple[Identity, str], Group] = {}
        """The group of each member that lasts, by its series and origin."""
        self._changed: dict[str, Group] = {}
        self.watch(watched)

    def watch(self, watched: Iterable[Series]) -> None:
        watched = list(watched)
        self._census = {name: Census(one for one in watched if one.metric.name == name) for name in METRICS}
        for group in self._groups.values():
            group.census = self._census[group.first.series.metric.name]

    def member(self, identity: Identity, origin: str) -> Member | None:
        """The series' member of that origin, if it lasts."""
        group = self._homes.get((identity, origin))
        return group.members[group.places[identity]] if group else None

    def lasting(self) -> list[Member]:
        return [group.members[group.places[identity]] for (identity, _), group in self._homes.items()]

    def resume(self, incident: Incident) -> None:
        """Take up one that an earlier run has told of."""
        first = incident.members[0]
        group = Group(first, self._census[first.series.metric.name], incident.id)
        group.replace(incident.members)
        group.told = incident
        self._groups[group.id] = self._changed[group.id] = group
        for place, member in enumerate(group.members):
            if member.end is None and self._homes.setdefault((member.series.identity, member.origin), group) != group:
                group.members[place] = member.ended(member.start, "superseded")
                group.lasting -= 1

    def rename(self, names: Mapping[Identity, str]) -> None:
        def renamed(member: Member) -> Member:
            series = member.series
            return member._replace(series=series._replace(target=names.get(series.identity, series.target)))

        for group in self._groups.values():
            if not names.keys().isdisjoint(group.places):
                group.replace([renamed(member) for member in group.members])
                self._changed[group.id] = group
        homes = self._homes.items()
        self._homes = {((names.get(old, old[0]), *old[1:]), origin): group for (old, origin), group in homes}

    def update(self, members: Sequence[Member]) -> list[Member]:
        """Each is news of the series' member that lasts, or else a new one. Returns them as they now stand."""
        recent: list[Group] | None = None
        updated = []
        for member in members:
            if not (group := self._amend(member)):
                if recent is None:
                    since = min(one.start for one in members) - LATE
                    recent = [one for one in self._groups.values() if one.newest.start >= since or len(one.members) > 1]
                group = self._place(member, recent)
            if member.end is None:
                self._homes[member.series.identity, member.origin] = group
            self._changed[group.id] = group
            updated.append(group.members[group.places[member.series.identity]])
        return updated

    def _amend(self, member: Member) -> Group | None:
        """The passing of a threshold takes the place of its forecast, and brings its own start."""
        identity = member.series.identity
        group = self._homes.pop((identity, member.origin), None)
        if not group and member.kind == "threshold":
            group = self._homes.pop((identity, "forecast"), None)
        if group:
            old = group.members[place := group.places[identity]]
            start = min(old.start, member.start) if old.origin == member.origin else member.start
            # It ends before it began only if the clock was ahead then.
            start = min(start, member.end or start)
            group.members[place] = member._replace(start=start, expected=member.expected or old.expected)
            group.lasting -= member.end is not None
        return group

    def _place(self, member: Member, recent: list[Group]) -> Group:
        def candidates() -> Iterator[Group]:
            yield from (group for group in reversed(recent) if group.began_with(member))
            yield from (group for group in reversed(recent) if group.draws_in(member))

        if not (group := next(candidates(), None)):
            new = Group(member, self._census[member.series.metric.name])
            recent.append(group := self._groups.setdefault(new.id, new))
        group.add(member)
        return group

    def changes(
        self, waits: Callable[[Group], bool], all_silent: Callable[[set[str]], bool] | None = None
    ) -> list[Change]:
        """What has changed, but for groups that are to wait. `all_silent` says that no host but these answers."""
        found = []
        for group in [group for group in self._changed.values() if not waits(group)]:
            del self._changed[group.id]
            before, group.told = group.told, (incident := group.incident(all_silent))
            if not before:
                found.append(Change("opened", incident))
            if not group.lasting:
                del self._groups[group.id]
                found.append(Change("closed", incident))
            elif before and _outline(before) != _outline(incident):
                found.append(Change("changed", incident))
        return found


def _outline(incident: Incident) -> object:
    """Figures that move too little to alter the summary are no news."""
    return incident[:5], [(one.series.identity, *one[1:4]) for one in incident.members]


def group(episodes: Iterable[Episode], series: Mapping[int, Series]) -> list[Incident]:
    """The incidents of finished episodes, oldest first. `series` has all that were measured, by number."""
    steps = []
    for episode in episodes:
        member = Member.of(series[episode.series], episode)
        steps += [(episode.start, member._replace(end=None)), (episode.end or episode.at, member)]
    grouper, changes = Grouper(series.values()), []
    for _, member in sorted(steps, key=lambda step: step[0]):
        grouper.update([member])
        changes += grouper.changes(lambda group: group.lasting > 0)
    changes += grouper.changes(lambda _: False)
    return sorted((incident for state, incident in changes if state == "opened"), key=lambda one: one.start)

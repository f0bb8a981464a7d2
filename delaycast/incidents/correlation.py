"""Putting the series that fail together into one incident."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from delaycast.incidents.board import Change
from delaycast.incidents.episode import Episode
from delaycast.incidents.group import LATE, Group
from delaycast.incidents.incident import Identity, Incident, Member, Traced
from delaycast.incidents.routes import Routes
from delaycast.incidents.traits import Census
from delaycast.series import DELAY, METRICS, Series


class Correlator:
    def __init__(self, watched: Iterable[Series] = (), routes: Callable[[], Routes] | None = None) -> None:
        self._routes = routes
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

    def note(self, identity: Identity, traced: Traced) -> None:
        """Add a trace to the series' measured member, which must last."""
        group = self._homes[identity, "measured"]
        group.members[group.places[identity]] = group.members[group.places[identity]]._replace(traced=traced)
        self._changed[group.id] = group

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
            group.members[place] = member._replace(
                start=start, expected=member.expected or old.expected, traced=old.traced
            )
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
        ready = [self._changed.pop(group.id) for group in list(self._changed.values()) if not waits(group)]
        for group in [part for whole in ready for part in self._by_router(whole, all_silent)]:
            if outbreak := group.shed_outbreak():
                new = self._regroup(outbreak, group.census)
                self._changed[new.id] = new
            before, group.told = group.told, (incident := group.incident(all_silent))
            if not before:
                found.append(Change("opened", incident))
            if not group.lasting:
                del self._groups[group.id]
                found.append(Change("closed", incident))
            elif before and _outline(before) != _outline(incident):
                found.append(Change("changed", incident))
        return found

    def _by_router(self, whole: Group, all_silent: Callable[[set[str]], bool] | None) -> list[Group]:
        """Before they are told of, hosts that only began together are parted by the routers that they are behind."""
        if whole.told or not self._routes or (whole.first.series.metric, whole.first.origin) != (DELAY, "measured"):
            return [whole]
        whole.routes = self._routes
        if not (routes := self._routes()).routers:
            return [whole]
        failing = {target for (target, kind, _), origin in self._homes if (kind, origin) == (DELAY.name, "measured")}
        parts = routes.split(whole.members, failing)
        if len(parts) == 1 or whole.is_one_failure(all_silent):
            whole.router = next(iter(parts)) if len(parts) == 1 else ""
            return [whole]
        del self._groups[whole.id]
        groups = [self._regroup(members, whole.census) for members in parts.values()]
        for group, router in zip(groups, parts, strict=True):
            group.routes, group.router = self._routes, router
        return groups

    def _regroup(self, members: Sequence[Member], census: Census) -> Group:
        group = Group(members[0], census)
        self._groups[group.id] = group
        for member in members:
            group.add(member)
            if member.end is None:
                self._homes[member.series.identity, member.origin] = group
        return group


def _outline(incident: Incident) -> object:
    """Figures that move too little to alter the summary are no news."""
    return incident[:5], [(one.series.identity, *one[1:4]) for one in incident.members]


def group(episodes: Iterable[Episode], series: Mapping[int, Series]) -> list[Incident]:
    """The incidents of finished episodes, oldest first. `series` has all that were measured, by number."""
    steps = []
    for episode in episodes:
        member = Member.of(series[episode.series], episode)
        steps += [(episode.start, member._replace(end=None)), (episode.end or episode.at, member)]
    correlator, changes = Correlator(series.values()), []
    for _, member in sorted(steps, key=lambda step: step[0]):
        correlator.update([member])
        changes += correlator.changes(lambda group: group.lasting > 0)
    changes += correlator.changes(lambda _: False)
    return sorted((incident for state, incident in changes if state == "opened"), key=lambda one: one.start)

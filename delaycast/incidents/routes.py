"""Which router the hosts that fail together are behind."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

from delaycast.incidents.incident import Member

NEARLY_ALL = 0.9
"""A few hosts behind a failed router may be well, because they have since been routed another way."""
_MOST_PARTS = 5
"""Failures behind more routers than this at one moment are no coincidence."""


class Routes:
    def __init__(self, routers: Mapping[str, Sequence[str]], cut_short: Collection[str] = ()) -> None:
        """The routers on the way to each target of which that is known, nearest first.

        Those that are `cut_short` have been traced only in trouble, so more routers may follow.
        """
        self.routers, self._cut_short = routers, cut_short

    def may_be_behind(self, target: str, router: str) -> bool:
        return target in self._cut_short or router in self.routers.get(target, [router])

    @cached_property
    def behind(self) -> Counter[str]:
        return self._count(self.routers)

    def _count(self, targets: Collection[str]) -> Counter[str]:
        return Counter(router for target in targets for router in set(self.routers.get(target, ())))

    def split(self, members: Sequence[Member], failing: Collection[str]) -> dict[str, list[Member]]:
        """The members by their router: the nearest that has failed, or else their last. "" stands for none.

        A router has failed if a trace says so, or if nearly all the hosts behind it are among the `failing`.
        A way that is cut short just before a failed router is taken to lead to it.
        """
        failed = {router for router, count in self._count(failing).items() if count >= NEARLY_ALL * self.behind[router]}
        failed |= {one.traced.router for one in members if one.traced}
        ways = [self.routers.get(member.series.target) for member in members]
        next_failed = {near: far for way in ways for near, far in pairwise(way or ()) if far in failed}
        parts, unknown = defaultdict(list), []
        for member, way in zip(members, ways, strict=True):
            if way is None:
                unknown.append(member)
                continue
            last = way[-1] if way else ""
            if member.series.target in self._cut_short:
                last = next_failed.get(last, last)
            parts[next((one for one in way if one in failed), last)].append(member)
        # Loss takes longer to tell in some hosts than in others, so those told so far understate where it is.
        if not 0 < len(parts) <= (1 if all(one.kind == "lossy" for one in members) else _MOST_PARTS):
            return {"": list(members)}
        max(parts.values(), key=len).extend(unknown)
        return parts

    def shared(self, targets: Collection[str]) -> str:
        """The farthest router that all are behind, as in "20 of 20 behind 192.0.2.9"."""
        counts, some = self._count(targets), self.routers.get(next(iter(targets)), ())
        router = next((one for one in reversed(some) if counts[one] == len(targets) > 1), None)
        return f"{len(targets):,} of {self.behind[router]:,} behind {router}" if router else ""

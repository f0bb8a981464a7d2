"""Whose routine trace comes next. Hosts go by their keys, and times are of the monotonic clock."""

from collections.abc import Iterable, Mapping

_ROUNDS = 3
_REST_A_ROUND = 5.0
"""The seconds for which a trace holds up the next, for each of its rounds."""
_HURRIED = 300
"""So many new hosts in a row are traced without that rest."""


class Turns:
    def __init__(self) -> None:
        self._new: dict[int, None] = {}
        self._due: dict[int, float] = {}
        self._soon: dict[int, None] = {}
        self._rest_until, self._hurried, self._was_soon = 0.0, 0, False

    def watch(self, subnets: Mapping[int, object], due: Mapping[int, float]) -> None:
        """`due` has the hosts that an earlier run traced. Of the others, one of each subnet goes before the rest."""
        self._due = {key: at for key, at in (dict(due) | self._due).items() if key in subnets}
        self._soon = {key: None for key in self._soon.copy() if key in subnets}
        new = [key for key in subnets if key not in self._due]
        firsts = {subnets[key]: key for key in reversed(new)}
        self._new = dict.fromkeys([*sorted(firsts.values()), *new])

    def bring_forward(self, keys: Iterable[int]) -> None:
        """Any thread may call this."""
        self._soon.update(dict.fromkeys(keys))

    def postpone(self, keys: Iterable[int], until: float) -> None:
        for key in keys:
            self._due[key] = until
            self._new.pop(key, None)
            self._soon.pop(key, None)

    def waiting(self, now: float) -> list[int]:
        """In order. Those that were brought forward get every other turn at most, so they starve nobody."""
        hurried = list(self._new) if self._hurried < _HURRIED else []
        if now < self._rest_until:
            return hurried
        soon = list(self._soon.copy())
        due = [*self._new, *sorted((key for key, at in self._due.items() if at <= now), key=self._due.__getitem__)]
        return hurried + (due + soon if self._was_soon else soon + due)

    def take(self, key: int, now: float, others: int) -> int:
        """Returns how many rounds its trace may have, with so many others waiting."""
        self._was_soon = key in self._soon
        if key in self._new and self._hurried < _HURRIED:
            self._hurried = self._hurried + 1 if len(self._new) > 1 else 0
            return 1
        rounds = _ROUNDS if self._was_soon or not others else 1
        self._rest_until = now + rounds * _REST_A_ROUND
        if not self._new:
            self._hurried = 0
        return rounds

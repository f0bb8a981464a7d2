"""Where the daemon posts its incidents, for whatever shows or sends them."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeAlias

from delaycast.incidents.incident import Incident

State: TypeAlias = Literal["opened", "changed", "closed"]


class Change(NamedTuple):
    """An incident opens once, may change its kind, members or summary any number of times, and closes once.

    That holds across restarts: one that an earlier run opened only changes or closes.
    """

    state: State
    incident: Incident


class Board:
    """It is all in memory, so that a store which cannot be written is told of too."""

    def __init__(self) -> None:
        self.open: tuple[Incident, ...] = ()
        """Oldest first. It is replaced whole, so any thread may keep it. Members go by `identity`, and have no ids."""
        self.restored = False
        """Whether those that the last run left open have been read and posted. They come as changed."""
        self._listeners: list[Callable[[Sequence[Change]], None]] = []

    def subscribe(self, listener: Callable[[Sequence[Change]], None]) -> None:
        """It is called with the changes in order, before they are stored, on one thread which it must not hold up."""
        self._listeners.append(listener)

    def post(self, changes: Sequence[Change]) -> None:
        latest = {one.id: one for one in self.open} | {change.incident.id: change.incident for change in changes}
        self.open = tuple(sorted((one for one in latest.values() if one.end is None), key=lambda one: one.start))
        for listener in self._listeners:
            listener(changes)

"""What one destination has been told, and what is due to it. No I/O and no clock."""

from collections.abc import Iterable, Sequence
from typing import Any

from delaycast.sinks.notify.message import Notice

MAX_ENDED = 1_000
"""How many incidents may wait that ended before they could be told. Past it, the oldest go."""
_REMEMBERED = 200


class Outbox:
    """It holds each incident's latest state, not messages, so one that ends while it waits is one message."""

    def __init__(self, notices: Iterable[Any] = (), told: Iterable[str] = (), finished: Iterable[str] = ()) -> None:
        self.notices = {notice.id: notice for notice in map(Notice._make, notices)}
        """In the order in which their messages became due."""
        self._told = set(told)
        # A crash can keep a delivered close from the store, and the next run would then find that incident open.
        self._finished = list(finished)
        self._sending: Sequence[Notice] = ()

    def saved(self) -> dict[str, Any]:
        """The arguments that make it again."""
        return {"notices": list(self.notices.values()), "told": sorted(self._told), "finished": self._finished}

    def admit(self, notice: Notice) -> None:
        """Make its opening due, unless that has been seen to."""
        if notice.id not in self._finished:
            self.notices.setdefault(notice.id, notice)

    def withdraw(self, id: str) -> None:
        """Take back an opening that has yet to leave."""
        if id not in self._told and all(notice.id != id for notice in self._sending):
            self.notices.pop(id, None)

    def update(self, notice: Notice) -> None:
        """Follow an incident that was admitted. Any other is ignored, so no close is sent where no opening was due."""
        if notice.id not in self.notices:
            return
        if notice.end is not None and self.notices[notice.id].end is None:
            del self.notices[notice.id]
        self.notices[notice.id] = notice
        if len(self.notices) > MAX_ENDED:
            for oldest in self._ended_untold()[:-MAX_ENDED]:
                self.withdraw(oldest.id)

    def due(self) -> list[Notice]:
        return [notice for id, notice in self.notices.items() if notice.end is not None or id not in self._told]

    def _ended_untold(self) -> list[Notice]:
        return [notice for id, notice in self.notices.items() if notice.end is not None and id not in self._told]

    def take(self, most_singly: int, *, paired: bool) -> Sequence[Notice]:
        """What goes in the next message: the first that is due or, from a longer backlog, many. Then call `settle`.

        If the receiver keeps openings and closes `paired`, only those that are a single message anyway go together.
        """
        due = self.due()
        many = self._ended_untold() if paired else due
        self._sending = many if len(many) > most_singly and many[0] is due[0] else due[:1]
        return self._sending

    def settle(self, *, delivered: bool) -> None:
        for notice in self._sending if delivered else ():
            if notice.end is None:
                self._told.add(notice.id)
            else:
                self._told.discard(notice.id)
                del self.notices[notice.id]
                self._finished = [*self._finished, notice.id][-_REMEMBERED:]
        self._sending = ()

"""What a sink must do. Its cursor on the journal, its retries and its faults are looked after for it."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from delaycast.errors import DelaycastError
from delaycast.series import Series
from delaycast.store.journal import Entry


class UndeliveredError(DelaycastError):
    """Keep the data. `wait` is how long to leave it, where the answer says or implies that."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class Receipt(NamedTuple):
    finished: bool = True
    """Whether all that was loaded has now been sent."""
    rejected: int = 0
    """Records that were refused for good, and below it why."""
    reason: str = ""
    pause: float = 0.0
    """Seconds to wait before sending more."""
    overwhelmed: bool = False
    """Whether the backlog grows although it sends as fast as it can."""


class Sink(Protocol):
    """After a crash, entries may be loaded a second time."""

    def load(self, entries: Sequence[Entry], series: Mapping[int, Series]) -> None:
        """Take these in place of anything unsent. `series` has each record's, and is another object after a change."""

    def send(self, waiting: int) -> Receipt:
        """Send some of what was loaded, behind which `waiting` more records wait, or raise UndeliveredError."""

    def check(self) -> str:
        """For `delaycast check`: say that it can deliver, or raise with the fix."""

    def close(self) -> None: ...


class Destination(NamedTuple):
    name: str
    """What faults call it."""
    cursor: str
    """What its place in the journal is kept under. Changing a password does not change this."""
    settings: object
    """A reload opens the sink afresh if these have changed."""
    open: Callable[[], Sink]

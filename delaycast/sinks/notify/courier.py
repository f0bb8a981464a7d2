"""Working through one destination's outbox: a message at a time, paced, and retried with back-off."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple

from delaycast.runtime.faults import Faults
from delaycast.sinks.interface import UndeliveredError
from delaycast.sinks.notify import reasons
from delaycast.sinks.notify.destination import Destination
from delaycast.sinks.notify.message import Message, Notice
from delaycast.sinks.notify.outbox import Outbox


class _Pace(NamedTuple):
    most_singly: int
    """A longer backlog goes as a digest."""
    burst: int
    seconds_each: float
    """Between messages, once the burst is spent."""


_PROGRAMS, _PEOPLE = _Pace(20, 60, 1.0), _Pace(5, 20, 30.0)
_SHORTEST_BACK_OFF, _LONGEST_BACK_OFF = 1.0, 60.0
_HEAD_START_SECONDS = 0.5
"""For the store and the outbox's file, so that a crash does not forget an incident that has been told."""


class Courier:
    """One thread calls it. Each try has a thread of its own, which touches nothing else and ends by calling `wake`."""

    def __init__(self, destination: Destination, outbox: Outbox, faults: Faults, wake: Callable[[], None]) -> None:
        self.destination, self.outbox, self._faults, self._wake = destination, outbox, faults, wake
        self.attempt: Future[None] | None = None
        self.sending = False
        """Whether the attempt carries a message, and is not just a look at the settings."""
        self._validated = self._had_work = False
        self._failing_since = math.inf
        self._not_before = self._paced_until = 0.0

    def redirect(self, destination: Destination) -> None:
        """Go on with these settings, at once if they are new."""
        if destination.part != self.destination.part:
            self.retire()
        if destination != self.destination:
            self.destination, self._validated, self._not_before = destination, False, 0.0

    def retire(self) -> None:
        self._faults.clear(self.destination.part, quietly=True)

    def collect(self) -> bool:
        """Record the outcome of the try under way. False if there is none yet."""
        if not self.attempt or not self.attempt.done():
            return False
        error, self.attempt, now = self.attempt.exception(), None, time.monotonic()
        # The text of an error that we did not write may hold the URL.
        failure = (
            error if isinstance(error, UndeliveredError) else UndeliveredError(f"unexpected {type(error).__name__}")
        )
        # To try again for one recipient would repeat the message to the others, and hold up all that follow it.
        self.outbox.settle(delivered=(delivered := not error or str(failure) == reasons.PARTLY))
        if error:
            self._faults.report(self.destination.part, str(failure))
        else:
            self._faults.clear(self.destination.part, quietly=not self.sending)
        self._failing_since = math.inf if delivered else min(self._failing_since, now)
        if not delivered:
            back_off = min(max((now - self._failing_since) / 4, _SHORTEST_BACK_OFF), _LONGEST_BACK_OFF)
            self._not_before = now + max(back_off, failure.wait or 0)
        return True

    def advance(self, compose: Callable[[Sequence[Notice]], Message]) -> None:
        """Begin a try, if it is time for one."""
        now, has_work = time.monotonic(), bool(self.outbox.due())
        if has_work and not self._had_work:
            self._not_before = max(self._not_before, now + _HEAD_START_SECONDS)
        self._had_work = has_work
        if self.attempt or now < self._not_before:
            return
        pace, failing = _PROGRAMS if self.destination.is_webhook else _PEOPLE, self._failing_since < math.inf
        if not has_work:
            # This shows a bad URL before the first incident does, and ends a fault once a silence leaves nothing due.
            if failing or not self._validated:
                self._begin(None)
        elif failing or self._paced_until - now <= (pace.burst - 1) * pace.seconds_each:
            if not failing:
                self._paced_until = max(self._paced_until, now) + pace.seconds_each
            self._begin(compose(self.outbox.take(pace.most_singly, paired=self.destination.is_webhook)))

    def _begin(self, message: Message | None) -> None:
        attempt, destination = Future[None](), self.destination

        def send() -> None:
            try:
                attempt.set_result(destination.send(message))
            except Exception as error:
                attempt.set_exception(error)
            self._wake()

        # Not an executor's thread, for which the interpreter would wait at exit.
        threading.Thread(target=send, name=destination.part, daemon=True).start()
        self.attempt, self.sending, self._validated = attempt, message is not None, True

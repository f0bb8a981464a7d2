"""The thread that writes to the store. Until the daemon measures, its turns only open that and set the clock."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from delaycast.daemon.connection import Connection
from delaycast.errors import DelaycastError
from delaycast.runtime.clock import Clock
from delaycast.runtime.faults import Faults
from delaycast.runtime.schedule import Worker
from delaycast.store import journal

_START_TURN_SECONDS = 5.0


class Writer:
    def __init__(self, connection: Connection, clock: Clock, faults: Faults) -> None:
        self._connection, self._clock, self._faults = connection, clock, faults
        self._worker: Worker | None = None
        self._store: Callable[[], bool] | None = None
        self._turn_over, self._paused = threading.Event(), False

    def start(self) -> None:
        self._worker = Worker("the writer", self._turn, self._faults)
        self._take_a_turn()

    def begin_storing(self, store: Callable[[], bool]) -> None:
        """From now on each turn calls `store`, which says whether there is more to do."""
        self._store = store
        self._take_a_turn()

    def _take_a_turn(self) -> None:
        """A long job, such as a salvage, goes on while the daemon measures."""
        self._turn_over.clear()
        self.poke()
        self._turn_over.wait(_START_TURN_SECONDS)

    def poke(self) -> None:
        if self._worker:
            self._worker.poke()

    def _turn(self) -> None:
        if not self._store:
            # If the store cannot be used yet, storing will report that, and samples wait for it.
            with suppress(DelaycastError, OSError), self._connection.writing() as db:
                self._clock.resume(journal.last_stamp(db))
        elif not self._paused and self._store():
            self.poke()
        self._turn_over.set()

    def pause(self) -> None:
        """Begin no more work, since the daemon is about to stop."""
        self._paused = True

    def stop(self, seconds: float) -> bool:
        """False if it is still busy after so long."""
        if not self._worker:
            return True
        self._worker.stop()
        return self._worker.join(time.monotonic() + seconds)

"""The processes that read the store for /api/. Run as a module, this is one of them.

In threads, long answers would keep the prober from the GIL, and could not be stopped when they took too long.
"""

import gc
import math
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from werkzeug.exceptions import TooManyRequests

from delaycast.errors import DelaycastError
from delaycast.runtime.child import Child, serve
from delaycast.web.answer import Answer

WAITING = 30
"""So many requests may wait for each reader."""
_IDLE_SECONDS = 300.0


def _answer(folder: Path, config: bytes, path: str, query: str, compress: bool) -> Answer:
    from delaycast.web import api

    return api.answer(folder, config, path, query, compress)


class Reader:
    """It answers one request at a time, and has a process only while it is in use."""

    def __init__(self, patience: float) -> None:
        """A request may wait so many seconds for its turn, and then take as long again."""
        self._child, self._patience = Child(__name__, "the reader", patience), patience
        self._admitted, self._turn, self._used_at = threading.Semaphore(WAITING), threading.Lock(), -math.inf

    @contextmanager
    def _taking_turn(self, seconds: float) -> Iterator[bool]:
        """Yields whether the turn came within that time."""
        with ExitStack() as held:
            admitted = self._admitted.acquire(blocking=False) and held.callback(self._admitted.release)
            try:
                yield bool(admitted and self._turn.acquire(timeout=seconds) and held.callback(self._turn.release))
            except SystemExit:
                raise DelaycastError("the server is stopping") from None

    def answer(self, folder: Path, config: bytes, path: str, query: str, compress: bool) -> Answer:
        with self._taking_turn(self._patience) as taken:
            if not taken:
                raise TooManyRequests("too many requests are waiting; ask again")
            self._used_at = time.monotonic()
            return self._child.call(_answer, folder, config, path, query, compress)[0]

    def wake(self) -> None:
        """Have it ready for requests that are about to come."""
        with self._taking_turn(0) as taken:
            if taken:
                self._used_at = time.monotonic()
                self._child.start()

    def rest_if_idle(self) -> None:
        if self._child.pid and time.monotonic() - self._used_at > _IDLE_SECONDS:
            with self._taking_turn(0) as taken:
                if taken:
                    self._child.rest()

    def close(self) -> None:
        self._child.close()


if __name__ == "__main__":
    import delaycast.web.api  # noqa: F401
    from delaycast.runtime import heap
    from delaycast.store import tail

    tail.keep_in_memory()
    heap.reuse_large_blocks()
    # An answer makes many objects and little garbage.
    gc.freeze()
    gc.set_threshold(100_000)
    serve(niceness=10)

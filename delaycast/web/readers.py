"""The processes that read the store for /api/. Run as a module, this is one of them.

In threads, long answers would keep the prober from the GIL, and could not be stopped when they took too long.
"""

import gc
import math
import threading
import time
from pathlib import Path

from werkzeug.exceptions import TooManyRequests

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

    def answer(self, folder: Path, config: bytes, path: str, query: str, compress: bool) -> Answer:
        if self._admitted.acquire(blocking=False):
            try:
                if self._turn.acquire(timeout=self._patience):
                    try:
                        return self._child.call(_answer, folder, config, path, query, compress)[0]
                    finally:
                        self._used_at = time.monotonic()
                        self._turn.release()
            finally:
                self._admitted.release()
        raise TooManyRequests("too many requests are waiting; ask again")

    def wake(self) -> None:
        """Have it ready for requests that are about to come."""
        if self._turn.acquire(blocking=False):
            try:
                self._used_at = time.monotonic()
                self._child.start()
            finally:
                self._turn.release()

    def rest_if_idle(self) -> None:
        if self._child.pid and time.monotonic() - self._used_at > _IDLE_SECONDS and self._turn.acquire(blocking=False):
            try:
                self._child.rest()
            finally:
                self._turn.release()

    def close(self) -> None:
        self._child.close()


if __name__ == "__main__":
    import delaycast.web.api  # noqa: F401
    from delaycast.store import tail

    tail.keep_in_memory()
    # An answer makes many objects and little garbage.
    gc.freeze()
    gc.set_threshold(100_000)
    serve(niceness=5)

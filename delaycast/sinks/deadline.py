"""A limit on a whole request. urllib3's is on each read, so an answer that trickles in would never meet it."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from urllib3 import HTTPConnectionPool


class Deadline:
    """For a pool that one thread uses, and that therefore has one connection."""

    def __init__(self, pool: HTTPConnectionPool, seconds: float) -> None:
        self._seconds, self._passed = seconds, False
        self._socket: socket.socket | None = None
        base: Any = pool.ConnectionCls

        def connect(connection: Any) -> None:
            base.connect(connection)
            self._socket = connection.sock

        pool.ConnectionCls = type(base.__name__, (base,), {"connect": connect})

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Raises TimeoutError in place of whatever a request that was cut off made of that."""
        self._passed, timer = False, threading.Timer(self._seconds, self._cut_off)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            if self._passed:
                raise TimeoutError(0, f"no whole answer within {self._seconds:g} s") from None

    def _cut_off(self) -> None:
        self._passed = True
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

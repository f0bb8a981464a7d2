"""What is wrong with the daemon now. `status`, /healthz and /metrics all show this list."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from delaycast.errors import DelaycastError
from delaycast.runtime.log import log

_MESSAGES_LOGGED = 3


class Faults:
    """At most one for each part of the daemon. Any thread may use it."""

    def __init__(self) -> None:
        self._current: dict[str, tuple[str, float]] = {}
        self._logged: dict[str, set[str]] = {}
        self._lock = threading.Lock()

    def report(
        self,
        part: str,
        message: str,
        error: Exception | None = None,
        *,
        seconds: float = math.inf,
        quietly: bool = False,
    ) -> None:
        """It stands until it is cleared or, for a mishap that nothing will mend, for so many seconds."""
        message = message if message.startswith(part) else f"{part}: {message}"
        with self._lock:
            self._current[part] = message, time.monotonic() + seconds
            logged = self._logged.setdefault(part, set())
            # One outage can show in several ways, such as a time-out and then a refusal. A few are logged, once each.
            new = not quietly and message not in logged and len(logged) < _MESSAGES_LOGGED
            if new:
                logged.add(message)
        if new:
            log.error("%s", message, exc_info=error)

    def clear(self, part: str, *, quietly: bool = False) -> None:
        with self._lock:
            self._logged.pop(part, None)
            recovered = self._current.pop(part, None)
        if recovered and not quietly:
            log.info("%s: working again", part)

    def set(self, part: str, message: str) -> None:
        """Report the message or, if it is empty, clear the part's fault."""
        if message:
            self.report(part, message)
        else:
            self.clear(part)

    def current(self) -> tuple[str, ...]:
        return tuple(self.by_part().values())

    def by_part(self) -> dict[str, str]:
        with self._lock:
            for part in [part for part, (_, end) in self._current.items() if end < time.monotonic()]:
                del self._current[part], self._logged[part]
            return {part: message for part, (message, _) in self._current.items()}

    @contextmanager
    def guard(self, part: str, *, seconds: float = math.inf) -> Iterator[None]:
        """Make a failure a fault of this part, so that the others go on. It ends with a success, or in `seconds`."""
        try:
            yield
        except DelaycastError as error:
            self.report(part, str(error), seconds=seconds, quietly=error.expected)
        except OSError as error:
            self.report(part, str(error), seconds=seconds)
        except Exception as error:
            self.report(part, f"unexpected {type(error).__name__}", error, seconds=seconds)
        else:
            if seconds == math.inf:
                self.clear(part)

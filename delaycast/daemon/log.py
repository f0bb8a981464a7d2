"""The daemon's log, in which a lasting fault stands once."""

import logging
import math
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from delaycast.errors import DelaycastError
from delaycast.store.database import StoreError
from delaycast.text import printable

log = logging.getLogger("delaycast")
_LINES_A_MINUTE = 40
_PRIORITIES = {logging.INFO: 6, logging.WARNING: 4}


class _Lines(logging.Handler):
    """Looks up stderr for each line, because the live table swaps it."""

    def __init__(self) -> None:
        super().__init__()
        stream = os.fstat(2)
        self._journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"

    def emit(self, record: logging.LogRecord) -> None:
        if self._journal:
            prefix = f"<{_PRIORITIES.get(record.levelno, 3)}>"
        else:
            prefix = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(record.created))
            prefix += f".{int(record.msecs):03d}Z {record.levelname.lower()}: "
        try:
            sys.stderr.write("".join(f"{prefix}{printable(line)}\n" for line in self.format(record).split("\n")))
            sys.stderr.flush()
        except OSError:
            return  # a closed pipe or a full disk under the log must not stop the measuring


def start_logging() -> None:
    logging.basicConfig(level=logging.ERROR, handlers=[_Lines()], format="%(message)s", force=True)
    log.setLevel(logging.INFO)


class Ration:
    """An outage that touches thousands of hosts should not write thousands of lines."""

    def __init__(self, level: int, where_else: str) -> None:
        self._level, self._where_else = level, where_else
        self._left, self._renewed_at = 0, -math.inf

    def write(self, lines: Iterable[str]) -> None:
        if time.monotonic() - self._renewed_at > 60:
            self._left, self._renewed_at = _LINES_A_MINUTE + 1, time.monotonic()
        for line in islice(lines, self._left):
            self._left -= 1
            log.log(self._level, "%s", line if self._left else f"and more, too many to log; {self._where_else}")


class Faults:
    """What is wrong now, by the part that it is wrong with."""

    def __init__(self) -> None:
        self._current: dict[str, str] = {}
        self._logged: dict[str, set[str]] = {}
        self._lock = threading.Lock()
        self.store_damaged = False

    def report(self, part: str, message: str, error: Exception | None = None) -> None:
        message = message if message.startswith(part) else f"{part}: {message}"
        with self._lock:
            self._current[part] = message
            logged = self._logged.setdefault(part, set())
            # One outage can show several faces, such as a time-out and then a refusal. Each stands once, up to a few.
            new = message not in logged and len(logged) < 3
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

    def current(self) -> tuple[str, ...]:
        with self._lock:
            return tuple(self._current.values())

    @contextmanager
    def guard(self, part: str) -> Iterator[None]:
        """Turn a failure into a fault of this part, so that the other parts go on."""
        try:
            yield
        except DelaycastError as error:
            self.store_damaged |= isinstance(error, StoreError) and error.damaged
            self.report(part, str(error))
        except Exception as error:
            self.report(part, f"unexpected {type(error).__name__}", error)
        else:
            self.clear(part)

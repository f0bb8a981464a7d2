"""The daemon's log. A thread of its own writes it, so a paused terminal or a full pipe holds up nothing else."""

import logging
import math
import os
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from queue import SimpleQueue

from delaycast.text import printable

log = logging.getLogger("delaycast")
_LINES_A_MINUTE = 40
_MOST_WAITING = 10_000
_PRIORITIES = {logging.INFO: 6, logging.WARNING: 4}


class LogWriter(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        stream = os.fstat(2)
        self._journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
        self._waiting: SimpleQueue[str] = SimpleQueue()
        self._dropped = 0
        self._thread = threading.Thread(target=self._write, name="log", daemon=True)
        self._thread.start()
        logging.basicConfig(level=logging.ERROR, handlers=[self], format="%(message)s", force=True)
        log.setLevel(logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        if self._waiting.qsize() >= _MOST_WAITING:
            self._dropped += 1
            return
        if self._journal:
            prefix = f"<{_PRIORITIES.get(record.levelno, 3)}>"
        else:
            prefix = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(record.created))
            prefix += f".{int(record.msecs):03d}Z {record.levelname.lower()}: "
        lines = [f"{self._dropped:,} lines were dropped while the log was blocked"] * bool(self._dropped)
        self._dropped = 0
        self._waiting.put("".join(f"{prefix}{printable(line)}\n" for line in lines + self.format(record).split("\n")))

    def _write(self) -> None:
        while text := self._waiting.get():
            # stderr is looked up each time, because the live table swaps it. A closed pipe is no reason to stop.
            with suppress(OSError):
                sys.stderr.write(text)
                sys.stderr.flush()

    def finish(self, seconds: float) -> bool:
        """Write what is waiting. False if that takes longer than this."""
        self._waiting.put("")
        self._thread.join(seconds)
        return not self._thread.is_alive()


class RateLimitedLog:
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

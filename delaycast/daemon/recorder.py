"""The buffer between measuring and the store, which keeps a slow or full disk from holding up the prober."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from pathlib import Path

from delaycast.collect.clock import Clock
from delaycast.daemon.log import log
from delaycast.records import JOURNAL, SAMPLE, Records, joined
from delaycast.store import journal
from delaycast.store.database import Database
from delaycast.store.latest import Notes

MAX_BACKLOG_BYTES = 64_000_000
_ARRAY_OVERHEAD = 200
_ENTRY_RECORDS = 10_000
# The latest-state record is rewritten whole, so a large fleet's is written less often than its samples.
_LATEST_SERIES_A_SECOND = 6_000


class Recorder:
    def __init__(self, folder: Path, clock: Clock) -> None:
        self._db = Database(folder, write=True, patience=2.0)
        self._clock = clock
        self._lock = threading.Lock()
        self._backlog: deque[tuple[str, Records]] = deque()
        self._bytes = 0
        self._latest, self._latest_due = b"", 0.0
        self._notes: Notes | None = None
        self._overflowing = False
        self.end = journal.end(self._db)
        self.dropped = 0
        self.committed_at = time.monotonic()

    def add(self, topic: str, records: Records) -> None:
        with self._lock:
            self._backlog.append((topic, records))
            self._bytes += records.nbytes + _ARRAY_OVERHEAD
            while self._bytes > MAX_BACKLOG_BYTES:
                oldest = self._backlog.popleft()[1]
                self._bytes -= oldest.nbytes + _ARRAY_OVERHEAD
                self.dropped += len(oldest)
                if not self._overflowing:
                    log.error("the store is still not taking writes, so the oldest waiting samples are being dropped")
                self._overflowing = True

    def commit(self, latest: Callable[[], Records], notes: Notes, *, final: bool = False) -> None:
        """Store all that is waiting, in one transaction. If that fails, it goes on waiting."""
        started, standing = time.monotonic(), self._latest
        if final or started >= self._latest_due:
            records = latest()
            standing, self._latest_due = records.tobytes(), started + len(records) / _LATEST_SERIES_A_SECOND
        with self._lock:
            taken, size, self._backlog, self._bytes = self._backlog, self._bytes, deque(), 0
        try:
            if taken or standing != self._latest or notes != self._notes:
                with self._db.transaction(write=True):
                    end = journal.append(self._db, self._clock.now(), _entries(taken))
                    if standing != self._latest:
                        self._db.put("latest", standing)
                    if notes != self._notes:
                        self._db.put("notes", notes.encode())
                self.end, self._latest, self._notes = end, standing, notes
        except BaseException:
            with self._lock:
                taken.extend(self._backlog)
                self._backlog, self._bytes = taken, self._bytes + size
            raise
        self.committed_at, self._overflowing = started, False

    @property
    def waiting(self) -> int:
        """How many samples are not stored yet."""
        with self._lock:
            return sum(len(records) for _, records in self._backlog if records.dtype == SAMPLE)

    def close(self) -> None:
        self._db.close()


def _entries(backlog: deque[tuple[str, Records]]) -> list[tuple[str, Records]]:
    """As few entries as will do, none too long to deliver in one request."""
    parts = defaultdict(list)
    for topic, records in backlog:
        parts[topic].append(records)
    whole = {topic: joined(own, JOURNAL[topic]) for topic, own in parts.items()}
    return [
        (topic, records[start : start + _ENTRY_RECORDS])
        for topic, records in whole.items()
        for start in range(0, len(records), _ENTRY_RECORDS)
    ]

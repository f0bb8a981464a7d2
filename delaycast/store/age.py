"""The store's own clock, by which all that it holds grows old.

It counts the seconds for which daemons have run on the store, by the monotonic clock. The wall clock has no say, so
one that is years ahead deletes nothing, and one that was ahead keeps nothing from being deleted.
"""

import time

from delaycast.store.database import Database


def saved(db: Database) -> float:
    return float(db.get("age") or 0)


class AgeClock:
    def __init__(self, start: float) -> None:
        self._origin = time.monotonic() - start

    def now(self) -> float:
        return time.monotonic() - self._origin

    def save(self, db: Database) -> None:
        db.put("age", self.now())

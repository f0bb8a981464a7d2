"""Imported means over minutes, hours or days. They are kept apart from samples and roll-ups, and stay for good."""

import numpy as np
from numpy.typing import NDArray

from delaycast.periods import PERIOD, Period
from delaycast.records import SECOND
from delaycast.store.database import Database

_AT_ONCE = 10_000
_FIELDS = ", ".join(PERIOD.names or ())


def read(db: Database, series: int, since: int, until: int) -> NDArray[Period]:
    """Those that overlap the time from `since` up to `until`."""
    where = f"series = ? AND time < ? AND time + seconds * {SECOND} > ?"
    with db.transaction() as sql:
        return np.fromiter(sql.execute(f"SELECT {_FIELDS} FROM coarse WHERE {where}", (series, until, since)), PERIOD)


def add(db: Database, series: int, periods: NDArray[Period]) -> None:
    insert = f"INSERT OR IGNORE INTO coarse (series, {_FIELDS}) VALUES ({series}, ?, ?, ?, ?, ?)"
    with db.transaction(write=True) as sql:
        for start in range(0, len(periods), _AT_ONCE):
            sql.executemany(insert, periods[start : start + _AT_ONCE].tolist())

"""Imported means over minutes, hours or days. They are kept apart from samples and roll-ups, and stay for good."""

import numpy as np
from numpy.typing import NDArray

from delaycast.periods import PERIOD, Period
from delaycast.records import SECOND
from delaycast.store.database import Database

_FIELDS = ", ".join(PERIOD.names or ())


def read(db: Database, series: int, since: int, until: int) -> NDArray[Period]:
    """Those that overlap the time from `since` up to `until`."""
    where = f"series = ? AND time < ? AND time + seconds * {SECOND} > ?"
    return np.array(db.rows(f"SELECT {_FIELDS} FROM coarse WHERE {where}", series, until, since), PERIOD)


def add(db: Database, series: int, periods: NDArray[Period]) -> None:
    with db.transaction(write=True) as sql:
        sql.executemany(
            f"INSERT OR IGNORE INTO coarse (series, {_FIELDS}) VALUES ({series}, ?, ?, ?, ?, ?)", periods.tolist()
        )

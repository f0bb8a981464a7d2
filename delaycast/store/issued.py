"""The forecasts of hours that the daemon has issued. Each is kept until it has been scored, and no longer."""

# mypy: disable-error-code="misc"

from contextlib import suppress
from enum import IntEnum
from itertools import pairwise
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Ints, layout, run_starts
from delaycast.records import HOUR, SECOND, Ahead, Stamped
from delaycast.store import layouts
from delaycast.store.database import Database
from delaycast.units import unix_microseconds

DAY_HOURS, WEEK_HOURS = 24, 7 * 24
_JUST_NOW = f"abs(created - ?) < {10 * SECOND}"
"""A forecast that comes this soon after an import may have been made before it."""


class Part(IntEnum):
    """What a record is of. The numbers are stored."""

    HOUR_OF_DAY = 0
    HOUR_OF_WEEK = 1
    PEAK_OF_DAY = 2
    PEAK_OF_WEEK = 3


class Issued(Ahead):
    """The hour from `time` or, for a peak, the highest of the `span` hours from then.

    `horizon` runs from the start of the hour in which it was issued to the end of that span.
    """

    part: np.uint8
    span: np.uint16
    p95: np.float32
    """This and the rest are a host's: its replies' 95th percentile and its share of losses, forecast and measured."""
    loss: np.float32
    actual_p95: np.float32
    actual_loss: np.float32


class Capacity(Stamped):
    """What `delaycast capacity` said of a link at `time`. The three dates are Unix microseconds."""

    state: Annotated[np.uint8, 16]
    """Its name, padded with zeros."""
    p95: np.float32
    peak: np.float32
    threshold: np.float32
    growth: np.float32
    expected: np.float64
    earliest: np.float64
    latest: np.float64


ISSUED, CAPACITY = layout(Issued), layout(Capacity)


def ends(records: NDArray[Issued]) -> Ints:
    return np.asarray(records["time"] + np.maximum(records["span"].astype(np.int64), 1) * HOUR)


def issue_times(records: NDArray[Issued]) -> Ints:
    return np.asarray(ends(records) - records["horizon"].astype(np.int64) * SECOND)


def keep(db: Database, records: NDArray[Issued], age: float) -> None:
    """Those without an outcome, as a row for each series and hour of issue. Call it in a transaction.

    A row has a record for each hour that it covers, so its length tells when it is spent. That goes by the store's
    own clock, and only as a newer row comes, which is when its last hours have been scored.
    """
    records = records.compress(np.isnan(records["actual"]) & np.isnan(records["actual_loss"]))
    issued, name = issue_times(records), layouts.register(db, ISSUED)
    spent = f"stored + 3600 * max(length(data) / {ISSUED.itemsize}, {DAY_HOURS}) < ?"
    for start, stop in pairwise([*run_starts(issued + records["series"]).tolist(), len(records)]):
        series = int(records["series"][start])
        db.rows(f"DELETE FROM day_ahead WHERE series = ? AND {spent}", series, age)
        if not db.rows(f"SELECT 1 FROM imports WHERE series = ? AND {_JUST_NOW}", series, unix_microseconds()):
            row = series, int(issued[start]), records[start:stop].tobytes(), name, age
            db.rows("INSERT OR REPLACE INTO day_ahead VALUES (?, ?, ?, ?, ?)", *row)


def between(db: Database, series: int, since: int, until: int) -> list[tuple[int, NDArray[Issued]]]:
    """What was issued in each hour that began in that span, with that hour, oldest first. Damaged rows are skipped."""
    where, found = "series = ? AND issued BETWEEN ? AND ? ORDER BY issued", []
    for issued, name, data in db.rows(
        f"SELECT issued, layout, data FROM day_ahead WHERE {where}", series, since, until
    ):
        with suppress(ValueError, TypeError):
            found.append((issued, layouts.read(db, name, data, ISSUED)))
    return found


def last_imports(db: Database) -> dict[int, int]:
    """When each series last had an import, which calls for a new forecast. It counts once `keep` would take that."""
    query = f"SELECT series, max(created) FROM imports WHERE NOT {_JUST_NOW} GROUP BY series"
    return dict(db.rows(query, unix_microseconds()))

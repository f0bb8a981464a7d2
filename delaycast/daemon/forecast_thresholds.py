"""What the forecasts of hours and of growth that the daemon issues say of each series' threshold."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import run_starts
from delaycast.incidents.incident import Expected
from delaycast.records import HOUR
from delaycast.series import Series, Watch
from delaycast.store.history import LATEST
from delaycast.store.issued import Capacity, Issued, Part


def expected(
    topic: str, records: NDArray[Any], watches: Mapping[int, Watch], now: int
) -> Iterator[tuple[Series, Expected]]:
    return _of_capacity(records, watches, now) if topic == "capacity" else _of_hours(records, watches, now)


def _of_hours(records: NDArray[Issued], watches: Mapping[int, Watch], now: int) -> Iterator[tuple[Series, Expected]]:
    """The first hour that is over, with the day's highest forecast. The hour under way is left to what is measured."""
    coming = (records["part"] == Part.HOUR_OF_DAY) & (records["time"] > now // HOUR * HOUR)
    records = records.compress(coming & ~np.isnan(records["forecast"]))
    for start, stop in pairwise([*run_starts(records["series"]).tolist(), len(records)]):
        if watch := watches.get(int(records["series"][start])):
            forecasts = records["forecast"][start:stop]
            first = int(records["time"][start + np.argmax(forecasts > watch.threshold)])
            yield watch.series, Expected("day ahead", now, first, float(forecasts.max()), watch.threshold)


def _of_capacity(
    records: NDArray[Capacity], watches: Mapping[int, Watch], now: int
) -> Iterator[tuple[Series, Expected]]:
    for key, date, peak, threshold in records[["series", "expected", "peak", "threshold"]].tolist():
        if watch := watches.get(key):
            yield watch.series, Expected("capacity", now, LATEST if np.isnan(date) else int(date), peak, threshold)

"""Series from users' CSV files and ping logs."""

import csv

import numpy as np

from delaycast import text
from delaycast.errors import DelaycastError
from delaycast.readers.series import Options, Series
from delaycast.records import SECOND

__all__ = ["MAX_BYTES", "Options", "Series", "check_size", "read"]

MAX_BYTES = 500_000_000


def read(data: bytes, source: str, options: Options) -> Series:
    """The series in a file's bytes. `source` names the file in messages."""
    rows = list(csv.reader(text.decode(data, source).splitlines()))[1:]
    try:
        times = np.array([round(float(row[0]) * SECOND) for row in rows], np.int64)
        values = np.array([float(row[1] or "nan") for row in rows])
    except (ValueError, IndexError) as error:
        raise DelaycastError(f"{source}: expected rows of Unix seconds and a value ({error})") from error
    kind = options.kind or "delay"
    interval = float(np.median(np.diff(times))) / SECOND
    return Series(times, values, kind, interval, True, kind == "delay", options.direction, "CSV")


def check_size(size: int, source: str) -> None:
    if size > MAX_BYTES:
        raise DelaycastError(f"{source} is larger than the limit of 500 MB; cut it down or split it")

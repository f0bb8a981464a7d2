"""What the user says about a file, and what comes out of it."""

from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from delaycast.series import METRICS, Kind, Metric

Direction: TypeAlias = Literal["in", "out"]
Times: TypeAlias = NDArray[np.int64]
Values: TypeAlias = NDArray[np.float64]


@dataclass(frozen=True)
class ReadOptions:
    """Each field but `end` is the command-line flag of that name; None leaves the matter to the file."""

    kind: Kind | None = None
    interval: float | None = None
    column: str | None = None
    host: str | None = None
    one_series: bool = False
    direction: Direction | None = None
    unit: str | None = None
    counter: bool | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal["point", "comma"] | None = None
    timezone: tzinfo | None = None
    end: int = 0
    """When the file was last written, in Unix microseconds. It dates whatever the file leaves undated."""


@dataclass(frozen=True)
class Recording:
    times: Times
    """Unix microseconds, ascending."""
    values: Values
    """ms or bit/s. NaN is a loss for delay and unknown for traffic."""
    kind: Kind
    interval: float
    """The usual number of seconds between samples."""
    stamped: bool
    """False when the times were made up; they then end at `ReadOptions.end`."""
    unit_known: bool
    direction: Direction | None
    format: str
    name: str | None = None
    """The host or column that was read, where the file names it."""
    notes: list[str] = field(default_factory=list)
    """What was assumed or left out, in plain sentences."""

    @property
    def metric(self) -> Metric:
        return METRICS[self.kind]

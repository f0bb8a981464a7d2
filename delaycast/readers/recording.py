"""What the user says about a file, and what comes out of it."""

from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from delaycast import periods
from delaycast.arrays import Floats
from delaycast.periods import PERIOD, SHOWS_HOURS, Period
from delaycast.records import HOUR
from delaycast.series import METRICS, Kind, Metric

Direction: TypeAlias = Literal["in", "out"]
Times: TypeAlias = NDArray[np.int64]
Values: TypeAlias = NDArray[np.float64]

LONGEST_SAMPLE, _LONGEST_POLL = 375.0, 3700.0
"""Five minutes and an hour, with room for late polls."""


@dataclass(frozen=True)
class ReadOptions:
    """Each field before `end` is the command-line flag of that name; None leaves the matter to the file."""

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
    likely_kind: Kind = "delay"
    """What the values are taken for if nothing says."""


class PartialLoss(NamedTuple):
    """The share of each row's probes that were lost, and how many probes a row has."""

    shares: Floats
    size: int


class Rounds(NamedTuple):
    """The rounds of probes whose medians a recording's values are, one for each value."""

    size: int
    lost: Floats
    """It has fractions where the tool shared a round between two rows."""
    replies: Values
    """`[round, reply]`: those that are known, in ms and in no order, padded with NaN."""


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
    unit_assumed: bool = False
    """Whether neither the file nor --unit gave the unit, so that delays were taken for ms."""
    averaged: bool = False
    """Whether each value is known to be a mean over the `interval` that begins at its time."""
    archives: NDArray[Period] = field(default_factory=lambda: np.zeros(0, PERIOD))
    """Coarser history that the source holds beside `values`. Periods of different lengths may overlap."""
    rounds: Rounds | None = None
    reverse: "Recording | None" = None
    """The other direction, where the source has both and --direction chose neither."""

    @property
    def metric(self) -> Metric:
        return METRICS[self.kind]

    @property
    def sparse(self) -> bool:
        """Whether the values are more than five minutes apart."""
        return self.interval > LONGEST_SAMPLE

    @property
    def coarse(self) -> bool:
        """Whether the values must not pass for samples. A rate is always a mean, so for traffic its length counts."""
        if not self.metric.counts_losses:
            return self.sparse and (self.averaged or self.interval > _LONGEST_POLL)
        return self.averaged

    def coarse_history(self) -> NDArray[Period]:
        """All that it holds which is no sample."""
        count = len(self.times) * self.coarse
        own = periods.of_means(self.times[:count], self.interval, self.values[:count])
        return periods.known(periods.distinct(self.archives, own))

    def with_archives(self) -> tuple[Times, Values]:
        """The times and values, with one more for each hour that only the archives show. It is for hourly forecasts."""
        hours = periods.consolidate(self.archives[self.archives["seconds"] <= SHOWS_HOURS], HOUR)[0]
        own = self.times[self.metric.counts_losses | ~np.isnan(self.values)]
        hours = hours[~np.isin(hours["time"], own // HOUR * HOUR) & ~np.isnan(hours["value"])]
        times = np.append(hours["time"], self.times)
        order = np.argsort(times, kind="stable")
        return times[order], np.append(hours["value"], self.values)[order]

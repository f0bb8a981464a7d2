"""Hourly history as a table with a row for each day, and the statistics that skip its gaps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from delaycast.arrays import Bools, Floats, Ints

WEEK = 7 * 24
DAYS = 56
HISTORY = DAYS * 24
"""The most hours of history that a forecast uses."""

HOURS = np.arange(24)
LARGEST = float(np.finfo(np.float32).max)
TINY = 1e-5
"""A difference of logs that counts as none."""

_OFFSET = 0.1
"""The share of the mean that is added before logs are taken, so that a zero is an ordinary value."""
_HEADROOM = 4
_THURSDAY, _SATURDAY = 3, 5


@dataclass(frozen=True)
class Table:
    """`logs[series, DAYS, 24]`, with NaN where an hour is unknown. Each series has at least one known hour.

    Every row starts at the local hour at which the forecast starts, so each is a rehearsal of the forecast's first
    day, and a column is both a time of day and a lead. `origin` is that start, in local hours since 1970.
    """

    logs: Floats
    unit: Floats
    origin: int

    @classmethod
    def of(cls, values: Floats, origin: int) -> "Table":
        """From `values[series, HISTORY]`. Freak values are cut down, so that one counter glitch sets no scale.

        The cap lies well above the highest value that recurs once a fortnight, which spares a weekly job.
        """
        busy = np.sort(np.nan_to_num(values))[:, ::-1]
        rank = np.minimum(1 + (~np.isnan(values)).sum(axis=1) // (2 * WEEK), (busy > 0).sum(axis=1) - 1)
        values = np.minimum(values, _HEADROOM * busy[np.arange(len(busy)), rank][:, None])
        unit = mean(values)
        return cls(_logs(values, unit).reshape(-1, DAYS, 24), unit, origin)

    def logs_of(self, values: Floats) -> Floats:
        """`values[series, hours]` on the table's scale."""
        return _logs(values, self.unit)

    def values(self, logs: Floats) -> Floats:
        """`logs[series, ...]` in the metric's unit."""
        shares = np.exp(np.minimum(logs, 50), dtype=float) * (1 + _OFFSET) - _OFFSET
        return np.asarray((shares.T * self.unit).T.clip(0, LARGEST))

    @property
    def flat(self) -> Floats:
        return self.logs.reshape(len(self.logs), -1)

    @cached_property
    def known(self) -> Bools:
        return ~np.isnan(self.logs)

    @cached_property
    def weekdays(self) -> Ints:
        """`[DAYS + 7, 24]`: of the table's hours and the following week's. Monday is 0."""
        return ((self.origin + np.arange(-HISTORY, WEEK)).reshape(-1, 24) // 24 + _THURSDAY) % 7

    @property
    def weekend(self) -> Bools:
        return self.weekdays >= _SATURDAY

    @cached_property
    def _known_first(self) -> Ints:
        return np.argsort(np.isnan(self.flat), kind="stable") + HISTORY * np.arange(len(self.logs))[:, None]

    def latest(self, count: int, rows: Ints) -> Ints:
        """`[series, rows, count]`: for `pick`, the last known hours before each of those rows, newest first."""
        before = self.known.sum(axis=2).cumsum(axis=1)[:, rows - 1]
        ranks = before[..., None] - 1 - np.arange(count)
        places = self._known_first.take(ranks + HISTORY * np.arange(len(ranks))[:, None, None], mode="clip")
        return np.where(ranks < 0, -1, places)


def _logs(values: Floats, unit: Floats) -> Floats:
    return np.log((values / np.where(unit > 0, unit, 1)[:, None] + _OFFSET) / (1 + _OFFSET)).astype(np.float32)


def pick(cells: Floats, places: Ints) -> Floats:
    """Those of `cells[series, DAYS, 24]` at the places that `Table.latest` gave; NaN where history ran out."""
    return np.append(cells, np.float32("nan")).take(places)


def quantiles(values: Floats, *shares: float) -> list[Floats]:
    """Along the last axis, skipping NaN. It is many times quicker than `np.nanquantile`."""
    ordered = np.sort(values)
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=-1) - 1, 0)
    starts = np.arange(0, ordered.size, ordered.shape[-1]).reshape(last.shape)
    found = []
    for share in shares:
        below = (last * share).astype(int)
        low, high = ordered.take(starts + below), ordered.take(starts + np.minimum(below + 1, last))
        found.append(low + (high - low) * (last * share - below).astype(values.dtype))
    return found


def median(values: Floats) -> Floats:
    return quantiles(values, 0.5)[0]


def mean(values: Floats) -> Floats:
    """Along the last axis, skipping NaN."""
    known = ~np.isnan(values)
    return ratio(np.where(known, values, 0).sum(axis=-1), known.sum(axis=-1, dtype=values.dtype))


def ratio(total: Floats, weight: Floats) -> Floats:
    """NaN where there is no weight."""
    return np.asarray(total / np.where(weight > 0, weight, np.nan))


def filled(values: Floats, fallback: Floats | float = 0) -> Floats:
    return np.where(np.isnan(values), fallback, values)


def nearby_hours(span: float) -> Floats:
    """`[24, 24]`: multiplying a table by it averages each hour with those within about `span` of it."""
    weights = np.exp(-np.abs(HOURS[:, None] - HOURS) / span)
    return np.asarray(weights / weights.sum(axis=0), np.float32)


def ordinary_days(cells: Floats, weekend: Bools, ignored: int) -> Floats:
    """Like `cells[series, DAYS, 24]`: what the hour and the type of day add to the level of the week around them.

    The last `ignored` days have no say, so that what is new in them stands out against it.
    """
    cells, earlier = cells[:, :-ignored], weekend[:-ignored]
    levels = np.pad(median(cells), ((0, 0), (3, 3)), constant_values=np.nan)
    shapes = cells - median(np.lib.stride_tricks.sliding_window_view(levels, 7, axis=1))[..., None]
    off, working = (median(np.where(kind, shapes, np.nan).mT)[:, None] for kind in (earlier, ~earlier))
    return np.where(weekend, off, working)

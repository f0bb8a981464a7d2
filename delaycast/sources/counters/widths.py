"""Choosing between a port's 64-bit and 32-bit counters. Some agents list the former and never update them."""

import math
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from delaycast.sources.counters import mib
from delaycast.sources.counters.rates import Count, Counters, Meter

_WRAP = 1 << 32
_SLACK_OCTETS = 3000
"""The two counters are not read at quite the same moment."""
_POLLS_TO_FALL_BACK = 3


class Row(NamedTuple):
    """One port's counters, by column."""

    seconds: float
    values: dict[str, int]
    octets: dict[str, int]
    """The byte counters that may be in use."""
    failing: bool = False
    """The agent answered with an error for its 64-bit counters."""

    def has(self, bits: int) -> bool:
        inward, outward = mib.OCTETS[bits]
        return inward in self.values and outward in self.values


class _Direction:
    def __init__(self, wide: str, narrow: str) -> None:
        self._wide, self._narrow = wide, narrow
        self.stuck = self.proven = self._agreed = False

    def choose(self, old: Row | None, new: Row, wide_bps: float, narrow_bps: float) -> float:
        if not new.has(32) or not old or not old.has(32) or not old.has(64):
            self.stuck |= new.values[self._wide] == 0 < new.values.get(self._narrow, 0) - _SLACK_OCTETS
            return narrow_bps if self.stuck else wide_bps
        wide = new.values[self._wide] - old.values[self._wide]
        narrow = (new.values[self._narrow] - old.values[self._narrow]) % _WRAP
        if not wide and not narrow:
            return wide_bps
        if not wide:
            # The poll was timed by counters that have just stopped, so this one rate cannot be trusted.
            was_proven, self.stuck, self.proven = self.proven, True, False
            return math.nan if was_proven else narrow_bps
        lag = (narrow - wide + _WRAP // 2) % _WRAP - _WRAP // 2
        agreed, self._agreed = self._agreed, abs(lag) <= 0.05 * wide + _SLACK_OCTETS
        if self.stuck and not self._agreed:
            # It is catching up, unless it was the 32-bit counter that misled.
            self.stuck = bool(narrow)
            return narrow_bps if narrow else math.nan
        self.stuck, self.proven = False, True
        stopped_midway = agreed and not self._agreed and narrow > wide > 0
        return math.nan if stopped_midway else wide_bps


class Widths:
    """One port's rates, each direction from the widest counter that works."""

    def __init__(self) -> None:
        self._meters = {64: Meter(), 32: Meter()}
        self._directions = [_Direction(*columns) for columns in zip(mib.OCTETS[64], mib.OCTETS[32], strict=True)]
        self._last: Row | None = None
        self._failures = 0
        self._discontinuity: int | None = None

    @property
    def stuck(self) -> bool:
        return any(direction.stuck for direction in self._directions)

    @property
    def proven(self) -> bool:
        """Whether its 64-bit counters are known to move."""
        return any(direction.proven for direction in self._directions) and not self.stuck and not self._failures

    @property
    def fallen_back(self) -> bool:
        return self._failures >= _POLLS_TO_FALL_BACK

    def advance(self, row: Row, identity: Hashable, speed: float, circuit: float) -> tuple[float, float]:
        """In and out, since the last call. `circuit` is the speed that the config gives it, or NaN."""
        self._discontinuity = row.values.get(mib.DISCONTINUITY, self._discontinuity)
        self._failures = self._failures + 1 if row.failing else 0
        # A shaper lets bursts through, so the config can only raise the bound on what a port carries.
        speeds = {64: max(speed, circuit), 32: max(speed, circuit) if speed > 0 else circuit}
        rates = {}
        for bits, meter in self._meters.items():
            readings = (
                {"": _counters(row, bits, (identity, self._discontinuity), speeds[bits])} if row.has(bits) else {}
            )
            rates[bits] = next((rate[1:3] for rate in meter.update(readings)), (math.nan, math.nan))
        last, self._last = self._last, row
        if not row.has(64):
            return rates[32] if self.fallen_back or not row.failing else (math.nan, math.nan)
        inward, outward = (
            direction.choose(last, row, wide, narrow)
            for direction, wide, narrow in zip(self._directions, rates[64], rates[32], strict=True)
        )
        return inward, outward


def _counters(row: Row, bits: int, identity: Hashable, speed: float) -> Counters:
    values: Mapping[str, int] = row.values
    inward, outward = (
        Count(values[octets], values[unicast] + values.get(other, 0) if bits == 32 and unicast in values else None)
        for octets, (unicast, other) in zip(mib.OCTETS[bits], mib.PACKETS, strict=True)
    )
    return Counters(row.seconds, identity, inward, outward, speed, bits, max(values.get(mib.MTU, 0), 1500))

"""Traffic on a device's interfaces, from IF-MIB (RFC 2863)."""

import math
import time
from typing import NamedTuple

from delaycast.config import Snmp
from delaycast.sources.counters.agent import Agent
from delaycast.sources.counters.patterns import matches
from delaycast.sources.counters.rates import Count, Counters, Meter, PollError, Rate, uptime
from delaycast.text import printable

_SYS_UP_TIME, _IF_NUMBER = "1.3.6.1.2.1.1.3.0", "1.3.6.1.2.1.2.1.0"
_IF, _IF_X = "1.3.6.1.2.1.2.2.1", "1.3.6.1.2.1.31.1.1.1"
_DESCR, _MTU, _SPEED = f"{_IF}.2", f"{_IF}.4", f"{_IF}.5"
_NAME, _HIGH_SPEED, _DISCONTINUITY = f"{_IF_X}.1", f"{_IF_X}.15", f"{_IF_X}.19"
_OCTETS = {64: (f"{_IF_X}.6", f"{_IF_X}.10"), 32: (f"{_IF}.10", f"{_IF}.16")}
_PACKETS = ((f"{_IF}.11", f"{_IF}.12"), (f"{_IF}.17", f"{_IF}.18"))
"""Unicast and other packets, in and out."""

_CACHE_SECONDS = 3.0
"""How often net-snmp refreshes its counters."""
_PATIENCE = _CACHE_SECONDS + 0.3
_LOOKS_A_SPAN = 150
"""A refresh is timed to within this fraction of the time between polls."""
_WITNESSES = 12
_NAMES_SHOWN = 30


class _Row(NamedTuple):
    number: int
    discontinuity: int | None


class SnmpCounters:
    """One device. `poll` blocks, and only one thread may call it at a time.

    Agents serve counters from a cache, and net-snmp's is up to 3 s old: over a minute that is an error of 5%, and
    over ten seconds 30%. So a poll watches the busiest counters, its witnesses, until they move, and reads then.
    """

    def __init__(self, device: Snmp) -> None:
        self._device = device
        self._agent = Agent(device)
        self._meter = Meter()
        self._failures = 0
        self._booted: tuple[int, float] | None = None
        self._arrivals: dict[tuple[int, str], float] = {}
        self._totals: dict[tuple[str, str], int] = {}
        self._witnesses: list[tuple[str, str]] = []

    def poll(self) -> list[Rate]:
        """Mean rates since the last poll."""
        device = self._device
        try:
            self._agent.begin(max(device.interval, 2 * _PATIENCE + 5 * device.timeout))
            readings = self._read_fresh()
            restarted = self._restarted()
        except PollError:
            self._failures += 1
            raise
        finally:
            self._agent.end()
        # The mean over a long outage is not the rate of the interval that ends it.
        if restarted or self._failures > 1:
            self._meter = Meter()
        self._failures = 0
        return self._meter.update(readings)

    def _read_fresh(self) -> dict[str, Counters]:
        watched = self._witnesses
        stillness = self._await_refresh()
        readings = self._read()
        moved = self._choose_witnesses(readings)
        if stillness is not None and not moved.issubset(watched):
            stillness = self._await_refresh()
            readings = self._read()
            self._choose_witnesses(readings)
        # Counters that stood still held these values when the wait began. What came since may not be in them yet.
        return {name: one._replace(seconds=one.seconds - (stillness or 0)) for name, one in readings.items()}

    def _await_refresh(self) -> float | None:
        """For how long the witnesses stood still; None as soon as they move, or if a cache is too short to matter."""
        step = max(self._device.interval, _CACHE_SECONDS) / _LOOKS_A_SPAN
        if step >= _CACHE_SECONDS:
            return None
        oids = [oid for pair in self._witnesses for oid in pair]
        if not oids:
            return 0.0
        first = self._agent.numbers(oids)
        start = uptime()
        while (waited := uptime() - start) < _PATIENCE:
            time.sleep(min(step, _PATIENCE - waited))
            if self._agent.numbers(oids) != first:
                return None
        return waited

    def _choose_witnesses(self, readings: dict[str, Counters]) -> set[tuple[str, str]]:
        """Returns those of them that are new or have moved since the last reading."""
        totals = {}
        for reading in readings.values():
            assert isinstance(reading.identity, _Row)
            inward, outward = (f"{column}.{reading.identity.number}" for column in _OCTETS[reading.bits])
            totals[inward, outward] = reading.inward.octets + reading.outward.octets
        change = {oids: abs(total - self._totals.get(oids, -1)) for oids, total in totals.items()}
        self._totals = totals
        self._witnesses = sorted(change, key=change.__getitem__, reverse=True)[:_WITNESSES]
        return {oids for oids in self._witnesses if change[oids]}

    def _restarted(self) -> bool:
        """An agent's restart counts too: it cannot be told from a reboot after which the counters caught up."""
        before, self._booted = self._booted, self._agent.stamped([_SYS_UP_TIME]).get(_SYS_UP_TIME)
        if before is None or self._booted is None:
            return False
        return restarted(before[0], self._booted[0], self._booted[1] - before[1])

    def _names(self) -> dict[int, str]:
        names = _decoded(self._agent.texts(_NAME))
        if not names or len(names) < self._agent.numbers([_IF_NUMBER]).get(_IF_NUMBER, math.inf):
            names = _decoded(self._agent.texts(_DESCR)) | names
        return names

    def _choose_rows(self) -> dict[str, int]:
        """A recreated interface's old row lingers under the same name, so the row that came last wins."""
        names, now = self._names(), uptime()
        self._arrivals = {row: self._arrivals.get(row, now) for row in names.items()}
        by_arrival = sorted(self._arrivals, key=lambda row: (self._arrivals[row], row[0]))
        rows = {name: number for number, name in by_arrival if matches(name, self._device.interfaces)}
        if not names:
            raise self._agent.error("it lists no interfaces; let this login read IF-MIB")
        if not rows:
            offered = sorted(set(names.values()))
            listing = ", ".join(offered[:_NAMES_SHOWN]) + (" and more" if offered[_NAMES_SHOWN:] else "")
            raise self._agent.error(f"no interface matches {', '.join(self._device.interfaces)}; it has {listing}")
        return rows

    def _read(self) -> dict[str, Counters]:
        rows = self._choose_rows()
        values = self._fetch((*_OCTETS[64], _DISCONTINUITY, _SPEED, _HIGH_SPEED), list(rows.values()))
        narrow = [number for number, row in values.items() if not all(column in row for column in _OCTETS[64])]
        for number, row in self._fetch((*_OCTETS[32], *_PACKETS[0], *_PACKETS[1], _MTU), narrow).items():
            values[number] |= row
        readings = {name: reading for name, number in rows.items() if (reading := _reading(number, values[number]))}
        if not readings:
            raise self._agent.error("the chosen interfaces have no byte counters; let this login read all of IF-MIB")
        return readings

    def _fetch(self, columns: tuple[str, ...], numbers: list[int]) -> dict[int, dict[str, tuple[int, float]]]:
        found = self._agent.stamped([f"{column}.{number}" for number in numbers for column in columns])
        return {
            number: {column: found[oid] for column in columns if (oid := f"{column}.{number}") in found}
            for number in numbers
        }


def restarted(old_ticks: int, new_ticks: int, seconds: float) -> bool:
    """Whether two values of sysUpTime, read `seconds` apart, have a restart between them. It wraps at 497 days."""
    counted = (new_ticks - old_ticks) % (1 << 32) / 100
    if math.isclose(counted, seconds, rel_tol=0.05, abs_tol=1):
        return False
    # Some agents' clocks are coarse, drift or stay at zero, so a mismatch alone proves nothing.
    return new_ticks < old_ticks or 0 < new_ticks / 100 < seconds * 1.05 + 1


def _decoded(texts: dict[int, bytes]) -> dict[int, str]:
    names = {number: text.decode(errors="replace").strip("\0 \t\r\n") for number, text in texts.items()}
    return {number: printable(name) for number, name in names.items() if name}


def _reading(number: int, stamped: dict[str, tuple[int, float]]) -> Counters | None:
    row = {column: value for column, (value, _) in stamped.items()}
    for bits, columns in _OCTETS.items():
        if all(column in row for column in columns):
            inward, outward = (
                Count(row[octets], row[unicast] + row.get(other, 0) if unicast in row else None)
                for octets, (unicast, other) in zip(columns, _PACKETS, strict=True)
            )
            identity = _Row(number, row.get(_DISCONTINUITY))
            speed = link_speed(row.get(_SPEED, 0), row.get(_HIGH_SPEED, 0))
            return Counters(stamped[columns[0]][1], identity, inward, outward, speed, bits, max(row.get(_MTU, 0), 1500))
    return None


def link_speed(bits: int, megabits: int) -> float:
    """ifSpeed is exact for slow links but stops at 4.29 Gbit/s; ifHighSpeed is in whole Mbit/s.

    >>> link_speed(1_544_000, 2), link_speed(2**32 - 1, 10_000), link_speed(2**32 - 1, 0), link_speed(0, 0)
    (1544000.0, 10000000000.0, nan, nan)
    """
    if 0 < bits < (1 << 32) - 1 and megabits < 1000:
        return float(bits)
    return megabits * 1e6 if megabits > 0 else math.nan

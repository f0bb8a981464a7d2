"""Byte counters to bit rates: the right rate or a gap, never a spike."""

import math
import time
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from delaycast.errors import DelaycastError
from delaycast.units import FASTEST_BPS

_UNSTATED_BPS = 1e10
"""What a link of unknown speed is taken to be capable of, when counting possible wraps."""
_OVER_SPEED = 1.25
"""Room for a counter that is a little older than its stamp."""
_WRAP_SURGE = 4.0
_HEADERS = 64
_OFFLOADED_FRAME = 65536 + _HEADERS


class PollError(DelaycastError):
    """Counters could not be read. The text is the same each time for the same fault, and holds no secret."""


class Rate(NamedTuple):
    """NaN where unknown."""

    interface: str
    in_bps: float
    out_bps: float
    speed_bps: float
    held: bool = False
    """The counters have stood still, and it is too early to say whether the link is idle or they are stale."""
    port: dict[str, Any] | None = None
    """What to store with its series, to know the interface by in a later run."""


class Count(NamedTuple):
    """One direction's counters. Packets help only to tell what a 32-bit counter did."""

    octets: int
    packets: int | None = None


class Counters(NamedTuple):
    """One interface at one moment. Two readings can be compared only if their `identity` and `bits` are the same."""

    seconds: float
    identity: Hashable
    inward: Count
    outward: Count
    speed_bps: float = math.nan
    bits: int = 64
    mtu: int = 1500


def uptime() -> float:
    """Seconds on a clock that never steps and, unlike the monotonic one, runs on while the machine sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Meter:
    """Turns each poll's readings into the mean rates since the poll before."""

    def __init__(self) -> None:
        self._interfaces: dict[str, _Interface] = {}

    def update(self, readings: Mapping[str, Counters]) -> list[Rate]:
        """An interface that is left out is forgotten.

        >>> meter = Meter()
        >>> meter.update({"eth0": Counters(0, 1, Count(0), Count(0))})[0].in_bps
        nan
        >>> meter.update({"eth0": Counters(10, 1, Count(1000), Count(50), 1e9)})[0][:4]
        ('eth0', 800.0, 40.0, 1000000000.0)
        """
        known, self._interfaces = self._interfaces, {}
        rates = []
        for name, reading in readings.items():
            interface = known.get(name)
            if interface and interface.continues(reading):
                in_bps, out_bps = interface.advance(reading)
            else:
                interface, in_bps, out_bps = _Interface(reading), math.nan, math.nan
            self._interfaces[name] = interface
            rates.append(Rate(name, in_bps, out_bps, reading.speed_bps))
        return rates


class _Interface:
    def __init__(self, reading: Counters) -> None:
        self._last = reading
        self._inward, self._outward = _Direction(), _Direction()

    def continues(self, reading: Counters) -> bool:
        last = self._last
        return (reading.identity, reading.bits) == (last.identity, last.bits) and reading.seconds > last.seconds

    def advance(self, reading: Counters) -> tuple[float, float]:
        last, self._last = self._last, reading
        span = reading.seconds - last.seconds
        # A link that renegotiated ran at either speed for part of the span.
        if last.speed_bps > reading.speed_bps:
            reading = reading._replace(speed_bps=last.speed_bps)
        in_bps = self._inward.advance(last.inward, reading.inward, span, reading)
        out_bps = self._outward.advance(last.outward, reading.outward, span, reading)
        # A reset clears both counters, though one may already have passed its old value.
        return (math.nan, math.nan) if in_bps is None or out_bps is None else (in_bps, out_bps)


class _Direction:
    def __init__(self) -> None:
        self._last_bps = math.nan
        self._fell_from: int | None = None
        self._outruns_speed = False

    def advance(self, old: Count, new: Count, span: float, link: Counters) -> float | None:
        """The rate; NaN where it cannot be told; None after a reset."""
        octets = (new.octets - old.octets) % (1 << link.bits)
        bps = octets * 8 / span
        last_bps, fell_from = self._last_bps, self._fell_from
        self._last_bps, self._fell_from = bps, None
        most = _most_octets(old, new, octets, link.mtu)
        limit = link.speed_bps * _OVER_SPEED

        wrapped = new.octets < old.octets
        # A 32-bit reset looks like a wrap, so a wrap needs the packets or the previous rate to vouch for it.
        vouched = bps <= FASTEST_BPS if link.bits == 64 else most is not None or bps <= _WRAP_SURGE * last_bps
        if (wrapped and not vouched) or (new.packets or 0) < (old.packets or 0):
            self._fell_from = old.octets
            self._last_bps = bps if link.bits == 32 else math.nan
            return None
        # Some agents answer zero once and then carry on from the true count.
        if bps > FASTEST_BPS or (fell_from is not None and new.octets >= fell_from > old.octets):
            self._last_bps = math.nan
            return math.nan

        # Tunnels, loopbacks and virtual links state speeds that they exceed. A jump does not happen twice running.
        self._outruns_speed |= bps > limit and last_bps > limit and fell_from is None
        if bps > limit and not self._outruns_speed:
            return math.nan

        if link.bits == 32:
            one_more_wrap = octets + (1 << 32)
            fastest = link.speed_bps if link.speed_bps > 0 and not self._outruns_speed else _UNSTATED_BPS
            if one_more_wrap <= fastest * span / 8 and (most is None or one_more_wrap <= most):
                return math.nan
        return bps


def _most_octets(old: Count, new: Count, octets: int, mtu: int) -> int | None:
    """The most that the counted packets can have carried; None if they are uncounted or too few for `octets`."""
    if old.packets is None or new.packets is None:
        return None
    bounds = ((new.packets - old.packets) * frame for frame in (mtu + _HEADERS, _OFFLOADED_FRAME))
    return next((most for most in bounds if octets <= most), None)

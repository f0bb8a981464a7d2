"""The objects that are read, from IF-MIB (RFC 2863), and what real agents mean by them."""

import math

from delaycast.units import FASTEST_BPS

SYS_UP_TIME, IF_NUMBER = "1.3.6.1.2.1.1.3.0", "1.3.6.1.2.1.2.1.0"
CACHE_SECONDS = "1.3.6.1.4.1.8072.1.5.3.1.2.1.3.6.1.2.1.2.2"
"""net-snmp's nsCacheTimeout for ifTable: how often it refreshes its counters."""
_IF, _IF_X = "1.3.6.1.2.1.2.2.1", "1.3.6.1.2.1.31.1.1.1"
DESCR, TYPE, MTU, SPEED, PHYS_ADDRESS, OPER_STATUS = (f"{_IF}.{column}" for column in (2, 3, 4, 5, 6, 8))
NAME, HIGH_SPEED, ALIAS, DISCONTINUITY = (f"{_IF_X}.{column}" for column in (1, 15, 18, 19))
OCTETS = {64: (f"{_IF_X}.6", f"{_IF_X}.10"), 32: (f"{_IF}.10", f"{_IF}.16")}
"""In and out, by the counters' width."""
PACKETS = ((f"{_IF}.11", f"{_IF}.12"), (f"{_IF}.17", f"{_IF}.18"))
"""Unicast and other packets, in and out."""
UP = 1
_SATURATED = (1 << 32) - 2
"""ifSpeed stops here, or at one more."""


def in_wrong_unit(bits: int, megabits: int) -> bool:
    """Whether ifHighSpeed, which should be in Mbit/s, is in bit/s or kbit/s."""
    return megabits * 1e6 >= FASTEST_BPS or (bits >= 1e6 and bits in (megabits, megabits * 1000))


def link_speed(bits: int, megabits: int) -> float:
    """ifSpeed is exact for slow links but stops at 4.29 Gbit/s; ifHighSpeed is in whole Mbit/s.

    >>> link_speed(1_544_000, 2), link_speed(2**32 - 1, 10_000), link_speed(2**32 - 1, 0), link_speed(0, 0)
    (1544000.0, 10000000000.0, nan, nan)
    >>> link_speed(10**8, 10**8), link_speed(10**8, 10**5), link_speed(2**32 - 1, 10**7), link_speed(0, 10**8)
    (100000000.0, 100000000.0, 10000000000.0, nan)
    """
    exact = float(bits) if 0 < bits < _SATURATED else math.nan
    if in_wrong_unit(bits, megabits):
        in_kilobits = bits >= _SATURATED and bits < megabits * 1e3 < 1e12
        return megabits * 1e3 if in_kilobits else exact
    return exact if megabits <= 0 or (megabits < 1000 and exact > 0) else megabits * 1e6


def restarted(old_ticks: int, new_ticks: int, seconds: float) -> bool:
    """Whether two values of sysUpTime, read `seconds` apart, have a restart between them. It wraps at 497 days."""
    counted = (new_ticks - old_ticks) % (1 << 32) / 100
    if math.isclose(counted, seconds, rel_tol=0.05, abs_tol=1):
        return False
    # Some agents' clocks are coarse, drift or stay at zero, so a mismatch alone proves nothing.
    return new_ticks < old_ticks or 0 < new_ticks / 100 < seconds * 1.05 + 1

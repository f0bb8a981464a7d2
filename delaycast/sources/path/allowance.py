"""Keeping within routers' limits on ICMP errors."""

import time
from collections import defaultdict

PERIOD = 1.05
"""Linux sends each address one error a second, after a burst of six."""


class Allowance:
    """A token bucket for each TTL. A router is at one distance, so this bounds what it gets for any number of hosts."""

    def __init__(self, burst: int) -> None:
        self._burst = burst
        self._full_at: dict[int, float] = defaultdict(float)

    def take(self, ttl: int) -> float:
        """Book one probe. Returns the seconds to wait before sending it."""
        now = time.monotonic()
        self._full_at[ttl] = max(self._full_at[ttl], now) + PERIOD
        return max(self._full_at[ttl] - self._burst * PERIOD - now, 0)

    @property
    def used(self) -> float:
        """How many tokens the emptiest bucket lacks."""
        return max(max(self._full_at.values(), default=0) - time.monotonic(), 0) / PERIOD

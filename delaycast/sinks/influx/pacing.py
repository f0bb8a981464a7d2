"""How much to send at once, and how long to wait afterwards, so that catching up leaves a slow link mostly idle.

The link that carries the data is often the one that is measured. What a request takes beyond the quickest one seen is
taken as time on that link. Requests are sized to keep that short, and each is followed by twice as long a pause.
"""

import math
import time

_FEWEST_BYTES, _MOST_BYTES = 2_000, 2_000_000
_BUSY_SECONDS = 0.05
_IDLE_RATIO = 2.0
_REVIEW_SECONDS = 5.0
_MOST_URGENCY = 16.0


class Pacing:
    def __init__(self, timeout: float) -> None:
        self.size = _FEWEST_BYTES
        """Bytes for the next request."""
        self._timeout, self._quickest = timeout, math.inf
        self._urgency = 1.0
        self._reviewed_at, self._backlog, self._least_backlog = time.monotonic(), math.inf, math.inf

    @property
    def overwhelmed(self) -> bool:
        return self._urgency >= _MOST_URGENCY

    def failed(self) -> None:
        self.size = max(self.size // 4, _FEWEST_BYTES)
        self._backlog = self._least_backlog = math.inf

    def sent(self, size: int, seconds: float, backlog: int) -> float:
        """Note a request, after which so many records were left. Returns the seconds to wait."""
        self._quickest = min(self._quickest, seconds)
        busy = seconds - self._quickest
        wanted = min(max(_BUSY_SECONDS, self._quickest) * self._urgency, self._timeout / 4)
        fitting = size * wanted / max(busy, 1e-6)
        if busy > wanted or size > self.size / 2:
            self.size = int(min(max(min(fitting, 2 * self.size), self.size / 2, _FEWEST_BYTES), _MOST_BYTES))
        self._review(backlog)
        return min(busy * _IDLE_RATIO / self._urgency, self._timeout) if backlog else 0.0

    def _review(self, backlog: int) -> None:
        """Where new data alone needs more of the link than that, take more: the backlog must shrink."""
        self._least_backlog = min(self._least_backlog, backlog)
        if time.monotonic() - self._reviewed_at > _REVIEW_SECONDS:
            growing = self._least_backlog > self._backlog
            self._urgency = min(max(self._urgency * (1.5 if growing else 0.9), 1.0), _MOST_URGENCY)
            self._reviewed_at, self._backlog, self._least_backlog = time.monotonic(), self._least_backlog, math.inf

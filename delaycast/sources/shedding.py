"""What a source does when it is asked for more than the machine can do: it thins every series' probes alike."""

import time

_PERIOD_SECONDS = 1.0
_TOLERATED = 0.01


class Shedding:
    def __init__(self) -> None:
        self.share = 1.0
        """Of the probes that are due, how many to send."""
        self.missed = 0
        """Probes never sent, because their moment had passed or they were shed."""
        self._planned = self._late = self._late_periods = 0
        self._period_end = 0.0

    def count(self, planned: int = 0, late: int = 0, shed: int = 0) -> None:
        self._planned, self._late = self._planned + planned, self._late + late
        self.missed += late + shed

    def adjust(self, congested: bool) -> None:
        """Back off quickly and recover slowly. One stall, such as a sleep, is no overload."""
        if time.monotonic() < self._period_end:
            return
        self._late_periods = (self._late_periods + 1) * (self._late > _TOLERATED * self._planned)
        if congested or self._late_periods > 2:
            self.share *= min(max(1 - self._late / (self._planned + 1), 0.5), 0.8)
        elif not self._late_periods:
            self.share = min(self.share + 0.02, 1)
        self._planned, self._late, self._period_end = 0, 0, time.monotonic() + _PERIOD_SECONDS

    @property
    def fault(self) -> str:
        advice = "lengthen the interval, watch fewer hosts or give it more CPU"
        return f"this machine cannot keep up, so every host is probed less often; {advice}" * (self.share < 1)

"""The wall clock, watched for steps."""

import threading
import time
from collections.abc import Callable

import numpy as np

from delaycast.arrays import Ints

STEP_NS = 20_000_000


class Clock:
    """Stamps samples, and notices when the wall clock jumps against the monotonic one, as it also does after sleep.

    A stamp is Unix microseconds, exact to the millisecond. Its last three digits count the backward steps so far,
    so that a millisecond which happens twice gives two stamps, and InfluxDB overwrites neither sample.
    """

    def __init__(self, wall_ns: Callable[[], int] = time.time_ns) -> None:
        self.wall_ns = wall_ns
        self._era = 0
        self._offset = self._read_offset()
        self._steps = 0
        self._lock = threading.Lock()

    def resume(self, last_stamp: int) -> None:
        """Go on from an earlier run's count of backward steps."""
        self._era = (last_stamp + (last_stamp > self.wall_ns() // 1000)) % 1000

    def _read_offset(self) -> int:
        """The best of a few readings: being descheduled between the two clocks would look like a step."""
        while True:
            before = time.monotonic_ns()
            wall = self.wall_ns()
            if time.monotonic_ns() - before < STEP_NS // 4:
                return wall - before

    def steps(self) -> int:
        """How many steps there have been up to this moment."""
        with self._lock:
            offset = self._read_offset()
            if abs(offset - self._offset) > STEP_NS:
                self._steps += 1
                self._era = (self._era + (offset < self._offset)) % 1000
            self._offset = offset
            return self._steps

    def stamps(self, wall_ns: Ints) -> Ints:
        return wall_ns // 1_000_000 * 1000 + self._era

    def now(self) -> int:
        self.steps()
        return int(self.stamps(np.array([self.wall_ns()]))[0])

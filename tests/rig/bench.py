"""The counter source against stand-in switches, without a daemon and without waiting."""

import math
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

from delaycast.config import Config
from delaycast.runtime.faults import Faults
from delaycast.sources.counters.source import CounterSource
from delaycast.sources.interface import Context, Stored
from tests.rig.switch import Switch


class Bench:
    """The counter source on a clock that only sleeping moves, with a catalogue that outlasts its restarts."""

    congested = False

    def __init__(self, stack):
        self.now, self.stack = 1000.0, stack
        self.stored, self.watches, self.readable = {}, [], True
        self.samples = defaultdict(list)
        """By target and direction: the time of each, and its rate in Mbit/s."""
        self.faults = Faults()

    def sleep(self, seconds):
        self.now += seconds

    def switch(self, *ports, **quirks):
        return self.stack.enter_context(Switch(*ports, **quirks))

    def start(self, switch, **keys):
        clock = SimpleNamespace(now=lambda: round(self.now * 1e6))
        self.source = CounterSource(Context(self, clock, self, self.faults, self.recall))
        self.configure(switch, **keys)

    def configure(self, switch, **keys):
        self.config = Config(traffic={"interfaces": []}, snmp=[switch.table(**{"interval": 10} | keys)])
        self.source.apply(self.config)

    def run(self, polls):
        """On the beat, or at once after a poll that overran."""
        for _ in range(polls):
            self.now = max(self.now, self._due)
            self._due += self._every * (math.floor((self.now - self._due) / self._every) + 1)
            with self.faults.guard("poll"):
                self._poll()
        assert "unexpected" not in "".join(self.faults.current())

    def rates(self, name, direction="in"):
        return [mbps for _, mbps in self.samples[f"sw/{name}", direction]]

    def measure(self, polls=3):
        """Each interface's last inward rate over so many more polls."""
        self.samples.clear()
        self.run(polls)
        inward = {target: own for (target, way), own in self.samples.items() if way == "in"}
        return {target.removeprefix("sw/"): round(own[-1][1], 1) for target, own in inward.items()}

    def check(self):
        return CounterSource.checks(self.config, self.recall)["SNMP sw"]()

    def add(self, name, task, every, first):
        self._poll, self._every, self._due = task, every, self.now

    def recall(self, device):
        return list(self.stored.values()) if self.readable else None

    def watch(self, watches):
        self.watches += watches
        self.stored |= {(one.series.target, one.series.direction): Stored(one.series, True) for one in watches}
        return list(range(len(self.watches) - len(watches), len(self.watches)))

    def unwatch(self, keys):
        pass

    def put(self, measurements):
        for key, stamp, bps in measurements[["series", "time", "actual"]].tolist():
            series = self.watches[key].series
            self.samples[series.target, series.direction].append((stamp / 1e6, bps / 1e6))


@contextmanager
def open_bench():
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        bench = Bench(stack)
        patch.setattr(time, "sleep", bench.sleep)
        patch.setattr(time, "clock_gettime", lambda _: bench.now)
        yield bench

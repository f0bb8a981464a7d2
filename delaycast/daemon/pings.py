"""The delay side: configured hosts, through the resolver and the prober, to the tracker."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence

import numpy as np

from delaycast.collect.clock import Clock
from delaycast.collect.names import Resolver, is_numeric
from delaycast.collect.prober import BOOK_EVERY, Prober
from delaycast.config import Host
from delaycast.daemon.log import Ration, log
from delaycast.daemon.roster import Roster
from delaycast.daemon.schedule import Schedule
from delaycast.daemon.tracker import Tracker, Wish
from delaycast.records import Series

_PROBE_SETTINGS = ("address", "timeout", "size", "family", "source", "interface", "dscp")
_LAST_REPLIES_SECONDS = 0.1


def wish_for(host: Host) -> Wish:
    details = {key: value for key in _PROBE_SETTINGS if (value := getattr(host, key)) is not None}
    series = Series("delay", host.target, "", host.interval, host.labels, details)
    return Wish(series, host.horizon_steps, host.threshold or math.nan)


class Pings:
    def __init__(self, tracker: Tracker, roster: Roster, clock: Clock, on_samples: Callable[[], None]) -> None:
        self._tracker, self._roster, self._on_samples = tracker, roster, on_samples
        self.prober = Prober(clock)
        self._resolver = Resolver(self._readdress_soon)
        self._hosts: dict[int, Host] = {}
        self._named: dict[int, Host] = {}
        self._resolve_every = math.inf
        self._readdressed = False
        self._stopped = threading.Event()
        self._wake_resolving: Callable[[], None] = lambda: None
        self._log = Ration(logging.ERROR, "`delaycast status` lists the hosts that cannot be probed")
        self._told: set[str] = set()
        self.problems: dict[str, str] = {}
        """Why each series, by id, cannot be measured."""

    def start(self, schedule: Schedule) -> None:
        # The first two run until the end. Being poked again matters only if one has failed.
        schedule.add("prober", self.prober.pace, BOOK_EVERY, first=0)
        schedule.add("forecasting", self._follow, BOOK_EVERY, first=0)
        self._wake_resolving = schedule.add("probe rounds", self._plan, BOOK_EVERY, first=0).poke

    def apply(self, hosts: Sequence[Host], wishes: Sequence[Wish], resolve_every: float) -> None:
        """Watch these hosts, whose `wishes` are registered. Those already watched miss no probe."""
        with self._tracker.lock:
            targets = {host.target for host in hosts}
            if gone := [row for row, host in self._hosts.items() if host.target not in targets]:
                self._settle()
                self._hosts = {row: host for row, host in self._hosts.items() if host.target in targets}
                self._aim()
                self.prober.forget(np.array(gone))
                self._roster.unwatch(self._tracker, gone)
            self._hosts = dict(zip(self._roster.watch(self._tracker, wishes), hosts, strict=True))
            self._named = {row: host for row, host in self._hosts.items() if not is_numeric(host.address)}
            self._resolve_every = resolve_every
            self._resolver.watch((host.address, host.version) for host in self._named.values())
            self._resolver.refresh(resolve_every)
            self._aim()

    def _aim(self) -> None:
        found = ((row, host, self._resolver.address((host.address, host.version))) for row, host in self._hosts.items())
        self.prober.watch({row: (host, address) for row, host, address in found if address})

    def _readdress_soon(self) -> None:
        self._readdressed = True
        self._wake_resolving()

    def _plan(self) -> None:
        self.prober.book()
        self._resolver.refresh(self._resolve_every)
        with self._tracker.lock:
            readdressed, self._readdressed = self._readdressed, False
            if readdressed:
                self._aim()
            problems = self.prober.problems()
            for row, host in self._named.items():
                name = host.address, host.version
                if not self._resolver.address(name) and (error := self._resolver.error(name)):
                    problems[row] = f"unresolved: {error}"
            series = {row: self._tracker.wishes[row].series for row in problems if row in self._hosts}
        self.problems = {str(one.id): problems[row] for row, one in series.items()}
        lines = {f"{one.target}: {problems[row]}" for row, one in series.items()}
        self._log.write(sorted(lines - self._told))
        if self._told and not lines:
            log.info("every host can be probed again")
        self._told = lines
        if readdressed:
            self._stopped.wait(0.2)  # thousands of names resolve in a stream, and each should not cost a new plan

    def _follow(self) -> None:
        while not self._stopped.wait(max(self.prober.harvest_due - time.monotonic(), 0)):
            self._settle()
            self._on_samples()

    def _settle(self) -> None:
        with self._tracker.lock:
            self._tracker.settle(self.prober.harvest(self._tracker.fleet.next))

    def stop(self) -> None:
        """Settle what can be settled. Probes still in flight stay unknown."""
        self.prober.stop()
        self._stopped.wait(0 if self.prober.idle else _LAST_REPLIES_SECONDS)
        self._stopped.set()
        self._settle()
        self.prober.close()

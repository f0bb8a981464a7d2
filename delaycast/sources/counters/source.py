"""This machine and each SNMP device, polled by a thread apiece."""

import math
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from delaycast.config import Config, Snmp, Traffic
from delaycast.errors import DelaycastError
from delaycast.records import MEASUREMENT
from delaycast.runtime.log import log
from delaycast.series import TRAFFIC
from delaycast.sources.counters import checks, polling
from delaycast.sources.counters.naming import Names
from delaycast.sources.counters.rates import Rate
from delaycast.sources.interface import Context, Recall, Report

MAX_INTERFACES = 5_000
"""For each device."""
_FORGET_SECONDS = 3600.0
_FIRST_POLLS_WITHIN = 2.0
_LIKELY_IDLE_SECONDS = 30.0
"""Few agents refresh more slowly. So polls still held at the end, when nothing has moved for so long, were idle."""


class _Moment(NamedTuple):
    stamp: int
    order: float


class _Interface(NamedTuple):
    keys: list[int]
    settings: Traffic
    described: Rate
    """With the last speed that it stated."""


class _Device:
    def __init__(self, name: str, settings: Traffic, context: Context) -> None:
        self._name, self._context, self._names = name, context, Names()
        self.settings, self._counters = settings, polling.poller(settings, self._names)
        self._interfaces: dict[str, _Interface] = {}
        self._seen: dict[str, float] = {}
        self._held: dict[str, list[_Moment]] = {}
        self._told: set[str] = set()
        self._lock, self._enrolling = threading.Lock(), threading.Lock()
        self._retired = False

    def reconfigure(self, settings: Traffic) -> None:
        """The counters are kept, and no poll lost, unless what to poll or how to reach it has changed."""
        cosmetic = {"labels", "horizons", "threshold", "speed"}
        with self._lock:
            if settings.model_dump(exclude=cosmetic) != self.settings.model_dump(exclude=cosmetic):
                self._counters = polling.poller(settings, self._names)
                self._seen, self._held = dict.fromkeys(self._seen, -math.inf), {}
            if settings != self.settings:
                self.settings = self._counters.settings = settings
        with self._enrolling:
            self._describe([interface.described for interface in list(self._interfaces.values())], afresh=True)

    def poll(self) -> None:
        # Stamped first: an SNMP poll waits a varying time for the agent's cache, and samples must keep to their grid.
        counters, moment = self._counters, _Moment(self._context.clock.now(), time.monotonic() * 1000)
        if not self._names.informed:
            polling.inform(self._names, polling.stored_series(self.settings, self._context.recall))
        rates = counters.poll()
        if len(rates) > MAX_INTERFACES:
            raise DelaycastError(f"{len(rates):,} interfaces match, and the limit is {MAX_INTERFACES:,}; name fewer")
        if self._retired or counters is not self._counters:
            return
        self._enrol(rates)
        if self._context.outlet.congested:
            raise DelaycastError("this machine cannot keep up, so polls are skipped")
        self._put(self._with_held(rates, moment))
        for kind, quirk in polling.quirks(counters, self._names).items():
            if kind not in self._told:
                self._told.add(kind)
                log.warning("%s: %s", self._name, quirk)
        if counters.trouble:
            raise DelaycastError(counters.trouble)
        if not rates and self.settings.interfaces and not isinstance(self.settings, Snmp):
            raise DelaycastError(f"no interface matches {', '.join(self.settings.interfaces)}; `ip link` lists them")

    def _with_held(self, rates: list[Rate], moment: _Moment) -> list[tuple[Rate, _Moment]]:
        """A rate is the mean over the polls that were held for it too. As gaps, they would lose their share of it."""
        held = self._held
        self._held = {rate.interface: [*held.get(rate.interface, ()), moment] for rate in rates if rate.held}
        return [(rate, one) for rate in rates if not rate.held for one in (*held.get(rate.interface, ()), moment)]

    def _put(self, rates: Sequence[tuple[Rate, _Moment]]) -> None:
        with self._lock:
            rows = [
                (key, bps, *moment)
                for rate, moment in rates
                if (interface := self._interfaces.get(rate.interface)) and not self._retired
                for key, bps in zip(interface.keys, (rate.in_bps, rate.out_bps), strict=True)
                if not math.isnan(bps)
            ]
        measurements = np.zeros(len(rows), MEASUREMENT)
        for place, field in enumerate(("series", "actual", "time", "order")):
            measurements[field] = [row[place] for row in rows]
        self._context.outlet.put(measurements)

    def _enrol(self, rates: list[Rate]) -> None:
        with self._enrolling:
            self._describe(rates)
            now = time.monotonic()
            with self._lock:
                self._seen |= {rate.interface: now for rate in rates}
                gone = [name for name, seen in self._seen.items() if self._retired or now - seen > _FORGET_SECONDS]
                self._release(gone)
            self._names.informed &= not gone

    def _describe(self, rates: list[Rate], *, afresh: bool = False) -> None:
        """Watch those that are new or have changed and, `afresh`, of those an import may give a speed."""
        settings, changed = self.settings, []
        for rate in rates:
            before = self._interfaces.get(rate.interface)
            # A link that is down reports no speed, and will most likely come back at the one it had.
            speed = rate.speed_bps if rate.speed_bps > 0 else before.described.speed_bps if before else 0
            described = Rate(rate.interface, 0, 0, speed, port=rate.port)
            same = before and before.settings is settings and before.described == described
            if not same or (afresh and not speed):
                changed.append(described)
        if not changed:
            return
        speedless = not all(rate.speed_bps for rate in changed)
        stored = (speedless and polling.stored_series(settings, self._context.recall)) or {}
        watches = [
            polling.watch_for(settings, rate, way, stored.get((rate.interface, way)))
            for rate in changed
            for way in TRAFFIC.directions
        ]
        keys = iter(self._context.outlet.watch(watches))
        with self._lock:
            self._interfaces |= {
                rate.interface: _Interface([next(keys), next(keys)], settings, rate) for rate in changed
            }

    def _release(self, interfaces: list[str]) -> None:
        if interfaces:
            gone = [self._interfaces.pop(name, None) for name in interfaces]
            self._context.outlet.unwatch([key for interface in gone if interface for key in interface.keys])
            self._seen = {name: self._seen[name] for name in self._interfaces}

    def has_any(self, keys: Collection[int]) -> bool:
        with self._lock:
            return any(key in keys for interface in self._interfaces.values() for key in interface.keys)

    def retire(self, *, release: bool) -> None:
        if self._held and self._counters.unmoved_for >= _LIKELY_IDLE_SECONDS:
            self._put([(Rate(name, 0, 0, 0), moment) for name, held in self._held.items() for moment in held])
        with self._lock:
            self._retired = True
            self._release(list(self._interfaces) if release else [])


class CounterSource:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._devices: dict[str, _Device] = {}

    def apply(self, config: Config) -> None:
        schedule = self._context.schedule
        wanted: dict[str, Traffic] = {} if config.traffic.interfaces == () else {"local interfaces": config.traffic}
        wanted |= {f"SNMP device {device.name}": device for device in config.snmp}
        for name in self._devices.keys() - wanted.keys():
            self._drop(name)
        for place, (name, settings) in enumerate(wanted.items()):
            first = min(settings.interval, _FIRST_POLLS_WITHIN + len(wanted) / 20) * place / len(wanted)
            if not (device := self._devices.get(name)):
                device = self._devices[name] = _Device(name, settings, self._context)
                schedule.add(name, device.poll, settings.interval, first)
            else:
                retimed = settings.interval != device.settings.interval
                device.reconfigure(settings)
                if retimed:
                    schedule.retime(name, settings.interval, first)

    def release(self, keys: Collection[int]) -> None:
        for name in [name for name, device in self._devices.items() if device.has_any(keys)]:
            self._drop(name)

    def _drop(self, name: str) -> None:
        self._context.schedule.remove(name)
        self._devices.pop(name).retire(release=True)

    def report(self) -> Report:
        return Report()

    def stop(self) -> None:
        for device in list(self._devices.values()):
            device.retire(release=False)

    @staticmethod
    def checks(config: Config, recall: Recall) -> Mapping[str, Callable[[], str]]:
        devices = {"interfaces": config.traffic} | {f"SNMP {device.name}": device for device in config.snmp}
        return {name: partial(checks.check, settings, recall) for name, settings in devices.items()}

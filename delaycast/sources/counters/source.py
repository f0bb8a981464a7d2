"""This machine and each SNMP device, polled by a thread apiece."""

import math
import socket
import threading
import time
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from delaycast.config import Config, Snmp, Traffic
from delaycast.errors import DelaycastError
from delaycast.records import MEASUREMENT
from delaycast.series import TRAFFIC, Series, Watch
from delaycast.sources.counters.local import LocalCounters
from delaycast.sources.counters.rates import Rate
from delaycast.sources.interface import Context, Report
from delaycast.text import first_few, printable

MAX_INTERFACES = 5_000
"""For each device."""
_FORGET_SECONDS = 3600.0
_FIRST_POLLS_WITHIN = 2.0


def _counters(settings: Traffic) -> Callable[[], list[Rate]]:
    if isinstance(settings, Snmp):
        from delaycast.sources.counters.snmp import SnmpCounters

        return SnmpCounters(settings).poll
    return LocalCounters(settings.interfaces).poll


def _watch_for(settings: Traffic, interface: str, direction: str, speed: float | None) -> Watch:
    # Devices name their interfaces as they like, and not every name could be an InfluxDB tag.
    name = printable(interface) + ("_" if interface.endswith("\\") else "")
    target = f"{settings.name}/{name}" if isinstance(settings, Snmp) else name
    details = {"speed_bps": speed} if speed else {}
    series = Series(TRAFFIC, target, direction, settings.interval, settings.labels, details)
    return Watch(series, settings.horizon_steps, (settings.threshold or math.nan) * series.speed)


class _Interface(NamedTuple):
    keys: list[int]
    settings: Traffic
    speed: float | None


class _Device:
    def __init__(self, settings: Traffic, context: Context) -> None:
        self._context = context
        self.settings, self._poll = settings, _counters(settings)
        self._interfaces: dict[str, _Interface] = {}
        self._seen: dict[str, float] = {}
        self._lock = threading.Lock()
        self._retired = False

    def reconfigure(self, settings: Traffic) -> None:
        """The counters are kept, and no poll lost, unless what to poll or how to reach it has changed."""
        cosmetic = {"labels", "horizons", "threshold"}
        with self._lock:
            if settings.model_dump(exclude=cosmetic) != self.settings.model_dump(exclude=cosmetic):
                self._poll = _counters(settings)
                self._seen = dict.fromkeys(self._seen, -math.inf)
            self.settings = settings

    def poll(self) -> None:
        # Stamped first: an SNMP poll waits a varying time for the agent's cache, and samples must keep to their grid.
        poll, stamp, began = self._poll, self._context.clock.now(), time.monotonic()
        rates = poll()
        if len(rates) > MAX_INTERFACES:
            raise DelaycastError(f"{len(rates):,} interfaces match, and the limit is {MAX_INTERFACES:,}; name fewer")
        if self._retired or poll is not self._poll:
            return
        self._enrol(rates)
        measurements = np.zeros(2 * len(rates), MEASUREMENT)
        with self._lock:
            if not self._retired:
                measurements["series"] = [key for rate in rates for key in self._interfaces[rate.interface].keys]
        measurements["actual"] = [bps for rate in rates for bps in (rate.in_bps, rate.out_bps)]
        measurements["time"], measurements["order"] = stamp, began * 1000
        if self._context.outlet.congested:
            raise DelaycastError("this machine cannot keep up, so polls are skipped")
        self._context.outlet.put(measurements[~np.isnan(measurements["actual"])])
        if not rates and self.settings.interfaces:
            raise DelaycastError(f"no interface matches {', '.join(self.settings.interfaces)}; `ip link` lists them")

    def _enrol(self, rates: list[Rate]) -> None:
        settings, now, changed = self.settings, time.monotonic(), {}
        for rate in rates:
            before = self._interfaces.get(rate.interface)
            # A link that is down reports no speed, and will most likely come back at the one it had.
            speed = rate.speed_bps if rate.speed_bps > 0 else before.speed if before else None
            if not before or before.settings is not settings or before.speed != speed:
                changed[rate.interface] = speed
        watches = [
            _watch_for(settings, name, way, speed) for name, speed in changed.items() for way in TRAFFIC.directions
        ]
        keys = iter(self._context.outlet.watch(watches) if watches else ())
        with self._lock:
            for name, speed in changed.items():
                self._interfaces[name] = _Interface([next(keys), next(keys)], settings, speed)
            self._seen |= {rate.interface: now for rate in rates}
            self._release([name for name, seen in self._seen.items() if self._retired or now - seen > _FORGET_SECONDS])

    def _release(self, interfaces: list[str]) -> None:
        if interfaces:
            gone = [self._interfaces.pop(name, None) for name in interfaces]
            self._context.outlet.unwatch([key for interface in gone if interface for key in interface.keys])
            self._seen = {name: self._seen[name] for name in self._interfaces}

    def has_any(self, keys: Collection[int]) -> bool:
        with self._lock:
            return any(key in keys for interface in self._interfaces.values() for key in interface.keys)

    def retire(self, *, release: bool) -> None:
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
                device = self._devices[name] = _Device(settings, self._context)
                schedule.add(name, device.poll, settings.interval, first)
            elif settings != device.settings:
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
    def checks(config: Config) -> Mapping[str, Callable[[], str]]:
        devices = {"interfaces": config.traffic} | {f"SNMP {device.name}": device for device in config.snmp}
        return {name: partial(_check, settings) for name, settings in devices.items()}


def _check(settings: Traffic) -> str:
    if settings.interfaces == ():
        return "none are configured"
    names = [rate.interface for rate in _counters(settings)()]
    if not names and settings.interfaces:
        present = ", ".join(name for _, name in socket.if_nameindex())
        raise DelaycastError(f"none matches traffic.interfaces; this machine has {present}")
    return first_few(names) if names else "no physical interface is up"

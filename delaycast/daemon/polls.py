"""The traffic side: this machine and each SNMP device, polled by a worker apiece."""

import math
import threading
import time
from collections.abc import Callable

import numpy as np

from delaycast.collect.clock import Clock
from delaycast.collect.local import LocalCounters
from delaycast.collect.rates import Rate
from delaycast.config import Config, Snmp, Traffic
from delaycast.daemon.roster import Roster
from delaycast.daemon.schedule import Schedule
from delaycast.daemon.tracker import Tracker, Wish
from delaycast.errors import DelaycastError
from delaycast.records import SAMPLE, Series, blank
from delaycast.text import printable

MAX_INTERFACES = 5_000
"""For each device."""
_FORGET_SECONDS = 3600.0
_FIRST_POLLS_WITHIN = 2.0


def counters(settings: Traffic) -> Callable[[], list[Rate]]:
    if isinstance(settings, Snmp):
        from delaycast.collect.snmp import SnmpCounters

        return SnmpCounters(settings).poll
    return LocalCounters(settings.interfaces).poll


def target_name(settings: Traffic, interface: str) -> str:
    """Devices name their interfaces as they like, and not every name could be an InfluxDB tag."""
    name = printable(interface) + ("_" if interface.endswith("\\") else "")
    return f"{settings.name}/{name}" if isinstance(settings, Snmp) else name


class _Device:
    def __init__(self, settings: Traffic, tracker: Tracker, roster: Roster, clock: Clock) -> None:
        self._tracker, self._roster, self._clock = tracker, roster, clock
        self.settings, self._poll = settings, counters(settings)
        self._rows: dict[str, tuple[int, int]] = {}
        self._seen: dict[str, float] = {}
        self._described: dict[str, tuple[Traffic, float | None]] = {}
        self._lock = threading.Lock()
        self._retired = False

    def reconfigure(self, settings: Traffic) -> None:
        """The counters are kept, and no poll lost, unless what to poll or how to reach it has changed."""
        cosmetic = {"labels", "horizons", "threshold"}
        with self._lock:
            if settings.model_dump(exclude=cosmetic) != self.settings.model_dump(exclude=cosmetic):
                self._poll = counters(settings)
                self._seen = dict.fromkeys(self._seen, -math.inf)
            self.settings = settings

    def poll(self) -> None:
        # Stamped first: an SNMP poll waits a varying time for the agent's cache, and samples must keep to their grid.
        poll, now = self._poll, self._clock.now()
        rates = poll()
        if len(rates) > MAX_INTERFACES:
            raise DelaycastError(f"{len(rates):,} interfaces match, and the limit is {MAX_INTERFACES:,}; name fewer")
        with self._lock:
            if self._retired or poll is not self._poll:
                return
            self._enrol(rates)
            samples = blank(2 * len(rates), SAMPLE)
            samples["series"] = [row for rate in rates for row in self._rows[rate.interface]]
            samples["time"], samples["actual"] = now, [bps for rate in rates for bps in (rate.in_bps, rate.out_bps)]
            self._tracker.settle(samples[~np.isnan(samples["actual"])])
        if not rates and self.settings.interfaces:
            raise DelaycastError(f"no interface matches {', '.join(self.settings.interfaces)}; `ip link` lists them")

    def _enrol(self, rates: list[Rate]) -> None:
        now, changed = time.monotonic(), {}
        for rate in rates:
            self._seen[rate.interface] = now
            before = self._described.get(rate.interface)
            # A link that is down reports no speed, and will most likely come back at the one it had.
            speed = rate.speed_bps if rate.speed_bps > 0 else before[1] if before else None
            if not before or before[0] is not self.settings or before[1] != speed:
                changed[rate.interface] = speed
        if changed:
            wishes = [self._wish(name, way, speed) for name, speed in changed.items() for way in ("in", "out")]
            rows = self._roster.watch(self._tracker, self._roster.register(wishes))
            self._rows.update(zip(changed, zip(rows[::2], rows[1::2], strict=True), strict=True))
            self._described |= {name: (self.settings, speed) for name, speed in changed.items()}
        self._release([name for name in self._rows if now - self._seen[name] > _FORGET_SECONDS])

    def _wish(self, interface: str, direction: str, speed: float | None) -> Wish:
        settings, details = self.settings, {"speed_bps": speed} if speed else {}
        series = Series(
            "traffic", target_name(settings, interface), direction, settings.interval, settings.labels, details
        )
        return Wish(series, settings.horizon_steps, (settings.threshold or math.nan) * series.speed)

    def _release(self, interfaces: list[str]) -> None:
        if interfaces:
            self._roster.unwatch(self._tracker, [row for name in interfaces for row in self._rows.pop(name)])
        for name in interfaces:
            del self._seen[name], self._described[name]

    def retire(self, *, release: bool) -> None:
        with self._lock:
            self._retired = True
            self._release(list(self._rows) if release else [])


class Polls:
    def __init__(self, tracker: Tracker, roster: Roster, clock: Clock, schedule: Schedule) -> None:
        self._tracker, self._roster, self._clock, self._schedule = tracker, roster, clock, schedule
        self._devices: dict[str, _Device] = {}

    def apply(self, config: Config) -> None:
        wanted: dict[str, Traffic] = {} if config.traffic.interfaces == () else {"local interfaces": config.traffic}
        wanted |= {f"SNMP device {device.name}": device for device in config.snmp}
        for name in self._devices.keys() - wanted.keys():
            self._schedule.remove(name)
            self._devices.pop(name).retire(release=True)
        for place, (name, settings) in enumerate(wanted.items()):
            if device := self._devices.get(name):
                interval = device.settings.interval
                if settings != device.settings:
                    device.reconfigure(settings)
                if settings.interval == interval:
                    continue
                self._schedule.remove(name)
            else:
                device = self._devices[name] = _Device(settings, self._tracker, self._roster, self._clock)
            spread = min(settings.interval, _FIRST_POLLS_WITHIN + len(wanted) / 20)
            self._schedule.add(name, device.poll, settings.interval, first=spread * place / len(wanted))

    def stop(self) -> None:
        for device in self._devices.values():
            device.retire(release=False)

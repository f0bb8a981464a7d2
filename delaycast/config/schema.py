"""The whole config, and its small tables. Durations are in seconds."""

import re
import socket
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import (
    Field,
    field_validator,
)

from delaycast.config.limits import MAX_DESTINATIONS, MAX_SHARDED_DEVICES
from delaycast.config.outputs import Http, Influx, Notify
from delaycast.config.section import Section
from delaycast.config.targets import Host, Ping, Snmp, Traffic
from delaycast.config.values import (
    LocalPath,
    Lowered,
    Name,
    OneOrMore,
    Seconds,
    Share,
    Size,
    duration,
)
from delaycast.records import DEFAULT_HOLD
from delaycast.series import Model, Series
from delaycast.shards import Shard


class Forecasting(Section):
    model: Annotated[Model, Lowered] = "auto"
    training_cpu: Share = 0.1


class Incidents(Section):
    hold: Annotated[Seconds, duration("100ms", "1h")] = DEFAULT_HOLD


class Paths(Section):
    trace: bool = True
    interval: Annotated[Seconds, duration("10s", "7d")] = 1800.0


class Retention(Section):
    retention: Annotated[Seconds, duration("1m", "3650d")] = 7 * 86400.0
    max_size: Annotated[Size, Field(ge=1_000_000)] = 5_000_000_000


class Config(Section, home="at the top, above every table"):
    probe: Name = Field(default_factory=socket.gethostname)
    state_dir: LocalPath | None = None
    timezone: str | None = None
    ping: Ping = Field(default_factory=Ping)
    traffic: Traffic = Field(default_factory=Traffic)
    snmp: Annotated[tuple[Snmp, ...], OneOrMore, Field(max_length=MAX_SHARDED_DEVICES)] = ()
    forecast: Forecasting = Field(default_factory=Forecasting)
    incidents: Incidents = Field(default_factory=Incidents)
    path: Paths = Field(default_factory=Paths)
    notify: Annotated[tuple[Notify, ...], OneOrMore, Field(max_length=MAX_DESTINATIONS)] = ()
    store: Retention = Field(default_factory=Retention)
    influxdb: Influx | None = None
    http: Http | None = None
    shard: Shard | None = Field(None, exclude=True)
    """`load` puts it here, and leaves the hosts and devices of the other shards below, by name alone."""
    other_hosts: frozenset[str] = Field(frozenset(), exclude=True)
    other_devices: frozenset[str] = Field(frozenset(), exclude=True)

    def is_another_shards(self, series: Series) -> bool:
        if not series.direction:
            return series.target in self.other_hosts
        return any(series.target[: slash.start()] in self.other_devices for slash in re.finditer("/", series.target))

    @property
    def hosts(self) -> tuple[Host, ...]:
        """Every host with its settings filled in, once `load` has resolved them."""
        return self.ping.hosts

    @property
    def pinged(self) -> tuple[Host, ...]:
        return tuple(host for host in self.hosts if not host.service)

    @property
    def services(self) -> tuple[Host, ...]:
        return tuple(host for host in self.hosts if host.service)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f'{name!r} is not a time zone; write it like "Europe/Berlin"') from None
        return name

    @field_validator("notify")
    @classmethod
    def _distinct_destinations(cls, tables: tuple[Notify, ...]) -> tuple[Notify, ...]:
        names = [table.name for table in tables if table.name]
        if len(set(names)) < len(names):
            raise ValueError("two destinations have the same name; rename one")
        return tables

    @field_validator("snmp")
    @classmethod
    def _distinct_devices(cls, devices: tuple[Snmp, ...]) -> tuple[Snmp, ...]:
        if len({device.name for device in devices}) < len(devices):
            raise ValueError("two devices have the same name; rename one")
        return devices

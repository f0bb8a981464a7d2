"""Every config key, with its type, default and limits. Durations are in seconds."""

import os
import re
import socket
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from delaycast.addresses import Service, machine_of, public
from delaycast.config.links import Speeds, Thresholds
from delaycast.config.values import (
    Address,
    HostAddress,
    IpAddress,
    Labels,
    LocalPath,
    Lowered,
    Milliseconds,
    Name,
    OneOrMore,
    Seconds,
    Share,
    Size,
    duration,
)
from delaycast.errors import UsageError
from delaycast.files import key_name, read_utf8
from delaycast.records import DEFAULT_HOLD, HORIZONS, INCIDENT_KINDS, IncidentKind
from delaycast.series import Model, Series
from delaycast.shards import Shard
from delaycast.units import format_duration

MAX_HOSTS = 50_000
MAX_PROBES_PER_SECOND = 50_000
MAX_SETTINGS = 256
MAX_SERVICES = 10_000
MAX_SERVICE_PROBES_PER_SECOND = 2_000
MAX_SERVICE_SOCKETS = 10_000
MAX_DEVICES = 1_000
MAX_SHARDED_HOSTS = 500_000
MAX_SHARDED_DEVICES = 10_000
MAX_IN_FLIGHT = 1_000
MAX_DESTINATIONS = 50
_SPARE_PORTS = 20
DEFAULT_HORIZON_STEPS = (10, 60, 300)


class Section(BaseModel):
    """A TOML table. Keys match in any letter case, and each secret `x` may come from a file named by `x_file`."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True, defer_build=True)
    secrets: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def known_keys(cls) -> list[str]:
        keys = (key for key, field in cls.model_fields.items() if not field.exclude)
        return [*keys, *(f"{name}_file" for name in cls.secrets)]

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, table: Any, info: ValidationInfo) -> Any:
        if not isinstance(table, dict):
            return table
        tidy = {key_name(key): value for key, value in table.items()}
        if len(tidy) < len(table):
            raise ValueError("a key is given twice, in different spellings")
        known = cls.known_keys()
        for key in tidy:
            if key not in known:
                raise ValueError(f"unknown key {key!r}; {_suggest(key, known)}")
        for name in cls.secrets:
            if f"{name}_file" in tidy:
                if name in tidy:
                    raise ValueError(f"give {name} or {name}_file, not both")
                tidy[name] = _read_secret(f"{name}_file", tidy, (info.context or {}).get("folder", Path()))
        return tidy


def _suggest(key: str, known: list[str]) -> str:
    if close := get_close_matches(key, known, 1):
        return f"did you mean {close[0]!r}?"
    homes: dict[str, type[Section]] = {
        "at the top, above every table": Config,
        "under [ping]": Ping,
        "under [influxdb]": Influx,
    }
    for place, section in homes.items():
        if key in section.known_keys():
            return f"it belongs {place}"
    return f"the keys here are {', '.join(known)}"


def _read_secret(key: str, table: dict[str, Any], folder: Path) -> str:
    if "://" in str(table[key]):
        raise ValueError(f"{key} takes a file's name; give a URL as {key.removesuffix('_file')}, or put it in a file")
    name = Path(str(table.pop(key))).expanduser()
    path = folder / name
    if credentials := os.environ.get("CREDENTIALS_DIRECTORY"):
        # systemd flattens a folder of credentials, so that secrets/token arrives as secrets_token.
        flattened = Path(credentials, str(name).replace("/", "_"))
        path = flattened if os.access(flattened, os.F_OK) else path
    try:
        return read_utf8(path).strip("\r\n")
    except UsageError as error:
        raise ValueError(f"{key}: {error}") from None


class Watched(Section):
    """What every kind of target has."""

    interval: Seconds
    labels: Labels = Field(default_factory=dict)
    horizons: Annotated[tuple[Seconds, ...], OneOrMore, Field(max_length=4)] | None = None

    @property
    def horizon_steps(self) -> tuple[int, ...]:
        """How many samples ahead each published forecast is."""
        if self.horizons is None:
            return DEFAULT_HORIZON_STEPS
        return tuple(sorted({max(1, round(seconds / self.interval)) for seconds in self.horizons}))

    @model_validator(mode="after")
    def _horizons_in_reach(self) -> Self:
        if max(self.horizon_steps, default=0) > HORIZONS[-1]:
            longest = format_duration(HORIZONS[-1] * self.interval)
            raise ValueError(f"horizons: the longest is {HORIZONS[-1]} intervals, which is {longest} here")
        return self


class Probing(Watched):
    """Settings that `[ping]` gives to all hosts and that each host may override."""

    interval: Annotated[Seconds, duration("10ms", "1h")] = 1.0
    timeout: Annotated[Seconds, duration("1ms", "1m")] = 2.0
    size: Annotated[int, Field(ge=16, le=9000)] = 32
    family: Annotated[Literal["auto", "ipv4", "ipv6"], Lowered] = "auto"
    source: IpAddress | None = None
    interface: Annotated[Name, Field(max_length=15)] | None = None
    dscp: Annotated[int, Field(ge=0, le=63)] = 0
    threshold: Milliseconds | None = None
    ca_file: LocalPath | None = None

    @field_validator("family", mode="before")
    @classmethod
    def _bare_version(cls, family: object) -> object:
        return f"ipv{family}" if family in (4, 6, "4", "6") else family

    @model_validator(mode="after")
    def _few_in_flight(self) -> Self:
        if self.timeout > MAX_IN_FLIGHT * self.interval:
            raise ValueError(f"timeout: at most {MAX_IN_FLIGHT} intervals; shorten it or lengthen the interval")
        return self


class Host(Probing):
    address: HostAddress
    """Of a URL, only what may be shown."""
    name: Annotated[Name, AfterValidator(public)] = ""
    service: Service | None = Field(None, exclude=True)
    """The whole URL, which `load` puts here. A host without one is pinged."""

    @property
    def machine(self) -> str:
        """Its host name or IP address."""
        return self.service.machine if self.service else self.address

    @property
    def target(self) -> str:
        return self.name or self.address

    @property
    def version(self) -> int | None:
        """The IP version that the family or the source address demands."""
        if self.source:
            return 6 if ":" in self.source else 4
        return {"ipv4": 4, "ipv6": 6}.get(self.family)

    @model_validator(mode="after")
    def _nameable(self) -> Self:
        if len(self.target) > 255 or self.target.endswith("\\"):
            raise ValueError("this URL is too long for a name, or ends in a backslash; give the host a name")
        return self

    @model_validator(mode="after")
    def _one_family(self) -> Self:
        versions, machine = {self.version, {"ipv4": 4, "ipv6": 6}.get(self.family)}, machine_of(self.address)
        versions.add(6 if ":" in machine else 4 if machine.replace(".", "").isdecimal() else None)
        if versions >= {4, 6}:
            raise ValueError(f"{self.address}: its address, family and source must all be IPv4 or all IPv6")
        return self


class Ping(Probing):
    hosts: Annotated[tuple[Any, ...], OneOrMore] = ()
    hosts_file: LocalPath | None = None
    service_interval: Annotated[Seconds, duration("10ms", "1h")] | None = None
    resolve_interval: Annotated[Seconds, duration("1s", "1d")] = 60.0


class Traffic(Watched):
    interval: Annotated[Seconds, duration("100ms", "1h")] = 10.0
    interfaces: Annotated[tuple[Name, ...], OneOrMore] | None = None
    speed: Speeds = ()
    threshold: Thresholds = ()


class Snmp(Traffic):
    secrets = ("community", "auth_password", "priv_password")

    name: Name
    address: Address
    port: Annotated[int, Field(ge=1, le=65535)] = 161
    interval: Annotated[Seconds, duration("1s", "1h")] = 60.0
    timeout: Annotated[Seconds, duration("100ms", "1m")] = 2.0
    interfaces: Annotated[tuple[Name, ...], OneOrMore, Field(min_length=1)] = ("*",)
    version: Literal["1", "2c", "3"] | None = None
    community: SecretStr | None = None
    username: str | None = None
    auth_protocol: Annotated[Literal["md5", "sha", "sha224", "sha256", "sha384", "sha512"], Lowered] = "sha"
    auth_password: SecretStr | None = None
    priv_protocol: Annotated[Literal["des", "aes", "aes192", "aes256"], Lowered] = "aes"
    priv_password: SecretStr | None = None

    @field_validator("version", mode="before")
    @classmethod
    def _any_spelling(cls, version: object) -> str:
        spelt = str(version).strip().lower().removeprefix("snmp").strip().removeprefix("v").removesuffix(".0")
        return "2c" if spelt == "2" else spelt

    @model_validator(mode="after")
    def _one_version(self) -> Self:
        v3 = [self.username, self.auth_password, self.priv_password]
        if not (all(v3[:2]) if self.community is None else not any(v3)):
            raise ValueError(
                "give community for SNMPv1 or v2c, or username and auth_password for SNMPv3, with priv_password "
                "if the user has privacy"
            )
        if self.version and (self.version == "3") != (self.community is None):
            raise ValueError(f"version {self.version} needs {'a username' if self.version == '3' else 'a community'}")
        # A password that was forgotten, or whose file is empty, must not turn encryption off.
        if self.username and not self.priv_password and self.model_fields_set & {"priv_protocol", "priv_password"}:
            raise ValueError("priv_password is missing or empty; for a user without privacy, give no priv_ key")
        return self


class Influx(Section):
    secrets = ("password", "token")

    url: str
    database: Name = "delaycast"
    retention_policy: Name | None = None
    org: Name | None = None
    username: str | None = None
    password: SecretStr | None = None
    token: SecretStr | None = None
    ca_file: LocalPath | None = None
    timeout: Annotated[Seconds, duration("1s", "5m")] = 10.0

    @field_validator("url")
    @classmethod
    def _plain_url(cls, url: str) -> str:
        if "@" in url or "?" in url:
            raise ValueError("give credentials as username and password, or token, not in the URL")
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError('write it like "http://127.0.0.1:8086"')
        return parts.geturl().rstrip("/")

    @model_validator(mode="after")
    def _one_login(self) -> Self:
        if self.token and self.password:
            raise ValueError("give token, or username and password, not both")
        if self.token and not self.token.get_secret_value().isprintable():
            raise ValueError("token must be one line")
        if self.org and not self.token:
            raise ValueError("org needs token")
        if not self.token and bool(self.username) != bool(self.password):
            raise ValueError("username and password go together")
        return self


class Http(Section):
    secrets = ("password",)

    listen: str = "127.0.0.1:9437"
    password: SecretStr | None = None

    @property
    def ports(self) -> range:
        """It listens on the first of these that is free."""
        return range(self.endpoint[1], self.endpoint[1] + 1)

    @property
    def endpoint(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]") or "127.0.0.1", int(port)

    @property
    def address_family(self) -> socket.AddressFamily:
        return socket.AF_INET6 if ":" in self.endpoint[0] else socket.AF_INET

    @field_validator("listen")
    @classmethod
    def _has_port(cls, listen: str) -> str:
        port = listen.rpartition(":")[2]
        if not port.isdecimal() or not 0 < int(port) < 65536:
            raise ValueError('write it like "127.0.0.1:9437"')
        return listen

    @field_validator("password")
    @classmethod
    def _one_line(cls, password: SecretStr | None) -> SecretStr | None:
        if password is not None and not (
            password.get_secret_value().strip() and password.get_secret_value().isprintable()
        ):
            raise ValueError("it must be one line, and not empty")
        return password


class HttpOnAnyPort(Http):
    """For when nobody has chosen a port, and the usual one may be taken."""

    @property
    def ports(self) -> range:
        return range(self.endpoint[1], self.endpoint[1] + _SPARE_PORTS)


class Forecasting(Section):
    model: Annotated[Model, Lowered] = "auto"
    training_cpu: Share = 0.1


class Incidents(Section):
    hold: Annotated[Seconds, duration("100ms", "1h")] = DEFAULT_HOLD


class Paths(Section):
    trace: bool = True
    interval: Annotated[Seconds, duration("10s", "7d")] = 1800.0


class Notify(Section):
    secrets = ("url",)

    url: SecretStr
    name: Name | None = None
    kinds: Annotated[tuple[Annotated[IncidentKind, Lowered], ...], OneOrMore, Field(min_length=1)] = INCIDENT_KINDS
    labels: dict[Name, Annotated[tuple[Name, ...], OneOrMore, Field(min_length=1)]] = Field(default_factory=dict)
    ca_file: LocalPath | None = None
    timeout: Annotated[Seconds, duration("1s", "5m")] = 10.0

    @property
    def scheme(self) -> str:
        return self.url.get_secret_value().partition("://")[0].lower()

    @field_validator("url")
    @classmethod
    def _one_url(cls, secret: SecretStr) -> SecretStr:
        url = secret.get_secret_value().strip()
        if len(url) > 8000 or not url.isprintable() or not re.fullmatch(r"[A-Za-z0-9]{2,30}://((?!\s\w+://).)*", url):
            raise ValueError('give one URL on one line, like "https://example.net/hook" or "ntfys://example.net/topic"')
        if url.lower().startswith(("http://", "https://")):
            try:
                parts = urlsplit(url)
                usable = " " not in url and parts.port != 0 and (parts.hostname or "").encode("idna")
            except ValueError:  # its message would quote the URL
                usable = False
            if not usable:
                raise ValueError("it needs a valid host and port; %-encode spaces, and any / ? # or @ in a password")
        return SecretStr(url)


class Retention(Section):
    retention: Annotated[Seconds, duration("1m", "3650d")] = 7 * 86400.0
    max_size: Annotated[Size, Field(ge=1_000_000)] = 5_000_000_000


class Config(Section):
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

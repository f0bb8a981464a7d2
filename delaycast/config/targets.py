"""The tables that say what to watch: hosts, local interfaces and SNMP devices. Durations are in seconds."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    SecretStr,
    field_validator,
    model_validator,
)

from delaycast.addresses import Service, machine_of, public
from delaycast.config.limits import MAX_IN_FLIGHT
from delaycast.config.links import Speeds, Thresholds
from delaycast.config.section import Section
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
    duration,
)
from delaycast.records import HORIZONS
from delaycast.units import format_duration

DEFAULT_HORIZON_STEPS = (10, 60, 300)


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


class Ping(Probing, home="under [ping]"):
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

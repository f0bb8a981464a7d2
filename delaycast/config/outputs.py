"""The tables that say where results go: InfluxDB, HTTP and notifications. Durations are in seconds."""

import re
import socket
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import (
    Field,
    SecretStr,
    field_validator,
    model_validator,
)

from delaycast.config.section import Section
from delaycast.config.values import (
    LocalPath,
    Lowered,
    Name,
    OneOrMore,
    Seconds,
    duration,
)
from delaycast.records import INCIDENT_KINDS, IncidentKind

_SPARE_PORTS = 20


class Influx(Section, home="under [influxdb]"):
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

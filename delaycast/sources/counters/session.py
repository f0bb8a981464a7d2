"""Reaching one SNMP agent: its address, credentials, retries and time limit."""

import time
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from gufo import snmp
from gufo.snmp.sync.client import SnmpSession
from gufo.snmp.user import KeyType
from pydantic import SecretStr

from delaycast.config import Snmp
from delaycast.errors import DelaycastError
from delaycast.sources.counters.rates import PollError
from delaycast.sources.names import lookup

_AUTH_KEYS: dict[str, type[snmp.BaseAuthKey]] = {
    "md5": snmp.Md5Key,
    "sha": snmp.Sha1Key,
    "sha224": snmp.Sha224Key,
    "sha256": snmp.Sha256Key,
    "sha384": snmp.Sha384Key,
    "sha512": snmp.Sha512Key,
}
_PRIV_KEYS: dict[str, type[snmp.BasePrivKey]] = {
    "des": snmp.DesKey,
    "aes": snmp.Aes128Key,
    "aes192": snmp.Aes192Key,
    "aes256": snmp.Aes256Key,
}
_T = TypeVar("_T")


class SilenceError(PollError):
    """No answer came."""


class Session:
    """Every failure is a PollError. gufo-snmp releases the GIL while it waits, so a dead device holds up no thread."""

    def __init__(self, device: Snmp) -> None:
        self._device = device
        self._addresses: list[str] = []
        self._session: SnmpSession | None = None
        self._deadline = 0.0

    def begin(self, seconds: float) -> None:
        """Start a poll that may take this long. The first address stays first while it answers and DNS lists it."""
        self._deadline = time.monotonic() + seconds
        try:
            found = lookup((self._device.address, None))
        except DelaycastError:
            if not self._addresses:
                raise self.error("its name does not resolve; check address") from None
        else:
            self._addresses = list(dict.fromkeys([known for known in self._addresses if known in found] + found))

    def end(self) -> None:
        """A v3 session goes stale after 150 idle seconds, and for good when the agent restarts, so none is kept."""
        self._session = None

    def error(self, cause: str, kind: type[PollError] = PollError) -> PollError:
        device = self._device
        return kind(f"SNMP device {device.name} ({device.address} port {device.port}): {cause}")

    def ask(self, request: Callable[[SnmpSession], _T]) -> _T:
        """UDP loses packets, so a request gets a second try, in a new session and at the next address if any."""
        for _ in range(2):
            self.check_deadline()
            kind = PollError
            try:
                self._session = self._session or self._connect()
                return request(self._session)
            except snmp.SnmpAuthError:
                cause = f"it refused the login; {self._login_advice()}"
            except (snmp.SnmpError, ValueError, RuntimeError):
                cause = "its answer is not valid SNMP; check the port and the version"
            except OSError:
                # One text for silence and for ICMP errors: these are rate-limited, so one fault shows as both.
                kind = SilenceError
                cause = f"no answer; check that it is up and allows this host, and check the port and {self._unheard()}"
            self._session = None
            self._addresses.append(self._addresses.pop(0))
        raise self.error(cause, kind)

    def _login_advice(self) -> str:
        if self._device.community is not None:
            return "check community"
        privacy = "" if self._device.priv_password else ", and give priv_password if the user needs privacy"
        return f"check username, auth_protocol and auth_password{privacy}"

    def _unheard(self) -> str:
        """The keys that, when wrong, make an agent ignore a request."""
        if self._device.community is None:
            return "priv_protocol and priv_password" if self._device.priv_password else "the version"
        return "community" + '; an old agent may need version = "1"' * (self._device.version != "1")

    def check_deadline(self) -> None:
        if time.monotonic() > self._deadline:
            raise self.error("it answers too slowly; choose fewer interfaces or lengthen the interval")

    def _connect(self) -> SnmpSession:
        device = self._device
        if device.community is not None:
            version = snmp.SnmpVersion.v1 if device.version == "1" else snmp.SnmpVersion.v2c
            community = device.community.get_secret_value()
            return SnmpSession(self._addresses[0], device.port, community, version=version, timeout=device.timeout)
        session = SnmpSession(self._addresses[0], device.port, user=self._user, timeout=device.timeout)
        session.refresh()
        return session

    @cached_property
    def _user(self) -> snmp.User:
        """Turning a password into a key hashes a megabyte, so it is done once."""
        device = self._device
        assert device.username
        assert device.auth_password
        auth, priv = _AUTH_KEYS[device.auth_protocol], _PRIV_KEYS[device.priv_protocol]

        def key(password: SecretStr) -> bytes:
            return auth.get_master_key(password.get_secret_value().encode())

        return snmp.User(
            device.username,
            auth_key=auth(key(device.auth_password), KeyType.Master),
            priv_key=priv(key(device.priv_password), KeyType.Master) if device.priv_password else None,
        )

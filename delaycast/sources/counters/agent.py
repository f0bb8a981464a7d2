"""Requests to one SNMP agent: its address, credentials, retries and time limit."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TypeVar

from gufo import snmp
from gufo.snmp.sync.client import SnmpSession
from gufo.snmp.user import KeyType

from delaycast.config import Snmp
from delaycast.errors import DelaycastError
from delaycast.sources.counters.rates import PollError, uptime
from delaycast.sources.names import lookup

_OIDS_A_REQUEST = 24
"""Few enough for an answer to fit one Ethernet frame."""
_MOST_ROWS = 100_000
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


class Agent:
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

    def error(self, cause: str) -> PollError:
        device = self._device
        return PollError(f"SNMP device {device.name} ({device.address} port {device.port}): {cause}")

    def numbers(self, oids: Sequence[str]) -> dict[str, int]:
        """The values of those `oids` that the agent has and that are numbers."""
        return {oid: value for oid, (value, _) in self.stamped(oids).items()}

    def stamped(self, oids: Sequence[str]) -> dict[str, tuple[int, float]]:
        """Like `numbers`, each with the `uptime` at which it was read."""
        found: dict[str, tuple[int, float]] = {}
        for start in range(0, len(oids), _OIDS_A_REQUEST):
            found |= self._ask(partial(_get, oids[start : start + _OIDS_A_REQUEST]))
        return found

    def texts(self, column: str) -> dict[int, bytes]:
        """A table's column of strings, by row index."""
        return self._ask(partial(self._walk, column))

    def _walk(self, column: str, session: SnmpSession) -> dict[int, bytes]:
        rows = {}
        for count, (oid, value) in enumerate(session.getbulk(column, _OIDS_A_REQUEST)):
            self._check_deadline()
            if count >= _MOST_ROWS:
                raise self.error("its interface table does not end; restart or update its agent")
            if isinstance(value, bytes):
                rows[int(oid.rpartition(".")[2])] = value
        return rows

    def _ask(self, request: Callable[[SnmpSession], _T]) -> _T:
        """UDP loses packets, so a request gets a second try, in a new session and at the next address if any."""
        for _ in range(2):
            self._check_deadline()
            try:
                self._session = self._session or self._connect()
                return request(self._session)
            except snmp.SnmpAuthError:
                cause = "it refused the login; check username, auth_protocol and auth_password"
            except (snmp.SnmpError, ValueError, RuntimeError):
                cause = "its answer is not valid SNMP; check the port, and that the device speaks v2c or v3"
            except OSError:
                # One text for silence and for ICMP errors: these are rate-limited, so one fault shows as both.
                login = "community" if self._device.community is not None else "priv_protocol and priv_password"
                cause = f"no answer; check that it is up and allows this host, and check the port and {login}"
            self._session = None
            self._addresses.append(self._addresses.pop(0))
        raise self.error(cause)

    def _check_deadline(self) -> None:
        if time.monotonic() > self._deadline:
            raise self.error("it answers too slowly; choose fewer interfaces or lengthen the interval")

    def _connect(self) -> SnmpSession:
        device = self._device
        if device.community is not None:
            community = device.community.get_secret_value()
            return SnmpSession(self._addresses[0], device.port, community, timeout=device.timeout)
        session = SnmpSession(self._addresses[0], device.port, user=self._user, timeout=device.timeout)
        session.refresh()
        return session

    @cached_property
    def _user(self) -> snmp.User:
        """Turning a password into a key hashes a megabyte, so it is done once."""
        device = self._device
        assert device.username
        assert device.auth_password
        assert device.priv_password
        auth, priv = _AUTH_KEYS[device.auth_protocol], _PRIV_KEYS[device.priv_protocol]
        auth_key, priv_key = (
            auth.get_master_key(password.get_secret_value().encode())
            for password in (device.auth_password, device.priv_password)
        )
        return snmp.User(
            device.username, auth_key=auth(auth_key, KeyType.Master), priv_key=priv(priv_key, KeyType.Master)
        )


def _get(oids: Sequence[str], session: SnmpSession) -> dict[str, tuple[int, float]]:
    asked = uptime()
    values = session.get_many(oids)
    seconds = (asked + uptime()) / 2
    return {oid: (value, seconds) for oid, value in values.items() if isinstance(value, int)}

"""A service at one numeric address: how it is probed, when, and how that has gone."""

import errno
from collections.abc import Mapping
from pathlib import Path
from ssl import SSLContext

from delaycast.config import Host
from delaycast.outcomes import UNANSWERED, Outcome
from delaycast.records import OUTAGE
from delaycast.sources.icmp.hosts import socket_options
from delaycast.sources.icmp.plan import REFUSALS
from delaycast.sources.services import dns, http, tcp
from delaycast.sources.services.connection import Connection, Exchange

_ERRORS = {
    errno.ECONNREFUSED: Outcome.REFUSED,
    errno.ETIMEDOUT: Outcome.TIMED_OUT,
    **dict.fromkeys((errno.ECONNRESET, errno.ECONNABORTED, errno.EPIPE), Outcome.CLOSED),
}
_NOBODY_THERE = UNANSWERED - {Outcome.UNSTATED} | {Outcome.REFUSED, Outcome.UNKNOWN}


def outcome_of(error: OSError) -> int:
    """UNKNOWN where it says nothing about the network, as when we have run out of sockets or ports."""
    return _ERRORS.get(error.errno or 0) or (int(REFUSALS[error.errno]) if error.errno else Outcome.UNKNOWN)


def _exchange(host: Host, authorities: Mapping[Path | None, SSLContext]) -> Exchange:
    assert host.service
    if host.service.scheme == "tcp":
        return tcp.handshake
    if host.service.scheme == "dns":
        return dns.Query(host.service)
    return http.Request(host.service, (lambda: authorities[host.ca_file]) if host.service.scheme == "https" else None)


class Target:
    def __init__(self, key: int, host: Host, address: str, authorities: Mapping[Path | None, SSLContext]) -> None:
        assert host.service
        self.key, self.host, self.address, self.scheme = key, host, address, host.service.scheme
        self.options, self.exchange = socket_options(host, address), _exchange(host, authorities)
        numeric, _, zone = address.partition("%")
        scope = (0, int(zone)) if zone else ()
        self._peer = (numeric, host.service.port, *scope)
        self.turn = self.misses = 0
        """How many probes have been due, and how many in a row have found nobody there."""
        self.reached = False
        """Whether any has found somebody."""
        self.problem, self.blocking = "", False

    def connection(self) -> Connection:
        return Connection(self._peer, self.options, self.host.timeout)

    @property
    def silent(self) -> bool:
        """An address that has never answered gets one try: a name often has one of IPv6 on which nothing listens."""
        return self.misses >= (OUTAGE if self.reached else 1)

    def count(self, outcome: int) -> None:
        self.misses = (self.misses + 1) * (outcome in _NOBODY_THERE)
        self.reached |= not self.misses

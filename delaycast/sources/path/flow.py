"""Probes to one address that routers take for one flow, whatever their TTL, and the answers to them."""

import errno
import secrets
import socket
import struct
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from delaycast.errors import DelaycastError
from delaycast.hops.path import Protocol
from delaycast.sources.icmp.sockets import ECHO_REQUEST, EchoSocket, IcmpPermissionError, SocketOptions
from delaycast.sources.kernel_times import stamp_and_copy_packets, stamp_in

_UDP_PORT = 33434
_FIRST_SOURCE_PORT, _SOURCE_PORTS = 61_000, 4_000
"""Above the ports that Linux hands out."""
_RECVERR = {4: (socket.IPPROTO_IP, 11), 6: (socket.IPPROTO_IPV6, 25)}
_TTL = {4: (socket.IPPROTO_IP, socket.IP_TTL), 6: (socket.IPPROTO_IPV6, socket.IPV6_UNICAST_HOPS)}
_EXTENDED_ERROR = struct.Struct("IBBBxII")
_FROM_ICMP, _FROM_ICMP6, _FROM_STAMPING = 2, 3, 4
_TIME_EXCEEDED = {(_FROM_ICMP, 11), (_FROM_ICMP6, 3)}
_UNREACHABLE = {(_FROM_ICMP, 3), (_FROM_ICMP6, 1)}
_REFUSALS = {
    _FROM_ICMP: {0: "has no route to the host", 1: "cannot reach the host"},
    _FROM_ICMP6: {0: "has no route to the host", 3: "cannot reach the host"},
}
_MOST_READ = 200


class NoRouteError(DelaycastError):
    """This machine itself cannot send to the address."""


class Event(NamedTuple):
    """What became of a probe. `serial` is None where a router quoted too little of it, and `stamp` is in ns."""

    kind: Literal["left", "expired", "arrived", "refused"]
    serial: int | None
    stamp: int
    address: str = ""
    refusal: str = ""


def set_ttl(sock: socket.socket, version: int, ttl: int) -> None:
    sock.setsockopt(*_TTL[version], ttl)


def _sum(data: bytes) -> int:
    """The ones' complement sum of 16-bit words, since 65536 is 1 modulo 65535."""
    return int.from_bytes(data) % 0xFFFF


class Flow:
    """Echo requests, as the host's pings are, or UDP where those are not allowed or not wanted.

    Routers choose among equal-cost routes by addresses, and by ports or the ICMP checksum in their place. All of these
    stay the same from probe to probe and from trace to trace. The socket is not connected, since Linux would then give
    it a random IPv6 flow label.
    """

    def __init__(self, address: str, options: SocketOptions, protocol: Protocol = "icmp") -> None:
        self.options, self.uplink, self._token = options, options.uplink(), secrets.token_bytes(4)
        self.place = socket.getaddrinfo(address, _UDP_PORT, options.family, flags=socket.AI_NUMERICHOST)[0][4]
        self.address = str(self.place[0]).partition("%")[0]
        self.source = self._source()
        self._echo: EchoSocket | None = None
        if protocol == "icmp":
            with suppress(IcmpPermissionError):
                self._echo = EchoSocket(options, int.from_bytes(self._token, "little"))
        self.protocol: Protocol = "icmp" if self._echo else "udp"
        self.socket = self._echo.socket if self._echo else self._open_udp()
        self.socket.setsockopt(*_RECVERR[options.version], 1)
        self.socket.setblocking(False)
        self._id = secrets.randbits(16)
        if self._echo and not self._echo.raw:
            if not options.source:
                self.socket.bind(("", 0))
            self._id = self.socket.getsockname()[1]

    def _source(self) -> str:
        """The address that the probes will leave from. Nothing is sent."""
        with socket.socket(self.options.family, socket.SOCK_DGRAM) as trial:
            try:
                self.options.steer(trial, self.uplink)
                trial.connect(self.place)
            except OSError as error:
                raise NoRouteError(f"this machine cannot send to {self.address}: {error.strerror}") from None
            return str(trial.getsockname()[0]).partition("%")[0]

    def _open_udp(self) -> socket.socket:
        sock = socket.socket(self.options.family, socket.SOCK_DGRAM)
        self.options._replace(source=None).steer(sock, self.uplink)
        stamp_and_copy_packets(sock)
        host, _, *scope = self.options.source_address(self.uplink) if self.options.source else ("", 0)
        try:
            sock.bind((host, _FIRST_SOURCE_PORT + zlib.crc32(self.address.encode()) % _SOURCE_PORTS, *scope))
        except OSError:
            sock.bind((host, 0, *scope))
        return sock

    def __enter__(self) -> "Flow":
        return self

    def __exit__(self, *_: object) -> None:
        (self._echo or self.socket).close()

    def _packet(self, serial: int) -> bytes:
        payload = bytes(4) + self._token + serial.to_bytes(2)
        if not self._echo:
            return payload
        body = self._id.to_bytes(2) + serial.to_bytes(2) + payload
        kind = bytes([ECHO_REQUEST[self.options.version], 0])
        # The last word brings the sum of the rest to nothing, which keeps the checksum constant.
        return kind + (0xFFFF - _sum(kind)).to_bytes(2) + body + (0xFFFF - _sum(body)).to_bytes(2)

    def send(self, serial: int, ttl: int) -> None:
        set_ttl(self.socket, self.options.version, ttl)
        place = (self.place[0], 0, *self.place[2:]) if self._echo else self.place
        # An ICMP error that has come meanwhile fails one send, though it stays in the queue.
        for tries_left in reversed(range(5)):
            try:
                self.socket.sendto(self._packet(serial), place)
                return
            except OSError as error:
                if error.errno in (errno.ENOBUFS, errno.EAGAIN):
                    return
                if not tries_left:
                    raise NoRouteError(f"this machine cannot send to {self.address}: {error.strerror}") from None

    def events(self) -> Iterator[Event]:
        for flags in (socket.MSG_ERRQUEUE, 0):
            for _ in range(_MOST_READ):
                try:
                    data, ancillary, _, place = self.socket.recvmsg(2048, 512, flags)
                except BlockingIOError:
                    break
                except OSError:
                    continue
                notes = {(level, kind): value for level, kind, value in ancillary}
                stamp, error = stamp_in(ancillary) or time.time_ns(), notes.get(_RECVERR[self.options.version])
                if error and (event := self._error(error, data, stamp)):
                    yield event
                elif not error and self._token in data and place and place[0].partition("%")[0] == self.address:
                    yield Event("arrived", self._serial(data), stamp, self.address)

    def _serial(self, data: bytes) -> int | None:
        after = data.partition(self._token)[2]
        return int.from_bytes(after[:2]) if len(after) >= 2 else None

    def _error(self, error: bytes, quoted: bytes, stamp: int) -> Event | None:
        _, origin, kind, code, _, _ = _EXTENDED_ERROR.unpack_from(error)
        serial, sender = self._serial(quoted), error[_EXTENDED_ERROR.size :]
        if origin == _FROM_STAMPING:
            return None if serial is None else Event("left", serial, stamp)
        if (origin, kind) not in _TIME_EXCEEDED | _UNREACHABLE:
            return None
        if self._echo:
            # Every router quotes the header. A raw socket also gets the errors of other programs' pings.
            if quoted[4:6] != self._id.to_bytes(2):
                return None
            serial = int.from_bytes(quoted[6:8])
        address = socket.inet_ntop(self.options.family, sender[4:8] if origin == _FROM_ICMP else sender[8:24])
        if (origin, kind) in _TIME_EXCEEDED:
            return Event("expired", serial, stamp, address)
        if address == self.address:
            return Event("arrived", serial, stamp, address)
        return Event("refused", serial, stamp, address, _REFUSALS[origin].get(code, "rejects these probes"))

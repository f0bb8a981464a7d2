"""One probe's socket, timed by the kernel.

A probe is a generator that yields what it waits for, and may be woken for nothing. Its time is the sum of its waits for
the other side, each from the stamp of a packet that left to that of one that came. So the time in between, which is
ours, counts neither towards the result nor towards the deadline.
"""

import errno
import os
import select
import socket
import struct
import time
from collections.abc import Callable, Generator
from typing import Any, TypeAlias, TypeVar

from delaycast.outcomes import Outcome
from delaycast.sources.icmp.sockets import SocketOptions
from delaycast.sources.kernel_times import stamp_in, stamp_packets, tcp_info

T = TypeVar("T")
Steps: TypeAlias = Generator[int, None, T]
Exchange: TypeAlias = Callable[["Connection"], Steps[None]]
"""A protocol's probe. It returns if it got a good answer, and otherwise raises LossError or OSError."""

_READABLE, _WRITABLE = select.EPOLLIN | select.EPOLLET, select.EPOLLOUT | select.EPOLLET
# Linux's numbers, which the socket module lacks.
_IP_BIND_ADDRESS_NO_PORT = 24
_SYN_SENT = 2
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)
_ANCILLARY_BYTES = 256


class LossError(Exception):
    def __init__(self, outcome: int) -> None:
        self.outcome = outcome


class Connection:
    """Times are in seconds, and moments on the monotonic clock."""

    def __init__(self, peer: tuple[Any, ...], options: SocketOptions, timeout: float) -> None:
        self._peer, self._options, self._timeout = peer, options, timeout
        self.socket: socket.socket
        self.descriptor = -1
        self.began = time.monotonic()
        self.deadline = self.began + timeout
        self.waited = 0.0
        """For the other side, so far."""
        self.connect_time: float | None = None
        self.tls_time: float | None = None
        self.received_at = 0
        """The stamp of what was read last."""
        self._sent_at = self._sending_at = self._counted_to = 0

    def open(self, kind: int, *, stamped: bool = True) -> None:
        """Begin to connect."""
        options = self._options
        self.socket = sock = socket.socket(options.family, kind | socket.SOCK_NONBLOCK)
        self.descriptor = sock.fileno()
        if kind == socket.SOCK_STREAM:
            # An orderly close would hold a port for a minute, and for longer if the server hangs.
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        if options.source or options.interface or options.dscp:
            sock.setsockopt(socket.IPPROTO_IP, _IP_BIND_ADDRESS_NO_PORT, 1)
            options.steer(sock, options.uplink())
        if stamped:
            stamp_packets(sock)
        if (code := sock.connect_ex(self._peer)) not in (0, errno.EINPROGRESS):
            raise OSError(code, os.strerror(code))
        self._wait_from_now()

    def _wait_from_now(self) -> None:
        self.deadline = time.monotonic() + self._timeout - self.waited

    @property
    def delayed(self) -> float:
        """How long we have kept the other side waiting."""
        return self.deadline - self._timeout - self.began

    def handshake(self, *, stamped: bool = True) -> Steps[None]:
        """Connect by TCP."""
        self.open(socket.SOCK_STREAM, stamped=stamped)
        while True:
            yield _WRITABLE
            state, microseconds, retransmissions = tcp_info(self.socket)
            if microseconds:  # whether or not the server has closed the connection since
                break
            if code := self.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                raise OSError(code, os.strerror(code))
            if retransmissions and state != _SYN_SENT:  # without TCP timestamps, that leaves no RTT
                break
        if retransmissions:
            raise LossError(Outcome.SYN_RETRANSMITTED)
        self.waited = microseconds / 1e6

    def send(self, data: bytes) -> Steps[None]:
        """Begin a wait, which `answered` ends."""
        self._sending_at = time.time_ns()
        while data:
            try:
                data = data[self.socket.send(data, socket.MSG_NOSIGNAL) :]
            except BlockingIOError:
                yield _WRITABLE
        self._wait_from_now()
        self._sent_at = self._send_stamp()

    def _send_stamp(self) -> int:
        """0 while the packet waits, as it does for ARP. Retransmissions of an earlier one leave stamps too."""
        stamp = -1
        try:
            while stamp < self._counted_to:
                stamp = stamp_in(self.socket.recvmsg(0, _ANCILLARY_BYTES, socket.MSG_ERRQUEUE)[1])
        except BlockingIOError:
            return 0
        return stamp

    def receive(self, most: int) -> Steps[bytes]:
        """One datagram, or what has come of a stream, which is nothing at its end."""
        while True:
            try:
                data, ancillary, _, _ = self.socket.recvmsg(most, _ANCILLARY_BYTES)
            except BlockingIOError:
                yield _READABLE
            else:
                self.received_at = stamp_in(ancillary) or time.time_ns()
                return data

    def first(self, most: int) -> Steps[bytes]:
        """Like `receive`, where nothing can have come yet."""
        yield _READABLE
        return (yield from self.receive(most))

    def exactly(self, count: int) -> Steps[bytes]:
        data = b""
        while len(data) < count:
            if not (more := (yield from self.receive(count - len(data)))):
                raise LossError(Outcome.CLOSED)
            data += more
        return data

    def answered(self, stamp: int) -> None:
        """Count the wait from the last `send` to this stamp."""
        self._counted_to, sent_at = stamp, self._sent_at or self._send_stamp() or self._sending_at
        self.waited += max(stamp - sent_at, 0) / 1e9

    def close(self) -> None:
        if self.descriptor >= 0:
            self.socket.close()

"""The kernel's own times for packets and handshakes, which a busy interpreter cannot lengthen."""

import socket
import struct
from typing import NamedTuple

# Linux's numbers, which the socket module lacks.
_SO_TIMESTAMPNS, _SO_TIMESTAMPING = 35, 37
_RX_SOFTWARE, _SOFTWARE, _TX_SCHED, _OPT_TSONLY = 1 << 3, 1 << 4, 1 << 8, 1 << 11
_TIMESPEC = struct.Struct("qq")
_TCP_INFO = struct.Struct("B67xI28xI")


class TcpInfo(NamedTuple):
    state: int
    rtt_microseconds: int
    retransmissions: int


def stamp_and_copy_packets(sock: socket.socket) -> None:
    """Have the kernel stamp what arrives, and put a stamped copy of what leaves in the error queue."""
    sock.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
    sock.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPING, _TX_SCHED)


def stamp_packets(sock: socket.socket) -> None:
    """Have the kernel stamp what arrives, and put only the stamp of what leaves in the error queue."""
    sock.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPING, _RX_SOFTWARE | _SOFTWARE | _TX_SCHED | _OPT_TSONLY)


def stamp_in(ancillary: list[tuple[int, int, bytes]]) -> int:
    """In Unix nanoseconds, or 0 if there is none."""
    for level, kind, data in ancillary:
        if level == socket.SOL_SOCKET and kind in (_SO_TIMESTAMPNS, _SO_TIMESTAMPING):
            seconds, nanoseconds = _TIMESPEC.unpack_from(data)
            return int(seconds * 1_000_000_000 + nanoseconds)
    return 0


def tcp_info(sock: socket.socket) -> TcpInfo:
    return TcpInfo._make(_TCP_INFO.unpack(sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)))

"""sendmmsg(2) and recvmmsg(2) over numpy buffers: many packets a system call, and no Python object for any."""

import ctypes
import errno
import socket
from ctypes import c_int, c_long, c_size_t, c_uint, c_void_p

import numpy as np

from delaycast.records import Records

SOCKADDR_BYTES = 28

# These calls never block, so they keep the GIL: winning it back from a busy thread would make the next batch late.
_libc = ctypes.PyDLL(None, use_errno=True)
_sendmmsg, _recvmmsg = _libc.sendmmsg, _libc.recvmmsg
_sendmmsg.argtypes = [c_int, c_void_p, c_uint, c_int]
_recvmmsg.argtypes = [c_int, c_void_p, c_uint, c_int, c_void_p]
_DONTWAIT = int(socket.MSG_DONTWAIT)

_IOVEC = np.dtype([("base", c_size_t), ("size", c_size_t)])
_MSGHDR = np.dtype(
    [
        ("name", c_size_t),
        ("name_size", c_uint),
        ("iov", c_size_t),
        ("iov_count", c_size_t),
        ("control", c_size_t),
        ("control_size", c_size_t),
        ("flags", c_int),
    ],
    align=True,
)
_MMSGHDR = np.dtype([("header", _MSGHDR), ("size", c_uint)], align=True)
_STAMP = np.dtype([("size", c_size_t), ("level", c_int), ("type", c_int), ("sec", c_long), ("nsec", c_long)])


def _pointers(rows: Records) -> Records:
    return rows.ctypes.data + np.arange(len(rows), dtype=np.uintp) * np.uintp(rows.strides[0])


class _Messages:
    """Message headers that point at the rows of `data` and `addresses`. None of these may be replaced or resized."""

    def __init__(self, count: int, width: int) -> None:
        self.data = np.zeros((count, width), np.uint8)
        self.addresses = np.zeros((count, SOCKADDR_BYTES), np.uint8)
        self._vectors = np.zeros(count, _IOVEC)
        self._vectors["base"], self._vectors["size"] = _pointers(self.data), width
        self._messages = np.zeros(count, _MMSGHDR)
        self._headers = self._messages["header"]
        self._headers["name"], self._headers["name_size"] = _pointers(self.addresses), SOCKADDR_BYTES
        self._headers["iov"], self._headers["iov_count"] = _pointers(self._vectors), 1
        self._base = self._messages.ctypes.data


class Outbox(_Messages):
    def send(self, descriptor: int, start: int, stop: int) -> list[tuple[int, int]]:
        """Send rows `start` to `stop`. Returns the row and errno of each that the kernel refused."""
        refused = []
        while start < stop:
            sent = _sendmmsg(descriptor, self._base + start * _MMSGHDR.itemsize, stop - start, _DONTWAIT)
            if sent < 0:
                refused.append((start, ctypes.get_errno()))
            start += max(sent, 1)
        return refused


class Inbox(_Messages):
    """Gathers packets, each with its SO_TIMESTAMPNS stamp, until they are worth parsing in bulk."""

    def __init__(self, count: int, width: int, flags: int = 0) -> None:
        super().__init__(count, width)
        self._flags = int(flags) | _DONTWAIT
        self._capacity = count
        self._stamps = np.zeros(count, _STAMP)
        self._headers["control"], self._headers["control_size"] = _pointers(self._stamps), _STAMP.itemsize
        self.count = 0

    def fill(self, descriptor: int) -> bool:
        """Take what the socket holds. True if the inbox is then full, so that more may be waiting."""
        place = self._base + self.count * _MMSGHDR.itemsize
        received = _recvmmsg(descriptor, place, self._capacity - self.count, self._flags, None)
        if received > 0:
            self.count += received
        elif ctypes.get_errno() == errno.EBADF:
            raise OSError(errno.EBADF, "the ICMP socket is closed")
        return self.count == self._capacity

    def empty(self) -> tuple[Records, Records]:
        """The sizes and stamps (ns, or 0 for none) of the packets held, whose rows last until the next `fill`."""
        count, self.count = self.count, 0
        headers, stamps = self._headers[:count], self._stamps[:count]
        times = (stamps["sec"].astype(np.int64) * 1_000_000_000 + stamps["nsec"]) * (headers["control_size"] > 0)
        # The kernel overwrites both sizes with how much it used.
        headers["name_size"], headers["control_size"] = SOCKADDR_BYTES, _STAMP.itemsize
        return self._messages["size"][:count], times

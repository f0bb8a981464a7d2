"""sendmmsg(2) and recvmmsg(2) over numpy buffers: many packets a system call, and no Python object for any."""

import ctypes
import socket
import struct
from ctypes import c_int, c_long, c_size_t, c_uint, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Ints

SOCKADDR_WORDS = 7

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
_ZEROS = ctypes.create_string_buffer(1 << 16)


def pack_address(address: str) -> bytes:
    """A numeric address as a struct sockaddr."""
    address, _, zone = address.partition("%")
    if ":" not in address:
        return struct.pack("H2x4s20x", socket.AF_INET, socket.inet_aton(address))
    return struct.pack("H6x16sI", socket.AF_INET6, socket.inet_pton(socket.AF_INET6, address), int(zone or 0))


def unpack_address(words: Ints) -> str:
    packed = words.tobytes()
    if struct.unpack_from("H", packed)[0] == socket.AF_INET:
        return socket.inet_ntoa(packed[4:8])
    return socket.inet_ntop(socket.AF_INET6, packed[8:24])


def address_numbers(addresses: Ints) -> Ints:
    """For `[packets, SOCKADDR_WORDS]`, a number that is equal where the IP address is."""
    numbers = addresses[:, 1].astype(np.uint64)
    if (six := np.flatnonzero(addresses.view(np.uint16)[:, 0] == socket.AF_INET6)).size:
        high, low = addresses[six, 2:6].view(np.uint64).T
        numbers[six] = high * np.uint64(0x9E3779B97F4A7C15) + low
    return numbers


def _pointers(rows: NDArray[Any]) -> Ints:
    start, step = rows.ctypes.data, rows.strides[0]
    return np.arange(start, start + len(rows) * step, step or 1)


class _Messages:
    """Message headers that point at the rows of `data` and `addresses`, which must not be replaced or resized."""

    def __init__(self, data: NDArray[Any], addresses: Ints, padding: Ints | int = 0) -> None:
        self.data, self.addresses = data, addresses
        self._vectors = np.empty((len(data), 2), _IOVEC)
        bases, sizes = self._vectors["base"].T, self._vectors["size"].T
        bases[0], sizes[0], bases[1], sizes[1] = _pointers(data), data[:1].nbytes, ctypes.addressof(_ZEROS), padding
        self._messages = np.zeros(len(data), _MMSGHDR)
        self._headers = self._messages["header"]
        self._headers["name"], self._headers["name_size"] = _pointers(addresses), 4 * SOCKADDR_WORDS
        self._headers["iov"], self._headers["iov_count"] = _pointers(self._vectors), 2
        self._base = self._messages.ctypes.data


class Outbox(_Messages):
    """Each packet is a row of `data`, followed by `padding` zeros."""

    def send(self, descriptor: int, start: int, stop: int) -> list[tuple[int, int]]:
        """Send rows `start` to `stop`. Returns the row and errno of each that the kernel refused."""
        refused = []
        while start < stop:
            sent = _sendmmsg(descriptor, self._base + start * _MMSGHDR.itemsize, stop - start, _DONTWAIT)
            if sent < 0:
                refused.append((start, ctypes.get_errno()))
                sent = 1
            start += sent
        return refused


class Inbox(_Messages):
    """Gathers the starts of packets, each with its SO_TIMESTAMPNS stamp, until they are worth parsing in bulk."""

    def __init__(self, count: int, width: int, flags: int = 0) -> None:
        super().__init__(np.zeros((count, width), np.uint8), np.zeros((count, SOCKADDR_WORDS), np.uint32))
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
        return self.count == self._capacity

    def empty(self) -> tuple[Ints, Ints]:
        """The sizes and stamps (ns, or 0 for none) of the packets held, whose rows last until the next `fill`."""
        count, self.count = self.count, 0
        headers, stamps = self._headers[:count], self._stamps[:count]
        times = (stamps["sec"] * 1_000_000_000 + stamps["nsec"]) * (headers["control_size"] > 0)
        # The kernel overwrites both sizes with how much it used.
        headers["name_size"], headers["control_size"] = 4 * SOCKADDR_WORDS, _STAMP.itemsize
        return self._messages["size"][:count], times

"""This machine's interfaces, asked of the kernel over netlink.

/sys/class/net shows the network namespace that mounted it and /proc/net the main thread's, while netlink answers
for the caller's. It also gives each index together with its counters, so a recreated interface cannot slip between.
"""

import ctypes
import fcntl
import math
import os
import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple

_RTM_NEWLINK, _RTM_GETLINK, _NLMSG_ERROR, _NLMSG_DONE, _REQUEST_DUMP = 16, 18, 2, 3, 0x301
_IFLA_IFNAME, _IFLA_LINKINFO, _IFLA_STATS64, _IFLA_INFO_KIND = 3, 18, 23, 1
_IFF_LOOPBACK, _IFF_RUNNING = 0x8, 0x40
_SIOCETHTOOL, _ETHTOOL_GSET = 0x8946, 1
_MESSAGE = struct.Struct("=IHHII")
_LINK = struct.Struct("=4xiI4x")
_ATTRIBUTE = struct.Struct("=HH")
_OCTETS = struct.Struct("=16xQQ")
_SETTINGS = struct.Struct("=I8xH14xH14x")


class Link(NamedTuple):
    name: bytes
    number: int
    up: bool
    loopback: bool
    physical: bool
    in_octets: int
    out_octets: int


class Links:
    """A netlink socket, for the length of a `with` block."""

    def __enter__(self) -> "Links":
        self._socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)
        self._socket.settimeout(5)
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def read(self) -> Iterator[Link]:
        self._socket.send(
            _MESSAGE.pack(_MESSAGE.size + _LINK.size, _RTM_GETLINK, _REQUEST_DUMP, 1, 0) + bytes(_LINK.size)
        )
        while True:
            data, start = self._socket.recv(1 << 16), 0
            while start < len(data):
                length, kind = _MESSAGE.unpack_from(data, start)[:2]
                body = data[start + _MESSAGE.size : start + length]
                start += (length + 3) & ~3
                if kind == _RTM_NEWLINK:
                    yield _parse(body)
                elif kind in (_NLMSG_DONE, _NLMSG_ERROR):
                    if code := -struct.unpack_from("=i", body)[0]:
                        raise OSError(code, os.strerror(code))
                    return

    def speed_bps(self, name: bytes) -> float:
        """NaN where the driver states none, as for Wi-Fi, loopback and a port without a cable."""
        settings = ctypes.create_string_buffer(_SETTINGS.pack(_ETHTOOL_GSET, 0, 0))
        try:
            fcntl.ioctl(self._socket, _SIOCETHTOOL, struct.pack("16sP16x", name, ctypes.addressof(settings)))
        except OSError:
            return math.nan
        _, low, high = _SETTINGS.unpack_from(settings)
        megabits = high << 16 | low
        return math.nan if megabits in (0, 0xFFFF, 0xFFFFFFFF) else float(megabits * 1e6)


def _attributes(data: bytes, start: int = 0) -> dict[int, bytes]:
    found = {}
    while start < len(data):
        length, kind = _ATTRIBUTE.unpack_from(data, start)
        found[kind & 0x3FFF] = data[start + _ATTRIBUTE.size : start + length]
        start += (length + 3) & ~3
    return found


def _parse(body: bytes) -> Link:
    number, flags = _LINK.unpack_from(body)
    attributes = _attributes(body, _LINK.size)
    loopback = bool(flags & _IFF_LOOPBACK)
    # Software interfaces name their kind. Of hardware, only the ports of a built-in switch do.
    kind = _attributes(attributes.get(_IFLA_LINKINFO, b"")).get(_IFLA_INFO_KIND, b"").rstrip(b"\0")
    name = attributes[_IFLA_IFNAME].rstrip(b"\0")
    physical = not loopback and kind in (b"", b"dsa")
    return Link(
        name, number, bool(flags & _IFF_RUNNING), loopback, physical, *_OCTETS.unpack_from(attributes[_IFLA_STATS64])
    )

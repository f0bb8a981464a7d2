"""What a device says of each of its ports."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from delaycast.text import printable


@lru_cache(maxsize=1 << 15)
def trimmed(text: bytes) -> bytes:
    r"""Agents send C strings with their padding, and a few send UTF-16.

    >>> trimmed(b" eth0\0\0junk"), trimmed(b"e\0t\0h\0")
    (b'eth0', b'eth')
    """
    text = text.strip(b"\0 \t\r\n")
    return text[::2] if re.fullmatch(rb"(?:[^\0]\0){2,}[^\0]", text) else text.partition(b"\0")[0].strip()


def showable(name: str) -> str:
    """Not every name could be an InfluxDB tag."""
    return printable(name) + "_" * name.endswith("\\")


class Port(NamedTuple):
    number: int
    name: bytes
    by_descr: bool = False
    """It has no ifName, so `name` is its ifDescr."""
    descr: bytes = b""
    type: int = 0
    address: bytes = b""
    alias: bytes = b""

    @property
    def family(self) -> bytes:
        return trimmed(self.name)

    @property
    def traits(self) -> tuple[bytes, int]:
        """Two rows of a family with the same traits may be one interface, before and after it was recreated."""
        return trimmed(self.descr), self.type

    @property
    def lossy_name(self) -> str:
        """The name of a series that was stored without a record of its port. Several ports may have had it."""
        return showable(self.name.decode(errors="replace").strip("\0 \t\r\n"))


class Life(NamedTuple):
    """What a poll showed of a port. None where it is unknown."""

    up: bool | None = None
    moving: bool | None = None
    speed_bps: float = math.nan


def is_utf8(text: bytes) -> bool:
    return text.isascii() or text.decode(errors="ignore").encode() == text

"""Which of several daemons with one config watches a host or an SNMP device."""

import hashlib
import re
import socket
from typing import NamedTuple, Self

from delaycast.errors import UsageError

MAX_SHARDS = 1_000


class Shard(NamedTuple):
    number: int
    """From 0."""
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (parts := re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())):
            raise UsageError(f"--shard: {text!r} is not I/N; the first of four shards is 0/4")
        number, total = map(int, parts.groups())
        if not 0 < total <= MAX_SHARDS:
            raise UsageError(f"--shard: N, the number of shards, must be from 1 to {MAX_SHARDS:,}")
        if number >= total:
            raise UsageError(f"--shard: shards count from 0, so the last of {total} is {total - 1}/{total}")
        return cls(number, total)

    def owner(self, name: str) -> Self:
        """The shard that has this name, by jump consistent hashing: one more shard takes 1/(N+1) from each other.

        Shards of different versions run side by side during an upgrade, so these answers must never change.

        >>> [Shard(0, total).owner("192.0.2.1").number for total in (1, 2, 10, 100, 1000)]
        [0, 1, 1, 98, 98]
        """
        state = int.from_bytes(hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest())
        number = jump = 0
        while jump < self.total:
            state = (state * 2862933555777941757 + 1) % 2**64
            number, jump = jump, ((jump + 1) << 31) // ((state >> 33) + 1)
        return self._replace(number=number)

    def has(self, name: str) -> bool:
        return self.owner(name) == self


def where_to_ask(shard: str, target: str) -> str:
    """To follow a sentence about a target that is missing, if the daemon is a shard that would not have it.

    >>> where_to_ask("0/4", "core/Gi0/1")
    '; this is shard 0/4, and core falls to shard 1/4'
    """
    if not shard:
        return ""
    if "://" not in target and re.search(r"[*?\[=]", target.partition("/")[0]):
        return f"; this is shard {shard}, which has only its share"
    own, name = Shard.parse(shard), target if "://" in target else target.partition("/")[0]
    if name in (interface for _, interface in socket.if_nameindex()):
        return f"; this is shard {own}, and only shard 0/{own.total} watches local interfaces" * bool(own.number)
    return "" if own.has(name) else f"; this is shard {own}, and {name} falls to shard {own.owner(name)}"

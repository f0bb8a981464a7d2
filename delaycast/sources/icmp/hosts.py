"""The hosts that are probed, as rows of an array, and when each is due, in microseconds of the monotonic clock."""

import math
from collections.abc import Mapping
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Ints, layout, locate
from delaycast.config import Host
from delaycast.records import SECOND
from delaycast.sources.icmp.channel import Channels
from delaycast.sources.icmp.mmsg import SOCKADDR_WORDS, address_numbers, pack_address
from delaycast.sources.icmp.sockets import ECHO_REQUEST, PACKET_BYTES, SocketOptions

GOLDEN = (math.sqrt(5) - 1) / 2
_FIRST_PROBE_AFTER = 50_000  # the kernel switches receive stamps on a moment after it is asked to
_WIDEST_SPACING = 50_000


class HostRow(np.void):  # type: ignore[misc]
    interval: np.int64
    timeout: np.int64
    origin: np.int64
    """When its first probe was due."""
    answered: np.int64
    """When the newest probe that it answered was due."""
    address_number: np.uint64
    address: Annotated[np.uint32, SOCKADDR_WORDS]
    tag: np.uint32
    """Its channel's."""
    payload: np.uint16
    request_type: np.uint16
    errno: np.uint32
    """Of its latest send."""
    losses: np.uint32
    """In a row, up to now. So are `replies`."""
    replies: np.uint32
    renewed_at: np.int64
    """Its count of `losses` when it last got a new ICMP id."""


HOST = layout(HostRow)


def socket_options(host: Host, address: str) -> SocketOptions:
    return SocketOptions(host.version or (6 if ":" in address else 4), host.source, host.interface, host.dscp)


class Hosts:
    def __init__(self, wanted: Mapping[int, tuple[Host, str]]) -> None:
        """From each key's settings and numeric address. This is the slow part, so it is done on the caller's thread."""
        self.keys = np.array(sorted(wanted), np.int64)
        ordered = [wanted[key] for key in self.keys.tolist()]
        self.rows = rows = np.zeros(len(ordered), HOST)
        rows["interval"] = [round(host.interval * SECOND) for host, _ in ordered]
        rows["timeout"] = [round(host.timeout * SECOND) for host, _ in ordered]
        rows["payload"] = [host.size for host, _ in ordered]
        packed = np.frombuffer(b"".join(pack_address(address) for _, address in ordered), np.uint32)
        rows["address"] = addresses = packed.reshape(-1, SOCKADDR_WORDS)
        rows["address_number"] = address_numbers(addresses)
        self._options: dict[SocketOptions, list[int]] = {}
        for place, (host, address) in enumerate(ordered):
            self._options.setdefault(socket_options(host, address), []).append(place)
        self.shortest_interval = int(rows["interval"].min(initial=3600 * SECOND))
        self.buffered_bytes = 2 * (PACKET_BYTES + int(rows["payload"].max(initial=0)))
        """What a probe's reply and its send stamp take in a socket's receive buffer."""
        self._due = np.zeros(len(rows), np.int64)

    def take_over(self, old: "Hosts", channels: Channels, now: int) -> None:
        """A host that `old` has too keeps its place in the round and, if it is reached as before, its socket."""
        rows = self.rows
        for options, own in self._options.items():
            rows["tag"][own], rows["request_type"][own] = channels.usual(options), ECHO_REQUEST[options.version]
        places, kept = locate(old.keys, self.keys)
        before, new = old.rows[places], np.flatnonzero(kept)
        rows["origin"][new] = before["origin"] * (before["interval"] == rows["interval"][new])
        for tag in np.unique(before["tag"]).tolist():
            same = (before["tag"] == tag) & (before["address_number"] == rows["address_number"][new])
            same &= rows["tag"][new] == channels.usual(channels.by_tag[tag].options)
            for name in ("tag", "errno", "answered", "losses", "replies", "renewed_at"):
                rows[name][new[same]] = before[name][same]
        for interval in np.unique(rows["interval"][rows["origin"] == 0]).tolist():
            fresh = np.flatnonzero((rows["origin"] == 0) & (rows["interval"] == interval))
            rows["origin"][fresh] = now + _FIRST_PROBE_AFTER + _spread(len(fresh), interval)
        self.seek(now)

    def seek(self, moment: int) -> int:
        """Go on with the probes that are due from this moment. Returns how many that skips."""
        origins, intervals = self.rows["origin"], self.rows["interval"]
        before, self._due = self._due, origins - np.minimum((origins - moment) // intervals, 0) * intervals
        return int(((self._due - before) // intervals).sum())

    def take_due(self, end: int) -> tuple[Ints, Ints]:
        """The row and the time of each probe that is due before `end`."""
        places = np.flatnonzero(self._due < end)
        first, intervals = self._due[places], self.rows["interval"][places]
        counts = (end - 1 - first) // intervals + 1
        self._due[places] = first + counts * intervals
        turns = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
        return places.repeat(counts), first.repeat(counts) + turns * intervals.repeat(counts)

    def count(self, keys: Ints, due: Ints, answered: Bools) -> None:
        """Keep each host's runs of losses and of replies, from probes that have settled, in the order sent."""
        places, known = locate(self.keys, keys)
        due, answered, rows = due[known], answered[known], self.rows
        replied = places[answered]
        rows["answered"][replied], rows["losses"][replied], rows["renewed_at"][replied] = due[answered], 0, 0
        rows["replies"][replied] += 1
        if not answered.all():
            # A loss is learnt late, and a later probe may have been answered meanwhile.
            lost = places[~answered & (due > rows["answered"][places])]
            np.add.at(rows["losses"], lost, 1)
            rows["replies"][lost] = 0


def _spread(count: int, interval: int) -> NDArray[np.int64]:
    """Each of so many new hosts' offset into its interval. A few hosts do not wait long for their first probe.

    Waking up costs as much as some twenty probes, but a probe queues behind the rest of its batch. So hosts go in
    pairs until that would take more than 50 batches a second, and then in larger batches, of up to 32.
    """
    span = min(interval, count * _WIDEST_SPACING)
    batches = math.ceil(max(min(max(count / 2, 8), span / SECOND * 50), count / 32))
    return (np.arange(count) * GOLDEN % 1 * batches).astype(np.int64) * span // batches

"""Probes in flight, and the matching of what comes back to them."""

import math
import secrets
import socket
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Ints, joined, layout, locate
from delaycast.outcomes import Outcome
from delaycast.records import SECOND
from delaycast.sources.icmp.channel import Channel
from delaycast.sources.icmp.mmsg import Inbox, address_numbers, unpack_address
from delaycast.sources.icmp.sockets import ECHO, ECHO_REPLY, TOKEN_OFFSET

_INBOX_PACKETS = 4096
_INBOX_BYTES = 128  # link, IP and ICMP headers, and the start of the payload
_CLOCK_SLACK = 100_000


class Flight(np.void):  # type: ignore[misc]
    serial: np.int64
    due: np.int64
    """This and the next three are microseconds, on the monotonic clock."""
    sent: np.int64
    interval: np.int64
    timeout: np.int64
    wall: np.int64
    """When it was sent. This and the kernel's two stamps, which follow, are nanoseconds on the wall clock."""
    left: np.int64
    back: np.int64
    address_number: np.uint64
    key: np.uint32
    tag: np.uint32
    actual: np.float32
    outcome: np.uint8
    announced: np.bool_
    expected: np.bool_
    """Whether its host had been answering."""
    misanswered: np.bool_
    """Whether another address has answered it."""


FLIGHT = layout(Flight)


class Flights:
    """Replies arrive on a socket. Copies of our own probes, stamped as they left, arrive on its error queue."""

    def __init__(self) -> None:
        self.token = secrets.randbits(32)
        self.rows = np.zeros(0, FLIGHT)
        """In the order of their serial numbers."""
        self.other_addresses: dict[int, str] = {}
        """For a key, the address that last answered in its host's place."""
        self.overflowed_at = -math.inf
        self._replies = Inbox(_INBOX_PACKETS, _INBOX_BYTES)
        self._departures = Inbox(_INBOX_PACKETS, _INBOX_BYTES, socket.MSG_ERRQUEUE)
        self._offsets: dict[Inbox, list[int]] = {self._replies: [], self._departures: []}
        self._parsed: list[tuple[Ints, Ints, Ints | None]] = []

    def drain(self, channel: Channel) -> None:
        """Empty the kernel's buffer. Nothing is parsed, unless an inbox fills."""
        channel.undrained = 0
        if channel.socket:
            for inbox in (self._departures, self._replies):
                while inbox.fill(channel.socket.descriptor):
                    self._parse(inbox)

    def update(self, new: NDArray[Flight], channels: Iterable[Channel], now: int) -> None:
        """Add probes that have been sent, and set the outcome of each that has settled by `now`.

        `now` was read before the sockets are, so a reply that came in time is never missed, however long we stall.
        """
        self.rows = rows = joined([self.rows, new], FLIGHT)
        overflowed = []
        for channel in channels:
            self.drain(channel)
            overflowed += [channel.tag] * channel.overflowed()
        self._parse(self._departures)
        self._parse(self._replies)
        parsed, self._parsed, serials = self._parsed, [], rows["serial"].copy()
        for numbers, stamps, sources in parsed:
            places, known = locate(serials, numbers)
            self._credit(places, stamps[known], None if sources is None else sources.compress(known, axis=0))

        outcomes, left, age = rows["outcome"], rows["left"], now - rows["sent"]
        rtt = (rows["back"] - np.where(left, left, rows["wall"])) / 1000
        pending = outcomes == Outcome.PENDING
        answered = pending & (rows["back"] != 0)
        lost = np.where(answered, rtt, pending * age) > rows["timeout"]
        outcomes[answered] = Outcome.UNSTATED
        outcomes[lost] = np.where(rows["misanswered"][lost], Outcome.OTHER_ADDRESS, Outcome.TIMED_OUT)
        # A clock step too small to notice can still give an RTT below zero, or longer than the probe has existed.
        outcomes[answered & ((rtt < 0) | (rtt > age + _CLOCK_SLACK))] = Outcome.UNKNOWN
        if overflowed:
            self.overflowed_at = now / SECOND
            # Any unanswered probe's reply may be among those that the kernel dropped.
            outcomes[pending & ~answered & np.isin(rows["tag"], overflowed)] = Outcome.UNKNOWN
        rows["actual"] = np.where(outcomes == Outcome.UNSTATED, rtt / 1000, np.nan)

    def _credit(self, places: Ints, stamps: Ints, sources: Ints | None) -> None:
        """Note the kernel's stamps: of replies from `sources` or, with none, of our probes as they left."""
        column = self.rows["left" if sources is None else "back"]
        good = column[places] == 0
        if sources is not None:
            foreign = address_numbers(sources) != self.rows["address_number"][places]
            good &= ~foreign
            self.rows["misanswered"][places[foreign]] = True
            for key, index in dict(
                zip(self.rows["key"][places[foreign]], np.flatnonzero(foreign), strict=True)
            ).items():
                self.other_addresses[int(key)] = unpack_address(sources[index])
        # Written backwards, so that the first of two copies is the one that stays.
        column[places[good][::-1]] = stamps[good][::-1]

    def _parse(self, inbox: Inbox) -> None:
        if inbox.count:
            sizes, stamps = inbox.empty()
            echoes, ours = self._find(inbox, sizes)
            sources = None
            if inbox is self._replies:
                ours &= (echoes["type"] == ECHO_REPLY[4]) | (echoes["type"] == ECHO_REPLY[6])
                sources = inbox.addresses[: len(sizes)].compress(ours, axis=0)
            self._parsed.append((echoes["serial"][ours], stamps[ours], sources))

    def _find(self, inbox: Inbox, sizes: Ints) -> tuple[NDArray[np.void], Bools]:
        """Each packet's echo, and whether it has our token.

        What comes before the echo depends on the socket and the link. So all packets are tried at the few places
        where echoes have been found, and only the misfits are searched.
        """
        heads = np.zeros((len(sizes), ECHO.itemsize), np.uint8)
        echoes, ours = heads.view(ECHO)[:, 0], np.zeros(len(sizes), bool)

        def try_at(start: int) -> None:
            left = np.flatnonzero(~ours) if ours.any() else slice(len(sizes))
            heads[left] = inbox.data[left, start : start + ECHO.itemsize]
            ours[left] = (echoes["token"][left] == self.token) & (sizes[left] >= start + ECHO.itemsize)

        for start in self._offsets[inbox]:
            try_at(start)
        for index in np.flatnonzero(~ours).tolist():
            if not ours[index]:
                packet = inbox.data[index, : sizes[index]].tobytes()
                start = packet.find(self.token.to_bytes(4, "little"), TOKEN_OFFSET) - TOKEN_OFFSET
                if 0 <= start <= len(packet) - ECHO.itemsize:
                    self._offsets[inbox].append(start)
                    try_at(start)
        return echoes, ours

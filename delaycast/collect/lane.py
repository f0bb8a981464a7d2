"""Probes in flight, for a fixed set of hosts that share an interval, a packet size and a socket."""

import errno
import math
import secrets
import socket
import struct
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from delaycast.collect.mmsg import SOCKADDR_BYTES, Outbox
from delaycast.collect.sockets import Options
from delaycast.records import FORECAST, SAMPLE, Ints, Records

ECHO = np.dtype(
    [("type", "u1"), ("code", "u1"), ("checksum", "<u2"), ("id", ">u2"), ("sequence", ">u2")]
    + [(name, "<u4") for name in ("token", "lane", "round", "column")]
)
"""The ICMP header and the start of our payload, which ties a reply to its probe however often the sequence wraps."""

_UNCOLLECTED_SECONDS = 10
_FIRST_SEQUENCE = 0x10000 - 10  # wraps early in every run, so that a fault there could not lie hidden for hours
_GOLDEN = (math.sqrt(5) - 1) / 2
# The kernel's own "destination unreachable". Like a router's, it makes the probe a loss.
_UNREACHABLE = (errno.ENETUNREACH, errno.EHOSTUNREACH, errno.ENETDOWN, errno.EHOSTDOWN, errno.EACCES)
_FREE, _SENT, _FROZEN = 0, 1, 2


class Probe(NamedTuple):
    """What to send for one series. `address` is numeric."""

    row: int
    address: str
    timeout: float


class Route(NamedTuple):
    interval: float
    size: int
    options: Options


def _sockaddr(address: str, family: socket.AddressFamily) -> bytes:
    address, _, zone = address.partition("%")
    start, packed = struct.pack("H2x", family), socket.inet_pton(family, address)
    if family == socket.AF_INET:
        return (start + packed).ljust(SOCKADDR_BYTES, b"\0")
    return start + bytes(4) + packed + struct.pack("I", int(zone or 0))


def _slots(count: int, interval: float) -> int:
    """Into how many batches a round is cut.

    Waking up costs as much as some twenty probes, but a probe queues behind the rest of its batch. So hosts go in
    pairs until that would take more than 50 batches a second, and then in larger batches, of up to 32.
    """
    return math.ceil(max(min(max(count / 2, 8), interval * 50), count / 32))


class Lane:
    """Each host is a column, and each round takes the next row of a ring."""

    def __init__(self, route: Route, probes: Sequence[Probe], token: int) -> None:
        self.route, self.probes = route, probes
        self.id = secrets.randbits(32)
        # A host's place in the round depends on its row alone, so it stays put when other hosts come and go.
        ordered = sorted(probes, key=lambda probe: probe.row * _GOLDEN % 1)
        self.rows = np.array([probe.row for probe in ordered])
        self._timeouts = np.array([probe.timeout for probe in ordered])
        count = len(ordered)
        slots = _slots(count, route.interval)
        offsets = np.floor(self.rows * _GOLDEN % 1 * slots) * route.interval / slots
        moments, starts = np.unique(offsets, return_index=True)
        self.batches = list(zip(moments.tolist(), starts.tolist(), [*starts[1:].tolist(), count], strict=True))
        """Each batch's offset into the round, first column and end column."""

        family = route.options.family
        self._outbox = Outbox(count, 8 + route.size)
        packed = b"".join(_sockaddr(probe.address, family) for probe in ordered)
        self._outbox.addresses[:] = np.frombuffer(packed, np.uint8).reshape(count, -1)
        self._ip = slice(4, 8) if family == socket.AF_INET else slice(8, 24)
        self._head = self._outbox.data[:, : ECHO.itemsize]
        self._echo = self._head.view(ECHO)[:, 0]
        self._echo["type"], self._echo["id"] = 8 if family == socket.AF_INET else 128, token & 0xFFFF
        self._echo["token"], self._echo["lane"], self._echo["column"] = token, self.id, np.arange(count)

        self._depth = math.ceil((self._timeouts.max() + _UNCOLLECTED_SECONDS) / route.interval) + 1
        self._first = 0
        self._rounds = np.full(self._depth, -1)
        size = self._depth * count
        self._state = np.zeros(size, np.uint8)
        self._sent = np.zeros(size)  # monotonic seconds
        self._wall, self._left, self._back = np.zeros((3, size), np.int64)  # ns: ours, then the kernel's two
        self._frozen = np.zeros(size, FORECAST)
        self._silent = np.zeros(count, bool)
        self._ignored = np.zeros(count, bool)
        self.errors: dict[int, int] = {}
        """The errno of each row's latest send, where that failed."""

    def begin_round(self, number: int) -> None:
        number += _FIRST_SEQUENCE
        self._rounds[number % self._depth] = number & 0xFFFFFFFF
        self._first = number % self._depth * len(self.rows)
        ring = slice(self._first, self._first + len(self.rows))
        self._state[ring] = self._left[ring] = self._back[ring] = 0
        self._echo["sequence"], self._echo["round"], self._echo["checksum"] = number & 0xFFFF, number & 0xFFFFFFFF, 0
        # Only raw IPv4 sockets need this. The rest of the payload is zeros, which add nothing.
        self._echo["checksum"] = 0xFFFF - self._head.view("<u2").sum(axis=1, dtype=np.uint32) % 0xFFFF

    def send(self, descriptor: int, start: int, stop: int, wall_ns: int) -> int:
        """Send one batch. Returns how many probes could not leave, for reasons that say nothing about their hosts."""
        ring = slice(self._first + start, self._first + stop)
        refused = self._outbox.send(descriptor, start, stop)
        self._state[ring], self._sent[ring], self._wall[ring] = _SENT, time.monotonic(), wall_ns
        if self.errors:
            for row in self.rows[start:stop].tolist():
                self.errors.pop(row, None)
        unsent = 0
        for column, code in refused:
            self.errors[int(self.rows[column])] = code
            if code not in _UNREACHABLE:
                self._state[self._first + column] = _FREE
                unsent += 1
        return unsent

    def credit(self, echoes: Records, stamps: Ints, sources: Records | None) -> None:
        """Note the kernel's stamps: of replies from `sources` or, with none, of our probes as they left."""
        columns = np.minimum(echoes["column"], len(self.rows) - 1)
        ring = echoes["round"] % self._depth
        good = (echoes["lane"] == self.id) & (echoes["column"] == columns) & (self._rounds[ring] == echoes["round"])
        good &= echoes["sequence"] == echoes["round"] & 0xFFFF
        if sources is not None:
            good &= (sources[:, self._ip] == self._outbox.addresses[columns, self._ip]).all(axis=1)
        target = self._left if sources is None else self._back
        places = ring.astype(np.intp) * len(self.rows) + columns
        good &= target[places] == 0
        # Written backwards, so that the first of two copies is the one that stays.
        target[places[good][::-1]] = stamps[good][::-1]

    def ignore(self, rows: Ints) -> None:
        """These rows may now belong to other series, so whatever is or gets in flight for them is dropped."""
        self._ignored |= np.isin(self.rows, rows)

    def abandon(self, *, answered_too: bool) -> int:
        """Make the probes in flight unknown. Returns how many there were."""
        doubtful = (self._state != _FREE) & (answered_too | (self._back == 0))
        self._state[doubtful] = _FREE
        return int(doubtful.sum())

    def harvest(self, now: float, freeze: Callable[[Ints], Records]) -> tuple[Records, float]:
        """The samples that have settled by `now`, with rows for series and wall ns for time.

        Also the send time of the oldest probe whose reply may yet arrive before its host's next probe leaves.
        """
        places = np.flatnonzero(self._state)
        columns = places % len(self.rows)
        ignored = self._ignored[columns]
        self._state[places[ignored]] = _FREE
        places, columns = places[~ignored], columns[~ignored]
        fresh = self._state[places] == _SENT
        self._frozen[places[fresh]] = freeze(self.rows[columns[fresh]])

        sent, back, left, wall = self._sent[places], self._back[places], self._left[places], self._wall[places]
        timeouts = self._timeouts[columns]
        rtt = (back - np.where(left, left, wall)) / 1e9
        answered = back != 0
        settled = answered | (now - sent > timeouts)
        self._state[places] = np.where(settled, _FREE, _FROZEN)
        # A clock step too small to notice can still give an RTT below zero, or longer than the probe has existed.
        keep = settled & ~(answered & ((rtt < 0) | (rtt > now - sent + 0.1)))
        lost = ~answered | (rtt > timeouts)
        self._silent[columns[keep]] = lost[keep]

        samples = np.empty(np.count_nonzero(keep), SAMPLE)
        samples["series"], samples["time"] = self.rows[columns[keep]], wall[keep]
        samples["actual"] = np.where(lost, np.nan, rtt * 1000)[keep]
        samples[list(FORECAST.names or ())] = self._frozen.take(places[keep])
        awaited = ~settled & ~self._silent[columns] & (now - sent < self.route.interval)
        return samples, float(sent[awaited].min(initial=math.inf))

    @property
    def idle(self) -> bool:
        return not self._state.any()

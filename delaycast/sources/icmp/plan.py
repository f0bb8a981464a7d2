"""The probes of one stretch of time, laid out so that sending a batch of them is one system call."""

import errno

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Ints, run_starts
from delaycast.outcomes import Outcome
from delaycast.records import SECOND
from delaycast.sources.icmp.flights import FLIGHT, Flight
from delaycast.sources.icmp.hosts import GOLDEN, Hosts
from delaycast.sources.icmp.mmsg import Outbox
from delaycast.sources.icmp.sockets import ECHO

_FIRST_SEQUENCE = 0x10000 - 10  # wraps early in every run, so that a fault there could not lie hidden for hours
_LEAST_PATIENCE, _MOST_PATIENCE = SECOND // 10, SECOND

REFUSALS = np.full(256, Outcome.UNKNOWN, np.uint8)
"""For each errno of a send, what it makes of the probe. Most say nothing about the network."""
REFUSALS[0] = Outcome.PENDING
REFUSALS[[errno.ENETUNREACH, errno.EHOSTUNREACH, errno.EHOSTDOWN, errno.EACCES]] = Outcome.UNREACHABLE
REFUSALS[errno.EINVAL] = Outcome.UNREACHABLE  # what a blackhole route gives
REFUSALS[[errno.ENETDOWN, errno.ENODEV, errno.ENXIO]] = Outcome.NO_UPLINK


class Plan:
    def __init__(self, hosts: Hosts, end: int, share: float, token: int, first_serial: int) -> None:
        """Every probe that is due before `end` or, to shed load, that `share` of each host's."""
        places, due = hosts.take_due(end)
        turns = (due - hosts.rows["origin"][places]) // hosts.rows["interval"][places]
        # A batch is the probes of one millisecond and one socket.
        batch = (due // 1000 - end // 1000 << 32) + hosts.rows["tag"][places]
        order = np.argsort(batch, kind="stable")
        if share < 1:
            order = order[(turns + 7 * places)[order] * GOLDEN % 1 < share]
        self.shed = len(places) - len(order)
        self._hosts, self._places, self._due = hosts, places[order], due[order]
        self._rows = rows = hosts.rows.take(self._places)

        self._echoes = echoes = np.zeros(len(rows), ECHO)
        echoes["type"], echoes["sequence"] = rows["request_type"], turns[order] + _FIRST_SEQUENCE
        echoes["id"], echoes["token"], echoes["tag"] = rows["tag"], token, rows["tag"]
        echoes["serial"] = np.arange(first_serial, first_serial + len(rows))
        # Only raw IPv4 sockets need this. The rest of the payload is zeros, which add nothing.
        words = echoes.view("<u4").reshape(-1, ECHO.itemsize // 4)
        echoes["checksum"] = 0xFFFF - words @ np.ones(words.shape[1], np.uint64) % 0xFFFF
        self.outbox = Outbox(echoes, np.ascontiguousarray(rows["address"]), rows["payload"] + 8 - ECHO.itemsize)

        starts = run_starts(batch[order])
        self._sizes = np.diff(starts, append=len(rows))
        moments = self._due[starts] // 1000 * 1000
        patience = (np.minimum.reduceat(rows["interval"], starts) // 2).clip(_LEAST_PATIENCE, _MOST_PATIENCE)
        columns = moments, moments + patience, rows["tag"][starts], starts, starts + self._sizes
        self.batches: list[tuple[int, int, int, int, int]] = list(zip(*(x.tolist() for x in columns), strict=True))
        """Each one's moment, the last at which it may still leave, its channel's tag, and its first and end rows."""
        self.sent: list[tuple[int, int]] = []
        """For each batch so far, when it left by the monotonic and the wall clock, or zeros if it did not."""
        self.refused: list[tuple[int, int]] = []
        """The row and errno of each probe that could not be sent."""

    def __len__(self) -> int:
        return len(self._rows)

    def flights(self) -> NDArray[Flight]:
        """The probes that have been sent or refused."""
        times: Ints = np.array(self.sent, np.int64).reshape(-1, 2).repeat(self._sizes[: len(self.sent)], axis=0)
        flights, rows = np.zeros(len(times), FLIGHT), self._rows[: len(times)]
        places, errors = self._places[: len(times)], np.zeros(len(times), np.uint8)
        if self.refused:
            refused, codes = zip(*self.refused, strict=True)
            errors[list(refused)] = codes
        for name in ("interval", "timeout", "address_number", "tag"):
            flights[name] = rows[name]
        flights["serial"], flights["due"] = self._echoes["serial"][: len(times)], self._due[: len(times)]
        flights["sent"], flights["wall"] = times.T
        flights["key"], flights["expected"] = self._hosts.keys[places], rows["losses"] == 0
        flights["outcome"], self._hosts.rows["errno"][places] = REFUSALS[errors], errors
        return flights if times.all() else flights.compress(times[:, 0] != 0)

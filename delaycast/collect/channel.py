"""One shared socket, and the sorting of what comes back on it."""

import secrets
import socket

import numpy as np

from delaycast.collect.lane import ECHO, Lane
from delaycast.collect.mmsg import Inbox
from delaycast.collect.sockets import TOKEN_OFFSET, EchoSocket, Options
from delaycast.errors import DelaycastError
from delaycast.records import Bools, Records

_INBOX_PACKETS = 2048
_INBOX_BYTES = 128  # link, IP and ICMP headers, and the start of the payload
_DRAIN_EVERY = 24


class Channel:
    """Replies arrive on the socket. Copies of our own probes, stamped as they left, arrive on its error queue."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.token = secrets.randbits(32)
        self.lanes: list[Lane] = []
        self.socket: EchoSocket | None = None
        self.problem: DelaycastError | None = None
        self._replies = Inbox(_INBOX_PACKETS, _INBOX_BYTES)
        self._departures = Inbox(_INBOX_PACKETS, _INBOX_BYTES, socket.MSG_ERRQUEUE)
        self._offsets = {self._replies: 0, self._departures: 0}
        self._drops = self._undrained = 0
        self.abandoned = 0
        self.refresh()

    def refresh(self) -> None:
        """Follow the uplink as it goes and returns. While it is missing there is no socket, and nothing is sent."""
        try:
            if self.socket and self.socket.uplink != self.options.uplink():
                self.close()
            if not self.socket:
                self.socket, self._drops = EchoSocket(self.options, self.token), 0
            self.problem = None
        except DelaycastError as error:
            self.close()
            self.problem = error

    def note_sent(self, probes: int) -> None:
        """Keep the kernel's buffer from filling. The sending thread parses nothing, unless an inbox fills."""
        self._undrained += probes
        if self._undrained >= _DRAIN_EVERY:
            self._drain()

    def _drain(self) -> None:
        self._undrained = 0
        if self.socket:
            for inbox in (self._departures, self._replies):
                while inbox.fill(self.socket.descriptor):
                    self._sort(inbox)

    def collect(self) -> None:
        """Credit all that has arrived."""
        self._drain()
        self._sort(self._departures)
        self._sort(self._replies)
        if self.socket and (drops := self.socket.drops()) != self._drops:
            # Any unanswered probe's reply may be among those that the kernel dropped.
            self._drops = drops
            self._abandon()

    def close(self) -> None:
        if self.socket:
            self.collect()
            self._abandon()
            self.socket.close()
            self.socket = None

    def _abandon(self) -> None:
        self.abandoned += sum(lane.abandon(answered_too=False) for lane in self.lanes)

    def _sort(self, inbox: Inbox) -> None:
        if not inbox.count:
            return
        sizes, stamps = inbox.empty()
        echoes, ours = self._find(inbox, sizes)
        sources = None
        if inbox is self._replies:
            ours &= echoes["type"] == (0 if self.options.version == 4 else 129)
            sources = inbox.addresses[: len(sizes)]
        for lane in self.lanes:
            if (own := np.flatnonzero(ours & (echoes["lane"] == lane.id))).size:
                lane.credit(echoes.take(own), stamps[own], None if sources is None else sources.take(own, axis=0))

    def _find(self, inbox: Inbox, sizes: Records) -> tuple[Records, Bools]:
        """Each packet's echo, and whether it has our token.

        What comes before the echo depends on the socket and the link, but seldom changes. So all packets are tried
        at the place where the last was found, and only the misfits are searched.
        """
        start = self._offsets[inbox]
        heads = inbox.data[: len(sizes), start : start + ECHO.itemsize].copy()
        echoes = heads.view(ECHO)[:, 0]
        ours = (echoes["token"] == self.token) & (sizes >= start + ECHO.itemsize)
        token = self.token.to_bytes(4, "little")
        for index in np.flatnonzero(~ours).tolist():
            packet = inbox.data[index, : sizes[index]]
            start = packet.tobytes().find(token, TOKEN_OFFSET) - TOKEN_OFFSET
            if 0 <= start <= len(packet) - ECHO.itemsize:
                heads[index], ours[index] = packet[start : start + ECHO.itemsize], True
                self._offsets[inbox] = start
        return echoes, ours

"""The sockets that probes leave by. Each has an ICMP id of its own, and follows its uplink as that goes and returns."""

import secrets
from collections import Counter

import numpy as np

from delaycast.arrays import Ints
from delaycast.errors import DelaycastError
from delaycast.sources.icmp.sockets import EchoSocket, SocketOptions, UplinkError

_MOST_ALIKE = 4


class Channel:
    def __init__(self, options: SocketOptions, uplinks_seen: set[tuple[str | None, str | None]]) -> None:
        self.options, self._uplinks_seen = options, uplinks_seen
        self.tag = secrets.randbits(32)
        self.socket: EchoSocket | None = None
        self.problem = ""
        self.uplink_gone = False
        """Its uplink has been there and is not now. That is an outage, where one that never was is a mistake."""
        self.undrained = 0
        """The bytes that probes sent since the socket was last read may take in its buffer."""
        self._drops = 0
        self.refresh()

    def refresh(self) -> None:
        """While the uplink is missing there is no socket, so no other uplink is measured in its place."""
        uplink = self.options.source, self.options.interface
        try:
            if self.socket and self.socket.uplink != self.options.uplink():
                self.close()
            if not self.socket:
                self.socket, self._drops = EchoSocket(self.options, self.tag), 0
        except DelaycastError as error:
            self.close()
            self.problem = str(error)
            self.uplink_gone = isinstance(error, UplinkError) and uplink in self._uplinks_seen
        else:
            self.problem, self.uplink_gone = "", False
            self._uplinks_seen.add(uplink)

    def overflowed(self) -> bool:
        """Whether the kernel has thrown packets away since the last call."""
        before, self._drops = self._drops, self.socket.drops() if self.socket else self._drops
        return self._drops != before

    def close(self) -> None:
        if self.socket:
            self.socket.close()
            self.socket = None


class Channels:
    def __init__(self) -> None:
        self.by_tag: dict[int, Channel] = {}
        self._uplinks_seen: set[tuple[str | None, str | None]] = set()

    def open(self, options: SocketOptions) -> int:
        channel = Channel(options, self._uplinks_seen)
        self.by_tag = self.by_tag | {channel.tag: channel}
        return channel.tag

    def usual(self, options: SocketOptions) -> int:
        """The tag of the oldest channel with these options."""
        for tag, channel in self.by_tag.items():
            if channel.options == options:
                return tag
        return self.open(options)

    def renew(self, tags: Ints, silent: Ints) -> None:
        """Change the `tags` of the `silent` hosts to new channels: a firewall may have begun to drop their ICMP id."""
        fresh = {options: self.open(options) for options in {self.by_tag[tag].options for tag in set(tags[silent])}}
        for tag in set(tags[silent]):
            tags[silent[tags[silent] == tag]] = fresh[self.by_tag[tag].options]
        # Hosts stay where they got answers, so sockets would pile up. Those of the least used move along too.
        users = Counter(dict(zip(*np.unique(tags, return_counts=True), strict=True)))
        for options, new in fresh.items():
            alike = [tag for tag, _ in users.most_common() if tag != new and self.by_tag[tag].options == options]
            tags[np.isin(tags, alike[_MOST_ALIKE:])] = new

    def refresh(self, *tags_in_use: Ints) -> None:
        """Follow the uplinks, and close each channel that no host and no probe in flight uses."""
        used = set(np.unique(np.concatenate(tags_in_use)).tolist())
        for tag, channel in self.by_tag.items():
            if tag in used:
                channel.refresh()
            else:
                channel.close()
        self.by_tag = {tag: channel for tag, channel in self.by_tag.items() if tag in used}

    def close(self) -> None:
        for channel in self.by_tag.values():
            channel.close()

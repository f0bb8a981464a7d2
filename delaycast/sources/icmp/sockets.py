"""Opening ICMP sockets, and saying exactly why one cannot be opened."""

import ctypes
import os
import socket
import struct
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from icmplib import ICMPSocketError, ICMPv4Socket, ICMPv6Socket, SocketPermissionError

from delaycast.errors import DelaycastError
from delaycast.sources.kernel_times import stamp_and_copy_packets

BUFFER_BYTES = 8 << 20
PACKET_BYTES = 900
"""What the kernel charges a socket for one small packet, besides its payload."""

# An echo's header and the start of our payload, which ties a reply to its probe however often the sequence wraps.
# `token` marks this process's probes, `tag` this socket's, and `serial` counts them.
ECHO = np.dtype(
    [("type", "u1"), ("code", "u1"), ("checksum", "<u2"), ("id", ">u2"), ("sequence", ">u2")]
    + [(name, "<u4") for name in ("token", "tag")]
    + [("serial", "<i8")]
)
TOKEN_OFFSET, _TAG_OFFSET = 8, 12
ECHO_REQUEST, ECHO_REPLY = {4: 8, 6: 128}, {4: 0, 6: 129}

# Linux's numbers, which the socket module lacks.
_SO_ATTACH_FILTER, _SO_SNDBUFFORCE, _SO_RCVBUFFORCE, _SO_MEMINFO = 26, 32, 33, 55
_MEMINFO_DROPS = struct.Struct("32xI")


class IcmpPermissionError(DelaycastError):
    def __init__(self) -> None:
        super().__init__(
            "this user may not send pings: both datagram and raw ICMP sockets were refused. To allow it, run\n"
            f'  sudo sysctl -w net.ipv4.ping_group_range="{os.getgid()} {os.getgid()}"\n'
            "and, to keep that after a reboot,\n"
            f'  echo "net.ipv4.ping_group_range = {os.getgid()} {os.getgid()}" | sudo tee /etc/sysctl.d/60-ping.conf\n'
            "A service or container can be given CAP_NET_RAW instead."
        )


class UplinkError(DelaycastError):
    """The interface or the source address that probes must leave by is not there."""


class SocketOptions(NamedTuple):
    """Hosts that agree on these can share a socket."""

    version: int
    source: str | None = None
    interface: str | None = None
    dscp: int = 0

    @property
    def family(self) -> socket.AddressFamily:
        return socket.AF_INET if self.version == 4 else socket.AF_INET6

    def uplink(self) -> int:
        """The index of the chosen interface, or 0. Raises if the interface or the source address is not there."""
        try:
            index = socket.if_nametoindex(self.interface) if self.interface else 0
        except OSError:
            raise UplinkError(f"source interface {self.interface} is missing") from None
        if self.source:
            try:
                with socket.socket(self.family, socket.SOCK_DGRAM) as trial:
                    trial.bind(self.source_address(index))
            except OSError:
                raise UplinkError(f"source address {self.source} is not on this machine") from None
        return index

    def steer(self, sock: socket.socket, index: int) -> None:
        """`index` is what `uplink` gave."""
        if self.interface:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, self.interface.encode())
        if self.source:
            sock.bind(self.source_address(index))
        if self.version == 4:
            sock.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, self.dscp << 2)
        else:
            sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_TCLASS, self.dscp << 2)

    def source_address(self, index: int) -> tuple[object, ...]:
        if self.version == 4:
            return self.source, 0
        address, _, zone = str(self.source).partition("%")
        return address, 0, 0, socket.if_nametoindex(zone) if zone else index


def _admit_only_replies(sock: socket.socket, tag: int) -> None:
    """A raw socket is handed all ICMP that the machine receives, so another pinger could fill our buffer."""
    ipv4 = sock.family == socket.AF_INET
    program = (
        (0xB1 if ipv4 else 0x01, 0, 0, 0),  # X = the length of the IP header, which only IPv4 includes
        (0x50, 0, 0, 0),  # load the type
        (0x15, 0, 3, ECHO_REPLY[4 if ipv4 else 6]),  # drop unless it is an echo reply
        (0x40, 0, 0, _TAG_OFFSET),  # load the tag
        (0x15, 0, 1, int.from_bytes(tag.to_bytes(4, "little"))),  # drop unless it is ours
        (0x06, 0, 0, 0xFFFF),  # keep
        (0x06, 0, 0, 0),  # drop
    )
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in program))
    sock.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, struct.pack("HP", len(program), ctypes.addressof(code)))


class EchoSocket:
    """An icmplib socket, datagram if that is allowed and raw if not, on which the kernel stamps sends and replies."""

    def __init__(self, options: SocketOptions, tag: int = 0) -> None:
        self.uplink = options.uplink()
        kind = ICMPv4Socket if options.version == 4 else ICMPv6Socket
        try:
            try:
                self._icmp = kind(privileged=False)
            except ICMPSocketError:
                self._icmp = kind(privileged=True)
            self._configure(self._icmp.sock, options, tag)
        except SocketPermissionError:
            raise IcmpPermissionError from None
        except (ICMPSocketError, OSError) as error:
            raise DelaycastError(f"cannot open an IPv{options.version} ICMP socket: {error}") from None
        self.socket: socket.socket = self._icmp.sock
        self.raw: bool = self._icmp.is_privileged
        self.buffer_bytes: int = self._icmp.sock.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)
        self.descriptor: int = self._icmp.sock.fileno()

    def _configure(self, sock: socket.socket, options: SocketOptions, tag: int) -> None:
        options.steer(sock, self.uplink)
        if sock.type == socket.SOCK_RAW:
            _admit_only_replies(sock, tag)
        # Probes to dead neighbours wait for ARP in the send buffer, so that one has to be large too.
        for option in (socket.SO_RCVBUF, socket.SO_SNDBUF, _SO_RCVBUFFORCE, _SO_SNDBUFFORCE):
            with suppress(PermissionError):
                sock.setsockopt(socket.SOL_SOCKET, option, BUFFER_BYTES)
        stamp_and_copy_packets(sock)

    def drops(self) -> int:
        """How many packets the kernel has thrown away because our receive buffer was full."""
        info = self._icmp.sock.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, _MEMINFO_DROPS.size)
        return int(_MEMINFO_DROPS.unpack(info)[0])

    def close(self) -> None:
        self._icmp.close()


def require_permission() -> None:
    """One kernel setting rules both IP versions."""
    EchoSocket(SocketOptions(4)).close()

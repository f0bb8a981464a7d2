"""ICMP echo requests read from, and answers built as, whole IP packets."""

import socket
import struct
from typing import NamedTuple


class Echo(NamedTuple):
    source: bytes
    destination: bytes
    tos: int
    message: bytes
    """From the ICMP header on."""

    @property
    def sequence(self):
        return int.from_bytes(self.message[6:8])


def packed(address):
    return socket.inet_pton(socket.AF_INET6 if ":" in address else socket.AF_INET, address)


def unpacked(address):
    return socket.inet_ntop(socket.AF_INET6 if len(address) == 16 else socket.AF_INET, address)


def parse_echo(packet):
    """None for anything but an echo request."""
    if packet[0] >> 4 == 4:
        message = packet[(packet[0] & 15) * 4 :]
        if packet[9] == socket.IPPROTO_ICMP and message[0] == 8:
            return Echo(packet[12:16], packet[16:20], packet[1], message)
    elif packet[6] == socket.IPPROTO_ICMPV6 and packet[40] == 128:
        return Echo(packet[8:24], packet[24:40], int.from_bytes(packet[:2]) >> 4 & 255, packet[40:])
    return None


def _checksum(data):
    # 65536 is 1 modulo 65535, so this remainder is the ones' complement sum of the 16-bit words.
    return (-int.from_bytes(data + b"\0" * (len(data) % 2)) % 0xFFFF).to_bytes(2)


def _icmp(source, destination, kind, body):
    size = 4 + len(body)
    if len(source) == 4:
        start = struct.pack("!BBHIBB", 0x45, 0, 20 + size, 0, 64, socket.IPPROTO_ICMP)
        header, covered = start + _checksum(start + source + destination), b""
    else:
        header = struct.pack("!IHBB", 6 << 28, size, socket.IPPROTO_ICMPV6, 64)
        covered = source + destination + struct.pack("!II", size, socket.IPPROTO_ICMPV6)
    return header + source + destination + kind + _checksum(covered + kind + body) + body


def reply(echo, source):
    return _icmp(source, echo.source, b"\0\0" if len(source) == 4 else b"\x81\0", echo.message[4:])


def unreachable(echo, packet, router):
    return _icmp(router, echo.source, b"\3\1" if len(router) == 4 else b"\1\3", bytes(4) + packet[:520])


def source(packet):
    return unpacked(packet[12:16] if packet[0] >> 4 == 4 else packet[8:24])


def ttl(packet):
    return packet[8 if packet[0] >> 4 == 4 else 7]


def quoting_little(packet):
    """An IPv4 ICMP error cut to the eight bytes of the probe that a router must quote. Any other packet as it is."""
    if packet[0] != 0x45 or packet[9] != socket.IPPROTO_ICMP or packet[20] not in (3, 11):
        return packet
    return _icmp(packet[12:16], packet[16:20], packet[20:22], packet[24:56])

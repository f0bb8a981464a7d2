"""systemd's readiness and watchdog protocol."""

import os
import socket
from contextlib import suppress


def sd_notify(*assignments: str) -> None:
    """Does nothing outside systemd."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            target = "\0" + address[1:] if address.startswith("@") else address
            sock.sendto("\n".join(assignments).encode(), socket.MSG_DONTWAIT, target)

"""An interface that carries a known rate of traffic."""

import socket
import subprocess
import sys
import time
from contextlib import suppress

from tests.rig.netns import ip, sysctl
from tests.rig.processes import end, spawn_module

# Broadcast, with the EtherType that is set aside for experiments, so that nothing answers.
FRAME = (b"\xff" * 6 + b"\2\0\0\0\0\1" + b"\x88\xb5").ljust(1000, b"\0")


class Veth:
    """A veth pair with both ends in the current Namespace. It carries only what `send` asks for."""

    def __init__(self, name="veth0", peer=None):
        self.name, self.peer = name, peer or f"peer-{name}"
        self._sender = None
        self._rates = (0, 0)

    def __enter__(self):
        self.create()
        return self

    def __exit__(self, *_):
        self._stop()

    def create(self):
        ip(f"link add {self.name} type veth peer name {self.peer}")
        for name in (self.name, self.peer):
            sysctl(f"ipv6/conf/{name}/disable_ipv6", 1)
        ip(f"link set {self.name} up", f"link set {self.peer} up")
        self.send(*self._rates)

    def delete(self):
        self._stop()
        ip(f"link delete {self.name}")

    def recreate(self):
        """The same name and traffic, with a new index and counters that start from zero."""
        self.delete()
        self.create()

    def send(self, in_bps=0, out_bps=0):
        """Carry these rates, as `name` counts them, from now on."""
        self._stop()
        self._rates = (in_bps, out_bps)
        if in_bps or out_bps:
            self._sender = spawn_module(__name__, self.peer, in_bps, self.name, out_bps, stdout=subprocess.PIPE)
            with self._sender.stdout as ready:
                assert ready.readline(), "the sender did not start"

    def burst(self, in_frames=0, out_frames=0):
        """Carry exactly this many copies of FRAME before returning."""
        for name, frames in ((self.peer, in_frames), (self.name, out_frames)):
            with _open(name) as link:
                for _ in range(frames):
                    link.send(FRAME)

    def _stop(self):
        if self._sender:
            end(self._sender)
            self._sender = None


def _open(name):
    link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    link.bind((name, 0))
    return link


def _pace(rates):
    """Frames are owed by the clock, so a late wake-up is made good and the mean rate stays exact."""
    links = {name: _open(name) for name in rates}
    sent = dict.fromkeys(rates, 0)
    print("ready", flush=True)
    start = time.monotonic()
    while True:
        for name, bps in rates.items():
            owed = int((time.monotonic() - start) * bps / 8 / len(FRAME))
            # Sending fails while a test holds the link down.
            with suppress(OSError):
                for _ in range(owed - sent[name]):
                    links[name].send(FRAME)
            sent[name] = owed
        time.sleep(0.002)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _pace(dict(zip(sys.argv[1::2], map(float, sys.argv[2::2]), strict=True)))

"""A network namespace with no way out."""

import ctypes
import os
import subprocess
from pathlib import Path

from tests.rig.tools import Unavailable, tool

_CLONE_NEWNET = 0x40000000
_CURRENT = Path("/proc/thread-self/ns/net")
_libc = ctypes.CDLL(None, use_errno=True)
_made = set()


def require_own_namespace():
    """Guards whatever changes a network, so that it never changes the machine's."""
    if _CURRENT.stat().st_ino not in _made:
        raise RuntimeError("this works only inside a Namespace")


def ip(*commands):
    """Run `ip` commands, such as "link set lo up", and return what they print."""
    require_own_namespace()
    done = subprocess.run([tool("ip"), "-batch", "-"], input="\n".join(commands), text=True, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"ip {commands}: {done.stderr}")
    return done.stdout


def sysctl(name, value):
    """Set one of the namespace's own settings, named as in "ipv4/ping_group_range"."""
    require_own_namespace()
    Path("/proc/sys/net", name).write_text(str(value))


class Node:
    """Another namespace, which lasts until it is closed. `with node:` moves the calling thread into it."""

    def __init__(self):
        with Namespace():
            self._own = os.open(_CURRENT, os.O_RDONLY)
        self.path = f"/proc/{os.getpid()}/fd/{self._own}"
        _made.add(os.fstat(self._own).st_ino)

    def __enter__(self):
        self._home = os.open(_CURRENT, os.O_RDONLY)
        _enter(self._own)
        return self

    def __exit__(self, *_):
        _enter(self._home)
        os.close(self._home)

    def close(self):
        _made.discard(os.fstat(self._own).st_ino)
        os.close(self._own)


def _enter(descriptor):
    if _libc.setns(descriptor, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "cannot enter a network namespace")


class Namespace:
    """Moves the calling thread into a fresh namespace with `lo` up, and back on exit.

    Sockets, threads and processes that the thread makes meanwhile stay inside. Threads that already run do not
    enter, and /sys and /proc/net go on showing the namespaces of their mount and of the main thread.
    """

    ip = staticmethod(ip)
    sysctl = staticmethod(sysctl)

    def __enter__(self):
        self._home = os.open(_CURRENT, os.O_RDONLY)
        if _libc.unshare(_CLONE_NEWNET):
            os.close(self._home)
            raise Unavailable(f"a network namespace needs root: {os.strerror(ctypes.get_errno())}")
        self._inode = _CURRENT.stat().st_ino
        _made.add(self._inode)
        try:
            ip("link set lo up")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        _made.discard(self._inode)
        _enter(self._home)
        os.close(self._home)

    def allow_datagram_icmp(self, allowed=True):
        """A fresh namespace refuses datagram ICMP sockets to every group."""
        sysctl("ipv4/ping_group_range", "0 2147483647" if allowed else "1 0")

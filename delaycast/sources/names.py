"""Host names to addresses, kept fresh in the background."""

import itertools
import queue
import socket
import threading
import time
from collections.abc import Callable, Iterable
from typing import TypeAlias

from delaycast.addresses import ascii_name
from delaycast.errors import DelaycastError

Name: TypeAlias = tuple[str, int | None]
"""A host name or address, and the IP version wanted, if any."""

_THREADS = 16
_RETRY_SECONDS = 5.0
_FAMILIES = {None: socket.AF_UNSPEC, 4: socket.AF_INET, 6: socket.AF_INET6}
_NO_SUCH_NAME = (socket.EAI_NONAME, socket.EAI_NODATA)


class NoSuchNameError(DelaycastError):
    """DNS answered, and has no address for the name."""


def is_numeric(address: str) -> bool:
    return "%" not in address and (":" in address or address.replace(".", "").isdecimal())


def lookup(name: Name) -> list[str]:
    """Numeric addresses in the system's order of preference. A link-local one ends in `%` and an interface index."""
    try:
        found = socket.getaddrinfo(ascii_name(name[0]), None, _FAMILIES[name[1]], socket.SOCK_DGRAM)
    except (OSError, UnicodeError) as error:
        kind = NoSuchNameError if getattr(error, "errno", None) in _NO_SUCH_NAME else DelaycastError
        raise kind(f"cannot resolve {name[0]}: {getattr(error, 'strerror', error)}") from None
    return [f"{place[0]}%{place[3]}" if len(place) == 4 and place[3] else str(place[0]) for *_, place in found]


class Resolver:
    """Look-ups block, so a few threads share them, and a slow name holds up only one.

    A name keeps its addresses while look-ups fail, so an outage of DNS is not an outage of measurement.
    """

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._addresses: dict[Name, list[str]] = {}
        self._errors: dict[Name, str] = {}
        self._denied: dict[Name, bool] = {}
        self._asked: dict[Name, float] = {}
        self._busy: set[Name] = set()
        self._queue: queue.PriorityQueue[tuple[bool, int, Name]] = queue.PriorityQueue()
        self._tickets = itertools.count()
        self._threads = 0
        self._lock = threading.Lock()

    def addresses(self, name: Name) -> list[str]:
        return self._addresses.get(name, [])

    def error(self, name: Name) -> str:
        return self._errors.get(name, "")

    def denied(self, name: Name) -> bool:
        """Whether the latest answer was that there is no such name."""
        return self._denied.get(name, False)

    def watch(self, names: Iterable[Name]) -> None:
        with self._lock:
            self._asked = {name: self._asked.get(name, -1e9) for name in names}
            for known in (self._addresses, self._errors, self._denied):
                for name in known.keys() - self._asked.keys():
                    del known[name]

    def refresh(self, max_age: float) -> None:
        """Queue the names that are due, those without an address first."""
        now = time.monotonic()
        with self._lock:
            for name, asked in self._asked.items():
                known = name in self._addresses and not self.denied(name)
                if now - asked >= (max_age if known else min(max_age, _RETRY_SECONDS)) and name not in self._busy:
                    self._asked[name] = now
                    self._busy.add(name)
                    self._queue.put((known, next(self._tickets), name))
            while self._threads < min(_THREADS, len(self._busy)):
                self._threads += 1
                threading.Thread(target=self._work, name="resolver", daemon=True).start()

    def _work(self) -> None:
        while True:
            name = self._queue.get()[2]
            answers, error, denied = [], "", False
            try:
                answers = lookup(name)
            except DelaycastError as failure:
                error, denied = str(failure), isinstance(failure, NoSuchNameError)
            with self._lock:
                self._busy.discard(name)
                self._errors[name], self._denied[name] = error, denied
                changed = bool(answers) and set(self.addresses(name)) != set(answers)
                if changed:
                    self._addresses[name] = answers
            if changed:
                self._on_change()

"""The file that carries each destination's outbox over a restart.

It is not in the store, because the news that the store is full, locked or damaged must get out too.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from delaycast.runtime.faults import Faults
from delaycast.runtime.log import log
from delaycast.runtime.schedule import Worker
from delaycast.sinks.notify.destination import Destination
from delaycast.sinks.notify.outbox import Outbox
from delaycast.store.folder import replace_file

FILE_NAME = "outbox.json"


class Owner(NamedTuple):
    """What a destination is known by: the name that the config gives it, if any, and its URL's fingerprint."""

    name: str | None
    fingerprint: str

    @classmethod
    def of(cls, destination: Destination) -> "Owner":
        return cls(destination.tables[0].name, destination.fingerprint)


def successors(earlier: Iterable[Owner], destinations: Sequence[Destination]) -> dict[Owner, Destination]:
    """Which destination takes over from each earlier one: that with its name or, failing that, with its URL."""
    found: dict[Owner, Destination] = {}
    free, earlier = {Owner.of(destination): destination for destination in destinations}, list(earlier)
    for field in range(len(Owner._fields)):
        for owner in earlier:
            heir = next((one for one in free if owner[field] and one[field] == owner[field]), None)
            if heir and owner not in found:
                found[owner] = free.pop(heir)
    return found


class Ledger:
    """A thread of its own writes it, so that a hung disk delays no message."""

    def __init__(self, folder: Path, faults: Faults) -> None:
        self._path = folder / FILE_NAME
        self._wanted = self._written = ""
        self.writer = Worker("the outbox", self._write, faults)

    def read(self) -> dict[Owner, Outbox]:
        try:
            return {Owner(*owner): Outbox(**saved) for owner, saved in json.loads(self._path.read_bytes())}
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, TypeError, KeyError):
            log.warning("%s cannot be read, so waiting messages are lost and open incidents told again", self._path)
            return {}

    def save(self, outboxes: dict[Owner, Outbox]) -> None:
        self._wanted = json.dumps([(owner, outbox.saved()) for owner, outbox in outboxes.items()])

    def flush(self) -> None:
        """Begin to write what was saved, or try that again."""
        if self._wanted != self._written:
            self.writer.poke()

    def _write(self) -> None:
        text = self._wanted
        replace_file(self._path, text, 0o600)
        self._written = text

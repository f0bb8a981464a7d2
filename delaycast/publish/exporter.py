"""The cursor that carries the journal to InfluxDB."""

import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from delaycast.config import Influx
from delaycast.publish.influx import UndeliveredError, Writer, destination
from delaycast.publish.lines import Formatter
from delaycast.store import catalog, journal
from delaycast.store.database import Database, StoreError

_BATCH_RECORDS = 5_000
_SAVE_EVERY = 10.0
_LONGEST_BACK_OFF = 10.0


class Exporter:
    """The cursor is saved only now and then. Writing a point again changes nothing, so a crash repeats harmlessly."""

    def __init__(self, folder: Path, settings: Influx, probe: str) -> None:
        self.destination = destination(settings)
        self._db = Database(folder, write=True)
        self._probe = probe
        self.position = self._saved = journal.cursor(self._db, self.destination)
        self.forget_series()
        self.writer = Writer(settings, probe)
        self._saved_at = self._not_before = self._back_off = 0.0
        self.rejected = 0
        self.stopped = False

    def forget_series(self) -> None:
        """Look up labels and link speeds afresh."""
        self._formatter = Formatter(self._probe, partial(catalog.by_ids, self._db))

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._not_before

    def deliver(self) -> None:
        """Send all that is waiting. After an UndeliveredError, `due` says when to try again."""
        try:
            while not self.stopped and (entries := journal.after(self._db, self.position, _BATCH_RECORDS)):
                text = "".join(self._formatter.format(entry.topic, entry.records) for entry in entries)
                self.rejected += self.writer.write(text)
                self.position, self._back_off = entries[-1].id, 0.0
                if time.monotonic() - self._saved_at > _SAVE_EVERY:
                    self._save()
        except UndeliveredError as error:
            self._back_off = min(max(2 * self._back_off, 1.0), _LONGEST_BACK_OFF)
            self._not_before = time.monotonic() + (error.wait or self._back_off)
            raise
        finally:
            if self._back_off or time.monotonic() - self._saved_at > _SAVE_EVERY:
                self._save()

    def _save(self) -> None:
        # A store that cannot be written is reported by its writer, and must not stop delivery as well.
        with suppress(StoreError):
            if self.position != self._saved:
                self._saved_at = time.monotonic()
                journal.advance(self._db, self.destination, self.position)
                self._saved = self.position

    def close(self) -> None:
        self._save()
        self.writer.close()
        self._db.close()

"""Keeping an exporter in step with the config, and its troubles in the log."""

from pathlib import Path
from typing import TYPE_CHECKING

from delaycast.config import Config, Influx
from delaycast.daemon.log import Faults, log
from delaycast.errors import DelaycastError

if TYPE_CHECKING:
    from delaycast.publish.exporter import Exporter

EVERY = 1.0


class Delivery:
    """The exporter is made, used and closed by the thread that calls `run`, which a hung server may hold for long."""

    def __init__(self, folder: Path, faults: Faults) -> None:
        self._folder, self._faults = folder, faults
        self._wanted: tuple[Influx | None, str] = (None, "")
        self._running: tuple[Influx | None, str] = (None, "")
        self._exporter: Exporter | None = None
        self._failure: DelaycastError | None = None
        self._relabelled = False
        self._skipped_to = 0
        self.rejected = self.dropped = 0

    def apply(self, config: Config) -> None:
        self._wanted = config.influxdb, config.probe
        if self._wanted != self._running and (exporter := self._exporter):
            exporter.stopped = True

    def relabel(self) -> None:
        self._relabelled = True

    def cursor(self) -> tuple[str | None, int]:
        """The destination, if there is one, and how far through the journal it is."""
        exporter = self._exporter
        return (exporter.destination, max(exporter.position, self._skipped_to)) if exporter else (None, 0)

    def note_dropped(self, records: int, position: int) -> None:
        self.dropped, self._skipped_to = self.dropped + records, position
        log.error(
            "retention dropped %d records that never reached InfluxDB (%d so far); "
            "store.retention and store.max_size set how long an outage can be bridged",
            records,
            self.dropped,
        )

    def run(self, *, final: bool = False) -> None:
        if self._wanted != self._running or (self._exporter and self._exporter.stopped):
            self._replace()
        if not (exporter := self._exporter):
            return
        if self._failure and not exporter.due and not final:
            raise self._failure.with_traceback(None)
        if self._relabelled:
            self._relabelled = False
            exporter.forget_series()
        try:
            exporter.deliver()
            self._failure = None
        except DelaycastError as error:
            self._failure = error
            raise
        finally:
            rejected, exporter.rejected = exporter.rejected, 0
            self.rejected += rejected
            if rejected:
                self._faults.report(
                    "InfluxDB rejects some lines, which are counted and skipped", exporter.writer.reason
                )

    def _replace(self) -> None:
        self.close()
        self._failure, self._skipped_to = None, 0
        settings, probe = wanted = self._wanted
        if settings:
            # Not at the top: the client takes long to import, and 20 MB.
            from delaycast.publish.exporter import Exporter

            self._exporter = Exporter(self._folder, settings, probe)
        self._running = wanted

    def close(self) -> None:
        exporter, self._exporter = self._exporter, None
        if exporter:
            exporter.close()

"""The journal as lines, sent a request at a time."""

import time
from collections.abc import Mapping, Sequence

from delaycast.config import Influx
from delaycast.series import Series
from delaycast.shards import Shard
from delaycast.sinks.influx.client import Client
from delaycast.sinks.influx.lines import Formatter
from delaycast.sinks.influx.pacing import Pacing
from delaycast.sinks.interface import Receipt, UndeliveredError
from delaycast.store.journal import Entry


class InfluxSink:
    """Writing a point again changes nothing, so a retry or a crash repeats harmlessly."""

    def __init__(self, settings: Influx, probe: str, shard: Shard | None = None) -> None:
        self._settings, self._probe, self._shard = settings, probe, shard
        self._client, self._pacing = Client(settings, probe), Pacing(settings.timeout)
        self._formatter = Formatter(probe, {}, shard)
        self._lines, self._sent, self._records = b"", 0, 0

    def load(self, entries: Sequence[Entry], series: Mapping[int, Series]) -> None:
        if series is not self._formatter.series:
            self._formatter = Formatter(self._probe, series, self._shard)
        self._lines = "".join(self._formatter.format(entry.topic, entry.records) for entry in entries).encode()
        self._sent, self._records = 0, sum(len(entry.records) for entry in entries)

    def send(self, waiting: int) -> Receipt:
        end = self._lines.find(b"\n", self._sent + self._pacing.size) + 1 or len(self._lines)
        if not (body := self._lines[self._sent : end]):
            return Receipt()
        began = time.monotonic()
        try:
            rejected = self._client.write(body)
        except UndeliveredError:
            self._pacing.failed()
            raise
        self._sent, unsent = end, self._records * (len(self._lines) - end) // len(self._lines)
        pause = self._pacing.sent(len(body), time.monotonic() - began, waiting + unsent)
        return Receipt(end == len(self._lines), rejected, self._client.reason, pause, self._pacing.overwhelmed)

    def check(self) -> str:
        self._client.write(b"")
        return f"{self._settings.url} takes writes to {self._settings.database}"

    def close(self) -> None:
        self._client.close()

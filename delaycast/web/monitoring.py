"""/metrics, /healthz and /forecast, which a daemon answers by itself and to anyone."""

import threading
import time
from collections.abc import Mapping
from typing import Any, Protocol

from numpy.typing import NDArray
from werkzeug.exceptions import TooManyRequests

from delaycast.query import documents, hour_documents
from delaycast.query.day_ahead import Coming, Question
from delaycast.query.snapshot import Snapshot
from delaycast.query.tails import parse_tails
from delaycast.records import Health
from delaycast.series import Series
from delaycast.shards import where_to_ask
from delaycast.units import unix_microseconds
from delaycast.web import metrics
from delaycast.web.parameters import NotFoundError, Parameters

HOURS_AT_ONCE = 2


class Vitals(Protocol):
    @property
    def event_counts(self) -> Mapping[tuple[str, str], int]: ...
    def record(self) -> NDArray[Health]: ...
    def stalled(self) -> list[str]: ...
    def needs_restart(self) -> bool: ...


class Observed(Protocol):
    """Only `hours` waits for anything."""

    @property
    def vitals(self) -> Vitals: ...
    def snapshot(self) -> Snapshot: ...
    def hours(self, series: Series, question: Question) -> Coming | None: ...


class Monitoring:
    def __init__(self, daemon: Observed) -> None:
        self._daemon = daemon
        self._rendering, self._rendered, self._fresh_until = threading.Lock(), b"", 0.0
        self._admitted, self._working = threading.Semaphore(HOURS_AT_ONCE), threading.Lock()

    def health(self) -> dict[str, Any]:
        stalled = self._daemon.vitals.stalled()
        return {"healthy": not stalled, "stalled": stalled, "faults": self._daemon.snapshot().notes.faults}

    def metrics(self) -> bytes:
        """An answer serves for five times as long as it took to make, so a crowd of requests costs little more."""
        with self._rendering:
            if (began := time.monotonic()) > self._fresh_until:
                daemon = self._daemon
                self._rendered = metrics.render(
                    daemon.snapshot(), daemon.vitals.record()[0], daemon.vitals.event_counts, unix_microseconds()
                )
                self._fresh_until = time.monotonic() + min(5 * (time.monotonic() - began), 5)
            return self._rendered

    def forecast(self, asked: Parameters) -> dict[str, Any]:
        snapshot, wanted = self._daemon.snapshot(), (asked["target"], asked.get("direction", ""))
        found = snapshot.only([at for at, one in enumerate(snapshot.series) if (one.target, one.direction) == wanted])
        if not found.series:
            hint = (
                where_to_ask(snapshot.notes.shard, asked["target"]) or "; an interface also needs direction=in or out"
            )
            raise NotFoundError(f"no such target is watched{hint}")
        tails = parse_tails(found.series[0].metric, asked.get("quantile"), asked.get("above"))
        if question := asked.question(found.series[0], tails):
            return self._hours(found.series[0], question)
        return documents.forecasts(found, asked.get("horizon") or None, "daemon", tails)[0]

    def _hours(self, series: Series, question: Question) -> dict[str, Any]:
        """They read the store, and one is worked out at a time."""
        if not self._admitted.acquire(blocking=False):
            raise TooManyRequests(f"only {HOURS_AT_ONCE} forecasts of hours can be asked for at once; ask again")
        try:
            with self._working:
                if not (found := self._daemon.hours(series, question)):
                    raise NotFoundError(f"{series.title} has no history yet")
                return hour_documents.document(found)
        finally:
            self._admitted.release()

"""The paths, as a WSGI application."""

import io
import json
import threading
import time
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any, Protocol
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIEnvironment

from numpy.typing import NDArray
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from delaycast.errors import UsageError
from delaycast.query import documents
from delaycast.query.day_ahead import Coming, Question
from delaycast.query.snapshot import Snapshot
from delaycast.query.tails import parse_tails
from delaycast.records import Health
from delaycast.series import Series
from delaycast.units import unix_microseconds
from delaycast.web import hours, metrics

_PARAMETERS = ("target", "direction", "horizon", "day_ahead", "days", "quantile", "above")


class Observed(Protocol):
    """Only `hours` waits for anything."""

    @property
    def event_counts(self) -> Mapping[tuple[str, str], int]: ...
    def snapshot(self) -> Snapshot: ...
    def health(self) -> NDArray[Health]: ...
    def stalled(self) -> list[str]: ...
    def hours(self, series: Series, question: Question) -> Coming | None: ...


class App:
    def __init__(self, daemon: Observed) -> None:
        self._daemon, self._hours = daemon, hours.Hours(daemon.hours)
        self._rendering, self._rendered, self._fresh_until = threading.Lock(), b"", 0.0

    def __call__(self, request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        try:
            status, answer = self._answer(request)
        except (UsageError, ValueError) as error:
            status, answer = HTTPStatus.BAD_REQUEST, {"error": str(error)}
        body = answer if isinstance(answer, bytes) else json.dumps(answer).encode() + b"\n"
        kind = CONTENT_TYPE_PLAIN_0_0_4 if isinstance(answer, bytes) else "application/json"
        headers = {"Content-Type": kind, "Content-Length": str(len(body)), "X-Content-Type-Options": "nosniff"}
        respond(f"{status.value} {status.phrase}", list(headers.items()))
        # As a file, one body serves any number of slow readers without being copied.
        return [] if request["REQUEST_METHOD"] == "HEAD" else request["wsgi.file_wrapper"](io.BytesIO(body))

    def _answer(self, request: WSGIEnvironment) -> tuple[HTTPStatus, bytes | dict[str, Any]]:
        path, daemon = request["PATH_INFO"], self._daemon
        if request["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return HTTPStatus.NOT_IMPLEMENTED, {"error": "it is read-only, so use GET"}
        if path == "/metrics":
            return HTTPStatus.OK, self._metrics()
        if path == "/healthz":
            stalled = daemon.stalled()
            document = {"healthy": not stalled, "stalled": stalled, "faults": daemon.snapshot().notes.faults}
            return HTTPStatus.SERVICE_UNAVAILABLE if stalled else HTTPStatus.OK, document
        if path == "/forecast":
            return _forecast(daemon.snapshot(), self._hours, _parameters(request.get("QUERY_STRING", "")))
        return HTTPStatus.NOT_FOUND, {"error": "the paths are /metrics, /healthz and /forecast?target=NAME"}

    def _metrics(self) -> bytes:
        """An answer serves for five times as long as it took to make, so a crowd of requests costs little more."""
        with self._rendering:
            if (began := time.monotonic()) > self._fresh_until:
                daemon = self._daemon
                self._rendered = metrics.render(
                    daemon.snapshot(), daemon.health()[0], daemon.event_counts, unix_microseconds()
                )
                self._fresh_until = time.monotonic() + min(5 * (time.monotonic() - began), 5)
            return self._rendered


def _parameters(text: str) -> dict[str, str]:
    query: dict[str, str] = {}
    for name, value in parse_qsl(text, keep_blank_values=True):
        if name not in _PARAMETERS:
            raise UsageError(f"{name!r} is not a parameter; choose from {', '.join(_PARAMETERS)}")
        if name in query:
            raise UsageError(f"{name} is given twice")
        query[name] = value
    return query


def _forecast(snapshot: Snapshot, by_hour: hours.Hours, query: dict[str, str]) -> tuple[HTTPStatus, dict[str, Any]]:
    if "target" not in query:
        raise UsageError("say which, as in /forecast?target=NAME; an interface also needs direction=in or out")
    wanted = query["target"], query.get("direction", "")
    found = snapshot.only([place for place, one in enumerate(snapshot.series) if (one.target, one.direction) == wanted])
    if not found.series:
        return HTTPStatus.NOT_FOUND, {"error": "no such target is watched; an interface also needs direction=in or out"}
    tails = parse_tails(found.series[0].metric, query.get("quantile"), query.get("above"))
    if question := hours.question(found.series[0], query, tails):
        return by_hour.answer(found.series[0], question)
    return HTTPStatus.OK, documents.forecasts(found, query.get("horizon") or None, "daemon", tails)[0]

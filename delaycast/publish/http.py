"""The read-only HTTP endpoint. It only ever looks at what the daemon already knows."""

import json
import socket
import threading
from collections.abc import Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Protocol
from urllib.parse import parse_qsl, urlsplit

from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from delaycast.config import Http
from delaycast.errors import DelaycastError, UsageError
from delaycast.publish import metrics, report
from delaycast.publish.snapshot import Snapshot
from delaycast.records import Records
from delaycast.units import unix_microseconds

MAX_CONNECTIONS = 32
_POLL_SECONDS = 60.0


class Source(Protocol):
    @property
    def event_counts(self) -> Mapping[tuple[str, str], int]: ...
    def snapshot(self) -> Snapshot: ...
    def health(self) -> Records: ...
    def stalled(self) -> list[str]: ...


def cannot_listen(settings: Http, error: OSError) -> DelaycastError:
    return DelaycastError(f"cannot listen on {settings.listen}: {error.strerror}; change http.listen")


class Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    block_on_close = False
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, settings: Http, source: Source) -> None:
        self.settings, self.source = settings, source
        self.address_family = settings.address_family
        self._places = threading.Semaphore(MAX_CONNECTIONS)
        # Requests take turns, so that a crowd of them competes with the prober as one thread does.
        self.turn = threading.Lock()
        try:
            super().__init__(settings.endpoint, _Handler)
        except OSError as error:
            raise cannot_listen(settings, error) from None
        threading.Thread(target=self.serve_forever, args=(_POLL_SECONDS,), name="http", daemon=True).start()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        except (ConnectionError, TimeoutError):
            return  # the client's affair, and not worth a line in the log
        finally:
            self._places.release()

    def close(self) -> None:
        self.socket.shutdown(socket.SHUT_RDWR)  # wakes the serving thread from its long poll
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    server_version, sys_version = "delaycast", ""
    timeout = 10

    def do_GET(self) -> None:
        with self.server.turn:
            try:
                status, answer = self._answer()
            except (UsageError, ValueError) as error:
                status, answer = HTTPStatus.BAD_REQUEST, {"error": str(error)}
        body = answer if isinstance(answer, bytes) else json.dumps(answer).encode() + b"\n"
        self.send_response(status)
        self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4 if isinstance(answer, bytes) else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self) -> None:
        self.do_GET()

    def _answer(self) -> tuple[HTTPStatus, bytes | dict[str, Any]]:
        url, source, now = urlsplit(self.path), self.server.source, unix_microseconds()
        if url.path == "/metrics":
            return HTTPStatus.OK, metrics.render(source.snapshot(), source.health()[0], source.event_counts, now)
        if url.path == "/healthz":
            stalled = source.stalled()
            document = {"healthy": not stalled, "stalled": stalled, "faults": source.snapshot().notes.faults}
            return HTTPStatus.SERVICE_UNAVAILABLE if stalled else HTTPStatus.OK, document
        if url.path == "/forecast":
            return _forecast(source.snapshot(), dict(parse_qsl(url.query)), now)
        return HTTPStatus.NOT_FOUND, {"error": "the paths are /metrics, /healthz and /forecast?target=NAME"}

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged."""


def _forecast(snapshot: Snapshot, query: dict[str, str], now: int) -> tuple[HTTPStatus, dict[str, Any]]:
    if "target" not in query:
        raise UsageError("say which, as in /forecast?target=NAME; an interface also needs direction=in or out")
    wanted = query["target"], query.get("direction", "")
    found = snapshot.only([place for place, one in enumerate(snapshot.series) if (one.target, one.direction) == wanted])
    if not found.series:
        return HTTPStatus.NOT_FOUND, {"error": "no such target is watched; an interface also needs direction=in or out"}
    steps = report.horizon_steps(query.get("horizon"), found.series[0].interval)
    (state,) = found.states(now)
    return HTTPStatus.OK, report.forecast(found.series[0], found.latest[0], steps, state, "daemon", found.notes.model)

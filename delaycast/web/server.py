"""Serving the endpoint. waitress reads and writes every connection without blocking, so slow clients hold up none."""

import logging
import socket
import threading
from typing import Any

from waitress import wasyncore
from waitress.server import create_server

from delaycast.config import Http
from delaycast.errors import DelaycastError
from delaycast.web.app import App, Observed

MAX_CONNECTIONS = 500
_IDLE_SECONDS = 10
_LARGEST_REQUEST = 16_384


def listen(settings: Http) -> socket.socket:
    try:
        listener = socket.socket(settings.address_family)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(settings.endpoint)
            listener.listen()
        except OSError:
            listener.close()
            raise
    except OSError as error:
        raise DelaycastError(f"cannot listen on {settings.listen}: {error.strerror}; change http.listen") from None
    return listener


class Server:
    def __init__(self, settings: Http, daemon: Observed) -> None:
        self.settings, self._app = settings, App(daemon)
        logging.getLogger("waitress").setLevel(logging.ERROR)
        self.open()

    def open(self) -> None:
        self._channels: dict[int, Any] = {}
        self._server: Any = create_server(
            self._app,
            self._channels,
            sockets=[listen(self.settings)],
            ident="delaycast",
            connection_limit=MAX_CONNECTIONS,
            channel_timeout=_IDLE_SECONDS,
            cleanup_interval=_IDLE_SECONDS,
            asyncore_loop_timeout=_IDLE_SECONDS,
            asyncore_use_poll=True,
            max_request_header_size=_LARGEST_REQUEST,
            max_request_body_size=_LARGEST_REQUEST,
            outbuf_high_watermark=1 << 40,
            log_socket_errors=False,
        )
        self._thread = threading.Thread(target=self._server.run, name="http", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._channels))
        self._thread.join(2)
        self._server.task_dispatcher.shutdown(timeout=0)


def replace(old: Server | None, settings: Http | None, daemon: Observed) -> Server | None:
    """The server for these settings. If it cannot listen, the old one goes on."""
    # On one port, the old address may be in the way of the new.
    in_the_way = old and settings and old.settings.endpoint[1] == settings.endpoint[1]
    if old and in_the_way:
        old.close()
    try:
        new = Server(settings, daemon) if settings else None
    except DelaycastError:
        if old and in_the_way:
            old.open()
        raise
    if old and not in_the_way:
        old.close()
    return new

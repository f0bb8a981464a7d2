"""Serving the paths. waitress reads and writes every connection without blocking, so slow clients hold up none."""

import errno
import logging
import socket
import threading
import time
from pathlib import Path
from typing import Any

from waitress import wasyncore
from waitress.server import create_server

from delaycast.config import Config, Http
from delaycast.errors import DelaycastError
from delaycast.runtime.log import log
from delaycast.web import access, app
from delaycast.web.monitoring import HOURS_AT_ONCE, Observed
from delaycast.web.readers import WAITING

MAX_CONNECTIONS = 500
_THREADS = 2 * WAITING + HOURS_AT_ONCE + 4
"""More than may wait for anything, so that /healthz and /metrics always find one."""
_IDLE_SECONDS = 10
_LARGEST_REQUEST = 16_384


def listen(settings: Http, setting: str = "http.listen") -> socket.socket:
    """`setting` is where the user would change the address."""
    for port in settings.ports:
        try:
            return _listen(settings.address_family, (settings.endpoint[0], port))
        except OSError as error:
            why = error.strerror
            if error.errno != errno.EADDRINUSE:
                break
    raise DelaycastError(f"cannot listen on {settings.listen}: {why}; change {setting}")


def _listen(family: socket.AddressFamily, endpoint: tuple[str, int]) -> socket.socket:
    with socket.socket(family) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(endpoint)
        listener.listen()
        return listener.dup()


def _serve(server: Any, channels: dict[int, Any]) -> None:
    """Idle connections are closed between polls. waitress's own loop closes them while it lists what to poll, so a new
    connection that is given the same descriptor gets the old one's error, and is reset.
    """
    while channels:
        wasyncore.poll2(_IDLE_SECONDS, channels)
        server.maintenance(time.time())


class Server:
    def __init__(self, listener: socket.socket, config: Config, folder: Path, daemon: Observed | None) -> None:
        self._address, self.port = listener.getsockname()[:2]
        self.site = app.Site(folder, config, self._address)
        self._app = app.create(self.site, daemon)
        logging.getLogger("waitress").setLevel(logging.ERROR)
        self.open(listener)

    @property
    def greeting(self) -> str:
        url = (
            f"http://[{self._address}]:{self.port}/" if ":" in self._address else f"http://{self._address}:{self.port}/"
        )
        if self.site.settings.password or access.is_loopback(self._address):
            return f"the page is at {url}"
        return f"the page at {url} is refused, since it is not on loopback; to open it, {access.HOW_TO_SET}"

    def open(self, listener: socket.socket) -> None:
        self._channels: dict[int, Any] = {}
        self._server: Any = create_server(
            self._app,
            self._channels,
            sockets=[listener],
            ident="delaycast",
            threads=_THREADS,
            connection_limit=MAX_CONNECTIONS,
            channel_timeout=_IDLE_SECONDS,
            cleanup_interval=1 << 40,  # `_serve` does it
            max_request_header_size=_LARGEST_REQUEST,
            max_request_body_size=_LARGEST_REQUEST,
            outbuf_high_watermark=1 << 40,
            clear_untrusted_proxy_headers=False,  # they are never believed, but `access` looks for them
            log_socket_errors=False,
        )
        self._thread = threading.Thread(target=_serve, args=(self._server, self._channels), name="http", daemon=True)
        self._thread.start()

    def free_port(self) -> None:
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._channels))
        self._thread.join(2)
        self._server.task_dispatcher.shutdown(timeout=0)

    def close(self) -> None:
        self.free_port()
        self.site.close()


def replace(old: Server | None, config: Config, folder: Path, daemon: Observed) -> Server | None:
    """The server for this config. If it cannot listen, the old one goes on."""
    settings, new = config.http, None
    if (
        old
        and settings
        and (old.site.settings.endpoint, old.site.settings.ports) == (settings.endpoint, settings.ports)
    ):
        old.site.apply(config)
        return old
    # On one port, the old address may be in the way of the new.
    in_the_way = old and settings and old.port in settings.ports
    if old and in_the_way:
        old.free_port()
    if settings:
        try:
            new = Server(listen(settings), config, folder, daemon)
        except DelaycastError:
            if old and in_the_way:
                old.open(listen(old.site.settings))
            raise
        log.info("%s", new.greeting)
    if old:
        old.site.close() if in_the_way else old.close()
    return new

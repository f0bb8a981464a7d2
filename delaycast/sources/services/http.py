"""The time to the first byte of a web server's response, on a new connection. It is read as far as its status."""

import base64
import re
import ssl
from collections.abc import Callable
from urllib.parse import quote

from delaycast.addresses import Service, ascii_name
from delaycast.outcomes import Outcome
from delaycast.sources.services.connection import Connection, LossError, Steps
from delaycast.sources.services.tls import Session

_STATUS = re.compile(rb"HTTP/1\.\d ([1-5]\d\d)[ \r\n]")
_STATUS_BYTES = len(b"HTTP/1.1 200 ")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_MOST_INTERIM_BYTES = 32_768
_AS_TYPED = "%/?:@!$&'()*+,;=[]"


def _head(service: Service, name: str) -> bytes:
    path = quote(service.path + f"?{service.query}" * bool(service.query), _AS_TYPED)
    usual_port = 443 if service.scheme == "https" else 80
    host = (f"[{name}]" if ":" in name else name) + f":{service.port}" * (service.port != usual_port)
    lines = [f"GET {path} HTTP/1.1", f"Host: {host}", "User-Agent: delaycast", "Accept: */*", "Connection: close"]
    if service.login:
        lines.append(f"Authorization: Basic {base64.b64encode(service.login).decode()}")
    return "\r\n".join([*lines, "", ""]).encode()


class Request:
    def __init__(self, service: Service, context: Callable[[], ssl.SSLContext] | None) -> None:
        self._name = ascii_name(service.machine.partition("%")[0]).removesuffix(".")
        self._head, self._context = _head(service, self._name), context

    def __call__(self, connection: Connection) -> Steps[None]:
        yield from connection.handshake()
        connection.connect_time = connection.waited
        stream: Connection | Session = connection
        try:
            if self._context:
                stream = Session(connection, self._context(), self._name)
                yield from stream.handshake()
                connection.tls_time = connection.waited - connection.connect_time
            yield from stream.send(self._head)
            # A longer read would give the stamp of the last packet in it.
            begun = yield from stream.first(1)
            first_byte_at = stream.received_at
            status = yield from _final_status(stream, begun)
        except ssl.SSLError:
            raise LossError(Outcome.TLS_FAILED) from None
        if status >= 400:
            raise LossError(Outcome.HTTP_400 + status - 400)
        connection.answered(first_byte_at)


def _final_status(stream: Connection | Session, data: bytes) -> Steps[int]:
    """The first that is not an interim one, such as 103 Early Hints."""
    if not data:
        raise LossError(Outcome.CLOSED)
    start = 0
    while len(data) < _MOST_INTERIM_BYTES:
        if (wanted := start + _STATUS_BYTES - len(data)) <= 0:
            if not (found := _STATUS.match(data, start)):
                break
            if (status := int(found[1])) >= 200:
                return status
            if end := _END_OF_HEAD.search(data, start):
                start = end.end()
                continue
            wanted = 1024
        if not (more := (yield from stream.receive(wanted))):
            break
        data += more
    raise LossError(Outcome.BAD_ANSWER)

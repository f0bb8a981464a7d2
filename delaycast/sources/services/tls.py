"""TLS over a timed connection. OpenSSL is given one record at a time, so that each has its own stamp."""

import ssl

from delaycast.outcomes import Outcome
from delaycast.sources.services.connection import Connection, LossError, Steps

_RECORD_HEADER = 5
_RECORD_TYPES = range(20, 24)
_MOST_RECORDS = 100
_VERIFY_CODES = {
    **dict.fromkeys((9, 10), Outcome.EXPIRED_CERTIFICATE),
    **dict.fromkeys((62, 64), Outcome.MISNAMED_CERTIFICATE),
}


class Session:
    """It is never resumed, so each probe pays for a whole handshake."""

    def __init__(self, connection: Connection, context: ssl.SSLContext, name: str) -> None:
        self._connection, self._incoming, self._outgoing = connection, ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=name)
        self._records = 0
        self.received_at = 0
        """When the record that was read last began to arrive."""

    def handshake(self) -> Steps[None]:
        """The last of it, in TLS 1.3, leaves with the first `send`."""
        connection, waiting = self._connection, False
        while True:
            try:
                self._tls.do_handshake()
            except ssl.SSLWantReadError:
                if flight := self._outgoing.read():
                    if waiting:
                        connection.answered(connection.received_at)
                    yield from connection.send(flight)
                    waiting = True
                yield from self._take_record()
            except ssl.SSLCertVerificationError as error:
                raise LossError(_VERIFY_CODES.get(error.verify_code, Outcome.UNTRUSTED_CERTIFICATE)) from None
            else:
                return connection.answered(connection.received_at)

    def _take_record(self) -> Steps[None]:
        header = yield from self._connection.exactly(_RECORD_HEADER)
        self.received_at = self._connection.received_at
        self._records += 1
        if header[0] not in _RECORD_TYPES or self._records > _MOST_RECORDS:
            raise LossError(Outcome.TLS_FAILED)
        self._incoming.write(header + (yield from self._connection.exactly(int.from_bytes(header[3:]))))

    def send(self, data: bytes) -> Steps[None]:
        self._tls.write(data)
        return self._connection.send(self._outgoing.read())

    def receive(self, most: int) -> Steps[bytes]:
        while True:
            try:
                return self._tls.read(most)
            except ssl.SSLZeroReturnError:
                return b""
            except ssl.SSLWantReadError:
                yield from self._take_record()

    first = receive

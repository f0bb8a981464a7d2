"""Servers that misbehave as real ones cannot be made to, on threads of the test."""

import socket
import threading
from contextlib import suppress


class Scripted:
    """On loopback. Over TCP, `script` gets each connection; over UDP it gets a datagram and gives the replies."""

    def __init__(self, script, kind=socket.SOCK_STREAM):
        self._script, self._socket = script, socket.socket(type=kind)
        self._socket.bind(("127.0.0.1", 0))
        self.place = f"127.0.0.1:{self._socket.getsockname()[1]}"
        if kind == socket.SOCK_STREAM:
            self._socket.listen(1000)
        threading.Thread(target=self._accept if kind == socket.SOCK_STREAM else self._answer, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._socket.accept()[0]], daemon=True).start()

    def _serve(self, connection):
        with suppress(OSError), connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._script(connection)

    def _answer(self):
        with suppress(OSError):
            while (received := self._socket.recvfrom(4096))[0]:
                for reply in self._script(received[0]):
                    self._socket.sendto(reply, received[1])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

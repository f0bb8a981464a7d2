"""The kernel's own time for a TCP handshake."""

from delaycast.sources.services.connection import Connection, Steps


def handshake(connection: Connection) -> Steps[None]:
    return connection.handshake(stamped=False)

"""A destination of the config: which incidents it wants, and how it is sent a message."""

import hashlib
import ssl
from collections.abc import Sequence
from typing import NamedTuple

from delaycast.config import Notify
from delaycast.incidents.incident import Incident
from delaycast.sinks.interface import UndeliveredError
from delaycast.sinks.notify import apprise_call, webhook
from delaycast.sinks.notify.message import Message


class Destination(NamedTuple):
    name: str
    tables: tuple[Notify, ...]
    """Unnamed tables with one URL are one destination, so an incident that several choose is still one message."""

    @property
    def part(self) -> str:
        """What faults call it."""
        return f"notifications to {self.name}"

    @property
    def is_webhook(self) -> bool:
        return self.tables[0].scheme in ("http", "https")

    @property
    def fingerprint(self) -> str:
        """It stands for the URL in the outbox's file."""
        return hashlib.sha256(self.tables[0].url.get_secret_value().encode()).hexdigest()[:16]

    def wants(self, incident: Incident) -> bool:
        """Its own failure is left out: it could hear of that only once it was over."""
        return incident.cause != self.part and any(_chooses(table, incident) for table in self.tables)

    def send(self, message: Message | None) -> None:
        """Raises UndeliveredError, which never quotes the URL. With no message, it only validates the settings."""
        table = self.tables[0]
        if table.ca_file:
            try:
                ssl.create_default_context(cafile=table.ca_file)
            except OSError as error:
                why = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
                raise UndeliveredError(f"cannot use the ca_file {table.ca_file}: {why}") from None
        if not self.is_webhook:
            apprise_call.send(table, message)
        elif message:
            webhook.send(table, message.document)


def configured(tables: Sequence[Notify]) -> list[Destination]:
    found: dict[object, Destination] = {}
    for number, table in enumerate(tables, start=1):
        key = table.name or table.url
        earlier = found.get(key, Destination(table.name or f"{table.scheme} #{number}", ()))
        found[key] = earlier._replace(tables=(*earlier.tables, table))
    return list(found.values())


def _chooses(table: Notify, incident: Incident) -> bool:
    """One member is enough. A fault with none concerns every target, whatever its labels."""
    if not incident.members:
        return incident.kind in table.kinds
    return any(
        member.kind in table.kinds and all(member.series.labels.get(key) in one for key, one in table.labels.items())
        for member in incident.members
    )

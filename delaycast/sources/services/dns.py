"""The time to a valid answer from a DNS server, over UDP."""

import random
import socket
import struct

from delaycast.addresses import RECORD_TYPES, Service, ascii_name
from delaycast.outcomes import Outcome
from delaycast.sources.services.connection import Connection, LossError, Steps

_HEADER = struct.Struct("!6H")
_RESPONSE, _OPCODE, _TRUNCATED, _RECURSE, _RCODE = 0x8000, 0x7800, 0x0200, 0x0100, 0x000F
_NOERROR, _NXDOMAIN = 0, 3
_FAILURES = {2: Outcome.DNS_SERVFAIL, 5: Outcome.DNS_REFUSED}
_EDNS = struct.pack("!BHHIH", 0, 41, 1232, 0, 0)
"""An OPT record, which asks for answers of up to 1,232 bytes."""
_LONGEST = 4096
_MOST_STRAYS = 20


class Query:
    def __init__(self, service: Service) -> None:
        labels = [] if service.path == "." else ascii_name(service.path).removesuffix(".").encode().lower().split(b".")
        self._name = b"".join(bytes([len(label)]) + label for label in [*labels, b""])
        self._kind = struct.pack("!HH", RECORD_TYPES[service.record_type], 1)
        self._edns = True

    def __call__(self, connection: Connection) -> Steps[None]:
        """Each has a socket of its own, so a late answer finds no later query, and a closed port is a refusal."""
        connection.open(socket.SOCK_DGRAM)
        try:
            yield from self._ask(connection, self._edns)
        except LossError as loss:
            if loss.outcome != Outcome.DNS_ERROR or not self._edns:
                raise
            # An old server takes the OPT record for a malformed query.
            yield from self._ask(connection, edns=False)
            self._edns = False

    def _ask(self, connection: Connection, edns: bool) -> Steps[None]:
        number = random.getrandbits(16)
        header = _HEADER.pack(number, _RECURSE, 1, 0, 0, edns)
        yield from connection.send(header + self._name + self._kind + _EDNS * edns)
        for strays in range(_MOST_STRAYS):
            outcome = self.judge(number, (yield from (connection.receive if strays else connection.first)(_LONGEST)))
            if outcome:
                raise LossError(outcome)
            if outcome is not None:
                return connection.answered(connection.received_at)
        raise LossError(Outcome.BAD_ANSWER)

    def judge(self, number: int, message: bytes) -> Outcome | None:
        """UNSTATED for a valid answer, which NXDOMAIN is too, and None for what answers some other query."""
        if len(message) < _HEADER.size:
            return None
        answers_to, flags, questions, *counts = _HEADER.unpack_from(message)
        if answers_to != number or flags & (_RESPONSE | _OPCODE) != _RESPONSE:
            return None
        name_end, failed = _HEADER.size + len(self._name), flags & _RCODE not in (_NOERROR, _NXDOMAIN)
        asked = message[_HEADER.size : name_end].lower(), message[name_end : name_end + 4]
        # A server that cannot answer need not repeat the question.
        if (questions, asked) != (1, (self._name, self._kind)) and (questions or not (failed or flags & _TRUNCATED)):
            return None
        if failed:
            return _FAILURES.get(flags & _RCODE, Outcome.DNS_ERROR)
        if flags & _TRUNCATED:
            return Outcome.DNS_TRUNCATED
        return Outcome.UNSTATED if _holds_records(message, name_end + 4, sum(counts)) else Outcome.BAD_ANSWER


def _holds_records(message: bytes, at: int, count: int) -> bool:
    try:
        for _ in range(count):
            while 0 < message[at] < 0xC0:  # a label, and not the name's end or a pointer
                at += 1 + message[at]
            at += (2 if message[at] else 1) + 10
            at += message[at - 2] << 8 | message[at - 1]
    except IndexError:
        return False
    return at <= len(message)

"""A stand-in SNMP v1 and v2c agent on loopback, with the quirks of real switches that net-snmp does not have."""

import bisect
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from delaycast.sources.counters import mib
from delaycast.sources.counters.rates import uptime

TOO_BIG, NO_SUCH_NAME, GEN_ERR = 1, 2, 5
_INTEGER, _TEXT, _NULL, _OID, _SEQUENCE, _COUNTER, _GAUGE, _TICKS, _COUNTER_64 = 2, 4, 5, 6, 0x30, 65, 66, 67, 70
_GET, _RESPONSE, _GET_BULK, _NO_SUCH_INSTANCE, _END_OF_VIEW = 0xA0, 0xA2, 0xA5, 0x81, 0x82


@dataclass
class Port:
    """It takes in `mbps` and sends half as much. A column whose value is None is absent."""

    name: bytes | None
    mbps: float = 8
    descr: bytes | None = None
    type: int | None = 6
    address: bytes | None = None
    status: int | None = 1
    speed: int = 10**8
    high_speed: int = 100
    cache: float = 0
    """Its counters are refreshed this often, `phase` seconds early."""
    phase: float = 0
    active: Callable[[float], float] = lambda seconds: seconds
    """For how many of so many seconds it has carried traffic."""
    wide: Callable[[int], int | None] = lambda octets: octets
    """What its 64-bit counters read."""

    def columns(self, seconds):
        if self.cache:
            seconds = (seconds + self.phase) // self.cache * self.cache - self.phase
        columns = {
            mib.NAME: (_TEXT, self.name),
            mib.DESCR: (_TEXT, self.name if self.descr is None else self.descr),
            mib.TYPE: (_INTEGER, self.type),
            mib.PHYS_ADDRESS: (_TEXT, self.address),
            mib.OPER_STATUS: (_INTEGER, self.status),
            mib.SPEED: (_GAUGE, self.speed),
            mib.HIGH_SPEED: (_GAUGE, self.high_speed),
        }
        for way, share in enumerate((1, 0.5)):
            octets = 10**9 + int(self.active(seconds) * self.mbps * share * 125_000)
            columns[mib.OCTETS[64][way]] = _COUNTER_64, self.wide(octets)
            columns[mib.OCTETS[32][way]] = _COUNTER, octets % 2**32
            columns[mib.PACKETS[way][0]] = _COUNTER, octets // 1000 % 2**32
        return {column: cell for column, cell in columns.items() if cell[1] is not None}


def _encoded(tag, value=b""):
    body = value.to_bytes(value.bit_length() // 8 + 1, "big") if isinstance(value, int) else value
    return bytes([tag, len(body)] if len(body) < 128 else [tag, 0x82, *divmod(len(body), 256)]) + body


def _decoded(data):
    parts = []
    while data:
        start, length = 2, data[1]
        if length > 127:
            start += length - 128
            length = int.from_bytes(data[2:start], "big")
        parts.append((data[0], data[start : start + length]))
        data = data[start + length :]
    return parts


@cache
def _oid_bytes(oid):
    def base_128(arc, more=0):
        return (base_128(arc >> 7, 128) if arc > 127 else b"") + bytes([arc & 127 | more])

    return b"\x2b" + b"".join(map(base_128, oid[2:]))


@cache
def _arcs(oid):
    if isinstance(oid, str):
        return tuple(map(int, oid.split(".")))
    arcs, arc = [1, 3], 0
    for byte in oid[1:]:
        arc = arc << 7 | byte & 127
        if byte < 128:
            arcs, arc = [*arcs, arc], 0
    return tuple(arcs)


class Switch:
    """`ports` is by ifIndex, and may be changed at any time, as may `most` and `fails`.

    An answer with more than `most` values is tooBig. One with a value for which `fails` is true is a genErr.
    """

    address = "127.0.0.1"

    def __init__(self, *ports, most=1000, fails=lambda oid: False, states_cache=None):
        self.ports, self.most, self.fails = dict(enumerate(ports, start=1)), most, fails
        self._stated = {_arcs(mib.CACHE_SECONDS): (_INTEGER, states_cache)} if states_cache else {}
        self.statuses = []
        """Of each answer so far."""
        self._began = uptime()
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind((self.address, 0))
        self.port = self._socket.getsockname()[1]
        self._thread = threading.Thread(target=self._serve)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._socket.sendto(b"", self._socket.getsockname())
        self._thread.join()
        self._socket.close()

    @property
    def seconds(self):
        return uptime() - self._began

    def table(self, name="sw", **keys):
        """Its `[[snmp]]` table."""
        return {"name": name, "address": self.address, "port": self.port, "community": "test"} | keys

    def _objects(self, rows):
        seconds, ports = self.seconds, dict(self.ports)
        found = self._stated | {
            _arcs(mib.SYS_UP_TIME): (_TICKS, 10**6 + int(seconds * 100)),
            _arcs(mib.IF_NUMBER): (_INTEGER, len(ports)),
        }
        for number in ports.keys() & rows:
            found |= {(*_arcs(column), number): cell for column, cell in ports[number].columns(seconds).items()}
        return found

    def _serve(self):
        while (request := self._socket.recvfrom(9000))[0]:
            version, community, (kind, pdu) = _decoded(_decoded(request[0])[0][1])
            identifier, _, repetitions, (_, bindings) = _decoded(pdu)
            asked = [_arcs(_decoded(binding)[0][1]) for _, binding in _decoded(bindings)]
            count = int.from_bytes(repetitions[1], "big") if kind == _GET_BULK else 1
            status, answers = self._answer(kind, asked, count, v1=version[1] == b"\0")
            self.statuses.append(status)
            body = b"".join(_encoded(_SEQUENCE, _encoded(_OID, _oid_bytes(o)) + _encoded(*v)) for o, v in answers)
            head = _encoded(*identifier) + _encoded(_INTEGER, status) + _encoded(_INTEGER, 0)
            message = _encoded(*version) + _encoded(*community) + _encoded(_RESPONSE, head + _encoded(_SEQUENCE, body))
            self._socket.sendto(_encoded(_SEQUENCE, message), request[1])

    def _answer(self, kind, asked, count, v1):
        rows = {oid[-1] for oid in asked} if kind == _GET else set(self.ports)
        objects = {oid: cell for oid, cell in self._objects(rows).items() if not v1 or cell[0] != _COUNTER_64}
        if kind == _GET:
            answers = [(oid, objects.get(oid, (_NO_SUCH_INSTANCE,))) for oid in asked]
        else:
            order = sorted(objects)
            following = order[bisect.bisect(order, asked[0]) :][:count]
            answers = [*((oid, objects[oid]) for oid in following), (asked[0], (_END_OF_VIEW,))][:count]
        echo = [(oid, (_NULL,)) for oid in asked]
        if len(answers) > self.most:
            return TOO_BIG, echo if v1 else []
        if v1 and any(cell[0] in (_NO_SUCH_INSTANCE, _END_OF_VIEW) for _, cell in answers):
            return NO_SUCH_NAME, echo
        if any(self.fails(".".join(map(str, oid))) for oid, _ in answers):
            return GEN_ERR, echo
        return 0, answers

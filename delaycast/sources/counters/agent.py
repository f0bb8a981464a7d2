"""Getting values from an agent that may answer with tooBig, genErr or, in v1, noSuchName.

gufo-snmp does not pass on an answer's error status: a failed request comes back as one without values. So a request
that brings nothing is halved until it works, or until the value at fault stands alone.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

from gufo import snmp
from gufo.snmp.sync.client import SnmpSession

from delaycast.config import Snmp
from delaycast.sources.counters import mib
from delaycast.sources.counters.rates import uptime
from delaycast.sources.counters.session import Session, SilenceError

OIDS_A_REQUEST = 24
"""Few enough for an answer to fit one Ethernet frame."""
_MOST_ROWS = 100_000
_RELEARN_SECONDS = 3600.0
_TRIES = 3
"""A value that fails this many times running is not asked for again until the agent is relearnt, unless it is vital."""
_VITAL = {*mib.OCTETS[64], *mib.OCTETS[32], mib.NAME, mib.DESCR, mib.SYS_UP_TIME.removesuffix(".0")}


class Value(NamedTuple):
    value: object
    seconds: float
    """The `uptime` at which it was read."""


class Agent:
    """It learns how much the agent can answer at once, and which values spoil a request."""

    def __init__(self, device: Snmp) -> None:
        self.session = Session(device)
        self._bulk = device.version != "1"
        self._learnt_at = -math.inf
        self.relearn()

    def relearn(self) -> None:
        self.request_size = OIDS_A_REQUEST
        self.walk_size = OIDS_A_REQUEST if self._bulk else 1
        self._failures: Counter[str] = Counter()
        self._absent: set[str] = set()
        self._lengths: dict[str, int] = {}
        self._learnt_at = uptime()

    def begin(self, seconds: float) -> None:
        """Start a poll that may take this long."""
        if uptime() - self._learnt_at > _RELEARN_SECONDS:
            self.relearn()
        self.session.begin(seconds)

    def failed(self, oid: str) -> bool:
        """Whether the agent last answered with an error. In v1 that is also how it says that it has no such value."""
        return oid in self._failures

    def number(self, oid: str) -> int | None:
        found = self.values([oid]).get(oid)
        return found.value if found and isinstance(found.value, int) else None

    def rows(self, columns: Callable[[int], Iterable[str]], numbers: Iterable[int]) -> dict[int, dict[str, Value]]:
        """For each row of a table, the values that it has of its `columns`."""
        rows: dict[int, dict[str, Value]] = {number: {} for number in numbers}
        cells = {f"{column}.{number}": (number, column) for number in rows for column in columns(number)}
        for oid, value in self.values(list(cells)).items():
            if oid in cells:
                rows[cells[oid][0]][cells[oid][1]] = value
        return rows

    def values(self, oids: Sequence[str]) -> dict[str, Value]:
        found = self._get([oid for oid in oids if oid not in self._failures])
        # An agent may fill in the values before the one at fault, so a missing counter is not yet an absent one.
        for oid in [oid for oid in oids if oid not in found and oid not in self._absent]:
            if oid.rpartition(".")[0] in _VITAL or 0 < self._failures[oid] < _TRIES:
                found |= self._get_one(oid)
        return found

    def _get(self, oids: Sequence[str]) -> dict[str, Value]:
        found: dict[str, Value] = {}
        start = 0
        while batch := oids[start : start + self.request_size]:
            found |= self._get_batch(batch)
            start += len(batch)
        return found

    def _get_batch(self, oids: Sequence[str]) -> dict[str, Value]:
        if len(oids) == 1:
            return self._get_one(oids[0])
        half = (len(oids) + 1) // 2
        try:
            found = self._get_many(oids)
        except SilenceError:
            # An answer that is too big may be dropped, by the agent or on the way. A dead agent fails this too.
            self._get_one(mib.SYS_UP_TIME)
            self.request_size = half
            return self._get(oids)
        if found or self._absent.issuperset(oids):
            return found
        found = self._get(oids[:half]) | self._get(oids[half:])
        blameless = found and not any(map(self.failed, oids))
        # Asking again tells a limit on size from an error that has passed.
        if blameless and len(oids) <= self.request_size and not self._get_many(oids):
            self.request_size = half
        return found

    def _get_many(self, oids: Sequence[str]) -> dict[str, Value]:
        def request(session: SnmpSession) -> dict[str, Value]:
            asked = uptime()
            values = session.get_many(oids)
            seconds = (asked + uptime()) / 2
            return {oid: Value(value, seconds) for oid, value in values.items()}

        return self.session.ask(request)

    def _get_one(self, oid: str) -> dict[str, Value]:
        def request(session: SnmpSession) -> Value | None:
            with suppress(snmp.NoSuchInstance):
                asked = uptime()
                return Value(session.get(oid), (asked + uptime()) / 2)
            return None

        answer = self.session.ask(request)
        if answer and answer.value is None:
            self._failures[oid] += 1
            return {}
        del self._failures[oid]
        if not answer:
            self._absent.add(oid)
            return {}
        self._absent.discard(oid)
        return {oid: answer}

    def texts(self, column: str) -> dict[int, bytes]:
        """A table's column of strings, by row index."""
        rows, retried = self.session.ask(partial(self._walk, column, self.walk_size, _MOST_ROWS)), False
        while self._cut_short(column, len(rows)):
            if retried:
                self.walk_size //= 2
            rows, retried = self.session.ask(partial(self._walk, column, self.walk_size, _MOST_ROWS)), True
        if len(rows) >= _MOST_ROWS:
            raise self.session.error("its interface table does not end; restart or update its agent")
        self._lengths[column] = len(rows)
        return {int(oid.rpartition(".")[2]): value for oid, value in rows if isinstance(value, bytes)}

    def _cut_short(self, column: str, length: int) -> bool:
        """An error ends a walk as the column's end does, but only ever after a whole number of full answers."""
        if self.walk_size == 1 or length % self.walk_size:
            return False
        if length and (length == self._lengths.get(column) or length == self.number(mib.IF_NUMBER)):
            return False
        return len(self.session.ask(partial(self._walk, column, 1, length + 1))) > length

    def _walk(self, column: str, size: int, most: int, session: SnmpSession) -> list[tuple[str, object]]:
        rows: list[tuple[str, object]] = []
        for row in islice(session.getbulk(column, size) if size > 1 else session.getnext(column), most):
            self.session.check_deadline()
            rows.append(row)
        return rows

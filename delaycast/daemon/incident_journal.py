"""Putting incidents in the journal, from which InfluxDB gets them whenever it can be reached."""

import itertools
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from delaycast.engine.tracker import Emit
from delaycast.incidents.board import Board, Change
from delaycast.incidents.incident import Incident
from delaycast.records import INCIDENT, INCIDENT_KINDS, INCIDENT_MEMBER
from delaycast.runtime.clock import Clock

_MILLISECOND = 1000
_Identity = tuple[str, str, str]


class _Tags(NamedTuple):
    """What tells an open incident's rows from the others'. Its id would cost InfluxDB a series for good."""

    key: int
    """Of its one target or, if it has several or none, 0; and below it then the lowest number that was free."""
    slot: int
    kind: int


class IncidentJournal:
    def __init__(
        self, board: Board, key_of: Callable[[_Identity], int], emit: Emit, clock: Clock, wanted: Callable[[], bool]
    ) -> None:
        self._board, self._key_of, self._emit, self._clock, self._wanted = board, key_of, emit, clock, wanted
        self._lock = threading.Lock()
        self._tags: dict[str, _Tags] = {}
        self._taken: set[_Tags] = set()
        self._stamps: dict[_Tags, int] = {}
        self._members: dict[str, set[tuple[Any, ...]]] = {}
        self._keys: dict[str, dict[_Identity, int]] = {}
        board.subscribe(self._hear)

    def _hear(self, changes: Sequence[Change]) -> None:
        with self._lock:
            self._write([change.incident for change in changes])

    def repeat(self) -> None:
        """Say again what is open, so that an alert can end when that stops being said."""
        with self._lock:
            self._write(self._board.open)

    def _write(self, incidents: Iterable[Incident]) -> None:
        if not self._wanted():
            return
        now, rows, members = self._clock.now(), list[tuple[Any, ...]](), list[tuple[Any, ...]]()
        self._stamps = {tags: stamp for tags, stamp in self._stamps.items() if stamp >= now}
        for incident in incidents:
            rows += self._rows(incident, now)
            members += self._changed_members(incident)
        for topic, own, dtype in (("incident", rows, INCIDENT), ("incident_member", members, INCIDENT_MEMBER)):
            if own:
                self._emit(topic, np.array(own, dtype))

    def _rows(self, incident: Incident, now: int) -> Iterable[tuple[Any, ...]]:
        """Its row, after one that retires its old tags if it has changed its kind or become a group."""
        targets, old = len(incident.targets), self._tags.pop(incident.id, None)
        self._taken -= {old}
        new = self._choose_tags(incident, targets, old)
        if incident.end is None:
            self._tags[incident.id] = new
            self._taken.add(new)
        about = targets, incident.id.encode(), incident.summary.encode()
        for tags in (old, new) if old and old != new else (new,):
            # Two rows with the same tags and time would become one.
            stamp = self._stamps[tags] = max(now, self._stamps.get(tags, 0) + _MILLISECOND)
            active, end = tags == new and incident.end is None, (incident.end or 0) * (tags == new)
            yield stamp, *tags, active, incident.start, end, *about

    def _choose_tags(self, incident: Incident, targets: int, old: _Tags | None) -> _Tags:
        kind = INCIDENT_KINDS.index(incident.kind)
        if targets == 1 and (key := self._key(incident, incident.members[0].series.identity)):
            own = [_Tags(key, 0, kind)]
        else:
            own = [_Tags(0, old.slot, kind)] if old and old.slot else []
        choices = itertools.chain(own, (_Tags(0, slot, kind) for slot in itertools.count(1)))
        return next(tags for tags in choices if tags not in self._taken)

    def _key(self, incident: Incident, identity: _Identity) -> int:
        """A series that has just been let go keeps its key for the rows that end its incident."""
        keys = self._keys.setdefault(incident.id, {})
        keys[identity] = self._key_of(identity) or keys.get(identity, 0)
        return keys[identity]

    def _changed_members(self, incident: Incident) -> Iterable[tuple[Any, ...]]:
        name = incident.id.encode()
        rows = {
            (one.start, key, INCIDENT_KINDS.index(one.kind), one.end or 0, name)
            for one in incident.members
            if (key := self._key(incident, one.series.identity))
        }
        written = self._members.pop(incident.id, set())
        if incident.end is not None:
            self._keys.pop(incident.id, None)
        else:
            self._members[incident.id] = rows
        return sorted(rows - written)

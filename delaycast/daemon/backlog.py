"""What waits for the store, so that a slow, locked or full one holds up nothing. Series are given by their keys."""

import threading
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

from delaycast.arrays import joined
from delaycast.hops.path import Known
from delaycast.incidents.incident import Incident
from delaycast.records import SAMPLE, Models
from delaycast.series import Series
from delaycast.store.journal import TOPICS

MAX_BYTES = 64_000_000
MOST_MODELS = 5_000
"""A model that is left out is brought up to date from its samples when it is next needed."""
MOST_INCIDENTS = 20_000
_ARRAY_OVERHEAD = 200


class Taken(NamedTuple):
    topics: dict[str, NDArray[Any]]
    series: dict[int, Series]
    """Those that are new or have changed."""
    models: list[Models]
    retired: list[int]
    """Keys that nothing to come will use."""
    incidents: dict[str, Incident]
    paths: dict[int, Known]


class Backlog:
    """Any thread may add to it. One takes from it, and gives back what it could not store."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._records: deque[tuple[str, NDArray[Any]]] = deque()
        self.bytes = 0
        self._series: dict[int, Series] = {}
        self._models: list[Models] = []
        self._retired: list[int] = []
        self._incidents: dict[str, Incident] = {}
        self._paths: dict[int, Known] = {}
        self.dropped = 0
        """Records given up, oldest first, to keep within MAX_BYTES."""

    def add(self, topic: str, records: NDArray[Any]) -> None:
        with self._lock:
            self._records.append((topic, records))
            self.bytes += records.nbytes + _ARRAY_OVERHEAD
            while self.bytes > MAX_BYTES:
                self.dropped += len(self._pop()[1])

    def _pop(self) -> tuple[str, NDArray[Any]]:
        topic, records = self._records.popleft()
        self.bytes -= records.nbytes + _ARRAY_OVERHEAD
        return topic, records

    def describe(self, series: Mapping[int, Series]) -> None:
        """Call it before adding any record of theirs."""
        with self._lock:
            self._series |= series

    def keep(self, models: Models) -> None:
        with self._lock:
            if 0 < len(models.states) <= MOST_MODELS - sum(len(waiting.states) for waiting in self._models):
                self._models.append(models)

    def keep_incidents(self, incidents: Iterable[Incident]) -> None:
        """Only the newest word on each waits."""
        with self._lock:
            for incident in incidents:
                self._incidents.pop(incident.id, None)
                self._incidents[incident.id] = incident
            while len(self._incidents) > MOST_INCIDENTS:
                del self._incidents[next(iter(self._incidents))]
                self.dropped += 1

    def keep_path(self, key: int, known: Known) -> None:
        with self._lock:
            self._paths[key] = known

    def retire(self, keys: Iterable[int]) -> None:
        with self._lock:
            self._retired += keys

    def take(self, most_bytes: int = MAX_BYTES) -> Taken:
        """The oldest records, and all the rest."""
        parts, retired = defaultdict(list), []
        with self._lock:
            left = self.bytes - most_bytes
            while self._records and self.bytes > left:
                topic, records = self._pop()
                parts[topic].append(records)
            series, models, self._series, self._models = self._series, self._models, {}, []
            if not self._records:
                retired, self._retired = self._retired, []
            incidents, self._incidents = self._incidents, {}
            paths, self._paths = self._paths, {}
        topics = {topic: joined(own, TOPICS[topic]) for topic, own in parts.items()}
        return Taken(topics, series, models, retired, incidents, paths)

    def give_back(self, taken: Taken) -> None:
        with self._lock:
            self._records.extendleft(taken.topics.items())
            self.bytes += sum(records.nbytes + _ARRAY_OVERHEAD for records in taken.topics.values())
            self._models, self._retired = taken.models + self._models, taken.retired + self._retired
            self._incidents = taken.incidents | self._incidents
            self._paths = taken.paths | self._paths

    def __bool__(self) -> bool:
        return bool(self._records or self._series or self._models or self._incidents or self._paths)

    @property
    def samples(self) -> int:
        with self._lock:
            return sum(len(records) for _, records in self._records if records.dtype == SAMPLE)

    @property
    def has_incidents(self) -> bool:
        return bool(self._incidents)

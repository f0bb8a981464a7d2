"""Moving the backlog into the store, with the store's ids in place of the daemon's keys."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Ints, copied, grown
from delaycast.daemon.backlog import Backlog, Taken
from delaycast.daemon.connection import Connection
from delaycast.incidents.incident import Identity, Incident
from delaycast.runtime.clock import Clock
from delaycast.runtime.log import log
from delaycast.series import Series, Watch
from delaycast.store import catalog, history, incidents, issued, journal, models, spill, traces
from delaycast.store.database import Database, StoreError
from delaycast.store.spill import Spill

_COMMIT_BYTES = 8_000_000
_ENTRY_RECORDS = 10_000


def _renumbered(records: NDArray[Any], ids: Ints) -> NDArray[Any]:
    records = copied(records)
    records["series"] = ids[records["series"]]
    return records


class Recorder:
    def __init__(self, connection: Connection, backlog: Backlog, clock: Clock) -> None:
        self._connection, self._backlog, self._clock = connection, backlog, clock
        self.series: dict[int, Series] = {}
        self._unregistered: set[int] = set()
        self._ids = np.zeros(1, np.int64)
        self._member_ids: dict[str, dict[Identity, int]] = {}
        """For each open incident. A series that is no longer watched may be renamed while its incident lasts."""
        self._catalog: tuple[int, int] | None = None

    def ids(self, keys: Ints) -> Ints:
        """0 for a series that the store has not taken yet. Any thread may call this."""
        return self._ids.take(keys, mode="clip")

    def watched_ids(self) -> set[int]:
        return set(self._ids[list(self.series)].tolist())

    def renamed(self, watches: Mapping[int, Watch]) -> dict[int, str]:
        """The keys whose history now has another name in the store, with that name. Any thread may call this."""
        ids = dict(zip(watches, self.ids(np.fromiter(watches, np.int64)).tolist(), strict=True))
        with suppress(StoreError), self._connection.reading() as db:
            names = catalog.targets(db, ids.values())
            stored = ((key, names.get(ids[key])) for key in watches)
            return {key: name for key, name in stored if name and name != watches[key].series.target}
        return {}

    @property
    def all_registered(self) -> bool:
        return not self._unregistered

    def commit(self) -> None:
        """Store the oldest of what is waiting, in one transaction. If that fails, it goes on waiting."""
        taken = self._take(_COMMIT_BYTES)
        try:
            with self._connection.writing() as db:
                self._register(db)
                if taken.topics or taken.models or taken.incidents or taken.paths:
                    with db.transaction(write=True):
                        end = self._write(db, taken.topics, self._ids)
                        for saved in taken.models:
                            models.save(db, saved._replace(checkpoints=_renumbered(saved.checkpoints, self._ids)))
                        if taken.incidents:
                            self._write_incidents(db, taken.incidents.values())
                        traces.save(db, {int(self._ids[key]): known for key, known in taken.paths.items()})
                    self._connection.end = end
        except BaseException:
            self._backlog.give_back(taken)
            raise
        for key in taken.retired:
            del self.series[key]
            self._ids[key] = 0

    def _take(self, *most_bytes: int) -> Taken:
        taken = self._backlog.take(*most_bytes)
        self.series |= taken.series
        self._unregistered |= taken.series.keys()
        # The last entry stays 0, for all keys beyond.
        self._ids = grown(self._ids, max(taken.series, default=0) + 2)
        return taken

    def _register(self, db: Database) -> None:
        generation = self._connection.generation
        if self._catalog != (generation, catalog.revision(db)):
            # Another program has changed the catalogue, or this is another store.
            kept = db.column("SELECT id FROM series") if self._catalog and self._catalog[0] == generation else []
            self._ids[~np.isin(self._ids, kept)] = 0
            self._member_ids = self._member_ids if kept else {}
            self._unregistered |= {key for key in self.series if not self._ids[key]}
        if keys := sorted(self._unregistered):
            # Those that it has are known by their ids even while it cannot be written.
            for key, stored in zip(keys, catalog.stored_as(db, [self.series[key] for key in keys]), strict=True):
                self._ids[key] = self._ids[key] or (stored.id if stored else 0)
            registered = catalog.register(db, [self.series[key]._replace(id=int(self._ids[key])) for key in keys])
            self._ids[keys], self._unregistered = [series.id for series in registered], set()
        self._catalog = generation, catalog.revision(db)

    def _write(self, db: Database, topics: Mapping[str, NDArray[Any]], ids: Ints) -> int:
        """Returns the journal's new end. No entry is too long to be read at once."""
        topics, age = (
            {topic: _renumbered(records, ids) for topic, records in topics.items()},
            self._connection.age.now(),
        )
        for topic in topics.keys() & {"day_ahead", "capacity"}:
            # These take a while to make, in which a series may have been let go.
            topics[topic] = topics[topic].compress(topics[topic]["series"] > 0)
        if "event" in topics:
            history.keep_events(db, topics["event"], age)
        if "day_ahead" in topics:
            issued.keep(db, topics["day_ahead"], age)
        entries = (
            (topic, records[start : start + _ENTRY_RECORDS])
            for topic, records in topics.items()
            for start in range(0, len(records), _ENTRY_RECORDS)
        )
        return journal.append(db, self._clock.now(), entries)

    def _known_ids(self, told: Collection[Incident]) -> Iterator[tuple[Incident, dict[Identity, int]]]:
        watched = dict(
            zip((one.identity for one in self.series.values()), self._ids[list(self.series)].tolist(), strict=True)
        )
        for incident in told:
            earlier, own = self._member_ids.get(incident.id, {}), (one.series.identity for one in incident.members)
            yield incident, {identity: watched.get(identity) or earlier.get(identity, 0) for identity in own}

    def _write_incidents(self, db: Database, told: Collection[Incident]) -> None:
        identified = [incidents.identified(db, incident, ids) for incident, ids in self._known_ids(told)]
        incidents.save(db, identified, self._connection.age.now())
        for incident in identified:
            self._member_ids[incident.id] = {one.series.identity: one.series.id for one in incident.members}
            if incident.end is not None:
                del self._member_ids[incident.id]

    def spill(self) -> Path:
        """Write all that is waiting to a file, for the next daemon to store."""
        taken, connection = self._take(), self._connection
        series = {key: one._replace(id=int(self._ids[key])) for key, one in self.series.items()}
        told = [incident.with_ids(ids) for incident, ids in self._known_ids(taken.incidents.values())]
        try:
            with connection.reserve.released(partly=True):
                return spill.write(
                    connection.folder, Spill(series, taken.topics, connection.mark, connection.end, told)
                )
        except BaseException:
            self._backlog.give_back(taken)
            raise

    def take_in(self, path: Path) -> None:
        """Store what an earlier daemon spilt, exactly once."""
        spilt = spill.read(path)
        with self._connection.writing() as db:
            if db.get("spill") != path.name:
                with db.transaction(write=True):
                    ids = spilt.register(db)
                    topics = {
                        topic: records.compress((ids[records["series"]] > 0) | (records["series"] == 0))
                        for topic, records in spilt.topics.items()
                    }
                    end = self._write(db, {topic: own for topic, own in topics.items() if len(own)}, ids)
                    incidents.save(db, spilt.incidents_in(db), self._connection.age.now())
                    db.put("spill", path.name)
                self._connection.end = end
        path.unlink()
        log.info("stored what the last run had left in %s", path)

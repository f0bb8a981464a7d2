"""The store's one writer. Each turn it commits the backlog, does some upkeep, and rewrites the status file."""

import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from delaycast.arrays import Ints, copied
from delaycast.daemon.backlog import Backlog
from delaycast.daemon.connection import Connection
from delaycast.daemon.recorder import Recorder
from delaycast.daemon.restoring import Restorer
from delaycast.daemon.systemd import sd_notify
from delaycast.daemon.upkeep import Upkeep
from delaycast.engine.engine import Engine
from delaycast.errors import DelaycastError
from delaycast.query.snapshot import Snapshot
from delaycast.runtime.faults import Faults
from delaycast.runtime.log import log
from delaycast.series import Phases
from delaycast.store import models, spill, status
from delaycast.store.database import Cause, StoreError
from delaycast.store.status import FIRST_UNSTORED_ID, Status

_CHECKPOINT_EVERY, _CHECKPOINT_SERIES, _CHECKPOINT_AGE = 10.0, 256, 900.0
_SAVE_STATUS_EVERY = 300.0
_REWRITE_STATUS_EVERY = 10.0
_LOCKED_AT_STOP_SECONDS = 3.0


class Storing:
    def __init__(
        self,
        connection: Connection,
        backlog: Backlog,
        recorder: Recorder,
        upkeep: Upkeep,
        engine: Engine,
        restorer: Restorer,
        snapshot: Callable[[], Snapshot],
        faults: Faults,
    ) -> None:
        self._connection, self._backlog, self._recorder, self._upkeep = connection, backlog, recorder, upkeep
        self._engine, self._restorer, self._snapshot, self._faults = engine, restorer, snapshot, faults
        self._spilt = spill.waiting(connection.folder)
        self._dropped = 0
        self._checkpoint_due = self._save_due = time.monotonic() + _CHECKPOINT_EVERY
        self._shown: tuple[object, ...] = ()
        self._shown_at = 0.0
        self.committed_at = self.ran_at = time.monotonic()

    def run(self) -> bool:
        """Returns whether there is more to do at once."""
        began, stored, unfinished = time.monotonic(), False, False
        self.ran_at = began
        with self._faults.guard("storing"):
            self._take_in_spills()
            self._recorder.commit()
            self.committed_at, stored = began, True
        if self._backlog.dropped != self._dropped:
            self._dropped = self._backlog.dropped
            why = "the store is not taking writes fast enough, so the oldest waiting samples are being dropped"
            self._faults.report("the backlog", why, seconds=60)
        self._show_status()
        if stored and began >= self._checkpoint_due:
            self._checkpoint_due = began + _CHECKPOINT_EVERY
            with self._faults.guard("saving the models"):
                self._checkpoint()
        if self._upkeep.due:
            # When nothing can be stored, that is the fault. Upkeep is still tried, since it may make room.
            with self._faults.guard("upkeep") if stored else suppress(DelaycastError):
                unfinished = self._upkeep.run()
        return unfinished or (stored and self._backlog.bytes > 1_000_000)

    def _take_in_spills(self) -> None:
        while self._spilt:
            try:
                self._recorder.take_in(self._spilt[0])
            except StoreError:
                raise
            except (DelaycastError, OSError) as error:
                self._faults.report("an earlier run's samples", str(error), seconds=900)
            del self._spilt[0]

    def _checkpoint(self) -> None:
        def hand_over() -> None:
            for tracker in self._engine.trackers.values():
                self._backlog.keep(tracker.checkpoint(_CHECKPOINT_SERIES, _CHECKPOINT_AGE))

        with self._connection.writing() as db:
            if seeded := models.take_seeded(db):
                keys = np.fromiter(self._recorder.series, np.int64)
                ids = dict(zip(self._recorder.ids(keys).tolist(), keys.tolist(), strict=True))
                self._restorer.adopt(db, {number: ids[number] for number in seeded if number in ids})
            if time.monotonic() >= self._save_due:
                self._save_due = time.monotonic() + _SAVE_STATUS_EVERY
                with db.transaction(write=True):
                    status.save(db, self._status(self._snapshot()))
                    self._connection.age.save(db)
        self._engine.call(hand_over)

    def _status(self, snapshot: Snapshot) -> Status:
        def numbers(keys: Ints) -> Ints:
            ids = self._recorder.ids(keys)
            return np.where(ids, ids, keys.astype(np.int64) + FIRST_UNSTORED_ID)

        latest = copied(snapshot.latest)
        latest["series"] = ids = numbers(latest["series"])
        unstored = (snapshot.series[at]._replace(id=int(ids[at])) for at in np.flatnonzero(ids >= FIRST_UNSTORED_ID))
        problems = (one._replace(series=numbers(np.array(one.series)).tolist()) for one in snapshot.notes.problems)
        timed = numbers(np.array([one.series for one in snapshot.notes.phases], np.int64)).tolist()
        phases = (
            Phases(number, one.connect, one.tls) for number, one in zip(timed, snapshot.notes.phases, strict=True)
        )
        notes = snapshot.notes._replace(problems=tuple(problems), phases=tuple(phases))
        return Status(notes, latest, tuple(unstored), self._connection.mark, self._connection.end)

    def _show_status(self) -> None:
        snapshot = self._snapshot()
        shown = id(snapshot.latest), snapshot.notes, self._connection.generation, self._recorder.all_registered
        if shown != self._shown[1:] or time.monotonic() - self._shown_at > _REWRITE_STATUS_EVERY:
            with self._faults.guard("the status file"):
                status.write_file(self._connection.folder, self._status(snapshot))
                # The array is held, so that no other can get its id.
                self._shown, self._shown_at = (snapshot.latest, *shown), time.monotonic()

    def store_the_rest(self) -> bool:
        """Call once the engine has stopped. What cannot be stored is left in a file. Returns whether all was stored."""
        give_up = time.monotonic() + _LOCKED_AT_STOP_SECONDS
        try:
            while self._backlog:
                try:
                    self._recorder.commit()
                except StoreError as error:
                    if error.cause is not Cause.LOCKED or time.monotonic() > give_up:
                        raise
            return True
        except (DelaycastError, OSError) as error:
            self.spill(str(error))
            return False
        finally:
            self._show_status()

    def spill(self, why: str) -> None:
        if (count := self._backlog.samples) or self._backlog.has_incidents:
            try:
                log.error("%s; %d samples wait in %s for the next start", why, count, self._recorder.spill())
            except OSError as failure:
                log.error("%s; %d samples are lost, as no file can hold them either: %s", why, count, failure)

    def save_everything(self) -> None:
        """However long the models take, systemd is asked to wait while they progress."""
        trackers = self._engine.trackers.values()
        try:
            with self._connection.writing() as db, db.transaction(write=True):
                status.save(db, self._status(self._snapshot()))
                self._connection.age.save(db)
            for tracker in trackers:
                while tracker.unsaved:
                    sd_notify("EXTEND_TIMEOUT_USEC=20000000")
                    self._backlog.keep(tracker.checkpoint(4 * _CHECKPOINT_SERIES))
                    self._recorder.commit()
        except (DelaycastError, OSError) as error:
            log.error("%s; models that are not saved will be brought up to date from their samples", error)

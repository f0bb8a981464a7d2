"""The thread that takes incidents from the daemon's board to each destination's courier."""

import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path

from delaycast.config import Config
from delaycast.errors import DelaycastError
from delaycast.incidents.board import Board, Change
from delaycast.local_time import zone_named
from delaycast.runtime.faults import Faults
from delaycast.runtime.schedule import Schedule
from delaycast.sinks.delivery import Store
from delaycast.sinks.notify.courier import Courier
from delaycast.sinks.notify.destination import configured
from delaycast.sinks.notify.ledger import FILE_NAME, Ledger, Owner, successors
from delaycast.sinks.notify.message import Message, Notice, compose
from delaycast.sinks.notify.outbox import Outbox
from delaycast.sinks.notify.routing import Router
from delaycast.store import incidents, silences
from delaycast.units import unix_microseconds

_EVERY = 0.25
_LAST_TRY_SECONDS = 3.0
_STRAYS_EVERY = 5.0


def discard_outbox(folder: Path) -> None:
    """For a daemon with no destinations. One that is configured later is new, and must not get old messages."""
    with suppress(OSError):
        (folder / FILE_NAME).unlink()


class Notifier:
    def __init__(self, config: Config, board: Board, store: Store, faults: Faults, schedule: Schedule) -> None:
        self.config = config
        """Any thread may replace it."""
        self._board, self._folder, self._store, self._faults = board, store.folder, store, faults
        self._applied: Config | None = None
        self._router, self._ledger = Router(), Ledger(store.folder, faults)
        self._couriers: dict[Owner, Courier] = {}
        self._silences: list[silences.Silence] = []
        self._changes = deque[Change]()
        self._began = self._strays_sought = time.monotonic()
        board.subscribe(self._changes.extend)
        self._worker = schedule.add("notifications", self._run, _EVERY)

    def _run(self) -> None:
        self._catch_up()
        for courier in self._couriers.values():
            courier.advance(self._compose)

    def _compose(self, notices: Sequence[Notice]) -> Message:
        config = self.config
        return compose(notices, config.probe, zone_named(config.timezone), unix_microseconds(), str(config.shard or ""))

    def _catch_up(self) -> None:
        """Bring the outboxes and their file up to date."""
        collected = [courier for courier in self._couriers.values() if courier.collect()]
        board = self._board.open
        changes = [self._changes.popleft() for _ in range(len(self._changes))]
        config, in_force = self.config, silences.active(self._folder)
        moved = self._router.follow(board, changes, config.incidents.hold)
        # A silence could not withdraw a message that was on its way, so a failed try is a reason to look again too.
        if review := config is not self._applied or in_force != self._silences or bool(in_force and collected):
            self._apply(config)
            standing = {id: incident for id, incident in self._router.open.items() if id not in moved}
            self._silences, moved = in_force, standing | moved
        self._router.route(moved.values(), [(one.destination, one.outbox) for one in self._couriers.values()], in_force)
        if self._close_strays() or review or moved or collected:
            self._ledger.save({owner: courier.outbox for owner, courier in self._couriers.items()})
        self._ledger.flush()

    def _apply(self, config: Config) -> None:
        destinations, earlier = configured(config.notify), self._couriers
        saved = {owner: one.outbox for owner, one in earlier.items()} if self._applied else self._ledger.read()
        heirs = {Owner.of(heir): owner for owner, heir in successors(saved, destinations).items()}
        self._applied, self._couriers = config, {}
        for destination in destinations:
            before = heirs.get(owner := Owner.of(destination))
            if before in earlier:
                self._couriers[owner] = earlier.pop(before)
                self._couriers[owner].redirect(destination)
            else:
                outbox = saved[before] if before else Outbox()
                self._couriers[owner] = Courier(destination, outbox, self._faults, self._wake)
        for courier in earlier.values():
            courier.retire()

    def _wake(self) -> None:
        self._worker.poke()

    def _close_strays(self) -> bool:
        """A crash can leave an incident open in an outbox that the store has as closed, or does not have at all."""
        if time.monotonic() - self._strays_sought < _STRAYS_EVERY:
            return False
        self._strays_sought, outboxes = time.monotonic(), [courier.outbox for courier in self._couriers.values()]
        notices = (notice for outbox in outboxes for notice in outbox.notices.values())
        if not (strays := {one.id: one for one in notices if one.end is None and one.id not in self._router.open}):
            return False
        try:
            with self._store.reading() as db:
                stored = {one.id: one for one in incidents.read(db, min(stray.start for stray in strays.values()))}
        except DelaycastError:
            return False
        # Until then it may open again under the same id.
        given_up = time.monotonic() - self._began > 2 * self.config.incidents.hold + 2 * _STRAYS_EVERY
        for id, stray in strays.items():
            if id in stored or given_up:
                for outbox in outboxes:
                    outbox.update(Notice.of(stored[id]) if id in stored else stray.abandoned(unix_microseconds()))
        return True

    def stop(self) -> None:
        """Give messages on their way a moment. No other is begun: one that was cut short might be sent twice."""
        deadline = time.monotonic() + _LAST_TRY_SECONDS
        self._worker.stop()
        if self._worker.join(deadline):
            sending = [one.attempt for one in self._couriers.values() if one.attempt and one.sending]
            wait(sending, max(deadline - time.monotonic(), 0))
            self._catch_up()
        self._ledger.writer.stop()
        self._ledger.writer.join(deadline + 1)

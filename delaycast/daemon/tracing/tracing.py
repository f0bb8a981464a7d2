"""The thread that traces the watched hosts, one at a time. docs/path.md gives its budget."""

import math
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from ipaddress import ip_address

from numpy.typing import NDArray

from delaycast.config import Config
from delaycast.daemon.connection import Connection
from delaycast.daemon.roster import Roster
from delaycast.daemon.tracing.atlas import Atlas, Destination
from delaycast.daemon.tracing.turns import Turns
from delaycast.engine.engine import Engine
from delaycast.errors import DelaycastError
from delaycast.hops.path import Known, Path
from delaycast.records import EVENTS, SECOND, EventRecord, Latest
from delaycast.runtime.schedule import Schedule, Worker
from delaycast.series import DELAY
from delaycast.sources.icmp.hosts import socket_options
from delaycast.sources.names import is_numeric
from delaycast.sources.path.allowance import Allowance
from delaycast.sources.path.flow import Flow
from delaycast.sources.path.tracer import Plan, Tracer
from delaycast.store import catalog, traces
from delaycast.store.database import StoreError
from delaycast.units import unix_microseconds

_EVERY = 2.0
_BURST, _KEPT_FOR_INCIDENTS = 5, 2
_ROUNDS, _LOSSY_ROUNDS = 3, 25
_LOOK_AGAIN = 60.0
_SOME_LOSS = 0.005
_SILENT_TIMEOUT = 1.0


class Tracing:
    def __init__(
        self,
        engine: Engine,
        roster: Roster,
        connection: Connection,
        addresses: Callable[[], Sequence[Mapping[int, str]]],
        keep: Callable[[int, Known], None],
    ) -> None:
        """`addresses` gives those that each source has for names, and `keep` is handed what each trace has added."""
        self._engine, self._roster, self._connection = engine, roster, connection
        self._addresses, self._keep = addresses, keep
        self.atlas, self._turns, self._allowance = Atlas(), Turns(), Allowance(_BURST)
        self.asked: dict[int, bool] = {}
        """The keys for which an incident waits, in order, each with whether there is loss to place."""
        self.current = 0
        """The key that was traced last, or is being traced."""
        self.on_traced: Callable[[], None] = lambda: None
        self._config: Config | None = None
        self._worker: Worker | None = None
        self._followed: object = None
        self._foreseen: dict[str, float] = {}
        self._foresee_from = 0.0

    def apply(self, config: Config, schedule: Schedule) -> None:
        self._config = config if config.path.trace else None
        if self._config and not self._worker:
            self._worker = schedule.add("tracing", self._turn, _EVERY, first=_EVERY / 2)

    def stop(self) -> None:
        self._config = None

    def ask(self, key: int, *, lossy: bool) -> None:
        if self._worker:
            self.asked[key] = lossy
            self._worker.poke()

    def look_again(self, keys: Iterable[int]) -> None:
        self._turns.bring_forward(key for key in keys if key in self.atlas.known)

    def take_events(self, events: NDArray[EventRecord]) -> None:
        self.look_again(events["series"][events["event"] == EVENTS.index("shift")].tolist())

    def _turn(self) -> None:
        self._follow(config := self._config)
        if asked := self.asked.copy():
            key = min(asked, key=asked.__getitem__)
            try:
                self._trace(key, _LOSSY_ROUNDS if asked[key] else _ROUNDS)
            finally:
                self._answer(key)
        elif not (config and self.atlas.destinations and (self._foresee(config) or self._routine())):
            return
        if self._worker:
            self._worker.poke()

    def _answer(self, key: int) -> None:
        self.asked.pop(key, None)
        self.on_traced()

    def _follow(self, config: Config | None) -> None:
        """Keep to the hosts that are watched, at the addresses that are probed."""
        named = self._addresses()
        before, self._followed = self._followed, (config, self._roster.revision, named)
        if before == self._followed:
            return
        destinations = {}
        for host in config.hosts if config else ():
            key = self._roster.key_of((host.target, DELAY.name, ""))
            own = [host.machine] if is_numeric(host.machine) else [one[key] for one in named if key in one]
            with suppress(ValueError):
                if key and own and not ip_address(own[0]).is_loopback:
                    destinations[key] = Destination.of(host.target, own[0], socket_options(host, own[0]), host.timeout)
        moved = [key for key, old in self.atlas.destinations.items() if destinations.get(key, old)[1:3] != old[1:3]]
        self.atlas.watch(destinations, self._stored(destinations.keys() - self.atlas.destinations.keys()))
        now, steady, interval = unix_microseconds(), time.monotonic(), config.path.interval if config else 0
        due = {key: steady + interval - abs(now - one.latest.time) / SECOND for key, one in self.atlas.known.items()}
        self._turns.watch({key: one.subnet for key, one in destinations.items()}, due)
        self._turns.bring_forward(moved)

    def _stored(self, keys: Collection[int]) -> dict[int, Known]:
        if watches := {key: watch.series for key in keys if (watch := self._roster.watches.get(key))}:
            with suppress(StoreError), self._connection.reading() as db:
                stored = zip(watches, catalog.stored_as(db, list(watches.values())), strict=True)
                ids = {series.id: key for key, series in stored if series}
                return {ids[number]: known for number, known in traces.read(db, ids).items()}
        return {}

    def _brewing(self) -> dict[int, int]:
        keys, starts = self._engine.call(self._engine.trackers[DELAY.name].judge.brewing).result()
        return dict(zip(keys.tolist(), starts.tolist(), strict=True))

    def _latest(self, key: int) -> Latest | None:
        latest = self._engine.published[1]
        return next(iter(latest[latest["series"] == key]), None)

    def _foresee(self, config: Config) -> bool:
        """Trace a host whose trouble may last for `hold`, so that the incident's first message can say where it is."""
        if not self.atlas.known or (now := time.monotonic()) < self._foresee_from:
            return False
        before = unix_microseconds() - config.incidents.hold / 6 * SECOND
        self._foreseen = {router: until for router, until in self._foreseen.items() if until > now}
        for key, start in sorted(self._brewing().items(), key=lambda pair: pair[1]):
            if start < before and (routers := self.atlas.routers(key)) and routers[-1] not in self._foreseen:
                self._foreseen[routers[-1]] = now + _LOOK_AGAIN
                latest = self._latest(key)
                lossy = latest is not None and latest["condition"]["loss"] > _SOME_LOSS
                self._trace(key, _LOSSY_ROUNDS if lossy else _ROUNDS)
                if lossy and self.asked.get(key):
                    self._answer(key)
                self._foresee_from = 2 * time.monotonic() - now
                return True
        return False

    def _routine(self) -> bool:
        if self._allowance.used > _BURST - _KEPT_FOR_INCIDENTS:
            return False
        waiting, latest = self._turns.waiting(now := time.monotonic()), self._engine.published[1]
        # Until a host has a sample, nobody can say whether it is well.
        sampled = set(latest["series"][latest["time"] > 0].tolist()) if waiting else ()
        if key := next((key for key in waiting if key in sampled and key in self.atlas.destinations), 0):
            self._trace(key, self._turns.take(key, now, len(set(waiting)) - 1), routine=True)
        return bool(key)

    def _trace(self, key: int, rounds: int, *, routine: bool = False) -> None:
        if not (config := self._config) or not (destination := self.atlas.destinations.get(key)):
            return
        self.current, due = key, time.monotonic() + config.path.interval
        soon = min(due, time.monotonic() + _LOOK_AGAIN)
        self._turns.postpone([key], due)
        if (latest := self._latest(key)) is not None and latest["summary"]["down"]:
            rounds, destination = 2, destination._replace(timeout=min(destination.timeout, _SILENT_TIMEOUT))
        # That a host has no route or no uplink is for its own probes to tell.
        with suppress(DelaycastError, OSError):
            path, well = self._measure(key, destination, rounds, routine), self._is_well(key)
            if path:
                self._keep(key, known := self.atlas.add(key, path, well=well))
                if known.usual is not path and (well or not known.usual):
                    self._turns.postpone([key], soon)
            else:
                self._turns.postpone(self.atlas.no_routers(key), due if well else soon)

    def _is_well(self, key: int) -> bool:
        if (latest := self._latest(key)) is None:
            return False
        return not (latest["condition"]["kind"] or math.isnan(latest["actual"]) or key in self._brewing())

    def _measure(self, key: int, destination: Destination, rounds: int, routine: bool) -> Path | None:
        """None if no router answers. That is tried by UDP, so that a host on this machine's link gets no more pings."""
        address, options, timeout = destination.address, destination.options, destination.timeout
        if not self.atlas.routers(key):
            with Flow(address, options, "udp") as scout:
                if not Tracer(scout, Plan(1), self._allowance, timeout).finds_a_router():
                    return None

        def go_on(_: float) -> bool:
            """A routine trace gives way to any incident, and a long one to an incident that needs only a short one."""
            if routine and (self.asked or self._allowance.used > _BURST - _KEPT_FOR_INCIDENTS):
                return False
            return bool(self._config) and (rounds < _LOSSY_ROUNDS or all(self.asked.copy().values()))

        with Flow(address, options) as flow:
            return Tracer(flow, Plan(rounds), self._allowance, timeout).run(go_on)

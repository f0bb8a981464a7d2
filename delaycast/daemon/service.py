"""The daemon's parts, put together, reconfigured and taken down. docs/design.md lists their threads."""

import threading
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from delaycast import sinks
from delaycast.config import Config
from delaycast.daemon import training
from delaycast.daemon.backlog import Backlog
from delaycast.daemon.connection import Connection
from delaycast.daemon.day_ahead import DayAhead
from delaycast.daemon.incident_journal import IncidentJournal
from delaycast.daemon.incident_keeper import IncidentKeeper
from delaycast.daemon.problems import ProblemLog
from delaycast.daemon.recorder import Recorder
from delaycast.daemon.restoring import Restorer
from delaycast.daemon.roster import Roster
from delaycast.daemon.stored_interfaces import recall
from delaycast.daemon.storing import Storing
from delaycast.daemon.tracing.tracing import Tracing
from delaycast.daemon.trainer import Trainer
from delaycast.daemon.upkeep import Upkeep
from delaycast.daemon.vitals import Vitals
from delaycast.daemon.writer import Writer
from delaycast.engine.engine import Engine, standing
from delaycast.errors import DelaycastError
from delaycast.incidents.board import Board
from delaycast.incidents.incident import Incident
from delaycast.local_time import zone_named
from delaycast.query.day_ahead import Coming, Question, coming
from delaycast.query.hours import Method
from delaycast.query.snapshot import Snapshot
from delaycast.runtime.clock import Clock
from delaycast.runtime.faults import Faults
from delaycast.runtime.log import log
from delaycast.runtime.schedule import Schedule
from delaycast.series import Problem, Series
from delaycast.sinks.delivery import Deliveries
from delaycast.sinks.notify.notifier import Notifier, discard_outbox
from delaycast.sources import source_types
from delaycast.sources.interface import Context
from delaycast.store import catalog
from delaycast.store.status import Notes

if TYPE_CHECKING:
    from delaycast.web.server import Server

_HEALTH_EVERY = 10.0
_STANDING_EVERY = 60.0
_SCRUB_EVERY = 86_400.0
_STUCK_SECONDS = 600.0
_LAST_DELIVERY_SECONDS = 3.0
_HUNG_AT_STOP_SECONDS = 8.0


class Daemon:
    def __init__(self, config: Config, connection: Connection, faults: Faults) -> None:
        """Nothing is measured until `start`. Whether or not that succeeds, call `stop`."""
        self.config, self.faults, self.clock, self._connection = config, faults, Clock(), connection
        self._steps, self._model = self.clock.steps(), config.forecast.model
        self._schedule, self._backlog, self._trainer = Schedule(faults), Backlog(), Trainer()
        self.incidents, self._writer = Board(), Writer(connection, self.clock, faults)
        self._engine = Engine(self._model, self._emit, self._writer.poke, faults)
        self._restorer = Restorer(connection, self._engine)
        self._roster = Roster(self._engine, self._backlog, self._restorer)
        self._incident_journal = IncidentJournal(
            self.incidents, self._roster.key_of, self._backlog.add, self.clock, lambda: bool(self.config.influxdb)
        )
        self._tracing = Tracing(self._engine, self._roster, connection, self._addresses, self._backlog.keep_path)
        self._keeper = IncidentKeeper(
            self.incidents,
            self._store_incidents,
            connection,
            self._engine,
            self._roster,
            self._tracing,
            self.clock,
            faults,
        )
        self._context = Context(self._roster, self.clock, self._schedule, faults, partial(recall, connection.folder))
        self._sources = [source(self._context) for source in source_types(config)]
        self._problem_log = ProblemLog(faults)
        self._deliveries = Deliveries(connection, faults, self._schedule)
        self._recorder = Recorder(connection, self._backlog, self.clock)
        self._upkeep = Upkeep(connection, self._deliveries, self.clock, faults, self._recorder.watched_ids)
        self._storing = Storing(
            connection, self._backlog, self._recorder, self._upkeep, self._engine, self._restorer, self.snapshot, faults
        )
        self._day_ahead = DayAhead(connection, self._stored, self._issued, self.clock, faults, config)
        self._day_ahead.on_usual = self._engine.expect
        tasks = self._restorer.rebuild_some, self._day_ahead.issue_some
        self._training = training.Training(self._engine, self._trainer, self.clock, tasks)
        self.vitals = Vitals(
            sources=self._sources,
            engine=self._engine,
            model=self._model,
            trainer=self._trainer,
            backlog=self._backlog,
            storing=self._storing,
            connection=connection,
            upkeep=self._upkeep,
            deliveries=self._deliveries,
            clock=self.clock,
            faults=faults,
        )
        self._notifier: Notifier | None = None
        self._http: Server | None = None
        self._applying, self._measuring, self._stopping = threading.Lock(), False, False

    def start(self) -> None:
        """The port comes first: a start that fails there leaves the store as it was."""
        self._listen(self.config)
        self._writer.start()
        self._keeper.read_last_run()
        self.apply(self.config)
        self._engine.call(self._engine.publish).result()
        self._measuring = True
        self._writer.begin_storing(self._storing.run)
        self._schedule.add("restoring models", self._restorer.retry, training.EVERY)
        self._schedule.add("checking the store", self._connection.scrub, _SCRUB_EVERY, first=_HEALTH_EVERY / 2)
        self._schedule.add("retraining", self._training.run, training.EVERY)
        self._schedule.add(
            "health", lambda: self._backlog.add("health", self.vitals.record()), _HEALTH_EVERY, first=2.0
        )
        self._schedule.add("standing events", self._repeat_events, _STANDING_EVERY, first=_HEALTH_EVERY)

    def apply(self, config: Config) -> None:
        """Change what differs. What can fail is tried first, so a failure leaves all as it was."""
        with self._applying:
            if self._stopping:
                return
            self._listen(config)
            self.config, self._upkeep.limits = config, config.store
            self._training.share, self._day_ahead.config = config.forecast.training_cpu, config
            self._notify(config)
            self._deliveries.apply(destinations := sinks.configured(config))
            for tracker in self._engine.trackers.values():
                tracker.publishing = bool(destinations)
            running = {type(source) for source in self._sources}
            self._sources += [source(self._context) for source in source_types(config) if source not in running]
            renamed = self._recorder.renamed(watches := self._roster.watches.copy())
            names = {watches[key].series.identity: name for key, name in renamed.items()}
            with self._keeper.reconfiguring(config, names):
                for source in self._sources:
                    source.release(renamed)
                for source in self._sources:
                    source.apply(config)
            self._tracing.apply(config, self._schedule)

    def _notify(self, config: Config) -> None:
        if self._notifier:
            self._notifier.config = config
        elif config.notify:
            self._notifier = Notifier(config, self.incidents, self._connection, self.faults, self._schedule)
        else:
            discard_outbox(self._connection.folder)

    def _listen(self, config: Config) -> None:
        if config.http or self._http:
            from delaycast.web.server import replace

            self._http = replace(self._http, config, self._connection.folder, self)

    def supervise(self) -> None:
        """Call about once a second, from outside the scheduler."""
        if (steps := self.clock.steps()) != self._steps:
            self._steps = steps
            log.warning("the clock has stepped, or the machine has slept; probes then in flight count as unknown")
            self._schedule.realign()
        if self._http:
            self._http.site.rest_if_idle()
        self._day_ahead.supervise()
        self._problem_log.update(problems := self._problems(), self._roster.watches)
        halted = [*self.vitals.stalled(), *self._schedule.busy_for(_STUCK_SECONDS)]
        self.faults.set("progress", f"{' and '.join(halted)} stalled" * bool(halted))
        # What has halted, and the series that are not measured, each have an incident of their own.
        parts = {part: text for part, text in self.faults.by_part().items() if part not in ("progress", "not measured")}
        self._keeper.supervise({part: f"{part} has stalled" for part in halted} | parts, problems)
        if time.monotonic() - self._storing.ran_at > 1.5:
            self._writer.poke()

    def _problems(self) -> tuple[Problem, ...]:
        return tuple(problem for source in self._sources for problem in source.report().problems)

    def _addresses(self) -> list[Mapping[int, str]]:
        return [source.report().addresses for source in self._sources]

    def _emit(self, topic: str, records: NDArray[Any]) -> None:
        self._backlog.add(topic, records)
        if topic == "event":
            self._tracing.take_events(records)

    def _store_incidents(self, incidents: Sequence[Incident]) -> None:
        self._backlog.keep_incidents(incidents)
        self._writer.poke()

    def _issued(self, topic: str, records: NDArray[Any]) -> None:
        self._backlog.add(topic, records)
        self._keeper.take_forecasts(topic, records)

    def _stored(self, keys: Collection[int] | None) -> dict[int, Series]:
        """By key and with their ids, those of these series, or of all, whose records are reaching the store."""
        watches = {} if "storing" in self.vitals.stalled() else self._roster.watches.copy()
        keys = [key for key in (watches if keys is None else keys) if key in watches]
        ids = self._recorder.ids(np.array(keys, np.int64)).tolist()
        return {key: watches[key].series._replace(id=number) for key, number in zip(keys, ids, strict=True) if number}

    def hours(self, series: Series, question: Question) -> Coming | None:
        """Unlike the rest of what HTTP asks, this reads the store. None if that has no history of the series."""
        with self._connection.reading() as db:
            (stored,) = catalog.stored_as(db, [series])
            method = Method(zone_named(self.config.timezone), self._model)
            return stored and coming(db, series._replace(id=stored.id), question, method, self.clock.now())

    def _repeat_events(self) -> None:
        if len(events := standing(self._engine.published[1])):
            self._backlog.add("standing", events)
        self._incident_journal.repeat()

    def snapshot(self) -> Snapshot:
        """It waits for nothing. Series go by their keys."""
        config = self.config
        limits = config.store.retention, config.store.max_size
        notes = Notes(config.probe, self._model, config.timezone, *limits, self.faults.current(), self._problems())
        notes = notes._replace(phases=tuple(chain.from_iterable(source.report().phases for source in self._sources)))
        return Snapshot(*self._engine.published, notes._replace(shard=str(config.shard or "")), self.incidents.open)

    def stop(self) -> None:
        """Store every settled sample and every model, and give the sinks a moment."""
        self._stopping = True
        self._writer.pause()
        self._applying.acquire(timeout=_HUNG_AT_STOP_SECONDS)
        for source in self._sources:
            source.stop()
        self._tracing.stop()
        self._trainer.close()
        idle = self._engine.stop(_HUNG_AT_STOP_SECONDS)
        if self._measuring:
            self._keeper.stop(time.monotonic() + _HUNG_AT_STOP_SECONDS, engine_idle=idle)
        if self._notifier:
            self._notifier.stop()
        if not self._writer.stop(_HUNG_AT_STOP_SECONDS):
            self._storing.spill("the writer is still busy")
            return
        if self._measuring:
            self._wind_up(save_models=idle)
        if self._http:
            self._http.close()
        self._connection.close()

    def _wind_up(self, *, save_models: bool) -> None:
        stored, deadline = self._storing.store_the_rest(), time.monotonic() + _LAST_DELIVERY_SECONDS
        for delivery in self._deliveries.current:
            delivery.hurry()
        self._schedule.stop()
        if stored and save_models:
            self._storing.save_everything()
        for delivery in self._deliveries.current:
            delivery.worker.join(deadline)
        with suppress(DelaycastError, OSError), self._connection.writing() as db:
            self._upkeep.save_cursors(db)

"""The daemon's parts, put together, reconfigured and taken down."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import psutil

from delaycast.collect.clock import Clock
from delaycast.config import Config
from delaycast.daemon import day_ahead, delivery, retraining, upkeep
from delaycast.daemon.log import Faults, log
from delaycast.daemon.pings import Pings, wish_for
from delaycast.daemon.polls import Polls
from delaycast.daemon.recorder import Recorder
from delaycast.daemon.roster import Roster
from delaycast.daemon.schedule import Schedule, Worker
from delaycast.daemon.tracker import Tracker, standing
from delaycast.daemon.trainer import Trainer
from delaycast.publish.snapshot import Snapshot
from delaycast.records import EVENTS, HEALTH, LATEST, Records, joined
from delaycast.store import latest
from delaycast.store.database import Database
from delaycast.store.latest import Notes

if TYPE_CHECKING:
    from delaycast.publish.http import Server

STOP_SECONDS = 3.5
_COMMIT_EVERY = 0.4
_HEALTH_EVERY = 10.0
_STANDING_EVERY = 60.0
_STALLED_SECONDS = 10.0


class Daemon:
    def __init__(self, config: Config, folder: Path, faults: Faults) -> None:
        """Nothing runs until `start`. Whether or not that succeeds, call `stop`."""
        self.config, self.faults = config, faults
        self._db = Database(folder, write=True)
        self.clock = Clock(latest.last_stamp(self._db))
        self._steps = self.clock.steps()
        self._recorder = Recorder(folder, self.clock)
        model = config.forecast.model
        self._trackers = Tracker("delay", model, self._recorder.add), Tracker("traffic", model, self._recorder.add)
        self._trainer = Trainer()
        self._delivery = delivery.Delivery(folder, faults)
        self._roster = Roster(self._db, self._delivery.relabel)
        self._upkeep = upkeep.Upkeep(folder, self._trackers, self._delivery, self.clock)
        self._day_ahead = day_ahead.DayAhead(folder, self._trainer, self._recorder.add)
        self._retraining = retraining.Retraining(self._trackers, self._trainer, self.clock)
        self._pings = Pings(self._trackers[0], self._roster, self.clock, self._commit_soon)
        self._schedule = Schedule(faults)
        self._polls = Polls(self._trackers[1], self._roster, self.clock, self._schedule)
        self._storing = Worker("storing", self._commit, faults)
        self._exporting: Worker | None = None
        self._http: Server | None = None
        self._commit_due = 0.0
        self._started = self._stopping = False

    def start(self) -> None:
        self.apply(self.config)
        self._started = True
        self._pings.start(self._schedule)
        self._schedule.add("retraining", self._retraining.run, retraining.EVERY)
        self._schedule.add("housekeeping", lambda: self._upkeep.run(self.config.store), upkeep.EVERY)
        self._schedule.add("day-ahead forecasts", self._forecast_days, day_ahead.EVERY)
        self._schedule.add("health", lambda: self._recorder.add("health", self.health()), _HEALTH_EVERY, first=2.0)
        self._schedule.add("standing events", self._repeat_events, _STANDING_EVERY, first=_HEALTH_EVERY)

    def apply(self, config: Config) -> None:
        """Change what differs. Whatever can fail is tried first, so a failure leaves all as it was."""
        http = self._http
        if config.http != (http and http.settings):
            http = self._listen(config)
        try:
            wishes = self._roster.register([wish_for(host) for host in config.hosts])
        except BaseException:
            if http and http is not self._http:
                http.close()
            raise
        if self._http and self._http is not http:
            self._http.close()
        self.config, self._http = config, http
        self._retraining.share = config.forecast.training_cpu
        self._delivery.apply(config)
        if config.influxdb and not self._exporting:
            self._exporting = self._schedule.add("InfluxDB", self._export, delivery.EVERY, first=0)
        self._pings.apply(config.hosts, wishes, config.ping.resolve_interval)
        self._polls.apply(config)

    def _listen(self, config: Config) -> "Server | None":
        if not config.http:
            return None
        from delaycast.publish.http import Server

        return Server(config.http, self)

    def supervise(self) -> None:
        """Call about once a second, from outside the scheduler."""
        if (steps := self.clock.steps()) != self._steps:
            self._steps = steps
            log.warning("the clock has stepped, or the machine has slept; probes then in flight count as unknown")
            self._schedule.realign()
        self._trainer.end_if_hung()

    def _commit_soon(self) -> None:
        if (now := time.monotonic()) >= self._commit_due:
            self._commit_due = now + _COMMIT_EVERY
            self._storing.poke()

    def _commit(self) -> None:
        self._recorder.commit(self._latest, self._notes(), final=self._stopping)

    def _export(self) -> None:
        self._delivery.run(final=self._stopping)

    def _forecast_days(self) -> None:
        traffic = self._trackers[1]
        self._day_ahead.run(traffic.snapshot()[0], self.clock.now(), self.config.timezone, traffic.model)

    def _repeat_events(self) -> None:
        for tracker in self._trackers:
            if len(events := standing(tracker.latest())):
                self._recorder.add("standing", events)

    def _latest(self) -> Records:
        return joined((tracker.latest() for tracker in self._trackers), LATEST)

    def _notes(self) -> Notes:
        config, model = self.config, self._trackers[0].model
        limits = config.store.retention, config.store.max_size
        return Notes(config.probe, model, config.timezone, *limits, self.faults.current(), self._pings.problems)

    def snapshot(self) -> Snapshot:
        (hosts, delay), (interfaces, traffic) = (tracker.snapshot() for tracker in self._trackers)
        return Snapshot(hosts + interfaces, joined([delay, traffic], LATEST), self._notes())

    @property
    def event_counts(self) -> Mapping[tuple[str, str], int]:
        return {
            (tracker.kind, event): count
            for tracker in self._trackers
            for event, count in zip(EVENTS, tracker.event_counts.tolist(), strict=True)
        }

    def health(self) -> Records:
        """One HEALTH record."""
        current, prober = self._latest(), self._pings.prober
        destination, position = self._delivery.cursor()
        memory = 0
        for pid in {None, self._trainer.pid}:
            with suppress(psutil.Error):
                memory += psutil.Process(pid).memory_info().rss
        figures = {
            "time": self.clock.now(),
            "targets": len(current),
            "faults": len(self.faults.current()),
            "stalled": bool(self.stalled()),
            "late_ticks": prober.late,
            "local_drops": prober.drops,
            "training_age_samples": current["summary"]["model_age"].max(initial=0)
            * (self.config.forecast.model != "naive"),
            "store_dropped": self._recorder.dropped,
            "store_bytes": self._upkeep.store_bytes,
            "export_backlog": max(self._recorder.end - position, 0) if destination else 0,
            "export_rejected": self._delivery.rejected,
            "export_dropped": self._delivery.dropped,
            "cpu_seconds": time.process_time() + self._trainer.cpu_seconds,
            "memory_bytes": memory,
        }
        return np.array([tuple(figures.get(name, 0) for name in HEALTH.names or ())], HEALTH)

    def stalled(self) -> list[str]:
        """The vital parts that have stopped making progress."""
        prober = self._pings.prober
        moments = {
            "probing": min(prober.paced_at, prober.booked_at, prober.harvested_at),
            "storing": self._recorder.committed_at,
        }
        return [part for part, moment in moments.items() if time.monotonic() - moment > _STALLED_SECONDS]

    def stop(self) -> None:
        """Store every settled sample, then spend what is left of STOP_SECONDS on the models and on InfluxDB."""
        deadline = time.monotonic() + STOP_SECONDS
        self._pings.stop()
        self._polls.stop()
        self._trainer.close()
        self._stopping = True
        if self._started:
            self._storing.poke()
        self._storing.stop()
        stored = self._storing.join(deadline)
        if self._exporting:
            self._exporting.poke()
        self._schedule.stop()
        if unstored := self._recorder.waiting:
            log.error("%d samples could not be stored, and are lost", unstored)
        else:
            with self.faults.guard("saving the models"):
                self._upkeep.save_all(deadline - 0.5)
        if self._http:
            self._http.close()
        if not self._exporting or self._exporting.join(deadline):
            self._delivery.close()
        self._upkeep.close()
        if stored:
            self._recorder.close()
        self._day_ahead.close()
        self._db.close()

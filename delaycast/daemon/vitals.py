"""How the daemon itself is doing: its health record, its counts of events, and which parts have stalled."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import psutil
from numpy.typing import NDArray

from delaycast.daemon.backlog import Backlog
from delaycast.daemon.connection import Connection
from delaycast.daemon.storing import Storing
from delaycast.daemon.trainer import Trainer
from delaycast.daemon.upkeep import Upkeep
from delaycast.engine.engine import Engine
from delaycast.records import EVENTS, HEALTH, Health
from delaycast.runtime.clock import Clock
from delaycast.runtime.faults import Faults
from delaycast.series import Model
from delaycast.sinks.delivery import Deliveries
from delaycast.sources.interface import Source

_STALLED_SECONDS = 10.0


@dataclass(kw_only=True)
class Vitals:
    """It only reads the parts, and waits for none of them, so any thread may ask."""

    sources: Sequence[Source]
    engine: Engine
    model: Model
    trainer: Trainer
    backlog: Backlog
    storing: Storing
    connection: Connection
    upkeep: Upkeep
    deliveries: Deliveries
    clock: Clock
    faults: Faults

    @property
    def event_counts(self) -> Mapping[tuple[str, str], int]:
        return {
            (name, event): count
            for name, tracker in self.engine.trackers.items()
            for event, count in zip(EVENTS, tracker.event_counts.tolist(), strict=True)
        }

    def record(self) -> NDArray[Health]:
        latest, reports, memory = self.engine.published[1], [source.report() for source in self.sources], 0
        for pid in {None, self.trainer.pid}:
            with suppress(psutil.Error):
                memory += psutil.Process(pid).memory_info().rss
        places = [
            max(position, self.upkeep.cursors.get(name, 0)) for name, position in self.deliveries.positions().items()
        ]
        figures = {
            "time": self.clock.now(),
            "series": 0,
            "targets": len(latest),
            "faults": len(self.faults.current()),
            "stalled": bool(self.stalled()),
            "late_ticks": sum(report.late for report in reports),
            "local_drops": sum(report.drops for report in reports),
            "training_age_samples": latest["summary"]["model_age"].max(initial=0) * (self.model != "naive"),
            "store_dropped": self.backlog.dropped,
            "store_bytes": self.upkeep.store_bytes,
            "export_backlog": max(self.connection.end - min(places, default=math.inf), 0),
            "export_rejected": self.deliveries.rejected,
            "export_dropped": self.upkeep.undelivered,
            "cpu_seconds": time.process_time() + self.trainer.cpu_seconds,
            "memory_bytes": memory,
        }
        return np.array([tuple(figures[name] for name in HEALTH.names or ())], HEALTH)

    def stalled(self) -> list[str]:
        """The vital parts that have stopped making progress."""
        moments = {
            "probing": min(source.report().progressed_at for source in self.sources),
            "forecasting": self.engine.busy_since,
            "storing": self.storing.committed_at,
        }
        return [part for part, moment in moments.items() if time.monotonic() - moment > _STALLED_SECONDS]

    def needs_restart(self) -> bool:
        """A restart cures no full, locked or hung disk, and would lose the samples that wait for it."""
        return bool(set(self.stalled()) - {"storing"})

"""Memory and the store over simulated weeks: the daemon's own parts, on a clock that runs as fast as they can."""

import time
from functools import partial

import numpy as np
import psutil

from benchmarks import fixtures
from benchmarks.tables import print_table
from delaycast.config import load
from delaycast.daemon.delivery import Delivery
from delaycast.daemon.log import Faults, log
from delaycast.daemon.pings import wish_for
from delaycast.daemon.recorder import Recorder
from delaycast.daemon.roster import Roster
from delaycast.daemon.tracker import Tracker
from delaycast.daemon.upkeep import Upkeep
from delaycast.forecast.fleet import fit
from delaycast.records import FORECAST, SAMPLE, SECOND, blank
from delaycast.store import retention
from delaycast.store.database import Database
from delaycast.store.latest import Notes

_INTERVAL = 30
_TICKS_A_WEEK = 7 * 86400 // _INTERVAL


class SimulatedClock:
    def __init__(self):
        self.stamp = int(time.time()) * SECOND

    def now(self):
        return self.stamp

    def steps(self):
        return 0


def run(folder, scale):
    log.disabled = True
    config, clock = load(None, fixtures.loopback(20), f"{_INTERVAL}s"), SimulatedClock()
    db, recorder = Database(folder, write=True), Recorder(folder, clock)
    tracker, roster = Tracker("delay", "auto", recorder.add), Roster(db, lambda: None)
    rows = np.array(roster.watch(tracker, roster.register([wish_for(host) for host in config.hosts])))
    upkeep = Upkeep(folder, [tracker], Delivery(folder, Faults()), clock)
    train, figures = partial(fit, "delay", "auto"), []
    for week in range(1, 3 if scale < 1 else 6):
        values = np.column_stack([fixtures.delays(_TICKS_A_WEEK, seed=100 * week + row) for row in rows])
        for tick, actual in enumerate(values):
            clock.stamp += _INTERVAL * SECOND
            samples = blank(len(rows), SAMPLE)
            samples["series"], samples["time"], samples["actual"] = rows, clock.stamp, actual
            samples[list(FORECAST.names)] = tracker.fleet.next(rows)
            tracker.settle(samples)
            if tick % 10 == 0:
                tracker.retrain(len(rows), lambda job: (train(job), 0), clock.now)
                recorder.commit(tracker.latest, Notes())
                upkeep.run(config.store)
        sizes = retention.raw_bytes(db), retention.file_bytes(db), psutil.Process().memory_info().rss
        figures.append((str(week), *(f"{size / 1e6:.1f} MB" for size in sizes)))
    print_table((f"week, 20 hosts at {_INTERVAL} s", "samples", "whole store", "resident memory"), figures)

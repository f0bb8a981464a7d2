"""Memory and the store over simulated weeks: the daemon's own parts, on clocks that run as fast as they can."""

import time
from collections import defaultdict

import numpy as np
import psutil

from benchmarks import fixtures
from benchmarks.tables import print_table
from delaycast.arrays import joined
from delaycast.config import load
from delaycast.engine.tracker import Tracker
from delaycast.forecast.training import fit
from delaycast.records import MEASUREMENT, SECOND
from delaycast.runtime.log import log
from delaycast.series import DELAY
from delaycast.sources.hosts import watch_for
from delaycast.store import catalog, compaction, history, journal, retention, rollup_tables
from delaycast.store.database import Database

_INTERVAL = 30
_TICKS_A_WEEK = 7 * 86400 // _INTERVAL


def run(folder, scale):
    log.disabled = True
    config, db, waiting = (
        load(None, fixtures.loopback(20), f"{_INTERVAL}s"),
        Database(folder, write=True),
        defaultdict(list),
    )
    watches = [watch_for(host) for host in config.hosts]
    ids = [series.id for series in catalog.register(db, [watch.series for watch in watches])]
    tracker = Tracker(DELAY, "auto", lambda topic, records: waiting[topic].append(records))
    tracker.watch(dict(zip(ids, watches, strict=True)))
    start, age, figures = int(time.time()) * SECOND, 0, []
    for week in range(1, 3 if scale < 1 else 6):
        for actual in np.column_stack([fixtures.delays(_TICKS_A_WEEK, seed=100 * week + key) for key in ids]):
            age += _INTERVAL
            now, tick = start + age * SECOND, np.zeros(len(ids), MEASUREMENT)
            tick["series"], tick["time"], tick["actual"], tick["order"] = ids, now, actual, age * 1000
            tracker.take(tick)
            if age % 900 == 0:
                if due := tracker.training_job(len(ids)):
                    tracker.adopt(*due[:2], fit(DELAY, "auto", due[2]), now, 0)
                _store(db, waiting, now, age, config.store)
        sizes = retention.limited_bytes(db), db.file_bytes, psutil.Process().memory_info().rss
        figures.append((str(week), *(f"{size / 1e6:.1f} MB" for size in sizes)))
    print_table((f"week, 20 hosts at {_INTERVAL} s", "samples", "whole store", "resident memory"), figures)


def _store(db, waiting, now, age, limits):
    for events in waiting["event"]:
        history.keep_events(db, events, age)
    journal.append(db, now, [(topic, joined(parts, parts[0].dtype)) for topic, parts in waiting.items() if parts])
    waiting.clear()
    compaction.compact(db, now, age)
    rollup_tables.close_hours(db, now, age)
    sum(retention.enforce(db, age, limits.retention, limits.max_size, ()))

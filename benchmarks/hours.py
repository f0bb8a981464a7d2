"""The daemon's forecasts of hours, for 10,000 hosts and 500 interfaces that have eight weeks of roll-ups."""

import time
from types import SimpleNamespace

import numpy as np
import psutil

from benchmarks import fixtures
from benchmarks.measure import usage
from benchmarks.tables import print_table
from delaycast.arrays import blank
from delaycast.config import load
from delaycast.daemon import day_ahead
from delaycast.daemon.backlog import Backlog
from delaycast.daemon.connection import Connection
from delaycast.daemon.recorder import Recorder
from delaycast.daemon.trainer import Trainer
from delaycast.forecast.hourly import HISTORY
from delaycast.records import HOUR, SAMPLE, SECOND
from delaycast.runtime.faults import Faults
from delaycast.series import TRAFFIC, Series
from delaycast.sinks.influx.lines import Formatter
from delaycast.sources.hosts import watch_for
from delaycast.store import catalog, compaction, journal, rollup_tables, rollups
from delaycast.store.database import Database
from tests.daemon.checks import LISTEN, metric
from tests.rig.daemon import Daemon
from tests.store.damage import connect

_PATTERNS = 8


def _roll_up(db, series, hours, step):
    """Give them so many hours up to the next day's end. A few are summed from samples, and the rest are copies."""
    end = int(time.time()) // 3600 * 3600 + 86400
    seconds = np.arange(end - (hours + 24) * 3600, end, step)
    for one in series[:_PATTERNS]:
        samples = blank(len(seconds), SAMPLE)
        samples["series"], samples["time"] = one.id, seconds * SECOND
        samples["actual"] = fixtures.delays(len(seconds), one.id) * (1 + (seconds % 86400 > 19 * 3600) * (one.id % 2))
        summed = rollups.summarise(samples, rollups.loss_runs(samples, 0), one.metric.percentile_seconds)
        rollup_tables.add(db, rollups.merge([summed], HOUR), None)
    columns = ", ".join(db.column("SELECT name FROM pragma_table_info('rollups') WHERE name != 'series'"))
    for place, one in enumerate(series[_PATTERNS:]):
        copy = f"INSERT INTO rollups (series, {columns}) SELECT ?, {columns} FROM rollups WHERE series = ?"
        db.rows(copy, one.id, series[place % _PATTERNS].id)


def _fill(daemon, scale):
    """Returns the hosts and the interfaces' directions."""
    (path := daemon.folder / "hosts").write_text("\n".join(fixtures.loopback(10_000)))
    daemon.configure(ping={"hosts_file": path}, http={"listen": LISTEN})
    daemon.state.mkdir(exist_ok=True)
    links = [Series(TRAFFIC, f"core/{n}", way, 30, {}, {"speed_bps": 1e3}) for n in range(500) for way in ("in", "out")]
    with Database(daemon.state, write=True) as db:
        hosts = catalog.register(db, [watch_for(host).series for host in load(daemon.config).hosts])
        links = catalog.register(db, links)
        _roll_up(db, hosts, round(HISTORY * scale), 5)
        _roll_up(db, links, round(HISTORY * scale), 300)
    return hosts, links


def _rounds(daemon, series):
    """The job with its real trainer and store, and no budget to wait for: its first round, and the next hour's."""
    faults, backlog, trainer, by_key = Faults(), Backlog(), Trainer(), {one.id: one for one in series}
    connection, clock = Connection(daemon.state, faults), SimpleNamespace(now=lambda: clock.time)
    db, recorder, first = connection.open(), Recorder(connection, backlog, clock), time.time_ns() // 1000

    def watched(keys):
        return {key: by_key[key] for key in keys or by_key}

    job = day_ahead.DayAhead(connection, watched, backlog.add, clock, faults, load(daemon.config))
    backlog.describe(by_key)
    for clock.time in (first, first + HOUR):
        recorder.commit()
        start, before = journal.end(db), (time.thread_time(), trainer.cpu_seconds)
        job.look()
        while job.issue_some(trainer):
            recorder.commit()
        assert not faults.current(), faults.current()
        own, trained = time.thread_time() - before[0], trainer.cpu_seconds - before[1]
        formatter, began = Formatter("probe", by_key), time.thread_time()
        texts = (formatter.format(entry.topic, entry.records) for entry in journal.after(db, start, 10**9))
        lines, size = np.sum([(text.count("\n"), len(text)) for text in texts], axis=0)
        yield (
            f"{trained:.1f} s",
            f"{own:.1f} s",
            f"{lines:,} lines, {size / 1e6:.0f} MB, {time.thread_time() - began:.1f} s",
            f"{db.value('SELECT total(length(data)) FROM day_ahead') / 1e6:.0f} MB",
            f"{psutil.Process(trainer.pid).memory_info().rss / 1e6:.0f} MB",
        )
    db.rows("DELETE FROM day_ahead")
    trainer.close()
    connection.close()


def run(folder, scale):
    with Daemon(folder) as daemon:
        hosts, links = _fill(daemon, scale)
        # The journal's tail, which every batch reads, is on average half a compaction's worth.
        fixtures.backlog(daemon, max(compaction.BATCH_RECORDS // 2 // len(hosts), 60))
        rows = [
            (f"{name}: {which}", *figures)
            for name, series in (("10,000 hosts", hosts), ("500 interfaces", links))
            for which, figures in zip(("first round", "next hour"), _rounds(daemon, series), strict=True)
        ]
        print_table(("CPU time", "trainer", "daemon", "for InfluxDB", "stored", "trainer's memory"), rows)

        fixtures.warm(daemon)
        daemon.start()
        time.sleep(30)
        (trainer,) = psutil.Process(daemon.process.pid).children()
        used = usage(trainer.pid, max(240 * scale, 30))
        with connect(daemon.state) as db:
            (issued,) = db.execute("SELECT count(DISTINCT series) FROM day_ahead").fetchone()
        rows = [
            ("the trainer's share of a core, of 10%", f"{used.cores:.1%}"),
            ("hosts forecast by then", f"{issued:,}"),
            ("late ticks", f"{metric('delaycast_late_ticks_total'):,.0f}"),
        ]
    print_table(("a real daemon's first round, probing at 1 s", ""), rows)

"""What history costs: bytes for a sample, reading roll-ups, and migrating a large store."""

import statistics
import time
from pathlib import Path

import numpy as np

from benchmarks import fixtures, released
from benchmarks.daemon import timed
from benchmarks.tables import print_table
from delaycast.arrays import blank, joined
from delaycast.records import DAY, HOUR, SAMPLE, SECOND
from delaycast.series import DELAY, Series
from delaycast.store import catalog, rollup_tables, rollups
from delaycast.store.database import Database
from delaycast.store.history import History
from tests.rig.daemon import Daemon
from tests.rig.tools import REPOSITORY
from tests.store.damage import connect

SERIES_FOLDER: list[Path] = []
"""A folder of real delay series, if the command line names one."""
_DAYS, _SERIES = 400, 200

# Each host replays its own stretch of the pool through the journal and compaction. Both trees run this, with their own
# records and store, and it prints the bytes of all the pages in use for each sample.
_FILL = """
import pathlib, sys
import numpy as np
import delaycast
from delaycast import records
from delaycast.store import catalog, compaction, journal
from delaycast.store.database import VERSION, Database
if VERSION > 1:
    from delaycast.arrays import blank, joined
    from delaycast.series import DELAY as kind, Series
    from delaycast.store.rollup_tables import close_hours
else:
    from delaycast.records import Series, blank, joined
    kind = "delay"
folder, pool, hosts, seconds = pathlib.Path(sys.argv[1]), np.load(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4])
folder.mkdir()
db, rng, start = Database(folder, write=True), np.random.default_rng(0), 1_800_000_000
parts = [blank(len(pool[name]), records.SAMPLE) for name in pool]
for part, name in zip(parts, pool):
    part["actual"], made = pool[name], delaycast.backtest(pool[name])
    for field in made.dtype.names:
        (part["predicted"] if VERSION > 1 else part)[field] = made[field]
own = np.arange(hosts) % len(parts)
sizes = np.array([len(part) for part in parts])
samples = joined(parts, records.SAMPLE)
firsts, offsets = (sizes.cumsum() - sizes)[own], rng.integers(0, sizes[own])
ids = [one.id for one in catalog.register(db, [Series(kind, f"host-{n}", "", 1, {}, {}) for n in range(hosts)])]
used = "SELECT (page_count - freelist_count) * 4096 FROM pragma_page_count, pragma_freelist_count"
empty, batch = db.value(used), min(900, 1_000_000 // hosts)
for second in range(seconds):
    tick, now = samples.take(firsts + (offsets + second) % sizes[own]), (start + second) * 10**6
    tick["series"], tick["time"] = ids, now + (rng.random(hosts) * 1000).astype(int) // 900 * 1000
    with db.transaction(write=True):
        journal.append(db, now, [("delay", tick)])
    if (second + 1) % batch == 0 or second + 1 == seconds:
        compaction.compact(db, now, second, 0) if VERSION > 1 else compaction.compact(db, now, 0)
        while VERSION > 1 and close_hours(db, now, second):
            pass
        db.rows("DELETE FROM journal")
print((db.value(used) - empty) / hosts / seconds)
"""


def disk(folder, scale):
    files = sorted(path for given in SERIES_FOLDER for path in given.rglob("*.csv"))
    real = [np.genfromtxt(path, delimiter=",", skip_header=1)[:, 1].round(3) for path in files]
    np.savez(pool := folder / "pool.npz", *(real or [fixtures.delays(6000, seed) for seed in range(20)]))
    trees, rows = {"delaycast": REPOSITORY, released.NAME: released.tree()}, []
    for hosts, seconds in ((20, 14_400), (10_000, 1_200)):
        sizes = (
            released.python(_FILL, folder / f"{hosts}-{place}", pool, hosts, round(seconds * scale), folder=tree)
            for place, tree in enumerate(trees.values())
        )
        rows.append((f"{hosts:,} hosts for {seconds * scale / 60:.0f} min", *(f"{float(size):.1f}" for size in sizes)))
    print_table((f"bytes a sample, {len(real) or 20} {'real' if real else 'synthetic'} series", *trees), rows)


def _reading(folder, series):
    """The median time to open the store, and read a series' hours and their medians."""
    times = []
    for number in series:
        start = time.perf_counter()
        with Database(folder) as db:
            hours = History(db, DELAY).rollups(number)
        hours.quantiles(0.5)
        times.append(time.perf_counter() - start)
    return f"{statistics.median(times) * 1000:.0f} ms for {len(hours.totals):,} hours"


def reading(folder, scale):
    days, first = round(_DAYS * scale / 10) * 10, time.time_ns() // 1000 // DAY * DAY - _DAYS * DAY
    samples = blank(10 * 86400, SAMPLE)
    samples["time"], samples["actual"] = first + np.arange(len(samples)) * SECOND, fixtures.delays(len(samples))
    ten_days = rollups.summarise(samples, rollups.loss_runs(samples, 0), 0)
    with Database(folder, write=True) as db:
        ids = [one.id for one in catalog.register(db, [Series(DELAY, str(n), "", 1, {}, {}) for n in range(_SERIES)])]
        for day in range(0, days, 10):
            with db.transaction(write=True):
                for number in ids:
                    totals = joined([ten_days.totals], rollups.TOTALS)
                    totals["series"], totals["time"] = number, totals["time"] + day * DAY
                    rollup_tables.add(db, ten_days._replace(totals=totals), day * 86400)
        size = db.file_bytes / _SERIES / days / 24
    rows = [(f"one series' roll-ups, from a store of {_SERIES}", _reading(folder, ids[::20]))]
    rows.append(("disk for a series and hour", f"{size:.0f} bytes"))

    with Daemon(folder / "old", released.program()) as daemon:
        _fill_format_1(daemon, 5e9 * scale, first // HOUR, days * 24)
        size = (daemon.state / "delaycast.db").stat().st_size
        new = Daemon(daemon.folder)
        rows.append((f"`status` that migrates a store of {size / 1e9:.1f} GB", timed(lambda: new.output("status"))))
        rows.append(("one series' roll-ups, as format 1 left them", _reading(daemon.state, ids[::20])))
    print_table(("history", ""), rows)


def _fill_format_1(daemon, size, first_hour, hours):
    """A quarter of an hour as that release stores it, copied until the store is this large."""
    daemon.configure(ping={"hosts": fixtures.loopback(_SERIES)})
    daemon.start("--duration", "2s").process.wait()
    released.fixture("fill", daemon, 900)
    with connect(daemon.state) as db:
        batch, each = db.execute("SELECT id, bytes FROM batches ORDER BY bytes DESC").fetchone()
        for back in range(1, round(size / each / 1.13)):
            earlier = "created - ?1, first - ?1, last - ?1, journal_id, journal_bytes, bytes, ready"
            copy = db.execute(
                f"INSERT INTO batches SELECT NULL, {earlier} FROM batches WHERE id = ?2", (back * 900 * SECOND, batch)
            )
            db.execute(
                "INSERT INTO chunks SELECT id + (?1 - ?2 << 32), data FROM chunks"
                " WHERE id BETWEEN ?2 << 32 AND ?2 + 1 << 32",
                (copy.lastrowid, batch),
            )
        db.execute("DELETE FROM hourly")
        db.execute(
            "WITH RECURSIVE hours (hour) AS (SELECT ?1 UNION ALL SELECT hour + 1 FROM hours LIMIT ?2)"
            " INSERT INTO hourly SELECT hour, id, 3590, 10, 7e4 + 0.1, 19.1, 80.1, 3590, 3200, 99.1, 120.1"
            " FROM hours, series",
            (first_hour, hours),
        )

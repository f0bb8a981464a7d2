"""A report on 200 hosts, from a store as a daemon leaves it after 400 days."""

import sys
import time
from pathlib import Path

import numpy as np

from benchmarks import fixtures
from benchmarks.measure import wall_seconds
from benchmarks.tables import print_table
from delaycast.arrays import blank, copied
from delaycast.records import DAY, HOUR, SAMPLE, SECOND
from delaycast.series import DELAY, Series
from delaycast.store import catalog, chunks, compaction, journal, rollup_tables, rollups
from delaycast.store.database import Database

_BATCH = 900
_TAIL = 600
_POOL_DAYS = 10


def _samples(values, ids, start, seconds):
    """A sample a second of each host, in order of time. Each host replays its own stretch of the values."""
    samples, ticks = blank(seconds * len(ids), SAMPLE), np.arange(seconds).repeat(len(ids))
    samples["series"], samples["time"] = np.tile(ids, seconds), start + ticks * SECOND
    places = (start // SECOND + ticks + samples["series"].astype(int) * 4001) % len(values)
    forecast, predicted = np.nan_to_num(values[places - 1], nan=20), samples["predicted"]
    samples["actual"], predicted["naive"] = values[places], forecast
    for name, factor in {"forecast": 1, "lower": 0.9, "upper": 1.2, "network": 1.01}.items():
        predicted[name] = forecast * factor
    return samples


def _add_hours(db, values, ids, first, end):
    """Roll-ups alone, of the same few days again and again."""
    samples = _samples(values, [0], first, _POOL_DAYS * 86400)
    pool = rollups.summarise(samples, rollups.loss_runs(samples, 0), 0)
    for shift in range(0, end - first, _POOL_DAYS * DAY):
        hours = pool.where(pool.totals["time"] + shift < end)
        with db.transaction(write=True):
            for number in ids:
                totals = copied(hours.totals)
                totals["series"], totals["time"] = number, totals["time"] + shift
                rollup_tables.add(db, hours._replace(totals=totals), 10**9)


def build(folder, hosts=200, days=400, sampled_hours=(24, 168)):
    """Hosts host-0... probed each second until now: hourly roll-ups, chunks, growing roll-ups and a journal's tail.

    A week of samples would take 1 GB and minutes to make. So they are there for the last two to three hours, and
    for the hours around each of `sampled_hours` ago, which are all that a report from then reads.
    """
    now = time.time_ns() // 1000 // SECOND * SECOND
    values, recent = fixtures.delays(_POOL_DAYS * 86400).astype(np.float32).round(3), (now // HOUR - 2) * HOUR
    values[40_000:40_090] = np.nan
    Path(folder).mkdir(parents=True, exist_ok=True)
    with Database(Path(folder), write=True) as db:
        wanted = [Series(DELAY, f"host-{n}", "", 1, {"site": f"site-{n % 10}"}, {}) for n in range(hosts)]
        ids = [one.id for one in catalog.register(db, wanted)]
        _add_hours(db, values, ids, recent - days * DAY, recent)
        old = {(now // HOUR - ago + later) * HOUR for ago in sampled_hours for later in (0, 1)}
        for start in (hour + part for hour in sorted(old) if hour < recent for part in range(0, HOUR, _BATCH * SECOND)):
            samples, batch = _samples(values, ids, start, _BATCH), chunks.begin_batch(db, start, 0)
            chunks.add(db, batch, chunks.rounded(samples.take(np.argsort(samples["series"], kind="stable"))))
            chunks.publish(db, batch)
        tail = now - _TAIL * SECOND
        for start in range(recent, tail, _BATCH * SECOND):
            end = min(start + _BATCH * SECOND, tail)
            journal.append(db, end, [("delay", _samples(values, ids, start, (end - start) // SECOND))])
            compaction.compact(db, end, 0, 0)
            while rollup_tables.close_hours(db, end, 0):
                pass
            db.rows("DELETE FROM journal")
        for tick in range(tail, now, SECOND):
            journal.append(db, tick, [("delay", _samples(values, ids, tick, 1))])


def run(folder, scale):

    build(folder, days=round(400 * scale))
    asked = (
        "--since 30d",
        "--since 30d --json",
        f"--since 30d --html {folder}/report.html",
        "--since 7d",
        "--since 400d",
    )
    command = (sys.executable, "-m", "delaycast", "report", "--state-dir", folder)
    times = wall_seconds({words: (*command, *words.split()) for words in asked}, repeats=3)
    rows = [(f"`report {words.replace(f'{folder}/', '')}`", f"{seconds:.2f} s") for words, seconds in times.items()]
    print_table(("200 hosts probed each second", ""), rows)

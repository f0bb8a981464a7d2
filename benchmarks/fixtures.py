"""Seeded hosts, series and stores for the benchmarks."""

import time

import numpy as np

from delaycast.arrays import blank, joined
from delaycast.config import load
from delaycast.forecast.backtest import backtest
from delaycast.forecast.fleet import Fleet
from delaycast.forecast.state import SAVED
from delaycast.records import CHECKPOINT, LATEST, SAMPLE, SECOND, Models
from delaycast.series import DELAY
from delaycast.sources.hosts import watch_for
from delaycast.store import catalog, chunks, journal, models, rollup_tables, status
from delaycast.store.database import Database

_RETRAINING_CYCLE = 2500
_STAGES = 256


def loopback(count):
    return [f"127.{1 + number // 50_000}.{number // 250 % 200}.{number % 250 + 1}" for number in range(count)]


def delays(count, seed=0, level=20.0):
    """A path with queueing, slow drift, spikes, route changes and 1% loss, rounded as ping rounds."""
    rng = np.random.default_rng(seed)
    drift = np.convolve(rng.normal(size=count), 0.9 ** np.arange(60))[:count]
    routes = np.repeat(rng.uniform(0.8, 1.3, count // 3000 + 1), 3000)[:count]
    values = routes + 0.01 * drift + rng.gamma(2, 0.02, count) + rng.exponential(1, count) * (rng.random(count) < 0.01)
    return np.where(rng.random(count) < 0.01, np.nan, np.round(20 * values, 3) * level / 20)


def _registered(daemon):
    daemon.state.mkdir(exist_ok=True)
    db = Database(daemon.state, write=True)
    return db, catalog.register(db, [watch_for(host).series for host in load(daemon.config).hosts])


def warm(daemon):
    """Give each configured host a full window and its own place in the retraining cycle, as after hours of running."""
    values = delays(5 * _RETRAINING_CYCLE, level=0.003)
    fleet, stages = Fleet(DELAY), []
    fleet.replay(fleet.add(1)[0], values[:-_RETRAINING_CYCLE])
    for part in np.array_split(values[-_RETRAINING_CYCLE:], _STAGES):
        fleet.replay(0, part)
        stages.append(fleet.save(np.array([0])))
    db, series = _registered(daemon)
    now, step = time.time_ns() // 10**6 * 1000, max(_STAGES // len(series), 1)
    checkpoints = np.array([(now, one.id, 0.003, one.interval) for one in series], CHECKPOINT)
    states, latest = joined(stages, SAVED).take(checkpoints["series"] * step % _STAGES), blank(len(series), LATEST)
    latest["series"], latest["time"] = checkpoints["series"], now
    with db:
        models.save(db, Models(fleet.signature, checkpoints, states))
        status.save(db, status.Status(status.Notes(), latest))


def _blocks(series, seconds, length):
    """The last so many seconds of samples and real forecasts, grouped by series, `length` seconds at a time."""
    values = delays(50_000)
    pool = blank(len(values), SAMPLE)
    pool["actual"], pool["predicted"] = values, backtest(values)
    rng, end = np.random.default_rng(0), int(time.time()) - 5
    for start in range(end - seconds, end - length + 1, length):
        samples = pool.take((rng.integers(0, len(pool) - length, (len(series), 1)) + np.arange(length)).ravel())
        samples["series"] = np.repeat([one.id for one in series], length)
        samples["time"] = (
            np.tile((start + np.arange(length)) * SECOND, len(series)) + (rng.random(len(samples)) < 0.1) * 1000
        )
        yield samples


def fill(daemon, seconds):
    """Give up to 255 configured hosts that much history, batched as compaction would have. Returns the count."""
    db, series = _registered(daemon)
    count = 0
    with db:
        for samples in _blocks(series, seconds, 900):
            with db.transaction(write=True):
                batch = chunks.begin_batch(db, now := int(samples["time"].max()), 0, journal_id=1)
                chunks.add(db, batch, chunks.rounded(samples))
                chunks.publish(db, batch)
                rollup_tables.add_samples(db, samples, np.zeros(len(samples), int))
                rollup_tables.close_hours(db, now, 0)
            count += len(samples)
    return count


def backlog(daemon, seconds):
    """Leave that much in the journal, a commit a second, as an outage of InfluxDB would. Returns the count."""
    db, series = _registered(daemon)
    with db:
        before = journal.end(db)
        for samples in _blocks(series, seconds, 60):
            with db.transaction(write=True):
                ticks = samples.reshape(len(series), -1).T.copy()
                journal.append(db, time.time_ns() // 1000, [("delay", tick) for tick in ticks])
        return journal.end(db) - before

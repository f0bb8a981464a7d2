"""Giving series a history, and a model that has learnt it, whether or not a daemon is running."""

import dataclasses
import hashlib
import math
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delaycast import periods
from delaycast.arrays import Bools
from delaycast.config import Config
from delaycast.engine.past_incidents import Judging, incidents_in
from delaycast.engine.rebuilding import LEARNT_SAMPLES, model_of
from delaycast.errors import DelaycastError, UsageError
from delaycast.forecast.backtest import rebuild
from delaycast.forecast.fleet import Fleet
from delaycast.incidents.incident import Incident
from delaycast.local_time import zone_named
from delaycast.periods import Period
from delaycast.readers import Recording
from delaycast.records import CHECKPOINT, DAY, SECOND, Models, Sample, alike_intervals
from delaycast.series import Model, Series
from delaycast.store import catalog, imports, incidents, rollups, status
from delaycast.store.database import Database
from delaycast.store.folder import Lock, make_folder
from delaycast.store.history import History, in_order
from delaycast.store.imports import POINT, Addition, Earlier, Gaps, Point, as_samples
from delaycast.store.opening import open_store, open_untouched
from delaycast.store.rollups import Rollups
from delaycast.units import format_age, format_size, format_time, format_value, unix_microseconds

_BYTES_A_SAMPLE = 12  # at most, packed: an imported sample has a time and a value, and no forecast
_BYTES_A_MEAN = 50
_MOST_MEANS = 1_000_000  # they are written in one transaction, which holds up the daemon's for a few seconds
_CLOCK_SLACK = 60 * SECOND
_EARLY = 5 * 365 * DAY
_LIKELY_MS = 0.2, 3000.0
"""A median below this is more likely in seconds, and one above it in microseconds."""
_LIKELY_RATIO = 200


def dated(read: Recording) -> Recording:
    """Times that count from the start of a run, and so fall in 1970, are made to end now."""
    if read.times[-1] > _EARLY or len(read.archives):
        return read
    note = "Its times count from its own start, so it is taken to end now."
    last = read.times[-1] + round(read.interval * SECOND) * read.coarse
    return dataclasses.replace(
        read, times=read.times + (unix_microseconds() - last), stamped=False, notes=[*read.notes, note]
    )


class Plan(NamedTuple):
    """What importing one recording does, or would do."""

    series: Series
    interval: float | None
    """The series' new one, if it has no samples and no daemon to set that."""
    addition: Addition
    skipped: int


class Offer:
    """A recording, parted into samples and coarse means. Making one refuses what no store should take."""

    def __init__(self, read: Recording, now: int) -> None:
        self.read = read
        # An unknown sample is never stored.
        kept = read.metric.counts_losses | ~np.isnan(read.values)
        rows = np.empty(kept.sum(), POINT)
        rows["time"], rows["actual"] = read.times[kept], read.values[kept]
        rows["time"] -= rows["time"] % 1000
        self.samples: NDArray[Point] = rows[:0] if read.coarse else rows
        means = read.coarse_history()
        self.means: NDArray[Period] = periods.beyond(means, self.samples["time"])
        if len(self.means) > _MOST_MEANS:
            raise DelaycastError(
                f"these are {len(self.means):,} coarse means, and the limit for one import is {_MOST_MEANS:,}; "
                "average them over longer periods, or import them in parts"
            )
        if not len(self.samples) + len(self.means):
            raise DelaycastError("the file has no samples to import")
        if (ahead := int(np.append(rows["time"][-1:], self.means["time"]).max()) - now) > _CLOCK_SLACK:
            raise UsageError(
                f"the last sample is dated {format_time(now + ahead)}, which is {format_age(ahead / SECOND)} ahead of "
                "this machine's clock; if the file has local times, give their zone with --timezone"
            )
        # Made-up times differ from one import to the next, so such a file is known again by its values alone.
        self.digest = hashlib.sha256(
            rows["actual"].tobytes() + (rows["time"].tobytes() if read.stamped else b"")
        ).hexdigest()
        self.check_unit(*_LIKELY_MS, "a round trip")

    def check_unit(self, least: float, most: float, subject: str) -> None:
        known = self.read.values[self.read.unit_assumed & (self.read.values > 0)]
        if len(known) and not least <= (median := float(np.median(known, overwrite_input=True))) <= most:
            units = "s, or --unit ms" if median < least else "us, or --unit ms; for traffic, with one such as bit/s"
            raise UsageError(
                f"no unit is given, and as ms the values have a median of {median:,.4g} ms, which is unlikely for "
                f"{subject}; say what they are in with --unit {units}"
            )

    def rolled_up(self, points: NDArray[Point], chosen: Bools) -> Rollups:
        """`points` are those of its samples that were `chosen`."""
        if (rounds := self.read.rounds) and len(points):
            rows = np.flatnonzero(chosen)
            return rollups.summarise_rounds(as_samples(points), rounds.size, rounds.lost[rows], rounds.replies[rows])
        hours = imports.roll_up(points, self.read.metric)
        # Traffic's percentiles are of five-minute means, which sparser polls do not give.
        return hours.without_percentiles() if self.read.sparse and self.read.metric.percentile_seconds else hours


def seed(
    folder: Path,
    target: str,
    recordings: Sequence[Recording],
    config: Config,
    *,
    replace: bool = False,
    speed: float | None = None,
    dry_run: bool = False,
) -> tuple[list[Plan], float]:
    """Import all of these, or none. Returns what was done with each, and the store's retention."""
    now = unix_microseconds()
    offers = [Offer(read, now) for read in recordings]
    with ExitStack() as stack:
        if not dry_run:
            make_folder(folder)
        db = stack.enter_context(open_untouched(folder) if dry_run else open_store(folder, write=True))
        if not dry_run:
            stack.enter_context(Lock(folder, "import", wait=True))
        notes = status.current(db).notes
        if not notes.retention:
            notes = notes._replace(model=config.forecast.model, **config.store.model_dump())
        size = sum(len(offer.samples) * _BYTES_A_SAMPLE + len(offer.means) * _BYTES_A_MEAN for offer in offers)
        if size > notes.max_size / 2:
            raise DelaycastError(
                f"these samples may take {format_size(size)}, and retention would soon drop them from a store "
                f"limited to {format_size(notes.max_size)}; raise store.max_size, or import less"
            )
        plans = [_plan(db, target, offer, config, notes.model, replace) for offer in offers]
        if not dry_run:
            _carry_out(db, plans, speed, now, notes.retention)
    return plans, notes.retention


def _plan(db: Database, target: str, offer: Offer, config: Config, model: Model, replace: bool) -> Plan:
    """It only reads the store. A series that is new has the id 0, under which nothing is stored."""
    read = offer.read
    series = Series(read.metric, target, (read.direction or "") * bool(read.metric.directions), read.interval, {}, {})
    series = catalog.stored_as(db, [series])[0] or series
    if not series.id and (twin := catalog.spelt_otherwise(db, target)):
        raise UsageError(
            f"--target: the store has {twin!r}, which differs only in letter case; give that name or another"
        )
    if read.unit_assumed:
        measured = History(db, series.metric, imports=False).last_samples(series, 100)["actual"]
        if (measured > 0).any():
            usual = float(np.median(measured[measured > 0]))
            subject = f"{target}, which has been measured at {format_value(series.metric, usual)}"
            offer.check_unit(usual / _LIKELY_RATIO, usual * _LIKELY_RATIO, subject)
    replaced = (Earlier(db, series.id) or None) if replace else None
    history = History(db, series.metric, imports=not replaced)
    unset = not len(history.last_samples(series, 1)) and series.id not in status.current(db).latest["series"]

    gaps = Gaps(history, series.id, replaced)
    fresh = read.stamped or replace or not imports.already_taken(db, series.id, offer.digest)
    chosen = gaps.fit_samples(offer.samples["time"], read.interval, read.metric.counts_losses) & fresh
    samples = offer.samples if chosen.all() else offer.samples[chosen]
    means = offer.means[gaps.fit_means(offer.means) & fresh]
    learnt = (
        _model(history, series, as_samples(samples[-LEARNT_SAMPLES:]), read.interval, model) if len(samples) else None
    )
    if replaced and not learnt:
        learnt = _model_of_stored(history, series, model)
    judging = Judging(zone_named(config.timezone), model, config.incidents.hold, _threshold(config, series))
    found = _new_incidents(db, series, incidents_in(read, series, judging), samples, replace) if len(samples) else []
    addition = Addition(samples, offer.rolled_up(samples, chosen), means, learnt, offer.digest, replaced, found)
    skipped = len(offer.samples) + len(offer.means) - len(samples) - len(means)
    return Plan(series, read.interval if unset else None, addition, skipped)


def _threshold(config: Config, series: Series) -> float:
    """A host's is in the config. An interface's may be a share of its speed, so it is the one that a daemon stored."""
    if series.metric.directions:
        return float(series.details.get("threshold_bps", math.nan))
    return next((host.threshold for host in config.hosts if host.target == series.target), None) or math.nan


def _new_incidents(
    db: Database, series: Series, found: list[Incident], samples: NDArray[Point], replace: bool
) -> list[Incident]:
    """Those that the new samples are part of, and that are not on record as another.

    The whole recording is judged, so when a log has grown, its last incident is carried on under the same id.
    """
    gone, times = incidents.imported_ids(db, series.id) if replace else set(), samples["time"].copy()
    stored = (one for one in incidents.read(db, of=[series.id]) if one.id not in gone)
    taken = [
        (one.id, member.start, member.end or math.inf)
        for one in stored
        for member in one.members
        if member.series.id == series.id and member.origin == "measured"
    ]
    ids, starts, ends = (np.array([own[place] for own in taken]) for place in range(3))

    def is_new(one: Incident) -> bool:
        end = one.end or one.start
        last = times[: times.searchsorted(end, "right")][-1:]
        return bool((last >= one.start).any()) and set(ids[(starts < end) & (ends > one.start)]) <= {one.id}

    return list(filter(is_new, found))


def _carry_out(db: Database, plans: Sequence[Plan], speed: float | None, now: int, retention: float) -> None:
    """The samples go in unseen, and one last transaction shows them and makes every other change."""
    ids = [plan.series.id or catalog.register(db, [plan.series])[0].id for plan in plans]
    staged = [imports.stage(db, number, plan.addition.samples, now) for number, plan in zip(ids, plans, strict=True)]
    hidden = []
    with db.transaction(write=True):
        for number, plan, batches in zip(ids, plans, staged, strict=True):
            hidden += imports.publish(db, number, plan.addition, batches, now, retention)
            catalog.amend(db, number, plan.interval, speed)
    imports.sweep(db, hidden)


def _model(history: History, series: Series, new: NDArray[Sample], interval: float, name: Model) -> Models | None:
    """A model of the newest samples, stored and new together. None if the stored ones alone are the better guide."""
    on_grid = not series.metric.counts_losses
    if on_grid and not alike_intervals(series.interval, interval) and len(history.last_samples(series, 1)):
        return None
    parts, later = [new], 0
    for stored in history.stream(series.id, int(new["time"][-1] - LEARNT_SAMPLES * interval * SECOND)):
        parts.append(stored)
        if (later := later + int((stored["time"] > new["time"][-1]).sum())) >= LEARNT_SAMPLES:
            return None
    return model_of(series if later else series._replace(interval=interval), in_order(parts)[-LEARNT_SAMPLES:], name)


def _model_of_stored(history: History, series: Series, name: Model) -> Models:
    """With no samples it is a blank one, which still takes the place of the one that a running daemon holds."""
    if len(samples := history.last_samples(series, LEARNT_SAMPLES)):
        return model_of(series, samples, name)
    checkpoints = np.array([(0, series.id, np.nan, series.interval)], CHECKPOINT)
    return Models(Fleet(series.metric, name).signature, checkpoints, rebuild(series.metric, name, []))

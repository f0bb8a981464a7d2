"""Reading a series' past: samples, hourly means, events and day-ahead forecasts."""

import json
import zlib
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from delaycast.records import AHEAD, EVENT, HOUR, SAMPLE, Floats, Ints, Kind, Records, Series, joined
from delaycast.store import chunks, journal
from delaycast.store.database import Database, StoreError

_EARLIEST, _LATEST = -(2**62), 2**62
_ROLLUP = np.dtype([("hour", "i8"), ("count", "i8"), ("lost", "i8"), ("total", "f8")])


def in_order(parts: list[Records]) -> Records:
    samples = joined(parts, SAMPLE)
    return samples.take(np.argsort(samples["time"], kind="stable"))


def _chunk(db: Database, batch: int, series: int) -> Records:
    data = db.value("SELECT data FROM chunks WHERE id = ?", batch << 32 | series)
    try:
        return np.empty(0, SAMPLE) if data is None else chunks.unpack(series, data)
    except (zlib.error, ValueError):
        raise StoreError(db.path, "it is damaged", damaged=True) from None


class History:
    """One kind's samples as they stood at one moment. Chunks never change, so they are fetched later, one by one."""

    def __init__(self, db: Database, kind: Kind) -> None:
        self._db, self._kind = db, kind
        with db.transaction():
            self._compacted = journal.compacted(db)
            self._batches = db.rows("SELECT first, last, id FROM batches WHERE ready AND bytes ORDER BY first")
            blobs = db.rows("SELECT data FROM journal WHERE id > ? AND topic = ?", self._compacted, kind)
        self._tail = np.frombuffer(b"".join(blob for (blob,) in blobs), SAMPLE)

    @cached_property
    def _index(self) -> tuple[Ints, Ints]:
        order = np.argsort(self._tail["series"], kind="stable")
        return order, self._tail["series"][order].astype(np.int64)

    def _recent(self, series: int) -> Records:
        order, ids = self._index
        return self._tail.take(order[np.searchsorted(ids, series) : np.searchsorted(ids, series, "right")])

    def stream(self, series: int, since: int = _EARLIEST, until: int = _LATEST) -> Iterator[Records]:
        """Samples in time order, a piece at a time. Batches overlap where there was an import or a clock step."""
        recent = self._recent(series)
        sources = [(first, batch) for first, last, batch in self._batches if last >= since and first <= until]
        sources = sorted([*sources, (int(recent["time"].min(initial=_LATEST)), 0)])
        held = [recent[:0]]
        for (_, batch), (following, _) in zip(sources, [*sources[1:], (_LATEST, 0)], strict=True):
            samples = in_order([*held, _chunk(self._db, batch, series) if batch else recent])
            start, stop = np.searchsorted(samples["time"], (since, min(following, until + 1)))
            held = [samples[stop:]]
            if start < stop:
                yield samples[start:stop]

    def samples(self, series: int, since: int = _EARLIEST, until: int = _LATEST) -> Records:
        return in_order(list(self.stream(series, since, until)))

    def rollups(self, series: int, first: int, last: int) -> Records:
        """Each hour from `first` to `last` (counted from the epoch) that has samples, compacted or not."""
        with self._db.transaction():
            rows = self._db.rows(
                "SELECT hour, count, lost, total FROM hourly WHERE hour IN (SELECT value FROM json_each(?))"
                " AND series = ?",
                json.dumps(list(range(first, last + 1))),
                series,
            )
            moved = journal.compacted(self._db) != self._compacted
        if moved:
            # The tail that we hold is now in the roll-ups too, and would count twice.
            return History(self._db, self._kind).rollups(series, first, last)
        rows += [(row[0], *row[2:5]) for row in chunks.roll_up(self._recent(series)) if first <= row[0] <= last]
        parts = np.array(rows, _ROLLUP)
        hours, place = np.unique(parts["hour"], return_inverse=True)
        whole = np.zeros(len(hours), _ROLLUP)
        whole["hour"] = hours
        for name in ("count", "lost", "total"):
            np.add.at(whole[name], place, parts[name])
        return whole

    def hourly(self, series: int, until: int, hours: int) -> tuple[Ints, Floats]:
        """The starts and means of the known hours among the last so many, up to the one that holds `until`."""
        rollups = self.rollups(series, until // HOUR - hours, until // HOUR)
        rollups = rollups[rollups["count"] > 0]
        return rollups["hour"] * HOUR, rollups["total"] / rollups["count"]


def last_samples(db: Database, series: Series, count: int) -> Records:
    """The newest `count` samples that the daemon measured, reading no more of the journal than that takes."""
    parts: list[Records] = []
    with db.transaction() as sql:
        blobs = sql.execute(
            "SELECT data FROM journal WHERE id > ? AND topic = ? ORDER BY id DESC", (journal.compacted(db), series.kind)
        )
        found = 0
        for (blob,) in blobs:
            samples = np.frombuffer(blob, SAMPLE)
            parts.append(samples[samples["series"] == series.id])
            if (found := found + len(parts[-1])) >= count:
                break
        blobs.close()
        for (batch,) in db.rows("SELECT id FROM batches WHERE ready AND journal_id ORDER BY id DESC LIMIT ?", count):
            if found < count:
                parts.append(_chunk(db, batch, series.id))
                found += len(parts[-1])
    return in_order(parts)[-count:]


def last_hour(db: Database, series: int) -> int | None:
    """The start of the newest hour that has a roll-up."""
    hour = db.value("SELECT hour FROM hourly WHERE series = ? AND count ORDER BY hour DESC LIMIT 1", series)
    return None if hour is None else int(hour) * HOUR


def last_events(db: Database, series: int, count: int) -> Records:
    rows = db.rows("SELECT * FROM events WHERE series = ? ORDER BY time DESC LIMIT ?", series, count)
    return np.array(rows[::-1], EVENT)


def day_ahead(db: Database, series: int, since: int, until: int) -> list[tuple[int, Records]]:
    """Each day-ahead forecast issued in that span, with when, oldest first."""
    rows = db.rows(
        "SELECT issued, data FROM day_ahead WHERE series = ? AND issued BETWEEN ? AND ? ORDER BY issued",
        series,
        since,
        until,
    )
    return [(issued, np.frombuffer(data, AHEAD)) for issued, data in rows]


def keep_day_ahead(db: Database, issued: int, ahead: Records) -> None:
    db.rows("INSERT INTO day_ahead VALUES (?, ?, ?)", int(ahead["series"][0]), issued, ahead.tobytes())

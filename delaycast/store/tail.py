"""The samples that are still only in the journal."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import joined
from delaycast.records import SAMPLE, Sample
from delaycast.series import Metric
from delaycast.store import journal
from delaycast.store.database import Database
from delaycast.store.journal import Entry

_JOINED_RECORDS = 20_000
_kept: dict[str, tuple[tuple[object, ...], list[Entry]]] | None = None
"""For each metric: which store it is and how far that is compacted, and the entries since."""


def keep_in_memory() -> None:
    """For a process with one thread that is asked again and again. It then reads only what has been added."""
    global _kept
    _kept = {}


def read(db: Database, metric: Metric, only: Sequence[int] = ()) -> tuple[NDArray[Sample], int]:
    """Those of these series or of all, as they were written, and how many of the first are exact.

    Call it in a transaction.
    """
    wanted, data, exact = np.zeros(max(only, default=0) + 2, bool), bytearray(), 0
    wanted[list(only)] = True
    for entry in _entries(db, metric):
        own = entry.records.compress(wanted.take(entry.records["series"], mode="clip")) if only else entry.records
        data += own.view(np.uint8).data
        exact += len(own) * entry.exact
    return np.frombuffer(data, SAMPLE), exact


def _entries(db: Database, metric: Metric) -> Iterable[Entry]:
    if _kept is None:
        return journal.samples(db, [metric.name])
    place, (earlier, entries) = (db.get("mark"), journal.compacted(db)), _kept.pop(metric.name, ((), []))
    # A backup that has taken the store's place has the same mark, but not the newest entry.
    if place != earlier or not all(journal.has(db, entry) for entry in entries[-1:]):
        entries = []
    new = journal.samples(db, [metric.name], start=entries[-1].id if entries else 0)
    entries[-1:] = _joined([*entries[-1:], *new])
    _kept[metric.name] = place, entries
    return entries


def _joined(entries: list[Entry]) -> Iterator[Entry]:
    """Small ones that follow each other are made one, which goes by the last of them."""
    run, size = list[Entry](), 0
    for entry, following in zip(entries, [*entries[1:], None], strict=False):
        run.append(entry)
        size += len(entry.records)
        if not following or following.exact != entry.exact or size >= _JOINED_RECORDS:
            yield entry._replace(records=joined((one.records for one in run), SAMPLE))
            run, size = [], 0

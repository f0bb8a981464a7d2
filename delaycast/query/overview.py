"""How every series of a store stands, watched or not, and how its daemon does."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from delaycast.query import documents, snapshot
from delaycast.query.json_values import number, time_or_none
from delaycast.query.snapshot import Snapshot
from delaycast.records import HEALTH
from delaycast.series import Series
from delaycast.store import catalog, journal, silences
from delaycast.store.database import Database, StoreError
from delaycast.store.folder import daemon_running, has_store
from delaycast.store.history import History, imports_end
from delaycast.units import format_time

_COLUMNS = (
    *("state", "since", "problem", "loss_reason", "time", "actual", "recent", "usual", "jitter", "loss"),
    *("window_seconds", "forecast", "lower", "upper", "samples"),
)


def _about(folder: Path, watched: Snapshot, now: int) -> dict[str, Any]:
    daemon: Literal["running", "stopped", "never"]
    daemon = "running" if daemon_running(folder) else "stopped" if watched.notes.probe or watched.series else "never"
    return {
        "now": format_time(now),
        "daemon": daemon,
        "last_sample": time_or_none(int(watched.latest["time"].max(initial=0))),
        "faults": watched.notes.faults if daemon == "running" else (),
    }


def _table(db: Database, among: Sequence[Series], now: int) -> tuple[Snapshot, list[Series], dict[str, list[Any]]]:
    """Those that are watched; all of them, worst first; and their columns."""
    watched, states = snapshot.read(db, among).worst_first(now)
    ids = {series.id for series in watched.series}
    others, imported = [series for series in among if series.id not in ids], {one.id for one in catalog.imported(db)}
    listed, columns = [*watched.series, *others], documents.target_columns(watched, states)
    table: dict[str, list[Any]] = {
        "id": [series.id for series in listed],
        "target": [series.target for series in listed],
        "direction": [series.direction or None for series in listed],
        "speed": [series.details.get("speed_bps") for series in listed],
        **{name: columns[name] + [None] * len(others) for name in _COLUMNS},
    }
    table["state"] = states + ["imported" if series.id in imported else "unwatched" for series in others]
    quiet = silences.active(db.folder)
    table["silenced_until"] = [time_or_none(silences.silenced_until(quiet, series)) for series in listed]
    return watched, listed, table


def overview(db: Database, among: Sequence[Series], now: int) -> dict[str, Any]:
    watched, listed, table = _table(db, among, now)
    places: dict[tuple[tuple[str, str], ...], int] = {}
    table["labels"] = [places.setdefault(tuple(series.labels.items()), len(places)) for series in listed]
    return _about(db.folder, watched, now) | {"label_sets": list(map(dict, places)), "series": table}


def target(db: Database, among: Sequence[Series], now: int) -> dict[str, Any]:
    """More about a few series, in order of direction."""
    watched, listed, table = _table(db, among, now)
    newest = dict(watched.latest[["series", "time"]].tolist())
    phases, entries = watched.phases(), []
    table |= {name: column + [None] * (len(listed) - len(column)) for name, column in phases.items()}
    for series, *row in sorted(zip(listed, *table.values(), strict=True), key=lambda row: row[0].direction):
        first, last = History(db, series.metric, only=[series.id], forecasts=False).extent(series.id)
        last = newest.get(series.id) or last
        entries.append(
            dict(zip(table, row, strict=True))
            | {"labels": series.labels, "unit": series.metric.unit, "address": series.details.get("address")}
            | {"interval_seconds": series.interval}
            | {"first": time_or_none(first), "last": time_or_none(min(last, now))}
        )
    return _about(db.folder, watched, now) | {"series": entries}


def health(folder: Path, now: int) -> dict[str, Any]:
    """A running daemon's faults are told even when its store cannot be read."""
    watched = snapshot.of_folder(folder, None)[0]
    notes, names = watched.notes, {series.id: series.title for series in watched.series}
    problems = [
        {"text": text, "blocking": blocking, "targets": [names[number] for number in series if number in names]}
        for text, blocking, series in notes.problems
    ]
    return _about(folder, watched, now) | {
        "version": version("delaycast"),
        "store": str(folder),
        "probe": notes.probe or None,
        "shard": notes.shard or None,
        "model": notes.model,
        "timezone": notes.timezone,
        "retention_seconds": notes.retention or None,
        "max_size": notes.max_size or None,
        "states": Counter(watched.states(now)),
        "problems": problems,
        **_stored_health(folder, int(watched.latest["time"].max(initial=0)), now),
    }


def _stored_health(folder: Path, last_sample: int, now: int) -> dict[str, Any]:
    size, imported, figures = None if has_store(folder) else 0, 0, None
    with suppress(StoreError), Database(folder, patience=1) as db:
        size, imported = db.file_bytes, imports_end(db)
        for record in journal.newest(db, "health")[-1:]:
            own = {name: number(record[name]) for name in (HEALTH.names or ())[2:]}
            figures = {"time": format_time(int(record["time"])), **own}
    end = time_or_none(min(max(last_sample, imported), now))
    return {"store_bytes": size, "history_end": end, "figures": figures}

"""`delaycast status`: every watched series, worst first."""

import signal
import time
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Any

import typer

from delaycast.cli import terminal
from delaycast.cli.stores import ConfigOption, JsonOption, StateDirOption, Stores, complete_target
from delaycast.errors import UsageError
from delaycast.publish.report import UNITS, number
from delaycast.records import Series
from delaycast.units import format_times, unix_microseconds

if TYPE_CHECKING:
    from delaycast.publish.snapshot import Snapshot
    from delaycast.store.database import Database

EXAMPLES = ["delaycast status --watch", "delaycast status 'core/*'", "delaycast status site=lab --json"]
_TROUBLES = 20


def status(
    pattern: Annotated[
        str | None,
        typer.Argument(help="Part of a name, a glob, or LABEL=VALUE.", autocompletion=complete_target),
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Redraw each second until Ctrl-C.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
) -> None:
    """List the watched hosts and interfaces, worst first."""
    from delaycast.cli import table
    from delaycast.store import catalog
    from delaycast.store.lock import daemon_running

    if watch and as_json:
        raise UsageError("give --watch or --json, not both")
    stores = Stores(config, state_dir)
    for db in sorted(stores, key=lambda db: not daemon_running(db.folder)):
        found = _matching(db, pattern)
        watched = {series.id for series in found.series}
        unwatched = [one for one in catalog.imported(db) if one.id not in watched and matches(one, pattern)]
        if found.series or unwatched:
            break
    else:
        raise stores.missing(pattern, None)
    if watch:
        _watch(db, pattern)
    ordered, states = table.worst_first(found, unix_microseconds())
    running = daemon_running(db.folder)
    if as_json:
        about = {"store": str(db.folder), "running": running, "probe": found.notes.probe, "faults": found.notes.faults}
        terminal.print_json(
            about | {"targets": _documents(ordered, states), "imported": [one.title for one in unwatched]}
        )
        return
    if states:
        print("\n".join(table.render(ordered, states)))
    for line in table.troubles(ordered, _TROUBLES) if running else [f"No daemon is running on {db.folder}."]:
        terminal.say(line)
    if unwatched:
        terminal.say(f"Imported, and not watched: {', '.join(series.title for series in unwatched)}")


def matches(series: Series, pattern: str | None) -> bool:
    """Letter case is ignored."""
    if pattern is None:
        return True
    pattern = pattern.lower()
    labels = [f"{key}={value}".lower() for key, value in series.labels.items()]
    texts = [series.target.lower(), *(labels if "=" in pattern else map(str.lower, series.labels.values()))]
    return pattern in texts[0] or any(fnmatchcase(text, pattern) for text in texts)


def _matching(db: "Database", pattern: str | None) -> "Snapshot":
    from delaycast.publish import snapshot

    whole = snapshot.read(db)
    return whole.only([place for place, series in enumerate(whole.series) if matches(series, pattern)])


def _watch(db: "Database", pattern: str | None) -> None:
    from delaycast.cli import table

    while not terminal.console().is_terminal:
        print("\n".join(table.screenful(_matching(db, pattern), 1_000_000)), end="\n\n", flush=True)
        time.sleep(1)
    with table.live(lambda height: table.screenful(_matching(db, pattern), height)):
        while True:
            signal.pause()


def _documents(found: "Snapshot", states: list[str]) -> list[dict[str, Any]]:
    latest = found.latest
    floats = {"actual": latest["actual"], **{name: latest["next"][name] for name in ("forecast", "lower", "upper")}}
    floats |= {name: latest["summary"][name] for name in ("loss", "mae", "naive_mae", "coverage")}
    columns: dict[str, Any] = {
        "state": states,
        "problem": [problem or None for problem in found.problems()],
        "time": [
            text if stamp else None for text, stamp in zip(format_times(latest["time"]), latest["time"], strict=True)
        ],
        **{name: list(map(number, column.tolist())) for name, column in floats.items()},
        **{name: latest["summary"][name].tolist() for name in ("samples", "trainings", "model_age")},
    }
    return [
        {"target": one.target, "kind": one.kind, "direction": one.direction or None, "labels": one.labels}
        | {"unit": UNITS[one.kind], **dict(zip(columns, row, strict=True))}
        for one, row in zip(found.series, zip(*columns.values(), strict=True), strict=True)
    ]

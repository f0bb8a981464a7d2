"""`delaycast status`: every watched series, worst first."""

import signal
import time
from collections.abc import Callable
from typing import Annotated

import typer

from delaycast.cli import terminal
from delaycast.cli.stores import ConfigOption, JsonOption, StateDirOption, Stores, target_argument
from delaycast.errors import UsageError
from delaycast.units import unix_microseconds

EXAMPLES = ["delaycast status --watch", "delaycast status 'core/*'", "delaycast status site=lab --json"]
_INCIDENTS, _TROUBLES = 10, 20


def status(
    pattern: Annotated[
        str | None,
        target_argument("Part of a name, a glob, or LABEL=VALUE."),
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Redraw each second until Ctrl-C.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
) -> None:
    """List the watched hosts and interfaces, worst first."""
    from delaycast.cli import footnotes, table
    from delaycast.query import documents, snapshot
    from delaycast.store import silences
    from delaycast.store.folder import daemon_running

    if watch and as_json:
        raise UsageError("give --watch or --json, not both")
    stores = Stores(config, state_dir)
    for folder in stores.running_first():
        found, unwatched = snapshot.of_folder(folder, pattern)
        faulty = found.notes.faults and daemon_running(folder)
        if found.series or unwatched or (not pattern and (found.notes.shard or faulty)):
            break
    else:
        raise stores.missing(pattern, None)
    zone, folder = stores.zone(found.notes), folder.absolute()
    if watch:
        _watch(lambda height: table.screenful(snapshot.of_folder(folder, pattern)[0], folder, zone, height))
    ordered, states = found.worst_first(unix_microseconds())
    running, quiet = daemon_running(folder), silences.active(folder)
    if as_json:
        terminal.print_json(
            {"store": str(folder), "running": running, "probe": found.notes.probe, "faults": found.notes.faults}
            | {"shard": found.notes.shard or None}
            | {"targets": documents.targets(ordered, states), "imported": [one.title for one in unwatched]}
            | {"incidents": [one.document() for one in found.incidents], "silences": [one.document() for one in quiet]}
        )
        return
    if states:
        print("\n".join(table.render(ordered, states, zone)))
    notes = footnotes.network(ordered, states, quiet, zone, _INCIDENTS)
    if running:
        notes += footnotes.troubles(ordered, _TROUBLES)
    else:
        doubt = ", so what is shown as open may be over" * bool(footnotes.of_network(found.incidents))
        notes.append(f"No daemon is running on {folder}{doubt}.")
    if unwatched:
        notes.append(f"Imported, and not watched: {', '.join(series.title for series in unwatched)}")
    if states and notes:
        print()
    for line in notes:
        terminal.say(line)


def _watch(screenful: Callable[[int], list[str]]) -> None:
    from delaycast.cli import table

    while not terminal.console().is_terminal:
        print("\n".join(screenful(1_000_000)), end="\n\n", flush=True)
        time.sleep(1)
    with table.live(screenful):
        while True:
            signal.pause()

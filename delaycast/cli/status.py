"""`delaycast status`: every watched series, worst first."""

import signal
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from delaycast.cli import terminal
from delaycast.cli.stores import ConfigOption, JsonOption, StateDirOption, Stores, complete_target
from delaycast.errors import UsageError
from delaycast.units import unix_microseconds

if TYPE_CHECKING:
    from delaycast.query.snapshot import Snapshot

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
    from delaycast.query import documents, snapshot
    from delaycast.store.folder import daemon_running

    if watch and as_json:
        raise UsageError("give --watch or --json, not both")
    stores = Stores(config, state_dir)
    for folder in sorted(stores.folders, key=lambda folder: not daemon_running(folder)):
        found, unwatched = snapshot.of_folder(folder, pattern)
        if found.series or unwatched or (found.notes.faults and not pattern and daemon_running(folder)):
            break
    else:
        raise stores.missing(pattern, None)
    if watch:
        _watch(lambda: snapshot.of_folder(folder, pattern)[0])
    ordered, states = found.worst_first(unix_microseconds())
    running, folder = daemon_running(folder), folder.absolute()
    if as_json:
        about = {"store": str(folder), "running": running, "probe": found.notes.probe, "faults": found.notes.faults}
        terminal.print_json(
            about | {"targets": documents.targets(ordered, states), "imported": [one.title for one in unwatched]}
        )
        return
    if states:
        print("\n".join(table.render(ordered, states)))
    for line in table.troubles(ordered, _TROUBLES) if running else [f"No daemon is running on {folder}."]:
        terminal.say(line)
    if unwatched:
        terminal.say(f"Imported, and not watched: {', '.join(series.title for series in unwatched)}")


def _watch(read: Callable[[], "Snapshot"]) -> None:
    from delaycast.cli import table

    while not terminal.console().is_terminal:
        print("\n".join(table.screenful(read(), 1_000_000)), end="\n\n", flush=True)
        time.sleep(1)
    with table.live(lambda height: table.screenful(read(), height)):
        while True:
            signal.pause()

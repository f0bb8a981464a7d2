"""`delaycast run`: the daemon, in the foreground."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from delaycast.cli.stores import ConfigOption, StateDirOption, config_path, own_folder
from delaycast.errors import UsageError
from delaycast.units import parse_duration

if TYPE_CHECKING:
    from delaycast.daemon.service import Daemon

EXAMPLES = ["delaycast run 127.0.0.1 ::1 --duration 30s", "delaycast run --config /etc/delaycast/config.toml"]


def run(
    hosts: Annotated[
        list[str] | None, typer.Argument(metavar="[HOST]...", help="Hosts to watch, besides the config's.")
    ] = None,
    interval: Annotated[str | None, typer.Option(metavar="DURATION", help="The time between pings (1s).")] = None,
    duration: Annotated[str | None, typer.Option(metavar="DURATION", help="Stop after this long (never).")] = None,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
) -> None:
    """Measure, forecast and store until stopped.

    With no hosts at all it watches 127.0.0.1. SIGHUP reloads the config.
    """
    from delaycast.config import load
    from delaycast.daemon.log import start_logging
    from delaycast.daemon.runner import Runner

    try:
        seconds = math.inf if duration is None else parse_duration(duration)
    except ValueError as error:
        raise UsageError(f"--duration: {error}") from None
    start_logging()
    Runner(
        load=lambda: load(config_path(config), hosts or (), interval),
        folder=lambda loaded: own_folder(state_dir, loaded),
        display=_display,
    ).run(seconds)


@contextmanager
def _display(daemon: "Daemon") -> Iterator[bool]:
    if not sys.stdout.isatty():
        yield False
        return
    from delaycast.cli import table

    with table.live(lambda height: table.screenful(daemon.snapshot(), height)):
        yield True

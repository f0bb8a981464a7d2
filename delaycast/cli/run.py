"""`delaycast run`: the daemon, in the foreground."""

import math
import os
import sys
import threading
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from delaycast.cli.stores import ConfigOption, ShardOption, StateDirOption, config_path, own_folder
from delaycast.errors import UsageError
from delaycast.shards import Shard
from delaycast.units import parse_duration

if TYPE_CHECKING:
    from delaycast.daemon.service import Daemon

EXAMPLES = [
    "delaycast run --web",
    "delaycast run 127.0.0.1 ::1 --duration 30s",
    "delaycast run tcp://192.0.2.2:443 dns://192.0.2.53/example.net https://example.net/health",
    "delaycast run --config /etc/delaycast/config.toml",
    "delaycast run --config /etc/delaycast/config.toml --shard 0/4",
]
_LAST_WORDS_SECONDS = 2.0


def run(
    hosts: Annotated[
        list[str] | None, typer.Argument(metavar="[HOST]...", help="Hosts or URLs to watch, besides the config's.")
    ] = None,
    interval: Annotated[
        str | None, typer.Option(metavar="DURATION", help="The time between probes (1s; 10s for URLs).")
    ] = None,
    duration: Annotated[str | None, typer.Option(metavar="DURATION", help="Stop after this long (never).")] = None,
    web: Annotated[bool, typer.Option("--web", help="Serve the web page, even without [http] in the config.")] = False,
    shard: ShardOption = None,
    probe: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="What to call this vantage point, in place of the config's probe."),
    ] = None,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
) -> None:
    """Measure, forecast and store until stopped.

    With no hosts at all it watches 127.0.0.1. SIGHUP reloads the config.
    """
    from delaycast.config import Config, load, serving
    from delaycast.daemon.runner import Runner
    from delaycast.runtime.log import LogWriter

    try:
        seconds = math.inf if duration is None else parse_duration(duration)
    except ValueError as error:
        raise UsageError(f"--duration: {error}") from None

    share = None if shard is None else Shard.parse(shard)

    def configured() -> Config:
        loaded = load(config_path(config), hosts or (), interval, share, probe)
        return serving(loaded, None) if web and not loaded.http else loaded

    log, display = LogWriter(), _Display(state_dir)
    try:
        runner = Runner(configured, partial(own_folder, state_dir))
        runner.run(seconds, display.start if sys.stdout.isatty() else None)
    finally:
        # A paused terminal or a full pipe would hold up an ordinary exit for good. All is stored by now.
        if not (display.finish() and log.finish(_LAST_WORDS_SECONDS)):
            os._exit(int(sys.exception() is not None))


class _Display:
    """The live table, on a thread of its own, so that Ctrl-S pauses nothing else."""

    def __init__(self, state_dir: Path | None) -> None:
        self._state_dir = state_dir
        self._finished, self._thread = threading.Event(), threading.Thread()

    def start(self, daemon: "Daemon") -> None:
        def show() -> None:
            from delaycast.cli import table
            from delaycast.local_time import zone_named

            folder, zone = own_folder(self._state_dir, daemon.config), zone_named(daemon.config.timezone)
            with table.live(lambda height: table.screenful(daemon.snapshot(), folder, zone, height)):
                self._finished.wait()

        self._thread = threading.Thread(target=show, name="display", daemon=True)
        self._thread.start()

    def finish(self) -> bool:
        self._finished.set()
        if self._thread.is_alive():
            self._thread.join(_LAST_WORDS_SECONDS)
        return not self._thread.is_alive()

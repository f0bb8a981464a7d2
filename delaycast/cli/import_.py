"""`delaycast import`: seed a target's history and models from a file."""

import os
import shlex
import sys
from typing import Annotated

import typer

from delaycast import paths
from delaycast.cli import inputs, terminal
from delaycast.cli.stores import ConfigOption, StateDirOption, config_path, own_folder
from delaycast.errors import DelaycastError, UsageError
from delaycast.units import format_duration

EXAMPLES = [
    "delaycast import ping.log --target web",
    "delaycast import wan.csv --target eth0 --kind traffic --direction in --unit Mbit/s",
]


@inputs.with_flags
def import_(
    file: inputs.FileArgument,
    target: Annotated[str, typer.Option(metavar="NAME", help="The host or interface, as the daemon names it.")],
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    *,
    flags: inputs.Flags,
) -> None:
    """Seed a target's history and models from a file.

    It is all or nothing, safe to repeat, and safe while the daemon runs. Nothing imported goes to InfluxDB.
    """
    from delaycast.config import load
    from delaycast.config.values import check_name
    from delaycast.daemon.seeding import seed
    from delaycast.store.folder import has_store
    from delaycast.store.rollup_tables import HOURLY_DAYS

    try:
        check_name(target)
    except ValueError as error:
        raise UsageError(f"--target: {error}") from None
    settings = load(config_path(config))
    folder = own_folder(state_dir, settings)
    if folder == paths.SERVICE_STATE and folder.exists() and not os.access(folder, os.W_OK):
        raise DelaycastError(f"only root and the service may write to its store; run\n  {_for_service()}")
    read = inputs.load(file, flags)
    lacking = {"--unit (bit/s, Mbit/s, kB/s...)": not read.unit_known, "--direction (in or out)": not read.direction}
    if read.metric.directions and any(lacking.values()):
        needed = " and ".join(flag for flag, lacks in lacking.items() if lacks)
        raise UsageError(f"{inputs.source_name(file)} does not say all that importing traffic needs; give {needed}")
    for line in inputs.describe(read, file):
        terminal.say(line)

    with terminal.progress("Importing", None):
        outcome = seed(folder, target, read, settings)
    terminal.say(f"Imported {outcome.added:,} samples as {target} into {folder}", bold=True)
    if outcome.skipped:
        terminal.say(f"Skipped {outcome.skipped:,} that fall where the store already has samples, or roll-ups of them.")
    if outcome.added:
        terminal.say(
            "Its model has learnt them." if outcome.model else "Its next-sample model keeps what it had learnt."
        )
        terminal.say(
            f"The samples stay while a daemon runs for {format_duration(outcome.retention)}, unless the store "
            f"fills first. Their hourly roll-ups stay until they are {HOURLY_DAYS} days old, and "
            "their daily ones for good."
        )
    if not (state_dir or settings.state_dir) and has_store(paths.SERVICE_STATE):
        terminal.say("The system service has a store of its own. To import there, run")
        print(f"  {_for_service()}")


def _for_service() -> str:
    arguments = sys.argv[1:]
    if not any(argument.startswith("--state-dir") for argument in arguments):
        arguments += ["--state-dir", str(paths.SERVICE_STATE)]
    return shlex.join(["sudo", "delaycast", *arguments])

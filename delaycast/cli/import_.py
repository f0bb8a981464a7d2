"""`delaycast import`: seed a target's history and models from a file."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from delaycast import default_places
from delaycast.addresses import public
from delaycast.cli import inputs, terminal
from delaycast.cli.stores import ConfigOption, StateDirOption, Stores, own_folder
from delaycast.errors import DelaycastError, UsageError
from delaycast.records import DAY
from delaycast.text import counted
from delaycast.units import format_duration, format_time, format_value, parse_rate

if TYPE_CHECKING:
    from delaycast.daemon.seeding import Plan

EXAMPLES = [
    "delaycast import ping.log --target web",
    "delaycast import wan.csv --target eth0 --kind traffic --direction in --unit Mbit/s",
    "delaycast import port-7.rrd --target core/ge-0/0/7 --speed 1Gbit/s --dry-run",
    "delaycast import ping.csv --target web --unit s --replace",
    "delaycast import http://127.0.0.1:9090 --query probe_duration_seconds --host web.example --target web",
]


@inputs.with_flags
def import_(
    file: inputs.FileArgument,
    target: Annotated[
        str, typer.Option(metavar="NAME", help="The host or interface, as the daemon names it.", callback=public)
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be stored, and change nothing.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Remove the target's earlier imports first. Measurements stay.")
    ] = False,
    speed: Annotated[str | None, typer.Option(metavar="RATE", help="The link's speed, such as 1Gbit/s.")] = None,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    *,
    flags: inputs.Flags,
) -> None:
    """Seed a target's history and models from a file.

    It is all or nothing, safe to repeat, and safe while the daemon runs. Nothing imported goes to InfluxDB, and
    nobody is notified of its incidents.
    """
    from delaycast.config.values import check_name
    from delaycast.daemon.seeding import dated, seed
    from delaycast.readers.link_speed import within_speed
    from delaycast.store.folder import has_store

    try:
        check_name(target)
    except ValueError as error:
        raise UsageError(f"--target: {error}") from None
    try:
        rate = None if speed is None else parse_rate(speed)
    except ValueError as error:
        raise UsageError(f"--speed: {error}") from None
    settings = Stores(config, state_dir).settings()
    folder = own_folder(state_dir, settings)
    if folder == default_places.SERVICE_STATE and folder.exists() and not (dry_run or os.access(folder, os.W_OK)):
        raise DelaycastError(f"only root and the service may write to its store; run\n  {_for_service()}")
    read = inputs.load(file, flags)
    lacking = {"--unit (bit/s, Mbit/s, kB/s...)": not read.unit_known, "--direction (in or out)": not read.direction}
    if read.metric.directions and any(lacking.values()):
        needed = " and ".join(flag for flag, lacks in lacking.items() if lacks)
        raise UsageError(f"{inputs.source_name(file)} does not say all that importing traffic needs; give {needed}")
    if rate and not read.metric.directions:
        raise UsageError(f"--speed is for an interface's traffic, and {inputs.source_name(file)} holds {read.kind}")
    recordings = [dated(within_speed(one, rate) if rate else one) for one in (read, read.reverse) if one]
    for line in (line for one in recordings for line in inputs.describe(one, file)):
        terminal.say(line)

    with terminal.progress("Trying" if dry_run else "Importing", None):
        plans, retention = seed(folder, target, recordings, settings, replace=replace, speed=rate, dry_run=dry_run)
    for plan in plans:
        _report(plan, folder, replace, dry_run)
    if rate:
        terminal.say(f"{'Would set' if dry_run else 'Set'} the link's speed to {format_value(read.metric, rate)}.")
    _report_keeping(plans, retention, dry_run)
    if not (state_dir or settings.state_dir) and has_store(default_places.SERVICE_STATE):
        terminal.say("The system service has a store of its own. To import there, run")
        print(f"  {_for_service()}")


def _amount(samples: int, means: int) -> str:
    """
    >>> _amount(1, 0), _amount(0, 48), _amount(0, 0)
    ('1 sample', '48 coarse means', '0 samples')
    """
    parts = [counted(samples, "sample")] * bool(samples or not means) + [counted(means, "coarse mean")] * bool(means)
    return " and ".join(parts)


def _report(plan: "Plan", folder: Path, replace: bool, dry_run: bool) -> None:
    def say(done: str, would: str, rest: str, bold: bool = False) -> None:
        terminal.say(f"{would if dry_run else done} {rest}", bold=bold)

    added, title = plan.addition, plan.series.title
    if earlier := added.replaced:
        gone = _amount(earlier.samples, earlier.means)
        say("Removed", "Would remove", f"{gone} that had been imported as {title}.")
        if earlier.partly_untraceable:
            terminal.say(
                "An import by delaycast 0.1 has lost samples to retention, so its hours are known only by having had "
                "no forecasts. Those that it shared with measurements or that border on them, and those in which all "
                "was lost, cannot be told from measured ones. They stay."
            )
        if earlier.extremes_lost:
            shared = counted(earlier.extremes_lost, "roll-up")
            terminal.say(f"The measured minimum or maximum is unknown in {shared} that delaycast 0.1 imported into.")
    elif replace:
        terminal.say(f"There is no earlier import of {title} to replace.")
    say("Imported", "Would import", f"{_amount(len(added.samples), len(added.means))} as {title} into {folder}", True)
    if found := added.incidents:
        from delaycast.query.incidents import by_kind

        day = format_time(found[0].start - DAY)[:10]
        where = f" To list them: delaycast incidents {shlex.quote(plan.series.target)} --since {day}" * (not dry_run)
        say("Recorded", "Would record", f"{counted(len(found), 'incident')}: {by_kind(found)}.{where}")
    if plan.skipped:
        hint = "" if replace else " --replace gives up earlier imports for this one."
        say("Skipped", "Would skip", f"{plan.skipped:,} that fall where the store already has history.{hint}")


def _report_keeping(plans: Sequence["Plan"], retention: float, dry_run: bool) -> None:
    from delaycast.store.rollup_tables import HOURLY_DAYS

    if dry_run:
        terminal.say("This was a dry run, and nothing was changed.")
        return
    additions = [plan.addition for plan in plans]
    if any(one.replaced for one in additions):
        terminal.say("Its model has been rebuilt without what was removed.")
    elif any(len(one.samples) for one in additions):
        learnt = any(one.model for one in additions)
        terminal.say("Its model has learnt them." if learnt else "Its next-sample model keeps what it had learnt.")
    if any(len(one.samples) for one in additions):
        terminal.say(
            f"The samples stay while a daemon runs for {format_duration(retention)}, unless the store fills first. "
            f"Their hourly roll-ups stay until they are {HOURLY_DAYS} days old, and their daily ones for good."
        )
    if any(len(one.means) for one in additions):
        terminal.say(
            "Coarse means stay for good. They serve hourly forecasts and `export --rollups`, and are no samples."
        )


def _for_service() -> str:
    arguments = sys.argv[1:]
    if not any(argument.startswith("--state-dir") for argument in arguments):
        arguments += ["--state-dir", str(default_places.SERVICE_STATE)]
    return shlex.join(["sudo", "delaycast", *arguments])

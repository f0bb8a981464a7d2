"""`delaycast forget`: delete all that is stored of a target."""

import sys
from typing import Annotated

import typer

from delaycast.cli import terminal
from delaycast.cli.stores import ConfigOption, OnlyKindOption, StateDirOption, Stores, find_to_change, target_argument
from delaycast.errors import DelaycastError, UsageError
from delaycast.text import first_few, printable

EXAMPLES = ["delaycast forget web", "sudo delaycast forget old-switch --yes --state-dir /var/lib/delaycast"]


def forget(
    target: Annotated[str, target_argument("A target, or an SNMP device.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    kind: OnlyKindOption = None,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
) -> None:
    """Delete a target's samples, roll-ups, events, incidents and models.

    This cannot be undone. InfluxDB keeps what it already has.
    """
    from delaycast.query import snapshot
    from delaycast.store import targets
    from delaycast.store.folder import Lock, daemon_running

    db, found = find_to_change(Stores(config, state_dir), target, kind)
    listed = first_few(sorted({series.target for series in found}))
    with db:
        if len({series.metric.name for series in found}) > 1:
            raise UsageError(f"{target} names both a host and interfaces; give --kind delay or --kind traffic")
        if daemon_running(db.folder) and snapshot.read(db, found).series:
            raise DelaycastError(
                f"the daemon is watching {target}; take it out of the config and reload, then try again"
            )
        if not yes:
            if not sys.stdin.isatty():
                raise UsageError(f"this would delete the whole history of {listed}; to do that, add --yes")
            if not typer.confirm(printable(f"Delete the whole history of {listed} from {db.folder}?"), err=True):
                raise DelaycastError("nothing was deleted")
        with Lock(db.folder, "import", wait=True), terminal.progress("Deleting", None):
            targets.forget(db, found)
    terminal.say(f"Deleted {listed} from {db.folder}")

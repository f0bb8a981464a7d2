"""`delaycast rename`: give a target's history another name."""

from typing import Annotated

import typer

from delaycast.addresses import is_url, public
from delaycast.cli import terminal
from delaycast.cli.stores import ConfigOption, OnlyKindOption, StateDirOption, Stores, find_to_change, target_argument
from delaycast.errors import UsageError

EXAMPLES = ["delaycast rename 192.0.2.1 web", "sudo delaycast rename core core-east --state-dir /var/lib/delaycast"]


def rename(
    old: Annotated[str, target_argument("A target, or an SNMP device.")],
    new: Annotated[str, typer.Argument(help="Its new name.", callback=public)],
    kind: OnlyKindOption = None,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
) -> None:
    """Move a target's history and models to a new name.

    Then give it that name in the config, and reload. It is safe while the daemon runs.
    """
    from delaycast.config.values import check_name
    from delaycast.store import silences, targets

    db, found = find_to_change(Stores(config, state_dir), old, kind)
    old = found[0].target if is_url(old) and not found[0].direction else old
    with db:
        try:
            names = {series.target: check_name(check_name(new) + series.target.removeprefix(old)) for series in found}
        except ValueError as error:
            raise UsageError(f"the new name: {error}") from None
        targets.rename(db, found, names)
    silences.carry_over(db.folder, [(series, series._replace(target=names[series.target])) for series in found])
    for before, after in names.items():
        terminal.say(f"Renamed {before} to {after} in {db.folder}")
    terminal.say(f"Change the config too: if it still names {old} at the next reload, that begins a new history.")

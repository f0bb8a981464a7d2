"""`delaycast check`: try what the daemon will need, and give the fix for what fails."""

from typing import Annotated

import typer

from delaycast import default_places
from delaycast.cli import terminal
from delaycast.cli.stores import ConfigOption, ShardOption, StateDirOption, config_path, own_folder
from delaycast.errors import UsageError
from delaycast.shards import Shard
from delaycast.text import counted, printable

EXAMPLES = ["delaycast check", "delaycast check --notify", "sudo delaycast check --config /etc/delaycast/config.toml"]


def check(
    config_only: Annotated[bool, typer.Option("--config-only", help="Validate the config, and try nothing.")] = False,
    notify: Annotated[bool, typer.Option("--notify", help="Send a test message to each destination.")] = False,
    shard: ShardOption = None,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
) -> None:
    """Try the config and all that it relies on.

    That is ICMP permission, kernel limits, names, SNMP devices, the state folder, InfluxDB and the URLs of
    notifications. No host is probed.
    """
    from delaycast.config import load

    if notify and config_only:
        raise UsageError("--config-only tries nothing, so it cannot go with --notify")
    path = config_path(config)
    settings = load(path, shard=None if shard is None else Shard.parse(shard))
    _print(
        "config",
        True,
        f"{path} is valid" if path else f"there is no {default_places.user_config()}, so the defaults apply",
    )
    if settings.shard:
        share = f"{counted(len(settings.hosts), 'host')} and {counted(len(settings.snmp), 'SNMP device')}"
        _print("shard", True, f"{settings.shard} of {settings.probe} takes {share}")
    if config_only:
        return
    from delaycast.daemon import checks

    failed = False
    for result in checks.run(settings, own_folder(state_dir, settings), notify=notify):
        _print(*result)
        failed |= not result.passed
    raise typer.Exit(int(failed))


def _print(name: str, passed: bool, message: str) -> None:
    mark = terminal.paint("ok  ", "green") if passed else terminal.paint("FAIL", "red", bold=True)
    print(f"{mark}  {printable(name)}: " + "\n      ".join(map(printable, message.split("\n"))), flush=True)

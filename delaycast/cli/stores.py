"""Which config and which store a command uses."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import tzinfo
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from delaycast import default_places
from delaycast.addresses import is_url, parse, public
from delaycast.errors import DelaycastError, UsageError
from delaycast.series import METRICS, Kind, Metric, Series
from delaycast.shards import Shard, where_to_ask

if TYPE_CHECKING:
    from delaycast.config import Config
    from delaycast.store.database import Database
    from delaycast.store.status import Notes

ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="The config file (~/.config/delaycast/config.toml, if it exists)."),
]
StateDirOption = Annotated[
    Path | None, typer.Option("--state-dir", metavar="DIR", help="The store's folder (~/.local/state/delaycast).")
]
ShardOption = Annotated[
    str | None,
    typer.Option(metavar="I/N", help="Take only share I of N of the hosts and SNMP devices. The first of four is 0/4."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
OnlyKindOption = Annotated[
    Kind | None, typer.Option(help="Only that kind of series, where a host shares its name with a device.")
]
HorizonOption = Annotated[
    str | None,
    typer.Option(metavar="DURATION", help="How far ahead: up to 600 samples one by one, or 30 days by the hour."),
]


def config_path(given: Path | None) -> Path | None:
    return given or (default_places.user_config() if os.access(default_places.user_config(), os.F_OK) else None)


class Stores:
    """The folder that was asked for or, if none was, the user's and then the system service's."""

    def __init__(self, config: Path | None, state_dir: Path | None) -> None:
        if config and not os.access(config, os.F_OK):
            raise UsageError(f"there is no config file {config}")
        self.config = config_path(config)
        chosen = state_dir
        if not chosen and self.config and (configured := self._setting("state_dir")):
            chosen = self.config.parent / Path(configured).expanduser()
        self.folders = [chosen] if chosen else [default_places.user_state(), default_places.SERVICE_STATE]

    def running_first(self) -> list[Path]:
        """Reorders the folders, and returns them: one with a daemon comes first, and then one with a store."""
        from delaycast.store.folder import daemon_running, has_store

        self.folders.sort(key=lambda folder: (not daemon_running(folder), not has_store(folder)))
        return self.folders

    def _setting(self, name: str) -> str | None:
        """Read without loading the config, which is slow and needs its secrets."""
        if not self.config:
            return None
        from delaycast.files import key_name, read_toml

        return next((str(value) for key, value in read_toml(self.config).items() if key_name(key) == name), None)

    @cached_property
    def shard(self) -> str:
        """I/N, if the store's daemon is a shard or was when it last ran."""
        from delaycast.store import status
        from delaycast.store.folder import daemon_running

        found = (status.read_file(folder, running=daemon_running(folder)) for folder in self.folders)
        return next((one.notes.shard for one in found if one), "")

    def settings(self, host: str | None = None) -> "Config":
        """The config. With a shard's store, which may be all that fits, its share or the one that has this host."""
        from delaycast.config import load

        shard = Shard.parse(self.shard) if self.shard else None
        return load(self.config, shard=shard.owner(host) if shard and host else shard)

    def zone(self, notes: "Notes") -> tzinfo:
        """Where times are shown: the config's `timezone`, that of the store's daemon, or this machine's."""
        from delaycast.local_time import zone_named

        with suppress(DelaycastError):
            return zone_named(self._setting("timezone") or notes.timezone)
        return zone_named(notes.timezone)

    def __iter__(self) -> Iterator["Database"]:
        from delaycast.store.folder import has_store
        from delaycast.store.opening import open_store

        return (open_store(folder) for folder in self.folders if has_store(folder))

    def holding(self, target: str, metric: Metric | None) -> Iterator[tuple["Database", list[Series]]]:
        """Each store that has the target, with its series there."""
        from delaycast.store import catalog

        for db in self:
            if found := [series for series in catalog.find(db, target) if metric in (None, series.metric)]:
                names = sorted({series.target for series in found})
                if len(names) > 1 and names[0].lower() == target.lower():
                    raise UsageError(f"{target} could be {' or '.join(names)}; give the name in its own letter case")
                if len(names) > 1 and is_url(target):
                    raise UsageError(f"{target} could be {' or '.join(names)}; give one of those names")
                yield db, [series for series in found if series.target == found[0].target]

    def names(self, metric: Metric | None) -> list[str]:
        from delaycast.store import catalog

        return sorted({one.target for db in self for one in catalog.everything(db) if metric in (None, one.metric)})

    def hint(self, target: str, metric: Metric | None, others: tuple[str, ...] = ()) -> str:
        """What the user may have meant, to follow a sentence about a target that is not there."""
        for _, found in self.holding(target, None):
            if metric and (other := found[0].metric) is not metric:
                return f"; it is {other.subject}, so use `delaycast {other.command}`"
        close = get_close_matches(target, sorted({*self.names(metric), *others} - {target}), 3)
        return where_to_ask(self.shard, target) + f"; did you mean {' or '.join(close)}?" * bool(close)

    def missing(self, target: str | None, metric: Metric | None, others: tuple[str, ...] = ()) -> DelaycastError:
        if not (where := " or ".join(str(db.folder) for db in self)):
            hint = self.hint(target, metric, others) if target else ""
            return DelaycastError(f"there is no store in {self.folders[0]}{hint or '; `delaycast run` makes one'}")
        if target is None:
            return DelaycastError(f"there are no {metric.name if metric else 'stored'} series in {where}")
        what = f"{metric.name} of {target}" if metric and next(self.holding(target, None), None) else target
        return DelaycastError(f"there is no {what} in {where}{self.hint(target, metric, others)}")


def target_argument(help: str) -> Any:
    """A target or a pattern. A URL loses its login and its query before any command can repeat them."""

    def named(context: typer.Context, text: str | None) -> str | None:
        return text and target_of(text, context.params.get("config"))

    return typer.Argument(help=help, autocompletion=complete_target, callback=named)


def target_of(typed: str, config: Path | str | None) -> str:
    """Only the config can tell apart the URLs that differ in nothing but their secrets."""
    if (name := public(typed)) != typed:
        from delaycast.config import load

        with suppress(UsageError, ValueError):
            wanted, hosts = parse(typed), load(config_path(Path(config) if config else None)).services
            same = [host.target for host in hosts if host.service == wanted]
            return same[0] if len(same) == 1 else name
    return name


def complete_target(context: typer.Context, incomplete: str) -> list[str]:
    metrics = {metric.command: metric for metric in METRICS.values()}
    config, state_dir = (Path(given) if (given := context.params.get(key)) else None for key in ("config", "state_dir"))
    try:
        return [
            name
            for name in Stores(config, state_dir).names(metrics.get(context.info_name or ""))
            if name.startswith(incomplete)
        ]
    except DelaycastError:
        return []


def own_folder(state_dir: Path | None, config: "Config") -> Path:
    """Where a command that writes keeps the store."""
    return (state_dir or config.state_dir or default_places.user_state()).absolute()


def require_writable(folder: Path) -> None:
    from delaycast.store.folder import writable

    if not writable(folder):
        raise DelaycastError(f"this user may not change the store in {folder}; use sudo, with --state-dir {folder}")


def find_to_change(stores: Stores, target: str, kind: Kind | None) -> tuple["Database", list[Series]]:
    """The first store with a target or a device of this name, opened for writing; and those series."""
    from delaycast.store import catalog
    from delaycast.store.opening import open_store

    for db in stores:
        named = catalog.named(db, target) + catalog.of_device(db, target)
        if not named and is_url(target):
            named = next((own for other, own in stores.holding(target, None) if other.folder == db.folder), [])
        if found := [series for series in named if kind in (None, series.metric.name)]:
            require_writable(db.folder)
            return open_store(db.folder, write=True), found
    raise stores.missing(target, None)

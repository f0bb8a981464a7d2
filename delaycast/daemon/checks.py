"""Trying everything that the daemon will need, without probing any host or storing anything."""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from delaycast import sinks
from delaycast.config import Config, Http
from delaycast.daemon.stored_interfaces import recall
from delaycast.errors import DelaycastError
from delaycast.sinks.interface import Destination
from delaycast.sinks.notify import checks as notifications
from delaycast.sources import source_types
from delaycast.store import salvage
from delaycast.store.database import VERSION, Database
from delaycast.store.folder import daemon_running, has_store
from delaycast.units import format_size

_LEAST_FREE_BYTES = 50_000_000
_OLDEST_SQLITE = (3, 34)


class Result(NamedTuple):
    name: str
    passed: bool
    message: str


def run(config: Config, folder: Path, *, notify: bool = False) -> Iterator[Result]:
    """The checks run side by side, so dead devices cost one time-out between them. `notify` sends test messages."""
    stored = partial(recall, folder)
    checks = {name: check for source in source_types(config) for name, check in source.checks(config, stored).items()}
    checks["state folder"] = partial(_folder, folder)
    checks |= {destination.name: partial(_sink, destination) for destination in sinks.configured(config)}
    checks |= notifications.checks(config, send=notify)
    if config.http:
        checks["HTTP"] = partial(_http, config.http, folder)
    with ThreadPoolExecutor(32) as pool:
        yield from pool.map(_attempt, checks, checks.values())


def _attempt(name: str, check: Callable[[], str]) -> Result:
    try:
        return Result(name, True, check())
    except DelaycastError as error:
        return Result(name, False, str(error))


def _folder(folder: Path) -> str:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise DelaycastError(f"this Python has SQLite {sqlite3.sqlite_version}, and the store needs 3.34 or later")
    nearest = next(place for place in (folder, *folder.parents) if os.access(place, os.F_OK))
    notes = [", in use by a daemon"] * daemon_running(folder)
    if not nearest.is_dir() or not (notes or os.access(nearest, os.W_OK)):
        raise DelaycastError(f"{nearest} is not a folder that this user can write to; change that, or use --state-dir")
    if has_store(folder):
        with Database(folder, oldest=1) as db:
            salvage.verify(db, whole=True)
            notes += ["; its store will be migrated from an older format"] * (db.value("PRAGMA user_version") < VERSION)
    if (free := shutil.disk_usage(nearest).free) < _LEAST_FREE_BYTES:
        raise DelaycastError(f"{folder} has only {format_size(free)} free; make room, or use --state-dir")
    return f"{folder}, with {format_size(free)} free{''.join(notes)}"


def _sink(destination: Destination) -> str:
    with closing(destination.open()) as sink:
        return sink.check()


def _http(settings: Http, folder: Path) -> str:
    from delaycast.web.server import listen

    if daemon_running(folder):
        return f"not tried, since the running daemon may hold {settings.listen}"
    listen(settings).close()
    return f"{settings.listen} is free"

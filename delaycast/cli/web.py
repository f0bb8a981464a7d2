"""`delaycast web`: the web page of a store, with or without its daemon."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from delaycast.cli.stores import ConfigOption, StateDirOption, Stores

EXAMPLES = ["delaycast web", "delaycast web --state-dir /var/lib/delaycast --listen 127.0.0.1:8000"]
_TIDY_SECONDS = 60


def web(
    listen: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS:PORT", help="Where to listen (127.0.0.1:9437, or the next free port)."),
    ] = None,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
) -> None:
    """Serve the web page of a store, until stopped.

    It only reads, and needs no daemon: imported history will do. Off loopback it needs http.password in the config.
    """
    from delaycast.config import serving
    from delaycast.text import printable
    from delaycast.web import server

    stores = Stores(config, state_dir)
    settings = serving(stores.settings(), listen)
    assert settings.http
    folder = stores.running_first()[0].absolute()
    for stopping in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stopping) is not signal.SIG_IGN:
            signal.signal(stopping, signal.default_int_handler)
    with _readable(folder) as (served, where):
        serves = server.Server(server.listen(settings.http, "--listen"), settings, served, None)
        try:
            serves.site.wake()
            print(printable(f"{where}; {serves.greeting}"), flush=True)
            while True:
                time.sleep(_TIDY_SECONDS)
                serves.site.rest_if_idle()
        except KeyboardInterrupt:
            serves.close()


@contextmanager
def _readable(folder: Path) -> Iterator[tuple[Path, str]]:
    """The folder to serve, and what to say of it. An older store is copied, since a migration cannot be undone."""
    from delaycast.store.database import VERSION, Database
    from delaycast.store.folder import daemon_running, has_store
    from delaycast.store.opening import open_store, open_untouched

    if not has_store(folder):
        yield folder, f"There is no store in {folder} yet"
        return
    # Under an older daemon this is refused: a copy would show that daemon as stopped.
    with open_store(folder) if daemon_running(folder) else Database(folder, oldest=1) as db:
        current = db.value("PRAGMA user_version") == VERSION
    if current:
        yield folder, f"Reading the store in {folder}"
    else:
        with open_untouched(folder) as copy:
            yield copy.folder, f"Reading a temporary copy of the store in {folder}, which an older version wrote"

"""`delaycast web`: the web page of a store, with or without its daemon."""

import signal
import time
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
    from delaycast.store.folder import daemon_running, has_store
    from delaycast.store.opening import open_store
    from delaycast.text import printable
    from delaycast.web import server

    stores = Stores(config, state_dir)
    settings = serving(stores.settings(), listen)
    assert settings.http
    folder = max(stores.folders, key=lambda folder: (daemon_running(folder), has_store(folder))).absolute()
    if has_store(folder):
        open_store(folder).close()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    serves = server.Server(server.listen(settings.http, "--listen"), settings, folder, None)
    try:
        serves.site.wake()
        where = f"Reading the store in {folder}" if has_store(folder) else f"There is no store in {folder} yet"
        print(printable(f"{where}; {serves.greeting}"), flush=True)
        while True:
            time.sleep(_TIDY_SECONDS)
            serves.site.rest_if_idle()
    except KeyboardInterrupt:
        serves.close()

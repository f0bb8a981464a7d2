"""`delaycast traffic`: an interface's forecast, for the next samples or the next day."""

import socket
from typing import TYPE_CHECKING, Annotated

import typer

from delaycast.cli import outlook, terminal
from delaycast.cli.stores import ConfigOption, HorizonOption, JsonOption, StateDirOption, Stores, complete_target
from delaycast.errors import DelaycastError, UsageError
from delaycast.series import TRAFFIC
from delaycast.units import unix_microseconds

if TYPE_CHECKING:
    from delaycast.query.live import Live
    from delaycast.query.snapshot import Snapshot
    from delaycast.store.database import Database

EXAMPLES = ["delaycast traffic eth0", "delaycast traffic core/ge-0/0/1 --day-ahead"]


def traffic(
    interface: Annotated[str, typer.Argument(help="NAME, or DEVICE/NAME for SNMP.", autocompletion=complete_target)],
    day_ahead: Annotated[bool, typer.Option("--day-ahead", help="Forecast the next 24 hours.")] = False,
    horizon: HorizonOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
) -> None:
    """Forecast an interface's traffic, in and out.

    An interface of this machine that no daemon watches is measured for ten seconds first.
    """
    if day_ahead and horizon:
        raise UsageError("give --day-ahead or --horizon, not both")
    stores = Stores(config, state_dir)
    if day_ahead:
        from delaycast.cli.day_ahead import answer

        answer(stores, interface, as_json)
        return
    found, origin = _watched(stores, interface) or _measured(stores, interface, horizon)
    if as_json:
        documents = outlook.documents(found, origin, horizon)
        shared = {key: documents[0][key] for key in ("target", "source", "model", "unit")}
        terminal.print_json(shared | {"directions": {document["direction"]: document for document in documents}})
    else:
        outlook.show(found, origin, horizon)


def _watched(stores: Stores, interface: str) -> tuple["Snapshot", "Database"] | None:
    from delaycast.query import snapshot

    for db, found in stores.holding(interface, TRAFFIC):
        watched = snapshot.read(db, found)
        states = watched.states(unix_microseconds())
        if fresh := [place for place, state in enumerate(states) if state not in snapshot.UNMEASURED]:
            return watched.only(fresh), db
    return None


def _measured(stores: Stores, interface: str, horizon: str | None) -> "Live":
    local = tuple(name for _, name in socket.if_nameindex())
    if interface not in local:
        if any(stores.holding(interface, TRAFFIC)):
            raise DelaycastError(
                f"there are no recent samples of {interface}; `delaycast status` says why, and --day-ahead needs none"
            )
        raise stores.missing(interface, TRAFFIC, local)
    from delaycast.config import load
    from delaycast.query import live

    config, interval = load(stores.config), live.interval_for(horizon)
    with terminal.progress(f"Measuring {interface}", live.SECONDS) as advance:
        return live.poll(config, interface, interval, advance)

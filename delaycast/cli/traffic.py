"""`delaycast traffic`: an interface's forecast, for the next samples or the coming hours and days."""

import socket
from typing import TYPE_CHECKING, Annotated, Any

import typer

from delaycast.cli import outlook, terminal
from delaycast.cli.stores import ConfigOption, HorizonOption, JsonOption, StateDirOption, Stores, complete_target
from delaycast.errors import DelaycastError, UsageError
from delaycast.query.reach import horizon_seconds, needs_hours
from delaycast.series import LONGEST_DAYS, TRAFFIC
from delaycast.units import unix_microseconds

if TYPE_CHECKING:
    from delaycast.query.live import Live
    from delaycast.query.snapshot import Snapshot
    from delaycast.store.database import Database

EXAMPLES = ["delaycast traffic eth0", "delaycast traffic core/ge-0/0/1 --day-ahead", "delaycast traffic wan --days 7"]


def traffic(
    interface: Annotated[str, typer.Argument(help="NAME, or DEVICE/NAME for SNMP.", autocompletion=complete_target)],
    day_ahead: Annotated[bool, typer.Option("--day-ahead", help="Forecast the next 24 hours and their peak.")] = False,
    days: Annotated[int | None, typer.Option(metavar="N", help=f"Forecast so many days, up to {LONGEST_DAYS}.")] = None,
    horizon: HorizonOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
) -> None:
    """Forecast an interface's traffic, in and out.

    An interface of this machine that no daemon watches is measured for ten seconds first.
    """
    if day_ahead + (days is not None) + (horizon is not None) > 1:
        raise UsageError("give only one of --day-ahead, --days and --horizon")
    if days is not None and not 1 <= days <= LONGEST_DAYS:
        raise UsageError(f"--days must be from 1 to {LONGEST_DAYS}; `delaycast capacity` looks further ahead")
    stores = Stores(config, state_dir)
    watched = None if day_ahead or days else _watched(stores, interface)
    if day_ahead or days or needs_hours(horizon, watched[0].series[0].interval if watched else None):
        _answer_hours(stores, interface, days or 1, horizon, as_json)
        return
    found, origin = watched or _measured(stores, interface, horizon)
    if as_json:
        _print_directions(outlook.documents(found, origin, horizon))
    else:
        outlook.show(found, origin, horizon)


def _print_directions(documents: list[dict[str, Any]]) -> None:
    shared = {key: documents[0][key] for key in ("target", "source", "model", "unit")}
    terminal.print_json(shared | {"directions": {document["direction"]: document for document in documents}})


def _answer_hours(stores: Stores, interface: str, days: int, horizon: str | None, as_json: bool) -> None:
    from delaycast.cli import day_ahead, traffic_hours
    from delaycast.query.day_ahead import Question
    from delaycast.query.hour_documents import document

    found = day_ahead.find(stores, interface, TRAFFIC, Question(24 * days, horizon_seconds(horizon)))
    if as_json:
        _print_directions([document(one) for one in found])
        return
    for place, one in enumerate(found):
        print("\n" * bool(place), end="")
        traffic_hours.show(one)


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
    from delaycast.query import live

    config, interval = stores.settings(), live.interval_for(horizon)
    with terminal.progress(f"Measuring {interface}", live.SECONDS) as advance:
        return live.poll(config, interface, interval, advance)

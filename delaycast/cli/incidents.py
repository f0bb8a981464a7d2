"""`delaycast incidents`: what went wrong, and when."""

from datetime import tzinfo
from typing import TYPE_CHECKING, Annotated

import typer

from delaycast.cli import terminal
from delaycast.cli.stores import ConfigOption, JsonOption, StateDirOption, Stores, target_argument
from delaycast.errors import UsageError
from delaycast.moments import parse_moment, parse_range
from delaycast.records import DAY
from delaycast.series import Series
from delaycast.units import format_time, unix_microseconds

if TYPE_CHECKING:
    from delaycast.store.database import Database

EXAMPLES = [
    "delaycast incidents",
    "delaycast incidents upstream=east --since 7d",
    "delaycast incidents --since 22:00 --until 07:00",
    "delaycast incidents --open --json",
]


def incidents(
    pattern: Annotated[str | None, target_argument("Part of a name, a glob, or LABEL=VALUE.")] = None,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help="Like 7d, 22:00 or yesterday (24h).")] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="The end of the range (now).")] = None,
    only_open: Annotated[bool, typer.Option("--open", help="Only those that have not ended.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Show more than the newest 200 on a terminal.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
) -> None:
    """List outages, loss, slowness and faults, oldest first.

    It reads the store, so it needs no daemon, and covers imported history too.
    """
    from delaycast.cli.incident_lines import Log
    from delaycast.query import incidents as query
    from delaycast.query.measured import measured
    from delaycast.store import silences, status
    from delaycast.store.folder import daemon_running

    if only_open and until:
        raise UsageError("give --open or --until, not both")
    stores = Stores(config, state_dir)
    db, series = _choose_store(stores, pattern)
    current, running, quiet = status.current(db), daemon_running(db.folder), silences.active(db.folder)
    zone = stores.zone(current.notes)
    start, end = parse_range(since or _day_before(until, zone), until, zone)
    found = query.find(db, pattern, start, end, only_open=only_open)
    covered = None if only_open else measured(db, series, start, end)
    if as_json:
        about = {"since": format_time(start), "until": format_time(end)}
        ranged = {**about, "measured_seconds": round(covered.seconds, 3)} if covered else {}
        terminal.print_json({"incidents": query.documents(found, quiet), "running": running, **ranged})
        return
    log = Log(zone, quiet, pattern, last_seen=None if running else int(current.latest["time"].max(initial=0)))
    log.show(found, None if only_open else (start, end), everything=everything)
    if covered:
        log.say_what_was_measured(covered)
    if running and (fault := next((one for one in current.notes.faults if one.startswith("storing: ")), None)):
        terminal.say(f"The latest may be missing here, and only in the daemon's log. Its fault is {fault}.")
    if not running and (only_open or any(one.end is None for one in found)):
        log.say_stopped(found)
    if not (found or only_open or since or until):
        log.point_to(query.last_before(db, series if pattern else None, start))


def _day_before(until: str | None, zone: tzinfo) -> str:
    if until is None:
        return "24h"
    return format_time(max(min(parse_moment("--until", until, zone), unix_microseconds()) - DAY, 0))


def _choose_store(stores: Stores, pattern: str | None) -> tuple["Database", list[Series]]:
    """The first with series that match, and those. One with a daemon comes before one without."""
    from delaycast.query.snapshot import matches
    from delaycast.store import catalog

    stores.running_first()
    for db in stores:
        if series := [one for one in catalog.everything(db) if matches(one, pattern)]:
            return db, series
    # A daemon that could measure nothing still has its faults.
    if pattern is None and (empty := next(iter(stores), None)):
        return empty, []
    raise stores.missing(pattern, None)

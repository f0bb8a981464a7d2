"""`delaycast silence`: hold back notifications during maintenance."""

import glob
from contextlib import suppress
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from delaycast.cli import terminal
from delaycast.cli.stores import ConfigOption, JsonOption, StateDirOption, Stores, require_writable, target_argument
from delaycast.errors import DelaycastError, UsageError
from delaycast.local_time import format_length, format_moment, local, zone_named
from delaycast.records import SECOND
from delaycast.series import DELAY, Series
from delaycast.text import counted, first_few
from delaycast.units import parse_duration, unix_microseconds

if TYPE_CHECKING:
    from delaycast.store.silences import Silence

EXAMPLES = [
    "delaycast silence web --for 2h",
    "sudo delaycast silence site=east --for 30m",
    "delaycast silence",
    "delaycast silence web --end",
]
_LONGEST_DAYS = 365


def silence(
    pattern: Annotated[
        str | None,
        target_argument("A name, an address, a label's value, LABEL=VALUE or a glob."),
    ] = None,
    length: Annotated[str | None, typer.Option("--for", metavar="DURATION", help="How long, from now.")] = None,
    end: Annotated[bool, typer.Option("--end", help="End the pattern's silence or, with no pattern, all.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Accept a pattern that matches no target yet.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
) -> None:
    """Hold back some targets' notifications for a while.

    Their incidents are still recorded, and one that outlasts the silence is told then. With no pattern, it lists the
    silences in force.
    """
    from delaycast.store import silences
    from delaycast.store.folder import has_store, make_folder

    if (length is not None) != (pattern is not None and not end):
        raise UsageError("give a PATTERN and --for 2h to begin a silence, --end to end one, or nothing to list them")
    stores = Stores(config, state_dir)
    folder = stores.running_first()[0]
    known, zone = _known(stores, folder)
    now, ended = unix_microseconds(), []
    if pattern is not None and length is not None:
        new = _widened(silences.Silence(_pattern(pattern), now, now + _microseconds(length)), known)
        if not _covered(new, known):
            if has_store(folder) and known and not force:
                hint = stores.hint(pattern, None) or "; to silence it all the same, add --force"
                raise DelaycastError(f"{pattern} matches no target in {folder}{hint}")
            terminal.note(f"warning: {pattern} matches no target in {folder} yet")
        if not folder.exists():
            make_folder(folder)
        require_writable(folder)
        silences.change(folder, add=[new])
    elif end:
        ended = [one for one in silences.active(folder) if not pattern or _spelt_as(one, pattern)]
        if ended:
            require_writable(folder)
            silences.change(folder, end=ended)
        elif pattern:
            raise DelaycastError(f"there is no silence of {pattern} in {folder}; `delaycast silence` lists them")
    in_force = [(one, _covered(one, known)) for one in silences.active(folder)]
    if as_json:
        return terminal.print_json({"silences": [one.document() | {"targets": names} for one, names in in_force]})
    for one in ended:
        terminal.say(f"Ended the silence of {one.pattern}")
    for one, names in in_force:
        until = f"{format_moment(one.end, now, zone)} {local(one.end, zone):%Z}"
        covers = f"{counted(len(names), 'target')}{': ' * bool(names)}{first_few(names, 5)}"
        terminal.say(
            f"{one.pattern} is silenced until {until}, for {format_length((one.end - now) / SECOND)} ({covers})"
        )
    if not in_force:
        terminal.say(f"Nothing is silenced in {folder}")
    return None


def _pattern(text: str) -> str:
    if not 0 < len(text.strip()) <= 512 or not text.isprintable():
        raise UsageError("a pattern has 1 to 512 printable characters; '*' silences everything")
    return text.strip()


def _microseconds(length: str) -> int:
    try:
        seconds = parse_duration(length)
    except ValueError as error:
        raise UsageError(f"--for: {error}") from None
    if not 1 <= seconds <= _LONGEST_DAYS * 86400:
        raise UsageError(f"--for: use 1s to {_LONGEST_DAYS}d")
    return round(seconds * SECOND)


def _known(stores: Stores, folder: Path) -> tuple[list[Series], tzinfo]:
    """The series of the store and of the config, which may not have been loaded yet; and the zone to show."""
    from delaycast.store import catalog, status
    from delaycast.store.database import Database, StoreError

    known, zone = [], None
    # A silence needs neither, so a damaged store or a half-edited config does not stand in its way.
    with suppress(StoreError), Database(folder) as db:
        current = status.current(db)
        known, zone = [*catalog.everything(db), *current.unstored], current.notes.timezone
    with suppress(UsageError):
        if config := stores.config and stores.settings():
            known += [Series(DELAY, one.target, "", 0, one.labels, {"address": one.address}) for one in config.hosts]
            zone = config.timezone
    return known, zone_named(zone)


def _covered(silence: "Silence", known: list[Series]) -> list[str]:
    return sorted({series.target for series in known if silence.covers(series)})


def _widened(silence: "Silence", known: list[Series]) -> "Silence":
    """Part of a name will do, as in `status`, where it is no whole one. But 10.0.0.1 must never mean 10.0.0.12."""
    part = silence.pattern.lower()
    if _covered(silence, known) or part[-1].isdigit() or not any(part in one.target.lower() for one in known):
        return silence
    return silence._replace(pattern=f"*{glob.escape(silence.pattern)}*")


def _spelt_as(silence: "Silence", pattern: str) -> bool:
    pattern = pattern.strip().lower()
    return silence.pattern.lower() in (pattern, f"*{glob.escape(pattern)}*")

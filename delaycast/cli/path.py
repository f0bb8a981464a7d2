"""`delaycast path`: each hop's delay and loss on the way to a host, and where the trouble begins."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from typing import TYPE_CHECKING, Annotated, Any

import typer

from delaycast.addresses import public
from delaycast.cli import terminal
from delaycast.cli.stores import ConfigOption, JsonOption, StateDirOption, Stores, complete_target
from delaycast.errors import DelaycastError
from delaycast.series import DELAY

if TYPE_CHECKING:
    from delaycast.config import Host
    from delaycast.hops.path import Known, Path

EXAMPLES = ["delaycast path 127.0.0.1", "delaycast path web --json"]


def path(
    host: Annotated[str, typer.Argument(help="A watched host's name, or any address.", autocompletion=complete_target)],
    as_json: JsonOption = False,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
) -> None:
    """Show each hop's delay and loss, and say where trouble begins.

    It takes about 7 seconds, or 30 if there is loss to place, and needs no root.
    A watched host is traced as it is probed, and compared with its usual path.
    """
    from delaycast.config import lone_host
    from delaycast.hops.path import Known
    from delaycast.query.path import document

    stores = Stores(config, state_dir)
    settings, known = _stored(stores, public(host))
    try:
        name = settings.get("name", host)
        chosen = lone_host(stores.settings(public(name)), name, settings)
        with _interruption() as interrupted:
            traced = _trace(chosen, known, interrupted)
    except DelaycastError as error:
        error.args = (f"{error}{'' if settings else stores.hint(public(host), DELAY)}",)
        raise
    found = document(chosen.target, known._replace(latest=traced) if known else Known(traced, None))
    if as_json:
        terminal.print_json(found)
    else:
        _show(found)
    if interrupted.is_set():
        raise typer.Exit(128 + signal.SIGINT)


@contextmanager
def _interruption() -> Iterator[Event]:
    """The first Ctrl-C only sets the event."""

    def note(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, before)

    interrupted, before = Event(), signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, note)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, before)


def _stored(stores: Stores, name: str) -> tuple[dict[str, Any], "Known | None"]:
    from delaycast.store import traces

    for db, (series, *_) in stores.holding(name, DELAY):
        return series.details | {"name": series.target}, traces.read(db, [series.id]).get(series.id)
    return {}, None


def _trace(host: "Host", known: "Known | None", interrupted: Event) -> "Path":
    from delaycast.sources.icmp.hosts import socket_options
    from delaycast.sources.names import lookup
    from delaycast.sources.path.allowance import Allowance
    from delaycast.sources.path.flow import Flow
    from delaycast.sources.path.tracer import Plan, Tracer

    listed = lookup((host.machine, host.version))
    address = known.latest.address if known and known.latest.address in listed else listed[0]
    plan = Plan(rounds=10, lossy_rounds=30, ping_every=0.1, port=host.service.port if host.service else None)
    with Flow(address, socket_options(host, address)) as flow, terminal.progress(f"Tracing {address}", 1) as advance:
        shown = 0.0

        def go_on(done: float) -> bool:
            nonlocal shown
            advance(done - shown)
            shown = done
            return not interrupted.is_set()

        traced = Tracer(flow, plan, Allowance(burst=4), host.timeout).run(go_on)
    if interrupted.is_set():
        return traced._replace(
            note=f"{traced.note} The trace was interrupted, so it may have missed some loss.".lstrip()
        )
    return traced


def _show(found: dict[str, Any]) -> None:
    from delaycast.query.path import rows

    hops, target, address, table = found["hops"], found["target"], found["address"], rows(found)
    columns = {name.upper(): [row[name] for row in table] for name in table[0]}
    padded = []
    for name, cells in columns.items():
        pad, width = str.ljust if name == "ADDRESS" else str.rjust, max(map(len, [name, *cells]))
        padded.append([pad(cell, width) for cell in (name, *cells)])
    heading, *lines = map("  ".join, zip(*padded, strict=True))
    terminal.say(f"Path to {target}{f' ({address})' * (address != target)}, by {found['protocol'].upper()}")
    print(terminal.paint(heading, bold=True))
    for hop, row in zip(hops, lines, strict=True):
        print(terminal.paint(f"{row}  <- from here", "red") if hop["ttl"] == found["suspect"] else row)
    print()
    terminal.say(found["summary"], bold=True)
    if found["note"]:
        terminal.say(found["note"])

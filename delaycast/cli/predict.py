"""`delaycast predict`: a host's delay forecast, from a daemon if one watches it."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from delaycast.addresses import is_url, public
from delaycast.cli import outlook, terminal
from delaycast.cli.quantile import AboveOption, QuantileOption
from delaycast.cli.stores import (
    ConfigOption,
    HorizonOption,
    JsonOption,
    StateDirOption,
    Stores,
    complete_target,
    target_of,
)
from delaycast.errors import DelaycastError, UsageError
from delaycast.forecast.distribution import Tails
from delaycast.query.failures import failure
from delaycast.query.reach import horizon_seconds, needs_hours
from delaycast.query.tails import parse_tails
from delaycast.records import SECOND
from delaycast.series import DELAY
from delaycast.units import format_age, unix_microseconds

if TYPE_CHECKING:
    from delaycast.query.live import Live
    from delaycast.query.snapshot import Snapshot

EXAMPLES = [
    "delaycast predict 127.0.0.1",
    "delaycast predict https://example.net/health",
    "delaycast predict web --horizon 1m --json",
    "delaycast predict web --day-ahead",
    "delaycast predict web --quantile 0.99 --above 100ms",
]


def predict(
    host: Annotated[
        str, typer.Argument(help="A watched host's name, or any address or URL.", autocompletion=complete_target)
    ],
    horizon: HorizonOption = None,
    day_ahead: Annotated[
        bool, typer.Option("--day-ahead", help="Forecast each of the next 24 hours, and name the worst.")
    ] = False,
    quantile: QuantileOption = None,
    above: AboveOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
) -> None:
    """Forecast a host's round-trip time.

    A host that a daemon watches is answered at once. Any other is probed for ten seconds first.
    Hours and days are forecast from its stored history, with or without a daemon.
    """
    from delaycast.query import snapshot
    from delaycast.store.folder import daemon_running

    typed, host = host, target_of(host, config)
    tails = parse_tails(DELAY, quantile, above)
    stores, settings = Stores(config, state_dir), dict[str, Any]()
    if day_ahead and horizon is not None:
        raise UsageError("give --day-ahead or --horizon, not both")
    for db, found in () if day_ahead else stores.holding(host, DELAY):
        watched = snapshot.read(db, found)
        if watched.series:
            (state,) = watched.states(now := unix_microseconds())
            if needs_hours(horizon, None if state in snapshot.UNMEASURED else watched.series[0].interval):
                _answer_hours(stores, host, horizon, tails, as_json)
                return
            if state == "problem" and daemon_running(db.folder):
                raise DelaycastError(f"{found[0].target} cannot be probed: {watched.problems()[0].text}")
            if state not in snapshot.UNMEASURED:
                _answer(watched, db, horizon, tails, as_json)
                return
            if state == "stale":
                age = format_age(abs(now - int(watched.latest["time"][0])) / SECOND)
                terminal.note(f"The last sample of {found[0].target} in {db.folder} is {age} old, so probing it now.")
        # It is probed as the daemon did it, and so never through another uplink.
        settings = settings or found[0].details | {"name": found[0].target}
    if day_ahead or needs_hours(horizon, None):
        _answer_hours(stores, host, horizon, tails, as_json)
    else:
        _answer(*_probe(stores, typed, settings, horizon), horizon, tails, as_json)


def _answer_hours(stores: Stores, host: str, horizon: str | None, tails: Tails, as_json: bool) -> None:
    from delaycast.cli import day_ahead, delay_hours
    from delaycast.query.day_ahead import Question
    from delaycast.query.hour_documents import document

    (found,) = day_ahead.find(stores, host, DELAY, Question(horizon=horizon_seconds(horizon), tails=tails))
    if as_json:
        terminal.print_json(document(found))
    else:
        delay_hours.show(found)


def _probe(stores: Stores, name: str, settings: dict[str, Any], horizon: str | None) -> "Live":
    from delaycast.config import lone_host
    from delaycast.query import live

    config = stores.settings(public(name))
    if str(config.shard or "") != stores.shard and public(name) in {one.target for one in config.hosts}:
        terminal.note(f"This is shard {stores.shard}, and shard {config.shard} watches {public(name)}.")
    try:
        host = lone_host(config, name, settings)
        interval = live.interval_for(horizon, gentle=bool(host.service))
        with terminal.progress(f"{'Probing' if host.service else 'Pinging'} {host.target}", live.SECONDS) as advance:
            return live.probe(config, host, interval, advance)
    except DelaycastError as error:
        error.args = (f"{error}{'' if settings else stores.hint(public(name), DELAY)}",)
        raise


def _answer(found: "Snapshot", origin: outlook.Origin, horizon: str | None, tails: Tails, as_json: bool) -> None:
    if found.silent().all():
        service = is_url(found.series[0].details.get("address", ""))
        silence = found.loss_reasons()[0] or "it is not answering" if service else "it is not answering pings"
        why = found.problems()[0].text or silence
        told = "".join(f"\nAn incident is {outlook.open_incident(*one)}" for one in found.incidents_of(found.series[0]))
        raise DelaycastError(failure(found.series[0].target, why) + told)
    if as_json:
        terminal.print_json(*outlook.documents(found, origin, horizon, tails))
    else:
        outlook.show(found, origin, horizon, tails)

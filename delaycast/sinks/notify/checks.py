"""What `delaycast check` tries of the destinations."""

from collections.abc import Callable
from functools import partial

from delaycast.config import Config
from delaycast.errors import DelaycastError
from delaycast.local_time import zone_named
from delaycast.sinks.notify.destination import Destination, configured
from delaycast.sinks.notify.message import Message, trial
from delaycast.units import unix_microseconds


def checks(config: Config, *, send: bool) -> dict[str, Callable[[], str]]:
    if send and not config.notify:
        return {"notifications": _none}
    message = trial(config.probe, zone_named(config.timezone), unix_microseconds()) if send else None
    return {one.part: partial(_check, one, message, config) for one in configured(config.notify)}


def _none() -> str:
    raise DelaycastError("there is nowhere to send a test; add a [[notify]] table with a url to the config")


def _check(destination: Destination, message: Message | None, config: Config) -> str:
    destination.send(message)
    given = {pair for one in (*config.hosts, config.traffic, *config.snmp) for pair in one.labels.items()}
    chosen = [(key, value) for table in destination.tables for key, values in table.labels.items() for value in values]
    said = "it accepted a test message" if message else "its URL is valid; --notify sends it a test"
    whose = " of this shard" * bool(config.shard)
    return said + "".join(
        f"\nnote: no target{whose} has the label {key}={value}" for key, value in chosen if (key, value) not in given
    )

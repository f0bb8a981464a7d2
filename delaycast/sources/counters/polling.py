"""What this machine and an SNMP device have in common: their counters, their series and their names in the store."""

import math
from collections.abc import Mapping
from typing import Any, Protocol

from delaycast.config import Snmp, Traffic
from delaycast.series import TRAFFIC, Series, Watch
from delaycast.sources.counters.local import LocalCounters
from delaycast.sources.counters.naming import Names
from delaycast.sources.counters.patterns import setting_for
from delaycast.sources.counters.rates import Rate
from delaycast.sources.interface import Recall, Stored
from delaycast.text import first_few
from delaycast.units import FASTEST_BPS

_CONFIGURED = "configured_speed_bps"


class Poller(Protocol):
    settings: Any
    quirks: dict[str, str]
    trouble: str

    @property
    def unmoved_for(self) -> float: ...

    def poll(self) -> list[Rate]: ...


def poller(settings: Traffic, names: Names, watch_seconds: float | None = None) -> Poller:
    if isinstance(settings, Snmp):
        from delaycast.sources.counters.snmp import SnmpCounters

        return SnmpCounters(settings, names, watch_seconds)
    return LocalCounters(settings, names)


def _prefix(settings: Traffic) -> str:
    return f"{settings.name}/" if isinstance(settings, Snmp) else ""


def stored_series(settings: Traffic, recall: Recall) -> dict[tuple[str, str], Stored] | None:
    """By interface and direction. None while the store cannot be read."""
    prefix = _prefix(settings)
    if (found := recall(prefix.removesuffix("/"))) is None:
        return None
    return {(one.series.target.removeprefix(prefix), one.series.direction): one for one in found}


def inform(names: Names, stored: Mapping[tuple[str, str], Stored] | None) -> None:
    if stored is not None:
        names.inform({name: one for (name, _), one in stored.items()})


def known_as(rate: Rate) -> list[str]:
    """The names that the config may give it by."""
    return [rate.interface, rate.port["plain_name"]] if rate.port else [rate.interface]


def watch_for(settings: Traffic, rate: Rate, direction: str, stored: Stored | None) -> Watch:
    """Its speed is the config's, or else the interface's own, or else the one that it was stored with."""
    details: dict[str, Any] = {"port": rate.port} if rate.port else {}
    if configured := setting_for(settings.speed, known_as(rate), direction):
        details |= {"speed_bps": configured, _CONFIGURED: configured}
    elif rate.speed_bps > 0:
        details["speed_bps"] = rate.speed_bps
    elif stored and stored.series.details.get(_CONFIGURED) != stored.series.speed < FASTEST_BPS:
        details["speed_bps"] = stored.series.speed
    threshold = setting_for(settings.threshold, known_as(rate), direction)
    if (threshold_bps := threshold.on(details.get("speed_bps", math.nan)) if threshold else math.nan) > 0:
        details["threshold_bps"] = threshold_bps
    series = Series(TRAFFIC, _prefix(settings) + rate.interface, direction, settings.interval, settings.labels, details)
    return Watch(series, settings.horizon_steps, threshold_bps)


def quirks(counters: Poller, names: Names) -> dict[str, str]:
    """What is being worked round, by its kind."""
    found = dict(counters.quirks)
    if shared := [f"{plain} and {first_few(others, 3)}" for plain, *others in names.shared()]:
        found["shared"] = f"ports that share a name are kept apart, as {'; '.join(shared[:3])}" + (
            f"; and {len(shared) - 3:,} more such" * (len(shared) > 3)
        )
    if layers := names.layers_in_front():
        found["layer"] = (
            f"{layers[0]} is a layer on its port, and keeps the name because the history is the layer's; to give it to "
            f"the port, `delaycast rename` the layer to '{layers[0]} (layer)' and the port to '{layers[0]}', and reload"
        ) + f"; likewise {first_few(layers[1:], 3)}" * (len(layers) > 1)
    return found

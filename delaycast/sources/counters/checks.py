"""For `delaycast check`: polling once, and telling of whatever will not be read as the config or the MIB has it."""

import math
import socket
import time
from collections.abc import Iterator, Mapping

from delaycast.config import Snmp, Traffic
from delaycast.errors import DelaycastError
from delaycast.series import TRAFFIC
from delaycast.sources.counters import polling
from delaycast.sources.counters.naming import Names
from delaycast.sources.counters.patterns import matches, setting_for
from delaycast.sources.counters.ports import is_utf8
from delaycast.sources.counters.rates import Rate
from delaycast.sources.interface import Recall, Stored
from delaycast.text import first_few

_WATCH_SECONDS = 3.0
_PAUSE_SECONDS = 0.5


def check(settings: Traffic, recall: Recall) -> str:
    if settings.interfaces == ():
        return "none are configured"
    names, stored = Names(), polling.stored_series(settings, recall) or {}
    polling.inform(names, stored)
    counters = polling.poller(settings, names, _WATCH_SECONDS)
    first = rates = counters.poll()
    if isinstance(settings, Snmp):
        # Stuck and stale counters show only in a second reading.
        time.sleep(_PAUSE_SECONDS)
        rates = counters.poll()
    if counters.trouble:
        raise DelaycastError(counters.trouble)
    if not rates and settings.interfaces:
        present = ", ".join(name for _, name in socket.if_nameindex())
        raise DelaycastError(f"none matches traffic.interfaces; this machine has {present}")
    lines = [first_few([rate.interface for rate in rates]) or "no physical interface is up"]
    lines += polling.quirks(counters, names).values()
    if still := list({rate.interface: None for rate in (*first, *rates) if rate.held}):
        lines.append(
            f"the counters of {first_few(still, 5)} stood still for {_WATCH_SECONDS:.0f} s or more: they are idle, "
            "or refresh slowly, and then polls wait for each refresh"
        )
    return "\n".join([*lines, *_odd_names(rates), *_unused_settings(settings, rates, stored)])


def _odd_names(rates: list[Rate]) -> Iterator[str]:
    stated = {rate.interface: rate.port["name"].encode("latin-1") for rate in rates if rate.port}
    if foreign := [name for name, text in stated.items() if not is_utf8(text)]:
        yield f"some names are not UTF-8, and are read as {first_few(foreign, 5)}"
    if nameless := [name for name, text in stated.items() if not text.strip(b"\0 ")]:
        yield f"some ports have no name, and are called {first_few(nameless, 5)}"


def _unused_settings(settings: Traffic, rates: list[Rate], stored: Mapping[tuple[str, str], Stored]) -> Iterator[str]:
    names = [name for rate in rates for name in polling.known_as(rate)]
    for key, rules in (("speed", settings.speed), ("threshold", settings.threshold)):
        patterns = dict.fromkeys(rule.pattern for rule in rules if rule.pattern != "*")
        if unused := [pattern for pattern in patterns if not any(matches(name, [pattern]) for name in names)]:
            yield f"{key} is given for {first_few(unused, 5)}, and no watched interface has that name"
    unknown = {
        rate.interface: None
        for rate in rates
        for way in TRAFFIC.directions
        if setting_for(settings.threshold, polling.known_as(rate), way)
        and math.isnan(polling.watch_for(settings, rate, way, stored.get((rate.interface, way))).threshold)
    }
    if unknown:
        yield f"a threshold cannot be a share of an unknown speed; give speed for {first_few(list(unknown), 5)}"

"""From the config file, the hosts file and the command line to one validated Config."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from delaycast import addresses
from delaycast.config.limits import (
    MAX_DEVICES,
    MAX_HOSTS,
    MAX_PROBES_PER_SECOND,
    MAX_SERVICE_PROBES_PER_SECOND,
    MAX_SERVICE_SOCKETS,
    MAX_SERVICES,
    MAX_SETTINGS,
    MAX_SHARDED_HOSTS,
)
from delaycast.config.outputs import Http, HttpOnAnyPort
from delaycast.config.schema import Config
from delaycast.config.section import Section
from delaycast.config.targets import Host, Ping, Probing
from delaycast.errors import UsageError
from delaycast.files import key_name, read_text, read_toml
from delaycast.remote import tls_context
from delaycast.shards import Shard

_COMMAND_LINE = "the command line"
_SPLIT = "split them between more daemons with --shard"
_SHARDS_PROBE = "site"
_HEADERS = {"host", "hosts", "hostname", "address", "ip", "url"}
_SERVICE_INTERVAL, _HTTP_TIMEOUT = 10.0, 5.0
# In a URL's login and query, a comma, a semicolon or a # ends nothing.
_CELL = re.compile(r"""#.*|["']?\w+://(?:[^\s/]*@)?[^\s,;?#]*(?:[?#]\S*[^\s,;])?\??|[^\s,;#]+""")
_HINTS = {
    "missing": "this key is required",
    "model_type": "it must be a table of keys",
    "dict_type": 'it must be a table, like { site = "lab" }',
    "string_type": "it must be text in quotes",
    "tuple_type": "it must be a list in square brackets",
}
S = TypeVar("S", bound=Section)


def load(
    path: Path | None,
    hosts: Sequence[str] = (),
    interval: str | None = None,
    shard: Shard | None = None,
    probe: str | None = None,
) -> Config:
    """The config at `path`, or the defaults, with only the share of `shard`.

    `hosts` join the file's, and `interval` and `probe` replace its own.
    """
    source = str(path or "the defaults")
    folder = path.absolute().parent if path else Path()
    config = _validate(Config, read_toml(path) if path else {}, source, folder=folder)
    if probe is not None:
        config = config.model_copy(update={"probe": _validate(Config, {"probe": probe}, _COMMAND_LINE).probe})
    if shard:
        config = _as_shard(config, shard)
    if len(config.snmp) > MAX_DEVICES:
        raise UsageError(f"{source}: snmp: one daemon polls at most {MAX_DEVICES:,} devices; {_SPLIT}")
    defaults = _defaults(config.ping)
    if interval is not None:
        defaults["interval"] = _validate(Probing, defaults | {"interval": interval}, _COMMAND_LINE).interval

    listed = read_text(config.ping.hosts_file) if config.ping.hosts_file else ""
    entries = partial(_entries, config.ping, source, listed, hosts)
    pinging = not all(addresses.is_url(_address_in(entry)) for entry, *_ in entries())
    for_services = defaults if interval else defaults | {"interval": _service_interval(config.ping, pinging)}

    named: dict[str, Host] = {}
    others: set[str] = set()
    for entry, origin, key in entries():
        if origin == _COMMAND_LINE and (entry in named or entry in others):
            continue
        host = _host(entry, for_services if addresses.is_url(_address_in(entry)) else defaults, origin, key, folder)
        if shard and not shard.has(host.target):
            others.add(host.target)
        elif (first := named.setdefault(host.target, host)) != host:
            hidden = first.address == host.address and first.service != host.service
            what = "logins or queries, which are no part of a name" if hidden else "settings"
            raise UsageError(f"{origin}: {host.target} is listed twice with different {what}; give one a name")
        if len(named) > MAX_HOSTS:
            raise UsageError(f"{origin}: one daemon watches at most {MAX_HOSTS:,} hosts; {_SPLIT}")
        if len(named) + len(others) > MAX_SHARDED_HOSTS:
            raise UsageError(
                f"{origin}: all shards together watch at most {MAX_SHARDED_HOSTS:,} hosts; split the config"
            )
    resolved = tuple(named.values())
    if not (named or others or (shard and shard.number)):
        resolved = (_host("::1" if defaults.get("family") == "ipv6" else "127.0.0.1", defaults),)
    if (rate := sum(1 / host.interval for host in resolved)) > MAX_PROBES_PER_SECOND:
        raise UsageError(
            f"{source}: that is {rate:,.0f} probes a second, and the limit is {MAX_PROBES_PER_SECOND:,}; "
            "lengthen ping.interval"
        )
    if len({(host.interval, host.size, host.source, host.interface, host.dscp) for host in resolved}) > MAX_SETTINGS:
        what = "interval, size, source, interface and dscp"
        raise UsageError(f"{source}: hosts may have at most {MAX_SETTINGS} different combinations of {what}")
    _check_services([host for host in resolved if host.service], source)
    ping = config.ping.model_copy(update={"hosts": resolved})
    return config.model_copy(update={"ping": ping, "other_hosts": frozenset(others)})


def _as_shard(config: Config, shard: Shard) -> Config:
    """All but its hosts. Shards are one vantage point, so they have one name and one set of local interfaces."""
    others = frozenset(device.name for device in config.snmp if not shard.has(device.name))
    return config.model_copy(
        update={
            "shard": shard,
            "probe": config.probe if "probe" in config.model_fields_set else _SHARDS_PROBE,
            "traffic": config.traffic.model_copy(update={"interfaces": ()}) if shard.number else config.traffic,
            "snmp": tuple(device for device in config.snmp if device.name not in others),
            "other_devices": others,
        }
    )


def _service_interval(ping: Ping, pinging: bool) -> float:
    """A service costs the other side more than a ping, so a short interval that is there for pings is not for it."""
    if ping.service_interval:
        return ping.service_interval
    if pinging or "interval" not in ping.model_fields_set:
        return max(ping.interval, _SERVICE_INTERVAL)
    return ping.interval


def sockets_needed(services: Sequence[Host]) -> int:
    """If every one of them hangs."""
    return math.ceil(sum(host.timeout / host.interval for host in services))


def _check_services(services: Sequence[Host], source: str) -> None:
    rate = round(sum(1 / host.interval for host in services))
    for count, most, what, fix in (
        (len(services), MAX_SERVICES, "services", _SPLIT),
        (rate, MAX_SERVICE_PROBES_PER_SECOND, "probes of services a second", "lengthen ping.service_interval"),
        (sockets_needed(services), MAX_SERVICE_SOCKETS, "open sockets if all services hang", "shorten their timeout"),
    ):
        if count > most:
            raise UsageError(f"{source}: that is {count:,} {what}, and the limit is {most:,}; {fix}")
    for ca_file in {host.ca_file for host in services if host.ca_file}:
        tls_context(ca_file, f"{source}: ca_file")


def serving(config: Config, listen: str | None) -> Config:
    """The config with its password, if it has one, but this address or else any free port of loopback."""
    table: dict[str, Any] = {"password": config.http and config.http.password}
    http = HttpOnAnyPort(**table) if listen is None else _validate(Http, table | {"listen": listen}, _COMMAND_LINE)
    return config.model_copy(update={"http": http})


def lone_host(config: Config, name: str, settings: dict[str, Any]) -> Host:
    """The configured host of that name or, failing that, one with these settings over those of `[ping]`."""
    target = addresses.public(name)
    configured = [host for host in config.hosts if host.target == target]
    configured += [host for host in config.services if host.address in addresses.spellings(target)]
    if name == target:
        return configured[0] if configured else _host({"address": name} | settings, _defaults(config.ping))
    # A login or a query that was typed is the one to send.
    typed = _host(settings | {"address": name}, _defaults(config.ping))
    configured.sort(key=lambda host: host.service != typed.service)
    return configured[0].model_copy(update={"service": typed.service}) if configured else typed


def _defaults(ping: Ping) -> dict[str, Any]:
    return ping.model_dump(include=set(Probing.model_fields), exclude_unset=True)


def _entries(ping: Ping, source: str, listed: str, extra: Sequence[str]) -> Iterator[tuple[Any, str, str]]:
    """Each host as it was written, with its file and key. `listed` is the text of the hosts file."""
    for index, entry in enumerate(ping.hosts, start=1):
        yield entry, source, f"ping.hosts[{index}]"
    for number, line in enumerate(listed.split("\n"), start=1):
        cells = [cell.strip("\"'") for cell in _CELL.findall(line) if cell[0] != "#" and cell.strip("\"'")]
        if len(cells) > 1:
            raise UsageError(f"{ping.hosts_file}, line {number}: put one host on a line, and # before a comment")
        if cells and not (number == 1 and cells[0].lower() in _HEADERS):
            yield cells[0], f"{ping.hosts_file}, line {number}", ""
    for entry in extra:
        yield entry, _COMMAND_LINE, ""


def _table(entry: Any) -> dict[str, Any]:
    return {key_name(name): value for name, value in entry.items()} if isinstance(entry, dict) else {"address": entry}


def _address_in(entry: Any) -> str:
    return str(_table(entry).get("address"))


def _host(
    entry: Any, defaults: dict[str, Any], source: str = _COMMAND_LINE, key: str = "", folder: Path = Path()
) -> Host:
    own = _table(entry)
    if isinstance(own.get("labels"), dict):
        own["labels"] = defaults.get("labels", {}) | own["labels"]
    host = _validate(Host, defaults | own, source, key, folder)
    if not addresses.is_url(host.address):
        return host
    service = addresses.parse(own["address"])
    patient = service.scheme.startswith("http") and "timeout" not in host.model_fields_set
    return host.model_copy(update={"service": service, "timeout": _HTTP_TIMEOUT if patient else host.timeout})


def _validate(section: type[S], table: dict[str, Any], source: str, key: str = "", folder: Path = Path()) -> S:
    try:
        return section.model_validate(table, context={"folder": folder})
    except ValidationError as failure:
        lines = []
        # Values are never echoed from here: one of them may be a secret.
        for error in failure.errors(include_input=False)[:10]:
            steps = (f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in error["loc"])
            where = (key + "".join(steps)).replace(".[key]", "").lstrip(".")
            why = _HINTS.get(error["type"], error["msg"].removeprefix("Value error, ").replace("Input", "it"))
            lines.append(": ".join(filter(None, (source, where, why))))
        raise UsageError("\n".join(lines)) from None

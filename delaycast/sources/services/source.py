"""The hosts that are given by URL."""

import resource
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from delaycast.config import Config, Host, sockets_needed
from delaycast.errors import DelaycastError
from delaycast.remote import tls_context
from delaycast.runtime.log import log
from delaycast.sources.hosts import HostSource
from delaycast.sources.icmp.hosts import socket_options
from delaycast.sources.icmp.sockets import UplinkError
from delaycast.sources.interface import Context, Recall, Report
from delaycast.sources.services.prober import Prober
from delaycast.text import counted, first_few
from delaycast.units import format_duration

_SPARE_DESCRIPTORS = 500
"""For the store, the page's viewers, pings and sinks."""
_MOST_DESCRIPTORS = 65_536


def _room(config: Config) -> int:
    """How many sockets probes may have open, once the limit on open files is as high as this process may set it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MOST_DESCRIPTORS)), hard))
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return limit - min(_SPARE_DESCRIPTORS, limit // 2) - len(config.snmp)


def require_descriptors(config: Config) -> None:
    if (needed := sockets_needed(config.services)) > _room(config):
        raise DelaycastError(
            f"if all services hang they take {needed:,} sockets, and the limit on open files is too low for that; run\n"
            f"  ulimit -n {2 * (needed + _SPARE_DESCRIPTORS + len(config.snmp))}    (LimitNOFILE under systemd)"
        )


def _pace(services: Sequence[Host]) -> str:
    counts = sorted(Counter(host.interval for host in services).items())
    return first_few([f"{counted(count, 'service')} every {format_duration(every)}" for every, count in counts], 3)


def _check(config: Config) -> str:
    require_descriptors(config)
    for options in {socket_options(host, host.machine) for host in config.services}:
        try:
            options.uplink()
        except UplinkError as error:
            raise DelaycastError(f"{error}; bring it up, or change the hosts' source or interface") from None
    return f"{_pace(config.services)}, within the limit on open files"


class ServiceSource(HostSource[Prober]):
    def __init__(self, context: Context) -> None:
        prober = Prober(context.clock, self._put, lambda: context.outlet.congested, self._tend_soon)
        super().__init__(context, prober, "service ")

    def _own(self, config: Config) -> Sequence[Host]:
        return config.services

    def apply(self, config: Config) -> None:
        self._prober.most_sockets = _room(config)
        for ca_file in {host.ca_file for host in config.services if host.address.startswith("https:")}:
            self._prober.authorities[ca_file] = tls_context(ca_file)
        super().apply(config)
        if config.services:
            log.info("probing %s", _pace(config.services))

    def report(self) -> Report:
        phases = [one for key, one in self._prober.phases.copy().items() if key in self._hosts]
        return super().report()._replace(phases=phases)

    @staticmethod
    def checks(config: Config, recall: Recall) -> Mapping[str, Callable[[], str]]:
        return {"services": partial(_check, config)}

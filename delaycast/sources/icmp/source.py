"""The hosts that are pinged."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from delaycast.config import Config, Host
from delaycast.sources.hosts import HostSource
from delaycast.sources.icmp.prober import Prober
from delaycast.sources.interface import Context, Recall


class IcmpSource(HostSource[Prober]):
    def __init__(self, context: Context) -> None:
        super().__init__(context, Prober(context.clock, self._put, lambda: context.outlet.congested))

    def _own(self, config: Config) -> Sequence[Host]:
        return config.pinged

    @staticmethod
    def checks(config: Config, recall: Recall) -> Mapping[str, Callable[[], str]]:
        from delaycast.sources.icmp import checks

        pinging = {"ICMP": checks.sockets, "kernel limits": checks.kernel_limits} if config.pinged else {}
        return {name: partial(check, config) for name, check in (pinging | {"names": checks.names}).items()}

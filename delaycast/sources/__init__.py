"""What measures. A new kind of probe is a `Source`, listed here, and its part of the config."""

from delaycast.config import Config
from delaycast.sources.interface import Source


def source_types(config: Config) -> list[type[Source]]:
    """That of services is loaded only for a config that has any."""
    from delaycast.sources.counters.source import CounterSource
    from delaycast.sources.icmp.source import IcmpSource

    types: list[type[Source]] = [IcmpSource, CounterSource]
    if config.services:
        from delaycast.sources.services.source import ServiceSource

        types.append(ServiceSource)
    return types


def require_means(config: Config) -> None:
    """Raises, with the fix, if this process may not probe these hosts at all."""
    if config.pinged:
        from delaycast.sources.icmp.sockets import require_permission

        require_permission()
    if config.services:
        from delaycast.sources.services.source import require_descriptors

        require_descriptors(config)

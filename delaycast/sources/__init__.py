"""What measures. A new kind of probe is a `Source`, listed here, and its part of the config."""

from delaycast.sources.interface import Source


def source_types() -> list[type[Source]]:
    from delaycast.sources.counters.source import CounterSource
    from delaycast.sources.icmp.source import IcmpSource

    return [IcmpSource, CounterSource]

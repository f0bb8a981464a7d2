"""Where the journal is delivered. A new sink is a `Sink`, listed in `configured`, and its part of the config."""

from delaycast.config import Config
from delaycast.sinks.interface import Destination, Sink


def configured(config: Config) -> list[Destination]:
    def influxdb() -> Sink:
        # Not at the top: the client takes long to import, and 20 MB.
        from delaycast.sinks.influx.sink import InfluxSink

        assert config.influxdb
        return InfluxSink(config.influxdb, config.probe, config.shard)

    destinations = []
    if settings := config.influxdb:
        cursor = " ".join(filter(None, (settings.url, settings.org, settings.database, settings.retention_policy)))
        destinations.append(Destination("InfluxDB", cursor, (settings, config.probe), influxdb))
    return destinations

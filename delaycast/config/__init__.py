"""The TOML config: its schema, and reading it."""

from delaycast.config.loading import load
from delaycast.config.schema import Config, Host, Http, Influx, Snmp, Traffic

__all__ = ["Config", "Host", "Http", "Influx", "Snmp", "Traffic", "load"]

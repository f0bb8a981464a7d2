"""The TOML config: its schema, and reading it."""

from delaycast.config.loading import load, lone_host, serving, sockets_needed
from delaycast.config.outputs import Http, Influx, Notify
from delaycast.config.schema import Config
from delaycast.config.targets import Host, Snmp, Traffic

__all__ = [
    "Config",
    "Host",
    "Http",
    "Influx",
    "Notify",
    "Snmp",
    "Traffic",
    "load",
    "lone_host",
    "serving",
    "sockets_needed",
]

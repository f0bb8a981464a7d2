"""Where the config and the store are when no flag says."""

import os
from pathlib import Path

SERVICE_STATE = Path("/var/lib/delaycast")


def _xdg(variable: str, fallback: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / fallback) / "delaycast"


def user_state() -> Path:
    return _xdg("XDG_STATE_HOME", ".local/state")


def user_config() -> Path:
    return _xdg("XDG_CONFIG_HOME", ".config") / "config.toml"

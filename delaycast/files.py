"""Reading the config file and the hosts file. This is apart from the schema, which is slow to import."""

import tomllib
from pathlib import Path
from typing import Any

from delaycast.errors import UsageError
from delaycast.text import decode

MAX_BYTES = 20_000_000


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB")
    # Text pasted from a web page brings no-break spaces, which nobody can see and TOML refuses.
    return "\n".join(decode(data, str(path)).splitlines()).replace("\xa0", " ")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = 'Settings look like interval = "1s", with text in straight quotes.'
        raise UsageError(f"{path} is not valid TOML: {error}. {hint}") from None


def key_name(key: str) -> str:
    """A config key as the schema spells it."""
    return key.strip().lower().replace("-", "_")

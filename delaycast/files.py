"""Reading the config, the hosts file and secrets. This is apart from the schema, which is slow to import."""

import json
import tomllib
from pathlib import Path
from typing import Any

from delaycast.errors import UsageError

MAX_BYTES = 20_000_000


def read_utf8(path: Path) -> str:
    """The encoding is never guessed, since that would change a password. A byte-order mark is obeyed."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: this is not UTF-8; save the file as UTF-8") from None


def read_text(path: Path) -> str:
    # Text pasted from a web page brings no-break spaces, which nobody can see and TOML refuses.
    return "\n".join(read_utf8(path).splitlines()).replace("\xa0", " ")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = 'Settings look like interval = "1s", with text in straight quotes.'
        raise UsageError(f"{path} is not valid TOML: {error}. {hint}") from None


def key_name(key: str) -> str:
    """A config key as the schema spells it."""
    return key.strip().lower().replace("-", "_")

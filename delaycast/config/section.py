"""What every table of the config shares: lenient keys, advice on unknown ones, and secrets from files."""

import os
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationInfo,
    model_validator,
)

from delaycast.errors import UsageError
from delaycast.files import key_name, read_utf8

_HOMES: dict[str, type["Section"]] = {}


class Section(BaseModel):
    """A TOML table. Keys match in any letter case, and each secret `x` may come from a file named by `x_file`."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True, defer_build=True)
    secrets: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, home: str = "") -> None:
        """`home` is where its keys belong, for the error about one that has strayed into another table."""
        if home:
            _HOMES[home] = cls

    @classmethod
    def known_keys(cls) -> list[str]:
        keys = (key for key, field in cls.model_fields.items() if not field.exclude)
        return [*keys, *(f"{name}_file" for name in cls.secrets)]

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, table: Any, info: ValidationInfo) -> Any:
        if not isinstance(table, dict):
            return table
        tidy = {key_name(key): value for key, value in table.items()}
        if len(tidy) < len(table):
            raise ValueError("a key is given twice, in different spellings")
        known = cls.known_keys()
        for key in tidy:
            if key not in known:
                raise ValueError(f"unknown key {key!r}; {_suggest(key, known)}")
        for name in cls.secrets:
            if f"{name}_file" in tidy:
                if name in tidy:
                    raise ValueError(f"give {name} or {name}_file, not both")
                tidy[name] = _read_secret(f"{name}_file", tidy, (info.context or {}).get("folder", Path()))
        return tidy


def _suggest(key: str, known: list[str]) -> str:
    if close := get_close_matches(key, known, 1):
        return f"did you mean {close[0]!r}?"
    if places := sorted(place for place, section in _HOMES.items() if key in section.known_keys()):
        return f"it belongs {' or '.join(places)}"
    return f"the keys here are {', '.join(known)}"


def _read_secret(key: str, table: dict[str, Any], folder: Path) -> str:
    if "://" in str(table[key]):
        raise ValueError(f"{key} takes a file's name; give a URL as {key.removesuffix('_file')}, or put it in a file")
    name = Path(str(table.pop(key))).expanduser()
    path = folder / name
    if credentials := os.environ.get("CREDENTIALS_DIRECTORY"):
        # systemd flattens a folder of credentials, so that secrets/token arrives as secrets_token.
        flattened = Path(credentials, str(name).replace("/", "_"))
        path = flattened if os.access(flattened, os.F_OK) else path
    try:
        return read_utf8(path).strip("\r\n")
    except UsageError as error:
        raise ValueError(f"{key}: {error}") from None

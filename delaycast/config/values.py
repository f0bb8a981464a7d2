"""The kinds of value in the config, each accepted as people type it."""

import ipaddress
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from delaycast import addresses
from delaycast.units import format_duration, parse_duration, parse_size

RESERVED_LABELS = ("probe", "target", "direction", "kind", "horizon", "event", "condition", "time")
_HOST_NAME = re.compile(r"\w[\w-]{0,62}(\.[\w-]{1,63})*\.?")


def _if_text(parse: Callable[[str], object]) -> BeforeValidator:
    def convert(value: object) -> object:
        if isinstance(value, bool):
            raise ValueError(f"{str(value).lower()} makes no sense here")
        return parse(value) if isinstance(value, str) else value

    return BeforeValidator(convert)


def duration(shortest: str, longest: str) -> AfterValidator:
    low, high = parse_duration(shortest), parse_duration(longest)

    def check(seconds: float) -> float:
        if not low <= seconds <= high:
            raise ValueError(f"{format_duration(seconds)} is out of range; use {shortest} to {longest}")
        return seconds

    return AfterValidator(check)


def parse_share(text: str) -> float:
    if not re.fullmatch(r"\s*\d+(\.\d+)?\s*%\s*", text):
        raise ValueError(f'{text!r} is not a share; write it like "80%"')
    return float(text.replace("%", "")) / 100


def check_share(share: float) -> float:
    if not 0 < share <= 1:
        raise ValueError('a share is above 0% and at most 100%; write it like "80%"')
    return share


def _milliseconds(text: str) -> float:
    return float(text) if text.strip().replace(".", "", 1).isdecimal() else parse_duration(text) * 1000


def check_name(text: str) -> str:
    if not text.strip() or len(text) > 255:
        raise ValueError("it must have 1 to 255 characters")
    if any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in text) or text.endswith("\\"):
        raise ValueError("InfluxDB cannot keep a control character or a final backslash; remove it")
    return text


def _label_key(key: str) -> str:
    if key.lower() in RESERVED_LABELS or key.startswith("_"):
        raise ValueError(f"{key!r} is reserved; give the label another name")
    return key


def _address(text: str) -> str:
    text = text.strip().removeprefix("[").removesuffix("]")
    if addresses.scrubbed(text) != text or addresses.is_url(text):
        raise ValueError("it is not an IP address or a host name, and a URL begins like https://")
    # The resolver would take 10.1 or 010.0.0.1 for some other address than the one that was meant.
    if ":" in text or text.replace(".", "").isdecimal():
        try:
            ipaddress.ip_address(text)
        except ValueError:
            raise ValueError(f"{text!r} is not an IP address or a host name; give no port or prefix") from None
    elif len(text) > 253 or not _HOST_NAME.fullmatch(text):
        raise ValueError(f"{text!r} is not an IP address or a host name")
    return text


def _host_address(text: str) -> str:
    """A URL comes back without its secrets."""
    if addresses.is_url(text):
        service = addresses.parse(text)
        try:
            addresses.ascii_name(_address(service.machine))
        except ValueError:  # its message would quote what may be part of a password
            raise ValueError("the URL's host is not an IP address or a host name") from None
        return service.address
    try:
        return _address(text)
    except ValueError as error:
        raise ValueError(f"{error}{'; a service is written like tcp://192.0.2.2:443' * (':' in text)}") from None


def _ip(text: str) -> str:
    ipaddress.ip_address(text)
    return text


def _path(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Seconds = Annotated[float, _if_text(parse_duration), Field(allow_inf_nan=False)]
Size = Annotated[int, _if_text(parse_size)]
Share = Annotated[float, _if_text(parse_share), AfterValidator(check_share)]
Milliseconds = Annotated[float, _if_text(_milliseconds), Field(gt=0, allow_inf_nan=False)]
Name = Annotated[str, AfterValidator(check_name)]
Labels = Annotated[dict[Annotated[Name, AfterValidator(_label_key)], Name], Field(max_length=32)]
Address = Annotated[str, AfterValidator(_address)]
HostAddress = Annotated[str, AfterValidator(_host_address)]
IpAddress = Annotated[str, AfterValidator(_ip)]
LocalPath = Annotated[Path, AfterValidator(_path)]
Lowered = BeforeValidator(lambda value: str(value).strip().lower())
OneOrMore = BeforeValidator(_listed)

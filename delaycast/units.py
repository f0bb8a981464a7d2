"""Durations, sizes, delays, rates, times and events, as people type and read them."""

import math
import re
import time
import unicodedata
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from delaycast.records import EVENTS
from delaycast.series import Metric, Series

_SECONDS = {
    name: seconds
    for seconds, names in {
        0.001: "ms msec millisecond milliseconds",
        1.0: "s sec secs second seconds",
        60.0: "m min mins minute minutes",
        3600.0: "h hr hrs hour hours",
        86400.0: "d day days",
        604800.0: "w week weeks",
        31536000.0: "y yr year years",
    }.items()
    for name in names.split()
}
_BYTES = {"b": 1} | {
    letter + suffix: base**power
    for power, letter in enumerate("kmgt", start=1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_TERM = r"\s*(\d+(?:\.\d*)?|\.\d+)\s*([a-z]+)\s*"
_DATA_UNIT = re.compile(
    r"(?:(?P<prefix>kilo|mega|giga|tera|[kmgt])(?P<binary>i)?)?(?P<base>bits?|bytes?|octets?|b|o)"
    r"(?P<rate>ps|[ _]?(?:/|per)[ _]?s(?:ec(?:ond)?)?|[ _]s(?:ec)?)?",
    re.IGNORECASE | re.ASCII,
)
FASTEST_BPS = 1e13
"""No link is faster."""


def parse_duration(text: str) -> float:
    """Seconds. A bare number is seconds too.

    >>> parse_duration("1h30m"), parse_duration("250 ms"), parse_duration("2")
    (5400.0, 0.25, 2.0)
    """
    spelt = text.strip().lower()
    spelt += "s" if spelt.replace(".", "", 1).isdecimal() else ""
    terms = re.findall(_TERM, spelt) if len(spelt) < 40 and re.fullmatch(f"(?:{_TERM})+", spelt) else []
    if not terms or any(unit not in _SECONDS for _, unit in terms):
        raise ValueError(f"{text!r} is not a duration; write it like 500ms, 1s, 5m, 2h or 7d")
    return sum(float(number) * _SECONDS[unit] for number, unit in terms)


def parse_size(text: str) -> int:
    """Bytes.

    >>> parse_size("5 GB"), parse_size("1KiB")
    (5000000000, 1024)
    """
    match = re.fullmatch(_TERM, text.lower())
    if not match or match[2] not in _BYTES:
        raise ValueError(f"{text!r} is not a size; write it like 500MB or 5GB")
    return round(float(match[1]) * _BYTES[match[2]])


class DataUnit(NamedTuple):
    bits: float
    per_second: bool


def parse_data_unit(text: str) -> DataUnit | None:
    """A unit of data, or of data a second. A small b is a bit and a capital B is a byte.

    >>> parse_data_unit("Mb/s").bits, parse_data_unit("MB/s").bits, parse_data_unit("MBPS").bits
    (1000000.0, 8000000.0, 1000000.0)
    >>> parse_data_unit("KiB"), parse_data_unit("ms")
    (DataUnit(bits=8192.0, per_second=False), None)
    """
    if not (match := _DATA_UNIT.fullmatch(text)):
        return None
    prefix, base, rate = match["prefix"], match["base"], match["rate"]
    if base == "b" and not rate and text.islower() and prefix:
        return None  # people type "mb" for megabytes as often as for megabits
    bits = base.lower().startswith("bit") or base == "b" or (base == "B" and rate == "PS")
    power = "kmgt".index(prefix[0].lower()) + 1 if prefix else 0
    return DataUnit((1024.0 if match["binary"] else 1000.0) ** power * (1 if bits else 8), bool(rate))


def parse_rate(text: str) -> float:
    """Bit/s. As on a port's label, the "/s" may be left out after bits, and "10G" is 10 Gbit/s.

    A bare number is refused, since one tool means bit/s by it, the next bytes and the next Mbit/s.

    >>> parse_rate("100Mbit/s"), parse_rate("2.5 Gbps"), parse_rate("10G"), parse_rate("1 MB/s")
    (100000000.0, 2500000000.0, 10000000000.0, 8000000.0)
    """
    spelt = unicodedata.normalize("NFKC", text[:100]).strip()
    match = re.fullmatch(r"((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE]\+?[0-9]+)?)\s*(\D+)", spelt)
    name = match[2] + "bit" * (match[2].lower() in ("k", "m", "g", "t")) if match else ""
    unit = parse_data_unit(name)
    if not match or not unit or not (unit.per_second or "bit" in name.lower()):
        raise ValueError(f"{text!r} is not a rate; write it like 100Mbit/s or 2.5Gbit/s")
    if not 1 <= (rate := float(match[1]) * unit.bits) <= FASTEST_BPS:
        raise ValueError(f"{text!r} is out of range; use 1bit/s to 10Tbit/s")
    return round(rate, 3)


def format_duration(seconds: float) -> str:
    """The exact duration in the largest unit that divides it; `parse_duration` reads it back.

    >>> format_duration(300), format_duration(90), format_duration(0.25)
    ('5m', '90s', '250ms')
    """
    ms = round(seconds * 1000)
    for unit in ("d", "h", "m", "s"):
        whole, rest = divmod(ms, round(_SECONDS[unit] * 1000))
        if whole and not rest:
            return f"{whole}{unit}"
    return f"{ms}ms"


def format_age(seconds: float) -> str:
    """A rough length of time.

    >>> format_age(4000), format_age(3 * 86400)
    ('67 min', '3 days')
    """
    for unit in ("days", "h", "min"):
        if seconds >= 2 * _SECONDS[unit]:
            return f"{seconds / _SECONDS[unit]:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def _scaled(value: float, units: tuple[str, ...]) -> str:
    if not math.isfinite(value):
        return "-"
    power, value = 0, round(value, 2)
    while abs(value) >= 999.5 and power < len(units) - 1:
        value, power = value / 1000, power + 1
    decimals = 0 if value == 0 or abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2
    return f"{value:.{decimals}f} {units[power]}"


def format_size(size: float) -> str:
    return _scaled(size, ("B", "kB", "MB", "GB", "TB"))


def format_value(metric: Metric, value: float) -> str:
    """A delay in ms or a rate in bit/s, to three figures; a dash for NaN.

    >>> from delaycast.series import DELAY, TRAFFIC
    >>> format_value(DELAY, 0.042), format_value(DELAY, 12.34), format_value(TRAFFIC, 2.5e9)
    ('42.0 us', '12.3 ms', '2.50 Gbit/s')
    """
    return _scaled(value * 1000 ** metric.display_units.index(metric.unit), metric.display_units)


def format_event(series: Series, event: int, value: float, reference: float) -> str:
    """What happened, to follow the series' name."""
    seen, against = format_value(series.metric, value), format_value(series.metric, reference)
    return {
        "down": "is down",
        "up": f"is up again, at {seen}",
        "departure": f"keeps leaving its forecast interval: {seen}, where {against} was expected",
        "return": f"is predictable again, at {seen}, though not necessarily back to usual",
        "shift": f"has shifted from {against} to {seen}",
        "threshold": f"is forecast to reach {seen}, over its threshold of {against}",
        "clear": f"is no longer forecast to cross its threshold of {against}",
    }[EVENTS[event]]


def format_share(share: float) -> str:
    """
    >>> format_share(0.9), format_share(0.0123), format_share(float("nan"))
    ('90%', '1.2%', '-')
    """
    if 0 < share < 0.1:
        return "<0.1%" if share < 0.001 else f"{share:.1%}"
    return "-" if math.isnan(share) else f"{share:.0%}"


def unix_microseconds() -> int:
    """The time now, in the unit of every stored stamp."""
    return time.time_ns() // 1000


def format_times(microseconds: ArrayLike) -> list[str]:
    """RFC 3339 in UTC, with milliseconds.

    >>> format_times([1_500_999])
    ['1970-01-01T00:00:01.500Z']
    """
    stamps = (np.asarray(microseconds, np.int64) // 1000).astype("datetime64[ms]")
    return list(np.datetime_as_string(stamps, timezone="UTC").tolist())


def fill_rows(template: str, *columns: ArrayLike) -> str:
    """A %-template filled in once for each row of the columns, in one call and with no Python loop over them.

    >>> fill_rows("%s=%.1f;", ["a", "b"], [1, 2])
    'a=1.0;b=2.0;'
    """
    cells = np.empty((np.size(columns[-1]), len(columns)), object)
    for place, column in enumerate(columns):
        cells[:, place] = column
    return template * len(cells) % tuple(cells.ravel().tolist())


def format_time(microseconds: int) -> str:
    return format_times([microseconds])[0]

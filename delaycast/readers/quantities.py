"""Units, and what a column's name says about its values."""

import re
import unicodedata
from typing import NamedTuple

from delaycast.readers.recording import Direction
from delaycast.series import Kind


class Unit(NamedTuple):
    kind: Kind
    scale: float
    """To ms, to bit/s or, for an amount, to bits."""
    amount: bool = False
    """Bits or bytes with no "per second"."""


MS = Unit("delay", 1.0)

_DELAYS = {
    name: Unit("delay", scale)
    for scale, names in {
        1e-6: "ns nsec nanos nanosecond nanoseconds",
        1e-3: "us μs usec μsec micros microsecond microseconds",
        1.0: "ms msec msecs millis millisec millisecond milliseconds мс мсек 毫秒 ミリ秒",
        1e3: "s sec secs second seconds",
    }.items()
    for name in names.split()
}
_TRAFFIC = re.compile(
    r"(?:(?P<prefix>kilo|mega|giga|tera|[kmgt])(?P<binary>i)?)?(?P<base>bits?|bytes?|octets?|b|o)"
    r"(?P<rate>ps|[ _]?(?:/|per)[ _]?s(?:ec(?:ond)?)?|[ _]s(?:ec)?)?",
    re.IGNORECASE | re.ASCII,
)
_DELAY_WORDS = {"rtt", "latency", "delay", "roundtrip", "latenz", "latence", "latencia", "задержка", "延迟"}
_WEAK_DELAY_WORDS = {"ping", "response", "lag", "icmp"}
_TRAFFIC_WORDS = {
    "traffic",
    "throughput",
    "bandwidth",
    "bitrate",
    "rx",
    "tx",
    "download",
    "upload",
    "ingress",
    "egress",
}
_DIRECTIONS: dict[Direction, set[str]] = {
    "in": {"in", "rx", "inbound", "incoming", "ingress", "input", "recv", "receive", "received", "download"},
    "out": {"out", "tx", "outbound", "outgoing", "egress", "output", "sent", "transmit", "transmitted", "upload"},
}


def words(name: str) -> list[str]:
    """
    >>> words("ifHCInOctets"), words("Avg. RTT (ms)")
    (['if', 'hc', 'in', 'octets'], ['avg', 'rtt', 'ms'])
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKC", name[:200]))
    return re.findall(r"[^\W_]+", spaced.casefold())


def parse_unit(text: str) -> Unit | None:
    """
    >>> parse_unit("Mb/s").scale, parse_unit("MB/s").scale, parse_unit("MBPS").scale, parse_unit("µs").scale
    (1000000.0, 8000000.0, 1000000.0, 0.001)
    """
    text = unicodedata.normalize("NFKC", text).strip()
    if not (match := _TRAFFIC.fullmatch(text)):
        return _DELAYS.get(text.lower())
    prefix, base, rate = match["prefix"], match["base"], match["rate"]
    if base == "b" and not rate and text.islower() and prefix:
        return None  # people type "mb" for megabytes as often as for megabits
    bits = base.lower().startswith("bit") or base == "b" or (base == "B" and rate == "PS")
    power = "kmgt".index(prefix[0].lower()) + 1 if prefix else 0
    return Unit("traffic", (1024.0 if match["binary"] else 1000.0) ** power * (1 if bits else 8), not rate)


def unit_in(name: str) -> Unit | None:
    """The unit that a column's name carries.

    >>> unit_in("rx_bytes_per_sec"), unit_in("us-east"), unit_in("Traffic in Mbit/s").scale
    (Unit(kind='traffic', scale=8.0, amount=False), None, 1000000.0)
    """
    name = unicodedata.normalize("NFKC", name[:200])
    name = re.sub(r"\{.*\}", "", name)
    parts = re.findall(r"[^\W_]+(?:/[^\W_]+)?", name)
    for split in parts, words(name):
        for at, part in enumerate(split):
            found = (parse_unit(" ".join(split[at : at + length])) for length in (3, 2, 1))
            unit = next(filter(None, found), None)
            # A letter or two may be anything ("link B", "us-east") unless it stands where a unit does.
            placed = f"({part})" in name or f"[{part}]" in name
            last = at == len(split) - 1 and bool(_DELAY_WORDS.union(_WEAK_DELAY_WORDS, ["time"]) & set(words(name)))
            if unit and (len(part) > 2 or part.lower() not in ("b", "o", "s", "us", "ns", "to", "go") or placed):
                if unit.amount and re.search(r"\b(i?rate|(non_negative_)?derivative)\b", name, re.IGNORECASE):
                    return unit._replace(amount=False)
                return unit
            if unit and last and unit.kind == "delay":
                return unit
    return None


def names_delay(name: str) -> bool:
    return bool(_DELAY_WORDS.intersection(words(name))) or "round trip" in " ".join(words(name))


def kind_in(name: str) -> Kind | None:
    if unit := unit_in(name):
        return unit.kind
    if _TRAFFIC_WORDS.intersection(words(name)) or words(name) in (["in"], ["out"]):
        return "traffic"
    return "delay" if names_delay(name) or _WEAK_DELAY_WORDS.intersection(words(name)) else None


def direction_in(name: str) -> Direction | None:
    """
    >>> direction_in("eth0 RX"), direction_in("ifOutOctets"), direction_in("Traffic in Mbit/s")
    ('in', 'out', None)
    """
    # "in" before a unit is a preposition, unless it opens the name.
    name = re.sub(r"(?i)(?<=\w) in (\S+)$", lambda match: "" if parse_unit(match[1]) else match[0], name[:200])
    found = [direction for direction, spellings in _DIRECTIONS.items() if spellings.intersection(words(name))]
    return found[0] if len(found) == 1 else None

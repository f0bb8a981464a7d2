"""Units, and what a column's name says about its values."""

import math
import re
import unicodedata
from typing import NamedTuple

from delaycast.readers.recording import Direction
from delaycast.series import Kind
from delaycast.units import parse_data_unit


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
FAILURE = re.compile(
    r"(?i)(?<![\w.-])(?:timed? ?out|no (?:response|reply|answer|route|resources)|(?:un|not )reachable|refused|expired"
    r"|exceeded|general failure|(?:transmit|connect|connection) failed|(?:hardware|connection|connect) error"
    r"|port is closed|needs to be fragmented)(?![\w=-]|\.\w|: ?0)"
)
"""How programs say that a probe got no reply. A host's name, or a setting such as timeout=2, says nothing."""
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\b[rt]x)(?=[kKM]?[bB]|p[ack]|err|drop)")
_PER_SECOND = re.compile(r"(?i)[ _]?(?:/|per)[ _]?(?:s(?:ec(?:ond)?)?|с(?:ек)?\b|秒)(?![a-z])")
_MULTIPLE = re.compile(r"(?i)thousand|million|hundred|tenth|\bx ?10|\([0-9][0-9./]* ?(?:[mun]s|[kmg]?b\w*(?:/s)?)\)")
_RATE = re.compile(r"(?i)/s(?![a-z])|(?<![a-z])(?:i?rate|derivative)(?![a-z])")
_OTHER_PERIOD = re.compile(r"(?i)(?:/|per[ _])(?:min|h(?:ou)?r|h\b|day)|(?:increase|delta)\(|derivative\(.*, ?(?!1s)\d")
_CONSTANT = r"[0-9]+(?:\.[0-9]+)?(?:e-?[0-9]+)?"
# A slash after a digit is part of a port's name or of an address.
_SCALING = re.compile(rf"(?:[*×]|(?<![0-9])/) ?-?{_CONSTANT}(?: ?[*×/] ?{_CONSTANT})*|(?<![\w./]){_CONSTANT} ?[*×]")
_ARITHMETIC = re.compile(r"[*×^] ?[\w(]|[)\]] ?/(?!s\b)|/ ?\(")
_USUAL_SCALES = {
    "delay": {unit.scale for unit in _DELAYS.values()},
    "traffic": {bits * base**power for bits in (1, 8) for base in (1000, 1024) for power in range(5)},
}


def words(name: str) -> list[str]:
    """
    >>> words("ifHCInOctets"), words("Avg. RTT (ms)")
    (['if', 'hc', 'in', 'octets'], ['avg', 'rtt', 'ms'])
    """
    return re.findall(r"[^\W_]+", _WORD_BREAK.sub(" ", unicodedata.normalize("NFKC", name[:1000])).casefold())


def parse_unit(text: str) -> Unit | None:
    """
    >>> parse_unit("Mb/s").scale, parse_unit("MB/s").scale, parse_unit("MBPS").scale, parse_unit("µs").scale
    (1000000.0, 8000000.0, 1000000.0, 0.001)
    """
    text = unicodedata.normalize("NFKC", text).strip()
    if data := parse_data_unit(text):
        return Unit("traffic", data.bits, not data.per_second)
    return _DELAYS.get(text.lower())


def _plain(name: str) -> str:
    """Without labels in braces, and with one spelling of "a second". sar's kB is 1,024 bytes."""
    name = re.sub(r"\{[^{}]*\}", "", unicodedata.normalize("NFKC", name[:2000]))[:200]
    return re.sub(r"\b([rt]x)(?=[KMG]?i?B/s)", r"\1 ", _PER_SECOND.sub("/s", name).replace("xkB/s", "xKiB/s"))


def units_in(name: str) -> list[Unit]:
    """The different units in a name.

    >>> units_in("rx_bytes_per_sec"), units_in("us-east"), len(units_in("octets as Mbit/s"))
    ([Unit(kind='traffic', scale=8.0, amount=False)], [], 2)
    """
    name, found = _plain(name), []
    timed = _DELAY_WORDS.union(_WEAK_DELAY_WORDS, ["time"]).intersection(words(name))
    timed = set() if re.search(r"(?i:\b(?:to|from) us)$|[a-z] US$", name) else timed
    for parts in re.findall(r"[^\W_]+(?:/s\b)?", name), words(name.replace("/s", " ")):
        for part in parts:
            if unit := parse_unit(part):
                # A letter or two may be anything ("link B", "us-east") unless it stands where a unit does.
                placed = f"({part})" in name or f"[{part}]" in name or (timed and part is parts[-1] and not unit.amount)
                if placed or part.lower() not in ("b", "o", "s", "us", "ns", "to", "go"):
                    found.append(unit._replace(amount=unit.amount and not _RATE.search(name)))
        if found:
            break
    return list(dict.fromkeys(found))


def stated_unit(name: str) -> Unit | None:
    """The unit of values with this name, which may be a query. ValueError says why it is in doubt.

    >>> [stated_unit(name).scale for name in ("rate(octets[5m])*8", "1000 * rtt_seconds", "rtt_us/1000 (ms)")]
    [1.0, 1.0, 1.0]
    """
    if name.istitle() and "Bps" in name.split():
        raise ValueError("could be bits or bytes")
    name = _plain(name)
    label = re.search(r"\s[(\[]([^()\[\]]+)[)\]]\s*$", name)
    if label and (unit := parse_unit(label[1])) and not unit.amount:
        return unit
    if not (units := units_in(name)):
        return None
    if _MULTIPLE.search(name):
        raise ValueError("names a multiple of its unit")
    if len(units) > 1:
        raise ValueError("names more than one unit")
    unit = units[0]
    if unit.kind == "traffic" and _OTHER_PERIOD.search(name):
        raise ValueError("is an amount in some period other than a second")
    steps = re.findall(rf"(/?) ?-?({_CONSTANT})", " ".join(_SCALING.findall(name)))
    scale = unit.scale * math.prod((float(number) or math.nan) ** (1 if divides else -1) for divides, number in steps)
    usual = [each for each in _USUAL_SCALES[unit.kind] if math.isclose(each, scale)]
    if not usual or _ARITHMETIC.search(_SCALING.sub("", name)):
        raise ValueError("has arithmetic that leaves its unit in doubt")
    return unit._replace(scale=float(usual[0]))


def names_delay(name: str) -> bool:
    return bool(_DELAY_WORDS.intersection(words(name))) or "round trip" in " ".join(words(name))


def kind_in(name: str) -> Kind | None:
    if units := units_in(name):
        return units[0].kind
    if _TRAFFIC_WORDS.intersection(words(name)) or words(name) in (["in"], ["out"]) or _plain(name).endswith("/s"):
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

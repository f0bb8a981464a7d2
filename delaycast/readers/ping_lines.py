"""What one line of ping's output says. The patterns see a line's form, in which every digit is 0.

Words are avoided wherever the layout will do, since ping is translated and the code page may have been guessed wrong.
"""

import re
from enum import IntEnum
from typing import NamedTuple

from delaycast.readers.cells import NOWHERE, Span
from delaycast.readers.stamps import find_stamp, match_stamp, part


class Role(IntEnum):
    OTHER = 0
    HEADER = 1
    REPLY = 2
    LOSS = 3
    UNTIMED = 4
    """A reply that gives no time: its payload was too small, or the line was cut."""
    DUPLICATE = 5
    SENTENCE = 6
    """Words without numbers. That is how Windows reports a loss, in a language that we may not know."""
    TITLE = 7
    """The line that names the host above a summary."""
    SUMMARY = 8
    LIST = 9
    """All of one host's times, from `fping -C`."""
    CLOCK = 10
    """A stamp on a line of its own."""


class Line(NamedTuple):
    role: Role = Role.OTHER
    program: str = ""
    stamp: Span = NOWHERE
    host: Span = NOWHERE
    address: Span = NOWHERE
    seq: Span = NOWHERE
    rtt: Span = NOWHERE
    per_ms: float = 1.0
    """What the digits of `rtt` are divided by."""
    below: bool = False
    sent: Span = NOWHERE
    received: Span = NOWHERE
    lost: Span = NOWHERE
    origin: int = -1
    """The first sequence number of a run, where the line shows it."""


UNIX, WINDOWS, FPING = "ping output", "Windows ping output", "fping output"

_UNIX_TIME = re.compile(r"(?:^|(?<=[\[ ]))(?:0{10}(?:[.,]0{1,9})?|0{13})(?=[\]:,;| \t]|$)")
_ADDRESS = re.compile(
    r"(?<![0A-Za-z.])(?:0{1,3}(?:\.0{1,3}){3}(?!0|\.0|[-.][A-Za-z])"
    r"|(?:[0a-fA-F]{0,4}:){2,7}[0a-fA-F]{1,4}(?:%[0A-Za-z]+)?)"
)
_SEQ = re.compile(r"\b(?:icmp_[rs]eq[= ]|seq=)(0{1,10})(?!0)")
# Spanish Windows writes "tiempo<1m". A unit that we cannot read must end its field: "=32 時間" is not a time.
_RTT = re.compile(
    r"(?P<bound>[=<]) ?(?P<rtt>0{1,8}(?:[.,](?P<decimals>0{0,8}))?) ?"
    r"(?P<unit>(?i:ms(?:ec)?|us(?:ec)?)\b|(?:m|[^\x00-\x7f]{1,6}|\?{1,4})(?=\s*(?:$|(?i:ttl)|[-(\[,;|\"'])))"
)
_FPING = re.compile(r"\s*(?P<host>[^\s:]\S*|::\S+)(?: \((?P<address>\S+)\))?\s+: (?P<rest>.*)")
_FPING_PROBE = re.compile(
    r"(?P<again>duplicate for )?\[(?P<seq>0{1,10})\], "
    r"(?:0+ bytes, (?P<rtt>0{1,8}(?:\.(?P<decimals>0{1,8}))?) ms|timed out)"
)
_FPING_SUMMARY = re.compile(r"xmt/rcv/%\w+ = (0{1,10})/(0{1,10})/")
_FPING_LIST = re.compile(r"(?:(?:0{1,8}(?:\.0{1,8})?|-)(?: +|$))++")
_HEADER = re.compile(r"\b(?:PING0\(.*--> (?P<only>\S+)|PING (?P<host>[^\s(]+?)(?: ?\(|: )(?=.*0))")
_TITLE = re.compile(r"--- (?:\w+ ping (?!stat)(\S+) ---|(\S+) .*---)")
_SUMMARY = re.compile(r"(?<![0.])(0{1,10}) [^0,，]+[,，][^0]*(0{1,10}) [^0,，]+[,，].*%")
_WINDOWS_SUMMARY = re.compile(r"[^0=]*= ?(0{1,10})(?![0m])[^0=]+= ?(0{1,10})(?![0m])[^0=]+= ?(0{1,10})(?![0m])")
_WINDOWS_NAME = re.compile(r"([-0A-Za-z._]+) \[")
_WINDOWS_LOSS = re.compile(
    r"(?i)request timed out|destination \w+ unreachable|general failure|transmit failed|ttl expired|hardware error"
    r"|needs to be fragmented|no resources"
)


def _blank(form: str, span: Span) -> str:
    return form if span == NOWHERE else form[: span[0]] + " " * (span[1] - span[0]) + form[span[1] :]


def _timed(line: Line, match: re.Match[str]) -> Line:
    per_ms = 10.0 ** len(part(match, "decimals")) * (1000 if part(match, "unit").lower() in ("us", "usec") else 1)
    return line._replace(role=Role.REPLY, rtt=match.span("rtt"), per_ms=per_ms, below=part(match, "bound") == "<")


def _fping(form: str) -> Line | None:
    found = _FPING.match(
        form, len(form) - len(form.lstrip("[]-|: \t")) if " ::" not in f" {form[:40]}" else form.find("::")
    )
    if not found:
        return None
    line, rest = (
        Line(program=FPING, host=found.span("host"), address=found.span("address"), origin=0),
        found.start("rest"),
    )
    if probe := _FPING_PROBE.match(form, rest):
        line = line._replace(role=Role.LOSS, seq=probe.span("seq"))
        return line._replace(role=Role.DUPLICATE) if probe["again"] else _timed(line, probe) if probe["rtt"] else line
    if summary := _FPING_SUMMARY.match(form, rest):
        return line._replace(role=Role.SUMMARY, sent=summary.span(1), received=summary.span(2))
    return line._replace(role=Role.LIST, rtt=found.span("rest")) if _FPING_LIST.fullmatch(form, rest) else None


def _last_address(form: str, end: int) -> Span:
    return max((match.span() for match in _ADDRESS.finditer(form, 0, end)), default=NOWHERE)


def _unix(form: str) -> Line | None:
    if seq := _SEQ.search(form):
        line = Line(Role.LOSS, UNIX, seq=seq.span(1))
        if "DUP!" in form:
            return line._replace(role=Role.DUPLICATE)
        if (rtt := _RTT.search(form, seq.end())) and "BAD CHECKSUM" not in form:
            return _timed(line._replace(address=_last_address(form, seq.start())), rtt)
        untimed = not rtt and re.search(r"0 bytes from .*seq=0+(?:,? (?:t|tt|ttl|ttl=.*|hlim=.*))?$", form.rstrip())
        return line._replace(role=Role.UNTIMED) if untimed else line
    if header := _HEADER.search(form):
        # iputils counts from 1. The BSDs and BusyBox count from 0, and put a colon before the size.
        origin = 0 if header["only"] or re.match(r"(?:(?! from ).)*: 0+ ", form[header.start() :]) else 1
        host, address = header.span("only" if header["only"] else "host"), _ADDRESS.search(form, header.end())
        return Line(Role.HEADER, UNIX, host=host, address=address.span() if address else host, origin=origin)
    if title := _TITLE.search(form):
        return Line(Role.TITLE, UNIX, host=title.span(title.lastindex or 0))
    if "=" not in form and (summary := _SUMMARY.search(form)):
        origin = 0 if "packets received" in form else 1
        return Line(Role.SUMMARY, UNIX, sent=summary.span(1), received=summary.span(2), origin=origin)
    return None


def _windows(form: str) -> Line:
    found = _ADDRESS.search(form)
    address = found.span() if found else NOWHERE
    if found and (rtt := _RTT.search(form, found.end())) and form.count("=") <= 3:
        return _timed(Line(program=WINDOWS, address=address), rtt)
    if summary := _WINDOWS_SUMMARY.match(form):
        return Line(Role.SUMMARY, WINDOWS, sent=summary.span(1), received=summary.span(2), lost=summary.span(3))
    if _WINDOWS_LOSS.search(form):
        return Line(Role.LOSS, WINDOWS)
    name = _WINDOWS_NAME.search(form)
    rest = _ADDRESS.sub("", _blank(form, name.span(1) if name else NOWHERE)).strip()
    if found and rest.endswith((":", "：")):
        role = Role.HEADER if "0" in rest else Role.TITLE
        return Line(role, WINDOWS, host=name.span(1) if name else address, address=address)
    ends_sentence = rest.endswith((".", "?")) or not rest[-2:].isascii()
    if ends_sentence and len(rest) > 4 and not re.search(r"[0=>#$]|\.\.", rest):
        return Line(Role.SENTENCE)
    return Line()


def classify(form: str) -> Line:
    if len(form) >= 400:
        return _fping(form) or Line()
    stamps = [match.span() for match in (_UNIX_TIME.search(form), find_stamp(form)) if match]
    bare = form
    for span in stamps:
        bare = _blank(bare, span)
    if stamps and (match_stamp(form) or not re.search(r"\w", bare)):
        return Line(Role.CLOCK, stamp=stamps[0])
    line = _fping(bare) or _unix(bare) or _windows(bare)
    return line._replace(stamp=stamps[0]) if stamps else line

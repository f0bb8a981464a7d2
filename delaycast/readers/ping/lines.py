"""What one line of a ping log says. The patterns see a line's form, in which every digit is 0.

A line is a probe only if it has a layout or a phrase that is known. Layouts come first, since ping is translated.
"""

import re
from enum import IntEnum
from typing import NamedTuple

from delaycast.readers.cells import NOWHERE, Span
from delaycast.readers.quantities import FAILURE
from delaycast.readers.stamps import find_stamp, match_stamp, part


class Role(IntEnum):
    REMARK = 0
    """A blank line, a rule or a prompt."""
    UNKNOWN = 1
    SENTENCE = 2
    """Words without numbers. That is how Windows reports a loss, in a language that we may not know."""
    CLOCK = 3
    """A stamp on a line of its own."""
    HEADER = 4
    REPLY = 5
    LOSS = 6
    UNTIMED = 7
    """A probe that was not lost but gives no time: its payload was too small, or the line was cut."""
    DUPLICATE = 8
    TITLE = 9
    """The line that names the host above a summary."""
    SUMMARY = 10
    LIST = 11
    """All of one host's times, from `fping -C`."""


PROBES = Role.REPLY, Role.LOSS, Role.UNTIMED
UNIX, WINDOWS, FPING, ROUTEROS = "ping output", "Windows ping output", "fping output", "RouterOS ping output"


class Line(NamedTuple):
    role: Role
    program: str = UNIX
    stamp: Span = NOWHERE
    host: Span = NOWHERE
    address: Span = NOWHERE
    seq: Span = NOWHERE
    rtt: tuple[tuple[Span, float], ...] = ()
    """The terms that add up to it, as in 14ms282us, each with what its digits are divided by to give ms."""
    below: bool = False
    """Whether the time is only a bound, as in time<1ms."""
    sent: Span = NOWHERE
    """In a header, the probes that only warm up. In a list, the times."""
    received: Span = NOWHERE
    origin: int = -1
    """The first sequence number of a run, where the line shows it."""


_PER_MS = {"s": 0.001, "sec": 0.001, "us": 1000, "usec": 1000, "µs": 1000, "μs": 1000, "ns": 1e6}
_UNIX_TIME = re.compile(r"(?:^|(?<=[\[ ]))(?:0{10}(?:[.,]0{1,9})?|0{13})(?=[\]:,;| \t]|$)")
_ADDRESS = re.compile(
    r"(?<![0A-Za-z.])(0{1,3}(?:\.0{1,3}){3}(?!0|\.0|[-.][A-Za-z])"
    r"|(?:[0a-fA-F]{0,4}:){2,7}[0a-fA-F]{1,4}(?:%[0A-Za-z]+)?)(?::0+)?"
)
_REMARK = re.compile(
    r"\W*$|\s*(?:PS [A-Z/]|[A-Z]:\\)[^>]*>|\s*\S*[$#] |Transcript s|\s*No response received for|PING: timeout"
)
_SEQ = re.compile(r"(?i)\b(?:icmp_[rs]eq[= ]|seq(?:uence)?=)(0{1,10})(?!0)")

_NUMBER = r"(?P<rtt>0{1,8}(?:[.,](?P<decimals>0{0,8}))?) ?"
_UNIT = r"(?P<unit>(?i:[muµμn]?s(?:ec)?))\b"
# Spanish Windows writes "tiempo<1m". A unit that we cannot read must end its field: "=32 時間" is not a time.
_ANY_UNIT = r"(?P<unit>(?i:[muµμ]s(?:ec)?)\b|(?:m|[^\x00-\x7f]{1,6}|\?{1,4})(?=\s*(?:$|(?i:ttl)|[-(\[,;|\"'])))"
_NAMED_RTT = re.compile(rf"(?i:\b(?:time|rtt|latency|delay)) ?(?P<bound>[=<]) *{_NUMBER}{_UNIT}")
_TRANSLATED_RTT = re.compile(rf"(?P<bound>[=<]) ?{_NUMBER}{_ANY_UNIT}")
_BARE_RTT = re.compile(rf"[:\]] +{_NUMBER}{_UNIT}\s*$")
_TERM = re.compile(_NUMBER + r"(?P<unit>[mu]?s)")
_WINDOWS_REPLY = re.compile(r"[^=]*[:：].*=.*[=<].*TTL|[^=]*[:：] ?\S+ ?[=<] ?0+ ?\S{1,6}\W*$")
_SCRIPTED_LOSS = re.compile(
    r"(?i)\W*(?:ping )?(?:fail(?:ed|ure)?|down|lost)\W*|ping: .*(?:resol|not known|unknown host).*"
)
_SUCCESS = re.compile(r"(?i)\b(?:reply|response|bytes) from|port is open|is alive|\bconnect(?:ed|ing) to")

_FPING = re.compile(r"[-\[\]|: \t]*?(?P<host>[^-\[\]|\s:]\S*|::\S+)(?: \((?P<address>\S+)\))?\s+: (?P<rest>.*)")
_FPING_PROBE = re.compile(rf"(?P<again>duplicate for )?\[(?P<seq>0{{1,10}})\], (?:0+ bytes, {_NUMBER}ms|timed out)")
_FPING_LIST = re.compile(r"(?:(?:0{1,8}(?:\.0{1,8})?|-)(?: +|$))++")
_ROUTEROS = re.compile(rf"\s*(0{{1,10}}) +(?:{_ADDRESS.pattern} +)?(?:0+ +0+ +((?:0{{1,5}}[mu]?s){{1,3}})\b)?([^0]*)")

_HEADER = re.compile(r"\b(?:PING0\(.*--> (?P<only>\S+)|[A-Z]{0,2}PING (?P<host>[^\s(]+?)(?: ?\(|: )(?=.*0))")
_WARM_UP = re.compile(r"iterations \(warmup (0{1,9})\)")
_TITLE = re.compile(r"--- (?:\w+ ping (?!stat)(\S+) ---|(\S+) .*---)")
_SENT, _RECEIVED = r"(?<![0.])(?P<sent>0{1,10})", r"(?<![0.])(?P<received>0{1,10})"
_SUMMARIES = [
    (program, re.compile(pattern))
    for program, pattern in (
        (FPING, rf"xmt/rcv/%\w+ = {_SENT}/{_RECEIVED}/"),
        (ROUTEROS, rf"sent={_SENT} received={_RECEIVED}"),
        (WINDOWS, rf"^[^0=]*= ?{_SENT}(?![0m])[^0=]+= ?{_RECEIVED}(?![0m])[^0=]+= ?0+(?![0m])[^=]*$"),
        (UNIX, rf"^(?!.*=).*?{_SENT} [^0,，]+[,，][^0]*{_RECEIVED} [^0,，]+[,，].*%"),
        (UNIX, rf"sent/received: {_SENT}/{_RECEIVED}"),
        (UNIX, rf"Success rate is 0+ percent \({_RECEIVED}/{_SENT}\)"),
        # These take a line each.
        (UNIX, rf"^Sent {_SENT} probe"),
        (UNIX, rf"^Received {_RECEIVED} response"),
        (UNIX, rf"{_SENT} (?:packet\(s\) transmitted|probes sent)\W*$"),
        (UNIX, rf"^\s*{_RECEIVED} (?:packet\(s\) received|successful,)"),
    )
]


def _span(match: re.Match[str] | None, group: str | int) -> Span:
    return match.span(group) if match and (isinstance(group, int) or group in match.re.groupindex) else NOWHERE


def _blank(form: str, span: Span) -> str:
    return form if span == NOWHERE else form[: span[0]] + " " * (span[1] - span[0]) + form[span[1] :]


def _reply(line: Line, *terms: re.Match[str]) -> Line:
    below = part(terms[0], "bound") == "<"
    rtt = tuple(
        (term.span("rtt"), 10 ** len(part(term, "decimals")) * _PER_MS.get(part(term, "unit").lower(), 1) * (1 + below))
        for term in terms
    )
    return line._replace(role=Role.REPLY, rtt=rtt, below=below)


def _fping(form: str) -> Line | None:
    if not (found := _FPING.match(form)):
        return None
    line = Line(Role.LOSS, FPING, host=found.span("host"), address=found.span("address"), origin=0)
    if probe := _FPING_PROBE.match(form, found.start("rest")):
        line = line._replace(seq=probe.span("seq"))
        return line._replace(role=Role.DUPLICATE) if probe["again"] else _reply(line, probe) if probe["rtt"] else line
    if _FPING_LIST.fullmatch(found["rest"]):
        return line._replace(role=Role.LIST, sent=found.span("rest"))
    summary = _summary(form) if len(form) < 400 else None
    return summary._replace(host=line.host, origin=0) if summary and summary.program == FPING else None


def _routeros(form: str) -> Line | None:
    if not (row := _ROUTEROS.fullmatch(form)):
        return None
    line = Line(Role.LOSS, ROUTEROS, seq=row.span(1))
    if row[3] and row[4].strip() in ("", "echo reply"):
        return _reply(line._replace(address=row.span(2)), *_TERM.finditer(form, *row.span(3)))
    return line if re.search("timeout|unreachable|exceeded|no route|prohibited|too large", row[4]) else None


def _numbered(form: str) -> Line | None:
    if not (seq := _SEQ.search(form)):
        return None
    before, after, icmp = form[: seq.start()], form[seq.end() :], seq[0].startswith("icmp")
    line = Line(Role.LOSS, seq=seq.span(1), origin=1 if seq[0].startswith("Sequence") else -1)
    if "DUP!" in form:
        return line._replace(role=Role.DUPLICATE)
    if "BAD CHECKSUM" in after or FAILURE.search(after):
        return line
    translated = _TRANSLATED_RTT.search(form, seq.end()) if icmp or "ttl=" in after else None
    if (rtt := _NAMED_RTT.search(form) or translated) and (icmp or not FAILURE.search(before)):
        return _reply(line._replace(address=_span([None, *_ADDRESS.finditer(before)][-1], 1)), rtt)
    if "bytes from" in before and re.fullmatch(r",? ?(?:t{0,2}|ttl|(?:ttl|hlim)=.*)", after.rstrip()):
        return line._replace(role=Role.UNTIMED)
    # In any language, iputils follows the number with nothing but words when an error or nothing came back.
    error = icmp and not re.search(r"[=<]", after.replace("mtu =", ""))
    return line if error or FAILURE.search(before) else line._replace(role=Role.UNKNOWN)


def _summary(form: str) -> Line | None:
    for program, pattern in _SUMMARIES:
        if found := pattern.search(form):
            origin = (0 if "packets received" in form else 1) if "%" in form and program == UNIX else -1
            return Line(
                Role.SUMMARY, program, sent=_span(found, "sent"), received=_span(found, "received"), origin=origin
            )
    return None


def _heading(form: str) -> Line | None:
    if header := _HEADER.search(form):
        # iputils counts from 1. The BSDs and BusyBox count from 0, and put a colon before the size.
        origin = 0 if header["only"] or re.match(r"(?:(?! from ).)*: 0+ ", form[header.start() :]) else 1
        host, address = header.span("only" if header["only"] else "host"), _ADDRESS.search(form, header.end())
        return Line(Role.HEADER, host=host, address=address.span(1) if address else host, origin=origin)
    if title := _TITLE.search(form):
        return Line(Role.TITLE, host=title.span(title.lastindex or 0))
    return Line(Role.HEADER, sent=warm_up.span(1)) if (warm_up := _WARM_UP.search(form)) else None


def _unnumbered(form: str) -> Line:
    """Windows' ping, and the tools that print like it."""
    found, name = _ADDRESS.search(form), re.search(r"([-0A-Za-z._]+) \[", form)
    rest = _ADDRESS.sub("", _blank(form, _span(name, 1))).strip()
    line = Line(Role.UNKNOWN, UNIX, address=_span(found, 1))
    if FAILURE.search(rest) or _SCRIPTED_LOSS.fullmatch(rest):
        # An error comes from a router, not from the host.
        return Line(Role.LOSS) if "from" in rest.lower() else line._replace(role=Role.LOSS)
    if found:
        if _WINDOWS_REPLY.match(form, found.end()) and (rtt := _TRANSLATED_RTT.search(form, found.end())):
            return _reply(line._replace(program=WINDOWS), rtt)
        if rtt := _NAMED_RTT.search(form) or _BARE_RTT.search(form):
            return _reply(line, rtt) if _SUCCESS.search(rest) else _reply(line, rtt)._replace(role=Role.UNKNOWN)
        if rest.startswith("Reply from"):
            return Line(Role.UNTIMED if re.fullmatch(r"Reply from :\s*(?:b.*|Control-C)?", rest) else Role.LOSS)
        if form.rstrip().endswith((":", "：")):
            role = Role.REMARK if rest.startswith("Connecting") else Role.HEADER if "0" in rest else Role.TITLE
            return line._replace(role=role, program=WINDOWS, host=_span(name or found, 1))
    ends_sentence = rest.endswith((".", "?")) or not rest[-2:].isascii()
    return Line(
        Role.SENTENCE if ends_sentence and len(rest) > 4 and not re.search(r"[0=>#$]|\.\.", rest) else Role.UNKNOWN
    )


def classify(form: str) -> Line:
    if len(form) >= 400:
        return _fping(form) or Line(Role.UNKNOWN)
    stamps = [match.span() for match in (_UNIX_TIME.search(form), find_stamp(form)) if match]
    bare = form
    for span in stamps:
        bare = _blank(bare, span)
    if stamps and (match_stamp(form) or not re.search(r"\w", bare)):
        return Line(Role.CLOCK, stamp=stamps[0])
    if _REMARK.match(bare):
        return Line(Role.REMARK)
    line = _fping(bare) or _numbered(bare) or _heading(bare) or _summary(bare) or _routeros(bare) or _unnumbered(bare)
    return line._replace(stamp=stamps[0]) if stamps else line

"""As much of InfluxQL as it takes to be sure that a query only reads, and to add to its clauses.

The server cannot be relied on for the first: 1.x runs DROP or SELECT INTO even from a GET.
"""

import re
from typing import NamedTuple

from delaycast.errors import UsageError
from delaycast.units import parse_duration

_TOKEN = re.compile(r"""(?s)(--[^\n]*|/\*.*?\*/)|'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"|[A-Za-z_]\w*|\d+\.?|.""")
_REGEX = re.compile(r"/(?:\\/|[^/\n])*+/")
_BEFORE_REGEX = {"~", "(", ",", ".", "select", "from", "by"}
_DEEPEST = 20
_SMOOTHING = re.compile(r"(?i)\b(\w*moving_average|holt_winters\w*)\s*\(")
_CLAUSES = re.compile(
    r"(?is)select\b(.*?)\bfrom\b(.*?)(?:\bwhere\b(.*?))?(?:\bgroup\s+by\b(.*?))?(?:\bfill\s*\(.*?\)\s*)?"
    r"((?:\b(?:order\s+by|s?limit|s?offset)\b.*?)?)((?:\btz\s*\(.*)?)"
)


def _masked(query: str) -> tuple[str, str]:
    """The query without comments, and the same with each string, quoted name and regex as a run of quotes."""
    text = masked = before = ""
    at = 0
    while found := _TOKEN.match(query, at):
        token = found[0]
        if token == "/" and before in _BEFORE_REGEX and (regex := _REGEX.match(query, at)):
            token = regex[0]
        at += len(token)
        token = " " if found[1] or token.isspace() else token
        hidden = len(token) > 1 and token[0] in "'\"/"
        if not hidden and (token in ("'", '"', ";") or token.lower() == "into"):
            cause = "has a quote that is not closed" if token in "'\"" else "must be one SELECT, without INTO"
            raise UsageError(f"--query {cause}")
        text, masked = text + token, masked + ('"' * len(token) if hidden else token)
        before = before if token == " " else token.lower()
    return text, masked


def _outermost(masked: str) -> str:
    """With all that is in parentheses hidden too."""
    depth, shown = 0, []
    for character in masked:
        depth -= character == ")"
        shown.append('"' if depth else character)
        depth += character == "("
        if not 0 <= depth <= _DEEPEST:
            break
    if depth:
        raise UsageError("--query has a parenthesis without its partner, or too many within each other")
    return "".join(shown)


def quoted(text: str, mark: str = '"') -> str:
    return mark + re.sub(rf"[\\{mark}]", r"\\\g<0>", text).replace("\n", r"\n") + mark


def literal(text: str) -> str:
    return quoted(text, "'")


def seconds(duration: str) -> float:
    try:
        return parse_duration(duration)
    except ValueError as error:
        raise UsageError(f"--query: {error}") from None


class Select(NamedTuple):
    fields: list[str]
    source: str
    where: list[str]
    group_by: list[str]
    limits: str
    zone: str
    window: float | None
    """The seconds in its GROUP BY time(), or in a subquery's."""

    @classmethod
    def parse(cls, query: str) -> "Select":
        """
        >>> print(Select.parse("select mean(a), b from m where c = '; into' or d group by time(1h) fill(0); "))
        SELECT mean(a), b FROM m WHERE (c = '; into' or d) GROUP BY time(1h) fill(none)
        """
        text, masked = _masked(query.rstrip().rstrip(";"))
        # What a subquery fills in would pass for measurements too.
        for fill in reversed(list(re.finditer(r"(?i)\bfill\s*\([^)]*\)", masked))):
            text, masked = (own[: fill.start()] + "fill(none)" + own[fill.end() :] for own in (text, masked))
        if smoothing := _SMOOTHING.search(masked):
            raise UsageError(f"--query: {smoothing[1]}() would pass for samples; use mean() with GROUP BY time()")
        outer = _outermost(masked)
        if not (clauses := _CLAUSES.fullmatch(outer, len(outer) - len(outer.lstrip()))):
            raise UsageError("--query must be one SELECT ... FROM; nothing else is sent to InfluxDB")

        def part(number: int) -> str:
            return text[slice(*clauses.span(number))].strip()

        def items(number: int) -> list[str]:
            spans = re.compile("[^,]+").finditer(outer, *clauses.span(number))
            return [text[slice(*span.span())].strip() for span in spans]

        window = max(map(seconds, re.findall(r"(?i)\btime\s*\(\s*(\w+)", masked)), default=None)
        return cls(items(1), part(2), [] if clauses[3] is None else [part(3)], items(4), part(5), part(6), window)

    @property
    def tags(self) -> list[str]:
        """What it groups by, apart from time."""
        return [key for key in self.group_by if not re.match(r"(?i)time\s*\(", key)]

    @property
    def subquery(self) -> "Select | None":
        alone = re.fullmatch(r'\("+\)', _outermost(_masked(self.source)[1]))
        return Select.parse(self.source[1:-1]) if alone else None

    def __str__(self) -> str:
        text = f"SELECT {', '.join(self.fields)} FROM {self.source}"
        if self.where:
            text += " WHERE " + " AND ".join(f"({condition})" for condition in self.where)
        if self.group_by:
            text += f" GROUP BY {', '.join(self.group_by)}" + " fill(none)" * (self.group_by != self.tags)
        return " ".join(filter(None, (text, self.limits, self.zone)))

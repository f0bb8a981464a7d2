"""As much of PromQL as it takes to page a query: its selectors, its window, and how to narrow it to one series."""

import json
import math
import re

from delaycast.errors import UsageError
from delaycast.readers.stores.results import NAME, Labels
from delaycast.units import parse_duration

_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`|(#.*)""")
_NO_METRIC = re.compile(
    r"(?i)\b(?:by|without|on|ignoring|group_left|group_right)\s*\([^)]*\)|\[[^]]*\]"
    r"|(?<![\w:])(?:and|or|unless|bool|group_left|group_right|atan2|inf|nan)(?![\w:])"
)
_SELECTOR = re.compile(r"(?<![\w:.])[a-zA-Z_:][\w:]*+(?!\s*\()(?:\s*\{[^}]*\})?|\{[^}]*\}")
_NUMBER = r"\d+\.?\d*(?:e[-+]?\d+)?"
# With any of these, a result's labels need not be those of the series that it comes from, or others count too.
_MIXES_SERIES = re.compile(r"(?i)\b(?:(?:on|ignoring|label_\w+|topk|bottomk|limit\w+|count_values|scalar)\s*\(|or\b)")


def selector(labels: Labels) -> str:
    r"""
    >>> print(selector({"a": 'x"}', "b.c": ""}))
    {a="x\"}","b.c"="",}
    """
    keys = (key if key.isascii() and key.isidentifier() else _string(key) for key in labels)
    return "{" + "".join(f"{key}={_string(value)}," for key, value in zip(keys, labels.values(), strict=True)) + "}"


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


class Query:
    """
    >>> query = Query('sum by (to) (rate(sent{note="a[1d] # b"}[5m])) * 8')
    >>> query.selectors, query.window, query.factor
    (['sent{note="a[1d] # b"}'], 300.0, None)
    >>> query.narrowed({"to": "web"}).text
    'sum by (to) (rate(sent{to="web",note="a[1d] # b"}[5m])) * 8'
    """

    def __init__(self, text: str) -> None:
        self.text = _STRING_OR_COMMENT.sub(lambda found: "" if found[1] else found[0], text).strip()
        masked = _STRING_OR_COMMENT.sub(lambda found: '"' * len(found[0]), self.text)
        self.name = " ".join(re.sub(r'\{[^}]*\}|"', "", masked).split())
        """Without labels and strings, whose words say nothing about the values."""
        if re.search(r"(?i)(?<![\w:])offset\s|@", self.name):
            raise UsageError("--query: offset and @ would put values at other times; use --since and --until")
        self._found = list(_SELECTOR.finditer(_NO_METRIC.sub(lambda found: " " * len(found[0]), masked)))
        self.selectors = [self.text[found.start() : found.end()] for found in self._found]
        if not self.selectors:
            raise UsageError("--query names no metric")
        try:
            self.window = max(map(parse_duration, re.findall(r"\[([^]:]*)", self.name)), default=None)
        except ValueError as error:
            raise UsageError(f"--query: {error}") from None
        if self.name.endswith("]"):
            raise UsageError("--query: leave out the last [range]; --since and --until choose the times")
        self.mixes_series = bool(_MIXES_SERIES.search(self.name))
        shape = masked[: self._found[0].start()] + "@" + masked[self._found[0].end() :]
        shape = re.sub(r"\s", "", shape).replace("(@)", "@")
        self.factor: float | None = None
        """If the query is one selector, perhaps times a constant, whose own samples can be read: that constant."""
        if re.fullmatch(rf"(?:{_NUMBER}\*)*@(?:[*/]{_NUMBER})*", shape):
            steps = re.findall(rf"(/?)({_NUMBER})", shape)
            self.factor = math.prod((float(number) or math.nan) ** (-1 if divide else 1) for divide, number in steps)

    def narrowed(self, labels: Labels) -> "Query":
        """The same, but where that is safe, with only the series that have these labels."""
        text = self.text
        for found in [] if self.mixes_series else reversed(self._found):
            name, _, rest = text[found.start() : found.end()].partition("{")
            own = {key: value for key, value in labels.items() if not (name and key == NAME)}
            text = f"{text[: found.start()]}{name}{selector(own)[:-1]}{rest or '}'}{text[found.end() :]}"
        return Query(text)

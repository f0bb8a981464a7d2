"""Turning a dashboard's queries into InfluxQL, by the rules of Grafana's front end and its InfluxDB data source."""

import json
import re

from tests.rig.tools import REPOSITORY

DEPLOY = REPOSITORY / "deploy"
BOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(DEPLOY.glob("grafana/dashboards/*.json"))}
_MS = {"s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_POINTS = 1000


def milliseconds(span):
    """Of "5m", "-5m" or "+5m"; 0 for no text."""
    return int(span[:-1]) * _MS[span[-1]] if span else 0


def time_filter(start, end):
    return f"time >= {start}ms and time <= {end}ms"


def _as_regex(value):
    if isinstance(value, list):
        return f"({'|'.join(map(_as_regex, value))})" if len(value) > 1 else _as_regex(value[0])
    return re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", value)


def numbers(rows):
    """Each column that holds a number, with those that it holds."""
    found = {}
    for row in rows:
        for column, value in row.items():
            if column != "time" and isinstance(value, int | float):
                found.setdefault(column, []).append(value)
    return found


class View:
    """A dashboard as it opens at `now` (Unix ms), with these variables chosen and the others at their defaults."""

    def __init__(self, database, name, now, **chosen):
        self.database, self.board, self.now = database, BOARDS[name], now
        self.range = tuple(now + milliseconds(self.board["time"][end].removeprefix("now")) for end in ("from", "to"))
        self.options, self._patterns = {}, {}
        for variable in self.board["templating"]["list"]:
            key = variable["name"]
            if variable["type"] == "query":
                values = {row["value"] for row in self._run(variable["query"], self.range)}
                self.options[key] = sorted(values, reverse=variable["sort"] == 2)
            if key in chosen:
                self._patterns[key] = _as_regex(chosen[key])
            elif variable.get("includeAll"):
                self._patterns[key] = variable["allValue"]
            elif variable["type"] == "query":
                self._patterns[key] = _as_regex(next(iter(self.options[key]), ""))
            elif variable["type"] == "textbox":
                self._patterns[key] = _as_regex(variable["query"])

    def panel(self, title):
        (panel,) = (panel for panel in self.board["panels"] if panel["title"] == title)
        (target,) = panel["targets"]
        span = self.range
        if own := panel.get("timeFrom"):
            span = sorted((self.now, self.now + milliseconds(own if own.startswith("+") else f"-{own}")))
        return self._run(target["query"], span, panel.get("interval", ""))

    def stat(self, title):
        ((value,),) = numbers(self.panel(title)).values()
        return value

    def annotations(self):
        entries = self.board["annotations"]["list"]
        return {entry["name"]: self._run(entry["target"]["query"], self.range) for entry in entries}

    def _run(self, query, span, finest=""):
        step = max((span[1] - span[0]) // _POINTS, milliseconds(finest))
        macros = {"$timeFilter": time_filter(*span), "$__interval": f"{step}ms", "${__to}": str(span[1])}
        macros["${__from}"] = str(span[0])
        macros |= {f"${{{name}:regex}}": pattern for name, pattern in self._patterns.items()}
        # Any other way to name a variable is a KeyError here, as it would be a hole for the name's text in Grafana.
        return self.database.query(re.sub(r"\$(\{.*?\}|\w+)", lambda found: macros[found[0]], query), epoch="ms")

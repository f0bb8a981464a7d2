"""The report as one HTML file. Its words and tables need no script, and its charts are the page's own."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo
from graphlib import TopologicalSorter
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from delaycast.incidents.incident import Incident
from delaycast.local_time import local
from delaycast.query.chart import chart
from delaycast.query.json_values import number
from delaycast.query.path import rows as hop_rows
from delaycast.query.path import stored as stored_path
from delaycast.query.report import cells, findings
from delaycast.query.report.figures import Figures
from delaycast.query.report.heat_map import heat_map
from delaycast.query.report.report import Report, report
from delaycast.series import Series
from delaycast.store.database import Database
from delaycast.text import printable
from delaycast.units import unix_microseconds
from delaycast.web.assets import STATIC, plotly_path

CHARTED_HOSTS, CHARTED_INTERFACES, LISTED_INCIDENTS = 6, 4, 200
_POINTS = 500
_TEMPLATES = Path(__file__).with_name("templates")
_IMPORT = re.compile(r'^import [^;]* from "([^"]+)";$', re.MULTILINE)


class Section(NamedTuple):
    """A host, or an interface in both directions."""

    figures: list[Figures]
    sentences: list[str]
    since: int
    """The range of its chart."""
    until: int
    drawing: dict[str, Any]
    path: dict[str, Any] | None


def html(db: Database, series: Sequence[Series], since: int, until: int, zone: tzinfo) -> str:
    return render(db, report(db, series, since, until), zone)


def render(db: Database, made: Report, zone: tzinfo) -> str:
    hosts, links = made.measured
    interfaces: dict[str, list[Figures]] = {}
    for link in links:
        interfaces.setdefault(link.series.target, []).append(link)
    charted = [[one] for one in hosts[:CHARTED_HOSTS]] + list(interfaces.values())[:CHARTED_INTERFACES]
    sections = [_section(db, made, sorted(own, key=lambda one: one.series.direction), zone) for own in charted]
    longest = sorted(made.incidents, key=lambda one: one.start - made.known_until(one))[:LISTED_INCIDENTS]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["lasting"] = cells.length
    environment.filters["hop_rows"] = hop_rows
    environment.filters["moment"] = lambda time: cells.moment(int(datetime.fromisoformat(time).timestamp() * 1e6), zone)
    return environment.get_template("report.html").render(
        report=made,
        names=list(dict.fromkeys(one.series.target for one in made.hosts + made.interfaces)),
        hosts=hosts,
        links=links,
        uncharted=len(hosts) + len(interfaces) - len(sections),
        finding=findings.finding(made, zone),
        caveats=list(findings.caveats(made, zone)),
        sections=sections,
        incidents=sorted(longest, key=lambda one: one.start),
        cells=cells,
        zone=zone,
        now=unix_microseconds(),
        version=version("delaycast"),
        drawings={"zone": _zone_name(zone, made.until), "sections": [one.drawing for one in sections]},
        style=(STATIC / "base.css").read_text("utf-8"),
        scripts=_scripts() if sections else (),
    )


def _section(db: Database, made: Report, own: list[Figures], zone: tzinfo) -> Section:
    since, until = min(one.since for one in own), max(one.until for one in own)
    # A daemon's first minutes would be a sliver of a week's chart, so it closes in on what was measured.
    while True:
        charts = [chart(db, one.series, since, until, _POINTS) for one in own]
        filled = [one.points[(one.points["sent"] > 0) | (one.points["resolution"] > 0)] for one in charts]
        first = max(min(int(points["time"].min(initial=until)) for points in filled), since)
        last = min(max(int(points["end"].max(initial=since)) for points in filled), until)
        if not 0 < last - first < (until - since) * 0.75:
            break
        since, until = first, last
    maps = [heat_map(db, one.series, one.since, one.until, zone) for one in own]
    drawing = {
        "series": [{"chart": drawn.document(), **_levels(one)} for one, drawn in zip(own, charts, strict=True)],
        "incidents": list(_parts(made.troubles, {one.series.id for one in own})),
        "heatmaps": maps,
    }
    pattern = findings.daily_pattern(maps[0]) if own[0].series.metric.counts_losses else None
    return Section(own, [pattern] if pattern else [], since, until, drawing, stored_path(db, own[0].series))


def _levels(link: Figures) -> dict[str, float | None]:
    p95 = None if link.partial else number(link.p95)
    return {"speed": number(link.series.speed), "p95": p95} if link.series.direction else {}


def _parts(incidents: list[Incident], ids: set[int]) -> Iterator[dict[str, Any]]:
    """A series' own part in each incident, which may be shorter than that of its group."""
    for incident in incidents:
        for own in (member for member in incident.members if member.series.id in ids):
            yield incident._replace(kind=own.kind, start=own.start, end=own.end, members=(own,)).document()


def _zone_name(zone: tzinfo, time: int) -> str:
    """As a browser knows it: its name, or else its offset."""
    return getattr(zone, "key", None) or local(time, zone).isoformat()[-6:]


def _scripts() -> list[str]:
    """Plotly, and the report's module with all that it imports. A file cannot import, so those become one script."""
    sources: dict[Path, str] = {}
    order, waiting = TopologicalSorter[Path](), [STATIC / "report.js"]
    for path in waiting:
        if path not in sources:
            sources[path] = path.read_text("utf-8")
            needed = [(path.parent / name).resolve() for name in _IMPORT.findall(sources[path])]
            order.add(path, *needed)
            waiting += needed
    own = "\n".join(_IMPORT.sub("", sources[path]) for path in order.static_order())
    return [re.sub("<(?=/script|!--)", r"\\x3c", text) for text in (plotly_path().read_text("utf-8"), own)]

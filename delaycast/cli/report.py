"""`delaycast report`: what happened in a range of time."""

import shutil
import textwrap
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from delaycast.cli import terminal
from delaycast.cli.stores import ConfigOption, JsonOption, StateDirOption, Stores, target_argument
from delaycast.errors import DelaycastError
from delaycast.moments import parse_range
from delaycast.text import printable

if TYPE_CHECKING:
    from delaycast.query.report.report import Report

EXAMPLES = [
    "delaycast report --since 12h",
    "delaycast report web --since 2027-01-30T22:30 --until 2027-01-31T06:15",
    "delaycast report web --since 30d --html report.html",
]


def report(
    pattern: Annotated[
        str | None,
        target_argument("Part of a name, a glob, a label's value or LABEL=VALUE."),
    ] = None,
    since: Annotated[
        str, typer.Option(metavar="WHEN", help="A duration like 12h, or a local time like 2027-01-31T22:30.")
    ] = "7d",
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="Likewise (now).")] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write it, with charts, as one file to send or print.")
    ] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
) -> None:
    """Give availability, loss, delay and traffic for a range of time, worst first.

    It needs no daemon: imported history will do.
    """
    from delaycast.query.report import report as reports
    from delaycast.query.snapshot import matches
    from delaycast.store import catalog, status

    stores = Stores(config, state_dir)
    for db in stores:
        if series := [one for one in catalog.everything(db) if matches(one, pattern)]:
            break
    else:
        raise stores.missing(pattern, None)
    if stores.config and any(one.direction for one in series):
        from delaycast.query.capacity import as_configured

        settings = stores.settings()
        series = [as_configured(settings, one) if one.direction else one for one in series]
    zone = stores.zone(status.current(db).notes)
    made = reports.report(db, series, *parse_range(since, until, zone))
    if html:
        from delaycast.web.report import render

        try:
            html.write_text(render(db, made, zone), "utf-8")
        except OSError as error:
            raise DelaycastError(f"cannot write {html}: {error.strerror}") from None
        terminal.note(f"Wrote {html}")
    if as_json:
        terminal.print_json(made.document())
    else:
        print("\n\n".join(filter(None, _paragraphs(made, zone, shutil.get_terminal_size().columns))))


def _paragraphs(made: "Report", zone: tzinfo, width: int) -> list[str]:
    from delaycast.query.report import cells, findings

    def fill(text: str, indent: str = "") -> str:
        return textwrap.fill(printable(text), max(width, 20), subsequent_indent=indent, break_on_hyphens=False)

    hosts, links = ([one for one in own if one.measured_seconds] for own in (made.hosts, made.interfaces))
    hours = [
        fill(f"{cells.moment(hour.start, zone)}  {name}{cells.hour(one, hour)}", "    ")
        for one, hour in cells.worst_hours(made)
        for name in [f"{one.series.target}: " * (len(hosts) > 1)]
    ]
    notes = list(findings.caveats(made, zone))
    if hosts:
        notes.append(
            "Delays are in ms. An outage is five or more losses in a row. "
            "AVAILABLE is the share of the measured time outside outages."
        )
    notes += ["An interface's P95 is of five-minute means, and its PEAK of single polls."] * bool(links)
    return [
        terminal.paint(fill(f"{cells.span(made.since, made.until, zone)} ({zone})"), bold=True),
        fill(" ".join(findings.finding(made, zone))),
        _table(list(map(cells.host, hosts)), width),
        "\n".join([terminal.paint("WORST HOURS, BY THEIR START", bold=True), *hours]) if hours else "",
        _table(list(map(cells.interface, links)), width),
        "\n".join(map(fill, notes)),
    ]


def _table(rows: list[dict[str, str]], width: int) -> str:
    """A name that would push the figures off the screen gets a line of its own."""
    if not rows:
        return ""
    lines = [[heading.upper() for heading in rows[0]], *([printable(cell) for cell in row.values()] for row in rows)]
    longest, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    room = min(longest, max(width - sum(widths) - 2 * len(widths), len(lines[0][0])))
    heading, *body = (
        (name.ljust(room) if len(name) <= room else "\n".join([*textwrap.wrap(name, max(width, 20)), " " * room]))
        + "".join(cell.rjust(own + 2) for cell, own in zip(figures, widths, strict=True))
        for name, *figures in lines
    )
    return "\n".join([terminal.paint(heading, bold=True), *body])

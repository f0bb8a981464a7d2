"""`delaycast report`: what happened in a range of time."""

import os
import shutil
import sys
import textwrap
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from delaycast.cli import terminal
from delaycast.cli.stores import ConfigOption, JsonOption, StateDirOption, Stores, target_argument
from delaycast.errors import DelaycastError, UsageError
from delaycast.moments import parse_range
from delaycast.text import printable

if TYPE_CHECKING:
    from delaycast.query.report.report import Report
    from delaycast.store.database import Database

EXAMPLES = [
    "delaycast report --since 12h",
    "delaycast report web --since 2026-11-30T22:30 --until 2026-12-01T06:15",
    "delaycast report web --since 30d --html report.html",
]
_STDOUT = Path("-")


def report(
    pattern: Annotated[
        str | None,
        target_argument("Part of a name, a glob, a label's value or LABEL=VALUE."),
    ] = None,
    since: Annotated[str, typer.Option(metavar="WHEN", help="Like 12h, 22:00, yesterday or 2027-01-31T22:30.")] = "7d",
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

    if as_json and html == _STDOUT:
        raise UsageError("give --json or --html -, not both")
    stores = Stores(config, state_dir)
    for db in stores:
        if series := [one for one in catalog.everything(db) if matches(one, pattern)]:
            break
    else:
        raise stores.missing(pattern, None)
    if stores.config and any(one.direction for one in series):
        from delaycast.query.configured import as_configured

        settings = stores.settings()
        series = [as_configured(settings, one) for one in series]
    zone = stores.zone(status.current(db).notes)
    made = reports.report(db, series, *parse_range(since, until, zone))
    if html:
        from delaycast.web.report import render

        if html == _STDOUT:
            sys.stdout.buffer.write(render(db, made, zone).encode())
            return
        _write(html, render(db, made, zone), db.folder)
    if as_json:
        terminal.print_json(made.document())
    else:
        print("\n\n".join(filter(None, _paragraphs(db, made, zone, shutil.get_terminal_size().columns))))


def _write(path: Path, page: str, store: Path) -> None:
    """It replaces an earlier report, but never the store, a log or anything else that a slip of the Tab key named."""
    try:
        real = Path(os.path.realpath(path))
        if real.suffix.lower() not in (".html", ".htm"):
            if real.parent == store.resolve():
                raise UsageError(f"{path} is among the store's files; give a name that ends in .html")
            if path.is_file():
                with path.open("rb") as file:
                    if not page.lstrip().encode().startswith(file.read(100).lstrip()):
                        raise UsageError(f"{path} exists and is not a report; give a name that ends in .html")
        path.write_text(page, "utf-8")
    except OSError as error:
        raise DelaycastError(f"cannot write {path}: {error.strerror}") from None
    terminal.note(f"Wrote {path}")


def _finding(db: "Database", made: "Report", zone: tzinfo) -> list[str]:
    """With one host's daily pattern or, if the range is empty, where there is history."""
    from delaycast.query.report import cells, findings
    from delaycast.query.report.heat_map import heat_map
    from delaycast.store.history import History

    sentences, everything = findings.finding(made, zone), made.hosts + made.interfaces
    measured = [one.series for one in everything if one.measured_seconds]
    if len(measured) == 1 and measured[0].metric.counts_losses:
        sentences += filter(None, [findings.daily_pattern(heat_map(db, measured[0], made.since, made.until, zone))])
    elif not measured:
        series = everything[0].series
        first, last = History(db, series.metric, only=[series.id]).extent(series.id)
        sentences += [f"{series.title} has history from {cells.span(first, last, zone)}."] * bool(last)
    return sentences


def _paragraphs(db: "Database", made: "Report", zone: tzinfo, width: int) -> list[str]:
    from delaycast.query.report import cells, findings

    def fill(text: str, indent: str = "") -> str:
        return textwrap.fill(printable(text), max(width, 20), subsequent_indent=indent, break_on_hyphens=False)

    hosts, links = made.measured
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
        fill(" ".join(_finding(db, made, zone))),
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
    longest, *widths = (max(map(terminal.width_of, column)) for column in zip(*lines, strict=True))
    room = min(longest, max(width - sum(widths) - 2 * len(widths), len(lines[0][0])))

    def placed(name: str) -> str:
        if terminal.width_of(name) <= room:
            return terminal.fitted(name, room)
        return "\n".join([*textwrap.wrap(name, max(width, 20)), " " * room])

    heading, *body = (
        placed(name) + "".join(cell.rjust(own + 2) for cell, own in zip(figures, widths, strict=True))
        for name, *figures in lines
    )
    return "\n".join([terminal.paint(heading, bold=True), *body])

"""The table of series, worst first, for `status` and `run`."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from delaycast.cli import terminal
from delaycast.query.snapshot import STATES, UNMEASURED, Snapshot, count_states
from delaycast.text import printable
from delaycast.units import format_share, format_value, unix_microseconds

_HEADINGS = ("TARGET", "STATE", "LAST", "NEXT", "90% INTERVAL", "LOSS", "ERROR", "NAIVE", "SAMPLES")
_DROP_ORDER = ("SAMPLES", "90% INTERVAL", "NAIVE", "ERROR", "LAST", "LOSS")
_COLOURS = {"down": "red", "problem": "red", "ok": "green", "warming": "cyan", "waiting": "cyan"}
_SHORTEST_NAME = 16
_COUNTED_ABOVE = 10


def _cells(snapshot: Snapshot, states: list[str]) -> Iterator[list[str]]:
    latest = snapshot.latest
    numbers = [latest["actual"], *(latest["next"][name] for name in ("forecast", "lower", "upper"))]
    numbers += [latest["summary"][name] for name in ("mae", "naive_mae", "loss", "samples")]
    for series, state, (*values, loss, samples) in zip(
        snapshot.series, states, np.column_stack(numbers).tolist(), strict=False
    ):
        last, forecast, lower, upper, error, naive = (format_value(series.metric, value) for value in values)
        if state in UNMEASURED:
            last = forecast = "-"
        elif series.metric.counts_losses and last == "-":
            last = "lost"
        forecast = "-" if state == "down" else forecast
        interval = "-" if "-" in (forecast, lower) else f"{lower} - {upper}"
        yield [
            printable(series.title),
            state,
            last,
            forecast,
            interval,
            format_share(loss),
            error,
            naive,
            f"{samples:.0f}",
        ]


def render(snapshot: Snapshot, states: list[str], most: int | None = None) -> list[str]:
    """Lines that fit the terminal. Laid out by hand, since rich measures and styles each cell of 10,000 rows."""
    rows = [list(_HEADINGS), *_cells(snapshot, states[:most])]
    widths = {heading: max(len(row[column]) for row in rows) for column, heading in enumerate(_HEADINGS)}
    room = shutil.get_terminal_size((10_000, 0)).columns
    for heading in _DROP_ORDER:
        if sum(widths.values()) + 2 * len(widths) - 2 - max(widths["TARGET"] - 2 * _SHORTEST_NAME, 0) > room:
            del widths[heading]
    name_width = widths.pop("TARGET")
    name_width = max(min(name_width, room - sum(widths.values()) - 2 * len(widths)), _SHORTEST_NAME // 2)
    state_width = widths.pop("STATE")
    columns = [(_HEADINGS.index(heading), width) for heading, width in widths.items()]
    painted = {state: terminal.paint(state.ljust(state_width), _COLOURS.get(state, "yellow")) for state in STATES}
    lines = []
    for row in rows:
        name = row[0].ljust(name_width) if len(row[0]) <= name_width else f"…{row[0][1 - name_width :]}"
        numbers = (row[column].rjust(width) for column, width in columns)
        lines.append("  ".join([name, painted.get(row[1]) or row[1].ljust(state_width), *numbers]))
    lines[0] = terminal.paint(lines[0], bold=True)
    if len(states) > _COUNTED_ABOVE or len(states) >= len(rows):
        lines.append(count_states(states))
    return lines


def troubles(snapshot: Snapshot, most: int) -> list[str]:
    """The daemon's faults, and then the series' problems."""
    pairs = zip(snapshot.series, snapshot.problems(), strict=True)
    problems = [f"{series.title}: {problem.text}" for series, problem in pairs if problem.text]
    lines = [
        *(fault for fault in snapshot.notes.faults if not any(line in fault for line in problems[:most])),
        *problems,
    ]
    return [printable(line) for line in lines[:most]] + [f"and {len(lines) - most:,} more"] * (len(lines) > most)


@contextmanager
def live(lines: Callable[[int], list[str]]) -> Iterator[None]:
    """Redraw each second what `lines` makes of the terminal's height."""
    from rich.live import Live
    from rich.text import Text

    console = terminal.console()

    def draw() -> Text:
        return Text.from_ansi("\n".join(lines(console.height)), no_wrap=True, overflow="ellipsis")

    with Live(console=console, get_renderable=draw, refresh_per_second=1, redirect_stderr=sys.stderr.isatty()):
        yield


def screenful(snapshot: Snapshot, height: int) -> list[str]:
    ordered, states = snapshot.worst_first(unix_microseconds())
    notes = troubles(ordered, 3)
    return render(ordered, states, max(height - 5 - len(notes), 1)) + notes

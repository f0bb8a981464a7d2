"""The table of series, worst first, for `status` and `run`."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from delaycast.cli import terminal
from delaycast.publish.report import STATES, UNMEASURED, count_states
from delaycast.publish.snapshot import Snapshot
from delaycast.text import printable
from delaycast.units import format_share, format_value, unix_microseconds

_HEADINGS = ("TARGET", "STATE", "LAST", "NEXT", "90% INTERVAL", "LOSS", "ERROR", "NAIVE", "SAMPLES")
_DROP_ORDER = ("SAMPLES", "90% INTERVAL", "NAIVE", "ERROR", "LAST", "LOSS")
_COLOURS = {"down": "red", "problem": "red", "ok": "green", "warming": "cyan", "waiting": "cyan"}
_SHORTEST_NAME = 16
_COUNTED_ABOVE = 10


def worst_first(snapshot: Snapshot, now: int) -> tuple[Snapshot, list[str]]:
    """By state, then by loss, then hosts by delay and interfaces by name."""
    states = snapshot.states(now)
    hosts = np.array([series.kind == "delay" for series in snapshot.series], bool)
    delay = np.nan_to_num(snapshot.latest["next"]["forecast"]) * hosts
    loss = np.nan_to_num(snapshot.latest["summary"]["loss"]).round(2) * hosts
    ranks = np.array([STATES.index(state) for state in states], int)
    order = np.lexsort(
        (np.array([series.title for series in snapshot.series], str), -delay, -loss, ~hosts, ranks)
    ).tolist()
    return snapshot.only(order), [states[place] for place in order]


def _cells(snapshot: Snapshot, states: list[str]) -> Iterator[list[str]]:
    latest = snapshot.latest
    numbers = [latest["actual"], *(latest["next"][name] for name in ("forecast", "lower", "upper"))]
    numbers += [latest["summary"][name] for name in ("mae", "naive_mae", "loss", "samples")]
    for series, state, (*values, loss, samples) in zip(
        snapshot.series, states, np.column_stack(numbers).tolist(), strict=False
    ):
        last, forecast, lower, upper, error, naive = (format_value(series.kind, value) for value in values)
        if state in UNMEASURED:
            last = forecast = "-"
        elif series.kind == "delay" and last == "-":
            last = "lost"
        forecast = "-" if state == "down" else forecast
        interval = "-" if "-" in (forecast, lower) else f"{lower} - {upper}"
        lost = format_share(loss) if series.kind == "delay" else "-"
        yield [printable(series.title), state, last, forecast, interval, lost, error, naive, f"{samples:.0f}"]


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
    problems = (f"{one.title}: {why}" for one, why in zip(snapshot.series, snapshot.problems(), strict=True) if why)
    return [printable(line) for line in [*snapshot.notes.faults, *problems][:most]]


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
    ordered, states = worst_first(snapshot, unix_microseconds())
    notes = troubles(ordered, 3)
    return render(ordered, states, max(height - 5 - len(notes), 1)) + notes

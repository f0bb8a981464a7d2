"""The table of series, worst first, for `status` and `run`: the network, then what is coming, then our error."""

import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import tzinfo
from functools import cache
from pathlib import Path

import numpy as np

from delaycast.arrays import Floats
from delaycast.cli import footnotes, terminal
from delaycast.local_time import format_moment
from delaycast.query.snapshot import STATES, UNMEASURED, Snapshot, count_states
from delaycast.records import LOSS_WINDOW, SECOND
from delaycast.store import silences
from delaycast.text import printable
from delaycast.units import format_age, format_share, format_value, unix_microseconds

_GIVE_WAY = (
    (32, ("SAMPLES", "NAIVE", "ERROR", "90% INTERVAL")),
    (16, ("NEXT",)),
    (10, ("JITTER", "USUAL", "SINCE", "LOSS")),
)
"""The columns that a narrow terminal does without, in order, to leave so many characters for names."""
_COLOURS = dict.fromkeys(("down", "flapping", "problem"), "red") | {"ok": "green", "warming": "cyan", "waiting": "cyan"}
_SHORTEST_NAME = 8
_COUNTED_ABOVE = 10
_LIVE_FOOTNOTES = 3


def _losses(shares: Floats, windows: Floats) -> tuple[str, list[str]]:
    """The heading, which names the commonest window, and the cells, which name their own if it is far from that."""
    counted = np.isfinite(shares) & (windows > 0)
    ((usual, _),) = Counter(windows[counted].round().tolist() or [LOSS_WINDOW]).most_common(1)
    odd = counted & (np.abs(windows - usual) > max(usual / 4, 2))

    def over(seconds: float) -> str:
        return "/" + format_age(seconds).replace(" ", "")

    cells = zip(shares.tolist(), windows.tolist(), odd.tolist(), strict=True)
    return f"LOSS{over(usual)}", [format_share(share) + (over(window) if own else "") for share, window, own in cells]


def _columns(found: Snapshot, states: list[str], zone: tzinfo) -> dict[str, list[str]]:
    """Each column's heading and cells. A figure that says nothing about now is left out."""
    latest, condition, now = found.latest, found.latest["condition"], unix_microseconds()
    hosts = np.array([series.metric.counts_losses for series in found.series], bool)
    measured = np.where(np.isin(states, UNMEASURED), np.nan, 1)
    answering = np.where(found.silent(), np.nan, measured)
    moment = cache(lambda second: format_moment(second * SECOND, now, zone) if second else "-")

    def values(column: Floats) -> list[str]:
        return [format_value(one.metric, x) for one, x in zip(found.series, column.tolist(), strict=True)]

    loss_heading, losses = _losses(found.losses() * measured, condition["window"])
    bounds = zip(values(latest["next"]["lower"] * answering), values(latest["next"]["upper"]), strict=True)
    cells = {
        "TARGET": [printable(series.title) for series in found.series],
        "STATE": states,
        "SINCE": list(map(moment, (found.since(states) // SECOND).tolist())),
        "NOW": values(np.where(np.isnan(condition["recent"]), latest["actual"], condition["recent"]) * answering),
        "USUAL": values(condition["usual"]),
        "LOSS": losses,
        "JITTER": values(np.where(hosts, condition["jitter"] * answering, np.nan)),
        "NEXT": values(latest["next"]["forecast"] * answering),
        "90% INTERVAL": ["-" if lower == "-" else f"{lower} - {upper}" for lower, upper in bounds],
        "ERROR": values(latest["summary"]["mae"]),
        "NAIVE": values(latest["summary"]["naive_mae"]),
        "SAMPLES": list(map(str, latest["summary"]["samples"].tolist())),
    }
    if not hosts.any():
        del cells["LOSS"], cells["JITTER"]
    return {name: [loss_heading if name == "LOSS" else name, *column] for name, column in cells.items()}


def _widths(columns: dict[str, list[str]]) -> dict[str, int]:
    """Of those that fit the terminal."""
    widths = {name: max(map(len, column)) for name, column in columns.items() if name != "TARGET"}
    longest, room = max(map(terminal.width_of, columns["TARGET"])), shutil.get_terminal_size((10_000, 0)).columns

    def left() -> int:
        return room - sum(widths.values()) - 2 * len(widths)

    for wanted, names in _GIVE_WAY:
        for name in names:
            if left() < min(longest, wanted):
                widths.pop(name, None)
    return {"TARGET": min(longest, max(left(), _SHORTEST_NAME))} | widths


def render(found: Snapshot, states: list[str], zone: tzinfo, most: int | None = None) -> list[str]:
    """Lines that fit the terminal. Laid out by hand, since rich measures and styles each cell of 10,000 rows."""
    shown = states[:most]
    columns = _columns(found.only(list(range(len(shown)))), shown, zone)
    widths = _widths(columns)
    names, words = widths.pop("TARGET"), widths.pop("STATE")
    painted = {state: terminal.paint(state.ljust(words), _COLOURS.get(state, "yellow")) for state in STATES}
    padded = [
        [terminal.fitted(name, names) for name in columns["TARGET"]],
        [painted.get(state) or state.ljust(words) for state in columns["STATE"]],
        *([cell.rjust(width) for cell in columns[name]] for name, width in widths.items()),
    ]
    lines = list(map("  ".join, zip(*padded, strict=True)))
    lines[0] = terminal.paint(lines[0], bold=True)
    if len(states) > min(_COUNTED_ABOVE, len(shown)):
        lines.append(count_states(states))
    return lines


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


def screenful(found: Snapshot, folder: Path, zone: tzinfo, height: int) -> list[str]:
    ordered, states = found.worst_first(unix_microseconds())
    notes = footnotes.network(ordered, states, silences.active(folder), zone, _LIVE_FOOTNOTES)
    notes += footnotes.troubles(ordered, _LIVE_FOOTNOTES)
    return render(ordered, states, zone, max(height - 5 - len(notes), 1)) + notes

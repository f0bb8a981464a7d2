"""Data to stdout, progress to stderr. rich is slow to import, so it loads only when something needs it."""

import json
import math
import os
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

from delaycast.text import printable

if TYPE_CHECKING:
    from rich.console import Console

_FACT_WIDTH = 14


def console(*, stderr: bool = False) -> "Console":
    """A console that never reads markup or emoji codes in the text it is given, and never wraps a pipe."""
    from rich.console import Console

    piped = not (sys.stderr if stderr else sys.stdout).isatty() and "COLUMNS" not in os.environ
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=400 if piped else None)


def coloured() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _wrapped(text: str, first: str = "") -> str:
    """Wrapped to the terminal: beside `first` or, if that leaves a mere strip, below it. A pipe gets whole lines."""
    text = printable(text)
    if not sys.stdout.isatty() and "COLUMNS" not in os.environ:
        return first + text
    width = shutil.get_terminal_size().columns
    if len(first) > max(width / 2, _FACT_WIDTH):
        return f"{first.rstrip()}\n{_wrapped(text, '    ')}"
    return textwrap.fill(
        text,
        max(width, len(first) + 12),
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_long_words=False,
        break_on_hyphens=False,
    )


def width_of(text: str) -> int:
    """In a terminal's columns, of which a Chinese character takes two and an accent none."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def fitted(name: str, width: int) -> str:
    """Padded to so many columns, or cut at its start, since names tend to differ at their ends.

    >>> fitted("東京", 5), fitted("db-東京", 4)
    ('東京 ', '…京 ')
    """
    if width_of(name) > width:
        name = "…" + name[1 - width :]
        while width_of(name) > width:
            name = "…" + name[2:]
    return name + " " * (width - width_of(name))


def paint(text: str, colour: str | None = None, *, bold: bool = False) -> str:
    return typer.style(text, fg=colour, bold=bold or None) if coloured() else text


def say(text: str, *, bold: bool = False, first: str = "") -> None:
    print(paint(_wrapped(text, first), bold=bold))


def facts(pairs: list[tuple[str, str]]) -> None:
    for name, text in pairs:
        print(_wrapped(text, f"{name} ".ljust(_FACT_WIDTH)))


def note(text: str) -> None:
    """Something for the person, not for the pipe."""
    print(printable(text), file=sys.stderr)


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """A progress bar on a terminal. Yields a function that takes the amount just done."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(document: object) -> None:
    """JSON has no NaN, so that becomes null."""
    print(json.dumps(_finite(document), indent=2 if sys.stdout.isatty() else None))

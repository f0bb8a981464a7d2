"""The file options and the report of what was read, which `backtest` and `import` share."""

import sys
from datetime import UTC, datetime, tzinfo
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, Literal

import typer

from delaycast import units
from delaycast.errors import DelaycastError, UsageError
from delaycast.records import SECOND
from delaycast.series import Kind
from delaycast.text import printable

if TYPE_CHECKING:
    from delaycast.readers import Recording

_CHUNK = 1 << 22

FileArgument = Annotated[str, typer.Argument(metavar="FILE", help="A ping log or a CSV file; - for standard input.")]
KindOption = Annotated[Kind | None, typer.Option("--kind", help="What the values are, if the file does not say.")]
IntervalOption = Annotated[
    str | None,
    typer.Option("--interval", metavar="DURATION", help="The spacing of samples that have no time stamps (1s)."),
]
ColumnOption = Annotated[
    str | None, typer.Option("--column", metavar="NAME", help="The column of values, by name or by number from 1.")
]
HostOption = Annotated[
    str | None, typer.Option("--host", metavar="NAME", help="The host or interface, if the file has several.")
]
DirectionOption = Annotated[Literal["in", "out"] | None, typer.Option("--direction", help="The direction of traffic.")]
UnitOption = Annotated[
    str | None,
    typer.Option("--unit", metavar="UNIT", help="The unit of bare numbers: us, ms, s, bit/s, Mbit/s, kB/s, bytes..."),
]
CounterOption = Annotated[
    bool | None,
    typer.Option("--counter/--no-counter", help="Whether the values are a cumulative counter.", show_default=False),
]
DateOrderOption = Annotated[
    Literal["dmy", "mdy", "ymd"] | None, typer.Option("--date-order", help="How to read a date like 01/02/2026.")
]
DecimalOption = Annotated[
    Literal["point", "comma"] | None, typer.Option("--decimal", help="The decimal mark, for a number like 1,234.")
]
TimezoneOption = Annotated[
    str | None,
    typer.Option("--timezone", metavar="ZONE", help="The zone of stamps that name none: Europe/Paris, local (UTC)."),
]


def parse_zone(name: str | None) -> tzinfo | None:
    if name is None:
        return None
    from dateutil import tz

    try:
        zone = {"utc": UTC, "local": tz.tzlocal(), "": None}.get(name.strip().lower(), tz.gettz(name))
        datetime.now(zone).utcoffset()  # an offset of more than a day fails only when it is used
    except (ValueError, OSError, OverflowError):
        zone = None
    if zone is None:
        raise UsageError(f"--timezone: {name!r} is not a time zone; write it like Europe/Paris, UTC+2 or local")
    return zone


def source_name(file: str) -> str:
    return "standard input" if file == "-" else file


def _drain(stream: BinaryIO, limit: int) -> bytes:
    """Stop soon after `limit`. Asking for that much at once would reserve it all, which a small machine refuses."""
    return b"".join(islice(iter(lambda: stream.read(_CHUNK), b""), limit // _CHUNK + 1))


def _fetch(file: str, limit: int) -> tuple[bytes, int]:
    """The bytes, and the time of the last write."""
    from delaycast.readers import check_size

    if file == "-":
        if sys.stdin.isatty():
            raise UsageError("standard input is a terminal; pipe a file in, or give its name")
        return _drain(sys.stdin.buffer, limit), units.unix_microseconds()
    path = Path(file)
    try:
        check_size(path.stat().st_size, file)
        with path.open("rb") as stream:
            return _drain(stream, limit), min(path.stat().st_mtime_ns // 1000, units.unix_microseconds())
    except OSError as error:
        raise DelaycastError(f"cannot read {file}: {error.strerror}") from error


def load(file: str, *, interval: str | None = None, timezone: str | None = None, **flags: Any) -> "Recording":
    """Read FILE. Each keyword is one of the options above, as typed."""
    from delaycast import readers

    try:
        seconds = None if interval is None else units.parse_duration(interval)
    except ValueError as error:
        raise UsageError(f"--interval: {error}") from error
    zone = parse_zone(timezone)
    try:
        data, end = _fetch(file, readers.MAX_BYTES)
        return readers.read(
            data, source_name(file), readers.ReadOptions(interval=seconds, timezone=zone, end=end, **flags)
        )
    except MemoryError:
        raise DelaycastError(f"there is too little memory to read {source_name(file)}; cut it down") from None


def format_amount(series: "Recording", value: float) -> str:
    """A value in the series' unit, or with an SI prefix alone where the unit is unknown."""
    shown = units.format_value(series.metric, value)
    return shown if series.unit_known else shown.removesuffix("bit/s").replace(" ", "")


def summarise(series: "Recording") -> dict[str, Any]:
    """What was read, for --json."""
    import numpy as np

    known = series.values[~np.isnan(series.values)]
    first, last = units.format_times(series.times[[0, -1]])
    return {
        "format": series.format,
        "kind": series.kind,
        "name": series.name,
        "direction": series.direction,
        "unit": series.metric.unit if series.unit_known else None,
        "replies": len(known),
        "lost": len(series.values) - len(known),
        "median": float(f"{np.median(known):.12g}") if len(known) else None,
        "interval": series.interval,
        "first": first if series.stamped else None,
        "last": last if series.stamped else None,
        "notes": series.notes,
    }


def describe(series: "Recording", file: str) -> list[str]:
    """What was read, as lines that are safe to print."""
    facts = summarise(series)
    known, missing = facts["replies"], facts["lost"]
    if series.metric.counts_losses:
        share = units.format_share(missing / len(series.values))
        counts = f"{known:,} {'reply' if known == 1 else 'replies'}, {missing:,} lost ({share})"
    else:
        counts = f"{known:,} {'sample' if known == 1 else 'samples'}, {missing:,} unknown"
    if known:
        counts += f", median {format_amount(series, facts['median'])}"
    subject = " ".join(filter(None, [series.kind, series.direction, series.name and f"({series.name})"]))
    lines = [f"Read {source_name(file)} as {series.format}: {subject}", counts]
    if series.stamped:
        span = units.format_age((series.times[-1] - series.times[0]) / SECOND)
        lines.append(f"{facts['first']} to {facts['last']} ({span}), every {units.format_duration(series.interval)}")
    return [printable(line) for line in lines + series.notes]

"""The options for reading a file or a URL, and the report of what was read, which `backtest` and `import` share."""

import sys
from collections.abc import Callable
from datetime import UTC, datetime, tzinfo
from functools import wraps
from inspect import Signature, signature
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, Literal, NamedTuple

import typer

from delaycast import units
from delaycast.cli import urls
from delaycast.errors import DelaycastError, UsageError
from delaycast.records import SECOND
from delaycast.series import Kind
from delaycast.text import printable

if TYPE_CHECKING:
    from delaycast.readers import Recording

_CHUNK = 1 << 22


def _without_secret(file: str) -> str:
    """Before a command can echo its arguments."""
    if urls.is_url(file):
        urls.split(file)
    return file


_FILE_HELP = "A ping log, a table or an RRD file; - for standard input; or the URL of Prometheus or InfluxDB."
FileArgument = Annotated[str, typer.Argument(metavar="FILE|URL", help=_FILE_HELP, callback=_without_secret)]


def _option(help: str, metavar: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


class Flags(NamedTuple):
    """How to read FILE, as typed."""

    kind: Annotated[Kind | None, _option("What the values are, if the file does not say.")] = None
    interval: Annotated[str | None, _option("The spacing of samples that have no time stamps (1s).", "DURATION")] = None
    column: Annotated[str | None, _option("The column of values, by name or by number from 1.", "NAME")] = None
    host: Annotated[str | None, _option("The host or interface, if the file has several.", "NAME")] = None
    one_series: Annotated[
        bool, typer.Option("--one-series", help="Read all rows as one series, whatever their labels.")
    ] = False
    direction: Annotated[Literal["in", "out"] | None, _option("The direction of traffic.")] = None
    unit: Annotated[
        str | None, _option("The unit of bare numbers: us, ms, s, bit/s, Mbit/s, kB/s, bytes...", "UNIT")
    ] = None
    counter: Annotated[bool | None, _option("Whether the values are a cumulative counter.")] = None
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, _option("How to read a date like 01/02/2026.")] = None
    decimal: Annotated[Literal["point", "comma"] | None, _option("The decimal mark, for a number like 1,234.")] = None
    timezone: Annotated[
        str | None, _option("The zone of stamps that name none: Europe/Paris, local (UTC).", "ZONE")
    ] = None
    query: Annotated[str | None, _option("For a URL: PromQL, or an InfluxQL SELECT.", "TEXT")] = None
    since: Annotated[str | None, _option("For a URL: 30d, or a time like 2027-01-31T12:00Z (all).", "WHEN")] = None
    until: Annotated[str | None, _option("For a URL: the same, for the end (now).", "WHEN")] = None
    database: Annotated[str | None, _option("InfluxDB's database or bucket.", "NAME")] = None
    username: Annotated[str | None, _option("The user to log in as, with --password-file.", "NAME")] = None
    password_file: Annotated[Path | None, _option("A file that holds the password.", "FILE")] = None
    token_file: Annotated[Path | None, _option("A file that holds a token, instead.", "FILE")] = None
    ca_file: Annotated[Path | None, _option("Certificates to trust for https (the system's).", "FILE")] = None


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command each field of `Flags` as an option. It gets them together, as its keyword `flags`."""

    @wraps(command)
    def gathering(**options: Any) -> None:
        command(flags=Flags(*map(options.pop, Flags._fields)), **options)

    own = [parameter for name, parameter in signature(command).parameters.items() if name != "flags"]
    parameters = [*own, *signature(Flags).parameters.values()]
    gathering.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathering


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
    return "standard input" if file == "-" else urls.split(file)[0] if urls.is_url(file) else file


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


def load(file: str, flags: Flags, likely_kind: Kind = "delay") -> "Recording":
    from delaycast import readers

    try:
        seconds = None if flags.interval is None else units.parse_duration(flags.interval)
    except ValueError as error:
        raise UsageError(f"--interval: {error}") from error
    options: dict[str, Any] = flags._asdict()
    for_url = [name for name in urls.FLAGS if options.pop(name) is not None]
    options |= {"interval": seconds, "timezone": parse_zone(flags.timezone), "likely_kind": likely_kind}
    try:
        if urls.is_url(file):
            return urls.load(file, flags, readers.ReadOptions(**options))
        if for_url:
            raise UsageError(f"--{for_url[0].replace('_', '-')} is for a URL, such as http://127.0.0.1:9090")
        data, end = _fetch(file, readers.MAX_BYTES)
        return readers.read(data, source_name(file), readers.ReadOptions(end=end, **options))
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
        "coarse_periods": len(series.coarse_history()),
        "notes": series.notes,
    }


def describe(series: "Recording", file: str) -> list[str]:
    """What was read, as lines that are safe to print."""
    facts = summarise(series)
    known, missing = facts["replies"], facts["lost"]
    if series.coarse:
        counts = f"{known:,} {'mean' if known == 1 else 'means'}, {missing:,} unknown"
    elif series.metric.counts_losses:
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

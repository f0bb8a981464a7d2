"""`delaycast backtest`: forecast each sample of a file from the ones before it."""

import os
import sys
from contextlib import suppress
from datetime import UTC, tzinfo
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from delaycast.cli import inputs, terminal
from delaycast.cli import quantile as bounds
from delaycast.cli.stores import JsonOption
from delaycast.errors import DelaycastError, UsageError
from delaycast.series import LONGEST_DAYS, Model, Series
from delaycast.text import counted
from delaycast.units import fill_rows, format_times

if TYPE_CHECKING:
    from delaycast.cli.comparison import Replay
    from delaycast.incidents.incident import Incident

EXAMPLES = [
    "delaycast backtest ping.log",
    "delaycast backtest grafana.csv --column web --plot web.png",
    "delaycast backtest wan.csv --day-ahead --unit Mbit/s --out forecasts.csv",
    "delaycast backtest wan.csv --days 7 --plot week.png",
    "delaycast export web | delaycast backtest - --json",
]
_FORECASTS = ("forecast", "lower", "upper", "network", "naive")
_PEAKS = {"peak": "forecast", "peak_lower": "lower", "peak_upper": "upper"}
_PICTURES = ("", ".png", ".svg", ".pdf", ".jpg", ".jpeg")
_SLICE = 20_000
_LISTED = 10


@inputs.with_flags
def backtest(
    file: inputs.FileArgument,
    day_ahead: Annotated[
        bool, typer.Option("--day-ahead", help="Forecast each day's 24 hours from its midnight.")
    ] = False,
    days: Annotated[
        int | None,
        typer.Option(min=1, max=LONGEST_DAYS, metavar="N", help="Forecast each period of N days, hour by hour."),
    ] = None,
    quantile: bounds.QuantileOption = None,
    model: Annotated[Model, typer.Option(help="The forecaster.")] = "auto",
    out: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Write every forecast to this file; - for standard output.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Draw the forecasts and their errors; also SVG or PDF.")
    ] = None,
    as_json: JsonOption = False,
    *,
    flags: inputs.Flags,
) -> None:
    """Score the forecasters on a ping log or a CSV file, and find its incidents.

    Each sample is forecast from the ones before it, as the daemon would have done. Nothing is stored or pinged.
    """
    piped = out == Path("-")
    if day_ahead and days not in (None, 1):
        raise UsageError("--day-ahead is --days 1; give only one of them")
    days = 1 if day_ahead else days
    level = bounds.level_to_score(quantile, hourly=bool(days))
    if piped and as_json:
        raise UsageError("--out - and --json both want standard output; give --out a file")
    _check_outputs(file, None if piped else out, plot)
    series = inputs.load(file, flags, "traffic" if days else "delay")
    if not as_json:
        for line in inputs.describe(series, file):
            (terminal.note if piped else terminal.say)(line)

    from delaycast.cli.comparison import Periods, Replay, compare, print_scores
    from delaycast.engine.past_incidents import Judging, incidents_in

    zone = inputs.parse_zone(flags.timezone) or UTC
    if days:
        replay = Replay.run_hourly(model, series.metric, Periods(days, zone), *series.with_archives())
    else:
        replay = Replay.run(model, series.metric, series.times, series.values, level)
    source, incidents = Path(inputs.source_name(file)).name, []
    if plot or not piped:
        judged = Series(
            series.metric, flags.host or flags.column or source, series.direction or "", series.interval, {}, {}
        )
        incidents = incidents_in(series, judged, Judging(zone, model))
    if piped:
        _write_rows(replay, sys.stdout)
    elif out:
        with out.open("w") as stream:
            _write_rows(replay, stream)
    if plot:
        from delaycast.cli.plot import draw

        draw(series, replay, incidents, source, zone, plot)
    if as_json:
        facts: dict[str, object] = {"input": inputs.summarise(series), "model": model}
        facts |= {"quantile": bounds.score(replay, level)} if level else {}
        hourly = {"days": days, "peak": replay.score_peaks(), "network_share": replay.network_share()} if days else {}
        facts |= {"scores": compare(replay), "overall": replay.score()} | hourly
        terminal.print_json(facts | {"incidents": [one.document() for one in incidents]})
    elif not piped:
        print_scores(series, replay, compare(replay))
        if level:
            bounds.print_score(replay, level)
        if series.metric.counts_losses and not series.coarse:
            _print_incidents(incidents, zone)
        if out or plot:
            terminal.say(f"Wrote {' and '.join(str(path) for path in (out, plot) if path)}")


def _print_incidents(incidents: "list[Incident]", zone: tzinfo) -> None:
    from delaycast.cli.incident_lines import Log
    from delaycast.query.incidents import by_kind

    print()
    if not incidents:
        terminal.say("A daemon would have raised no incident.")
        return
    Log(zone, [], None, None).entries(incidents[-_LISTED:])
    more = f" The last {_LISTED} are shown, and --json has all." * (len(incidents) > _LISTED)
    clock = "UTC" if zone is UTC else "local"
    raised = f"{counted(len(incidents), 'incident')}: {by_kind(incidents)}"
    terminal.say(f"A daemon would have raised {raised}. Times are {clock}.{more}")


def _check_outputs(file: str, out: Path | None, plot: Path | None) -> None:
    """Before any work, so that a slip costs no waiting."""
    if plot and plot.suffix.lower() not in _PICTURES:
        raise UsageError(f"--plot: {plot} should end in .png, .svg or .pdf")
    if plot and not find_spec("matplotlib"):
        raise DelaycastError("--plot needs matplotlib, from the plot extra; run: pip install matplotlib")
    if out and plot and os.path.realpath(out) == os.path.realpath(plot):
        raise UsageError("--out and --plot name the same file")
    for flag, path in (("--out", out), ("--plot", plot)):
        if path is None:
            continue
        with suppress(OSError):
            read = os.fstat(sys.stdin.fileno()) if file == "-" else Path(file).stat()
            if os.path.samestat(read, path.stat()):
                raise UsageError(f"{flag}: {path} is the file being read; choose another name")
        if path.is_dir() or not path.parent.is_dir():
            raise UsageError(f"{flag}: {path} is {'a folder' if path.is_dir() else 'in no folder that exists'}")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise DelaycastError(f"{flag}: no permission to write {path}")


def _write_rows(replay: "Replay", stream: TextIO) -> None:
    import numpy as np

    columns = {name: replay.forecasts[name] for name in (*_FORECASTS, "quantile") if name in replay.fields}
    if replay.peaks is not None:
        columns |= {name: replay.peaks[field] for name, field in _PEAKS.items()}
    stream.write(",".join(["time", "actual", *columns]) + "\n")
    made = np.flatnonzero(~np.isnan(replay.forecasts["forecast"]))
    for first in range(0, len(made), _SLICE):
        rows = made[first : first + _SLICE]
        numbers = [replay.actual[rows], *(column[rows] for column in columns.values())]
        text = fill_rows(f"%s,%.13g{',%.7g' * len(columns)}\n", format_times(replay.times[rows]), *numbers)
        stream.write(text.replace("nan", ""))

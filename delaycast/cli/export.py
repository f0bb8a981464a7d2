"""`delaycast export`: stored samples and their forecasts as CSV."""

import sys
import time
from datetime import UTC, datetime
from typing import Annotated

import numpy as np
import typer

from delaycast.cli.stores import ConfigOption, StateDirOption, Stores, complete_target
from delaycast.errors import UsageError
from delaycast.records import SECOND, Kind, Records, Series
from delaycast.units import fill_rows, format_times, parse_duration

EXAMPLES = ["delaycast export web --since 1h > web.csv", "delaycast export --kind traffic"]
_FORECASTS = ("forecast", "lower", "upper", "network")
_SLICE = 20_000
_BEGINNING = -(2**62)


def export(
    target: Annotated[str | None, typer.Argument(help="One target (all).", autocompletion=complete_target)] = None,
    kind: Annotated[Kind | None, typer.Option(help="Which series (the target's kind, or else delay).")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="A duration like 1h, or a time like 2027-01-31T12:00Z.")
    ] = None,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
) -> None:
    """Write stored samples and their forecasts as CSV.

    Delay is in ms and traffic in bit/s. Each series' rows come together, in time order.
    """
    from delaycast.store import catalog
    from delaycast.store.history import History

    stores, start = Stores(config, state_dir), _moment(since)
    everything = ((db, [one for one in catalog.everything(db) if kind in (None, one.kind)]) for db in stores)
    db, found = next((pair for pair in (stores.holding(target, kind) if target else everything) if pair[1]), (None, []))
    if db is None:
        raise stores.missing(target, kind)
    kind = min(series.kind for series in found)
    history = History(db, kind)
    print(",".join(["time,target", *["direction"] * (kind == "traffic"), "actual,lost", *_FORECASTS]))
    for series in found:
        for samples in history.stream(series.id, start) if series.kind == kind else ():
            for first in range(0, len(samples), _SLICE):
                sys.stdout.write(_rows(series, samples[first : first + _SLICE]))


def _moment(since: str | None) -> int:
    if since is None:
        return _BEGINNING
    try:
        return max(round((time.time() - parse_duration(since)) * SECOND), _BEGINNING)
    except ValueError as error:
        try:
            moment = datetime.fromisoformat(since)
        except ValueError:
            raise UsageError(f"--since: {error}, or give a time like 2027-01-31T12:00Z") from None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * SECOND)


def cell(text: str) -> str:
    """Text that a spreadsheet will neither split nor run as a formula.

    >>> print(cell("web"), cell("=1+1"), cell("a,b"))
    web '=1+1 "a,b"
    """
    text = f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@", "'")) else text
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in ',;"') else text


def _rows(series: Series, samples: Records) -> str:
    columns = [samples["actual"], np.isnan(samples["actual"]), *(samples[name] for name in _FORECASTS)]
    text = fill_rows(f"%s,\0,%.7g,%d{',%.7g' * len(_FORECASTS)}\n", format_times(samples["time"]), *columns)
    # The name goes in last, since it may itself hold "nan" or "%".
    return text.replace("nan", "").replace("\0", ",".join(filter(None, (cell(series.target), series.direction))))

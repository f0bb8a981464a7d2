"""`delaycast export`: stored samples and their forecasts, or roll-ups, as CSV."""

import sys
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import typer
from numpy.typing import NDArray

from delaycast.cli import terminal
from delaycast.cli.stores import ConfigOption, StateDirOption, Stores, target_argument
from delaycast.moments import parse_moment
from delaycast.periods import SHOWS_HOURS
from delaycast.records import DAY, HOUR, Sample
from delaycast.series import METRICS, Kind
from delaycast.text import printable
from delaycast.units import fill_rows, format_time, format_times

if TYPE_CHECKING:
    from delaycast.store.history import History

EXAMPLES = [
    "delaycast export web --since 1h > web.csv",
    "delaycast export --kind traffic",
    "delaycast export web --rollups daily",
]
_FORECASTS = ("forecast", "lower", "upper", "network")
_PERCENTILES = (50, 95, 99)
_ROLLUP_COLUMNS = (
    "sent",
    "lost",
    "outages",
    "min",
    "mean",
    *(f"p{share}" for share in _PERCENTILES),
    "max",
    "loss",
    "resolution",
)
_SLICE = 20_000


def export(
    target: Annotated[str | None, target_argument("One target (all).")] = None,
    kind: Annotated[Kind | None, typer.Option(help="Which series (the target's kind, or else delay).")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="A duration like 1h, or a time like 2027-01-31T12:00Z.")
    ] = None,
    rollups: Annotated[
        Literal["hourly", "daily"] | None, typer.Option(help="Write roll-ups, which outlive the samples.")
    ] = None,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
) -> None:
    """Write stored samples and their forecasts as CSV.

    Delay is in ms and traffic in bit/s. Each series' rows come together, in time order.
    """
    from delaycast.store import catalog
    from delaycast.store.history import EARLIEST, History

    stores, metric = Stores(config, state_dir), METRICS.get(kind or "")
    start = EARLIEST if since is None else max(parse_moment("--since", since), EARLIEST)
    everything = ((db, [one for one in catalog.everything(db) if metric in (None, one.metric)]) for db in stores)
    holding = stores.holding(target, metric) if target else everything
    db, found = next((pair for pair in holding if pair[1]), (None, []))
    if db is None:
        raise stores.missing(target, metric)
    metric = min(series.metric for series in found)
    history, columns = History(db, metric), _ROLLUP_COLUMNS if rollups else ("actual", "lost", *_FORECASTS)
    print(",".join(["time,target", *["direction"] * bool(metric.directions), *columns]))
    damaged = False
    for series in (series for series in found if series.metric is metric):
        name = ",".join(filter(None, (cell(series.target), series.direction)))
        if rollups:
            period = HOUR if rollups == "hourly" else DAY
            sys.stdout.write(_rollup_rows(name, history, series.id, start - start % period, period))
        for samples in () if rollups else history.stream(series.id, start):
            for first in range(0, len(samples), _SLICE):
                sys.stdout.write(_sample_rows(name, samples[first : first + _SLICE]))
        for begin, end in sorted(set(history.unreadable)):
            span, damaged = f"from {format_time(begin)} to {format_time(end)}", True
            terminal.note(f"delaycast: skipped whatever {series.title} had {span}, where the store is damaged")
        history.unreadable.clear()
    if damaged:
        raise typer.Exit(1)


def cell(text: str) -> str:
    """Text that a spreadsheet will neither split nor run as a formula.

    >>> print(cell("web"), cell("=1+1"), cell("a,b"))
    web '=1+1 "a,b"
    """
    text = f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@", "'")) else text
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in ',;"') else text


def _rows(name: str, template: str, times: NDArray[np.int64], *columns: NDArray[Any]) -> str:
    # The name goes in last, since it may itself hold "nan" or "%".
    text = fill_rows(f"%s,\0{template}\n", format_times(times), *columns)
    return text.replace("nan", "").replace("inf", "unknown").replace("\0", name)


def _sample_rows(name: str, samples: NDArray[Sample]) -> str:
    columns = samples["actual"], np.isnan(samples["actual"]), *(samples["predicted"][name] for name in _FORECASTS)
    return _rows(name, ",%.7g,%d" + ",%.7g" * len(_FORECASTS), samples["time"], *columns)


def _rollup_rows(name: str, history: "History", series: int, since: int, period: int) -> str:
    """What format 1 did not keep, and what coarse means cannot say, is `unknown`. Infinity stands for it until then."""
    with history.held_still():
        rollups, rows = history.rollups(series, since, period=period), history.overview(series, since, period=period)
    if period == HOUR and (long := rows["resolution"] > SHOWS_HOURS).any():
        terminal.note(f"delaycast: {printable(name)} also has means over more than two hours; see --rollups daily")
        rows = rows[~long]
    totals, coarse = rollups.totals, rows["resolution"] > 0
    kept = totals["outages"], *(rollups.quantiles(share / 100) for share in _PERCENTILES)
    outages, *percentiles = (np.where(np.isnan(totals["outages"]), np.inf, column) for column in kept)
    sampled = np.full((len(percentiles) + 5, len(rows)), np.inf)
    sampled[:2] = 0
    columns = totals["sent"], totals["lost"], outages, totals["minimum"], totals["maximum"], *percentiles
    sampled[:, rows["time"].searchsorted(totals["time"])] = columns
    sent, lost, outages, minimum, maximum, *percentiles = sampled
    maximum = np.where(np.isnan(rows["peak"]), maximum, rows["peak"])
    # In a day that samples cover in part, the mean may show that their extremes are not the day's.
    minimum[coarse & (minimum > rows["mean"])] = maximum[coarse & (maximum < rows["mean"])] = np.inf
    figures = minimum, rows["mean"], *percentiles, maximum, rows["loss"], np.where(coarse, rows["resolution"], np.nan)
    return _rows(
        name, ",%.0f" * 3 + ",%.7g" * (len(figures) - 1) + ",%.0f", rows["time"], sent, lost, outages, *figures
    )

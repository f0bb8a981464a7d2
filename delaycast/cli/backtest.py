"""`delaycast backtest`: forecast each sample of a file from the ones before it."""

from datetime import UTC
from pathlib import Path
from typing import Annotated

import typer

from delaycast import units
from delaycast.cli import inputs, terminal
from delaycast.records import Model

EXAMPLES = ["delaycast backtest ping.log"]


def backtest(
    file: inputs.FileArgument,
    kind: inputs.KindOption = None,
    day_ahead: Annotated[bool, typer.Option("--day-ahead", help="Forecast each day's 24 hours of traffic.")] = False,
    model: Annotated[Model, typer.Option(help="The forecaster.")] = "auto",
    out: Annotated[Path | None, typer.Option(metavar="CSV", help="Write every forecast to this file.")] = None,
) -> None:
    """Forecast each sample of a file from the ones before it, and score the forecasts."""
    import numpy as np

    from delaycast.forecast.backtest import backtest as run

    series = inputs.load(file, kind=kind)
    times, actual = series.times, series.values
    if day_ahead:
        from delaycast.forecast.day_ahead import backtest_days

        times, actual, forecasts = backtest_days(times, actual, UTC, model)
    elif series.kind == "traffic":
        from delaycast.forecast.grid import to_grid

        grid, index = to_grid(times, actual)
        forecasts = run(grid, "traffic", model)[index]
    else:
        forecasts = run(actual, "delay", model)
    terminal.console().print("\n".join(inputs.describe(series, file)))
    if out:
        keep = ~np.isnan(forecasts["forecast"])
        names = ["forecast", "lower", "upper", "network"]
        columns = [actual[keep].tolist(), *(forecasts[name][keep].tolist() for name in names)]
        rows = (",".join(map(str, row)) for row in zip(units.format_times(times[keep]), *columns, strict=True))
        out.write_text("\n".join([",".join(["time", "actual", *names]), *rows, ""]).replace("nan", ""))

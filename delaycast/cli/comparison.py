"""Replaying a file's series through several models, and the table that sets them side by side."""

import shutil
from dataclasses import dataclass
from datetime import tzinfo
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from delaycast.cli import inputs, terminal
from delaycast.forecast.backtest import backtest
from delaycast.forecast.day_ahead import backtest_days
from delaycast.forecast.grid import to_grid
from delaycast.forecast.scores import score
from delaycast.readers import Recording
from delaycast.records import BAND, Band, Floats, Ints, Prediction, blank
from delaycast.series import Metric, Model
from delaycast.units import format_share

Score: TypeAlias = dict[str, float | None]

# The other models are slower than `auto`, so they see only a stretch at the end, after a lead-in to learn from.
_STRETCH, _LEAD_IN = 4000, 2000
_STRETCH_HOURS, _LEAD_IN_HOURS = 28 * 24, 16 * 24


@dataclass(frozen=True)
class Replay:
    """One model's forecast for each sample or, when `days` is a zone, for each hour from the midnight before it."""

    model: Model
    metric: Metric
    days: tzinfo | None
    times: Ints
    actual: Floats
    forecasts: NDArray[Prediction]

    @classmethod
    def run(cls, model: Model, metric: Metric, days: tzinfo | None, times: Ints, values: Floats) -> "Replay":
        grid, index = to_grid(times, values) if not (metric.counts_losses or days) else (values, slice(None))
        with terminal.progress(f"Forecasting with {model}", len(grid)) as advance:
            if days:
                return cls(model, metric, days, *backtest_days(times, values, days, model, progress=advance))
            return cls(model, metric, days, times, values, backtest(grid, metric.name, model, progress=advance)[index])

    def score(self) -> Score | None:
        return score(self.actual, self.forecasts, self.forecasts["naive"])


def compare(replay: Replay) -> dict[str, Score] | None:
    """The scores of the replay's model, the network alone, `paper` and naive, all on the same samples."""
    if replay.score() is None:
        return None
    stretch, lead_in = (_STRETCH_HOURS, _LEAD_IN_HOURS) if replay.days else (_STRETCH, _LEAD_IN)
    known = np.flatnonzero(np.isfinite(replay.actual))
    first, start = (known[-stretch], known[-stretch - lead_in]) if len(known) > stretch + lead_in else (0, 0)
    naive = blank(len(replay.actual) - first, BAND)
    naive["forecast"] = replay.forecasts["naive"][first:]
    forecasts: dict[str, NDArray[Band]] = {replay.model: replay.forecasts[first:]}
    rivals: list[Model] = [replay.metric.tuning.optimiser] if replay.model in ("auto", "paper", "naive") else []
    for rival in [*rivals, "paper"]:
        if rival not in forecasts:
            # The day-ahead network is quick, and learns from more weeks than the lead-in has.
            since = 0 if replay.days and rival != "paper" else start
            made = Replay.run(rival, replay.metric, replay.days, replay.times[since:], replay.actual[since:])
            forecasts[rival] = made.forecasts[first - since :]
    forecasts.setdefault("naive", naive)
    shared = np.isfinite([made["forecast"] for made in forecasts.values()]).all(axis=0)
    actual = np.where(shared, replay.actual[first:], np.nan)
    scores = {model: score(actual, made, naive["forecast"]) for model, made in forecasts.items()}
    return {model: found for model, found in scores.items() if found} or None


def _cells(series: Recording, found: Score) -> dict[str, str]:
    numbers = {name: np.nan if value is None else value for name, value in found.items()}
    return {
        "MAE": inputs.format_amount(series, numbers["mae"]),
        "RMSE": inputs.format_amount(series, numbers["rmse"]),
        "MAPE": "-" if found["mape"] is None else f"{numbers['mape']:,.1f}%",
        "/ NAIVE": "-" if found["to_naive"] is None else f"{numbers['to_naive']:.3f}",
        "COVERAGE": format_share(numbers["coverage"]),
    }


def _print_table(rows: dict[str, dict[str, str]]) -> None:
    """Columns that do not fit the terminal go into another table below."""
    room = shutil.get_terminal_size((200, 0)).columns
    headings = next(iter(rows.values()))
    names = [name.ljust(max(map(len, ["MODEL", *rows]))) for name in ["MODEL", *rows]]
    tables = [names]
    for heading in headings:
        column = [heading, *(cells[heading] for cells in rows.values())]
        width = max(map(len, column)) + 2
        if len(tables[-1][0]) + width > room and tables[-1] is not names:
            tables.append(names)
        tables[-1] = [line + cell.rjust(width) for line, cell in zip(tables[-1], column, strict=True)]
    for top, *lines in tables:
        print("\n".join(["", terminal.paint(top, bold=True), *lines]))


def print_scores(series: Recording, replay: Replay, scores: dict[str, Score] | None) -> None:
    print()
    overall = replay.score()
    if scores is None or overall is None:
        hint = " Day-ahead forecasts start on the second day." if replay.days else ""
        terminal.say(f"There are too few values to score the forecasts.{hint}")
        return
    count, what = scores[replay.model]["samples"], "hours" if replay.days else "samples"
    ahead = "from the midnight before" if replay.days else "one sample ahead"
    partial = count != overall["samples"]
    terminal.say(f"Errors on {'the last ' * partial}{count:,} {what}, forecast {ahead}:")
    _print_table({model: _cells(series, found) for model, found in scores.items()})
    print()
    if partial:
        cells = _cells(series, overall)
        terminal.say(
            f"On all {overall['samples']:,} {what}, {replay.model} has MAE {cells['MAE']}, "
            f"{cells['/ NAIVE']} of naive's, and coverage {cells['COVERAGE']}."
        )
    repeats = "the same hour yesterday" if replay.days else "the last value"
    terminal.say(f"Naive repeats {repeats}. Coverage is the share of values inside the 90% interval.")

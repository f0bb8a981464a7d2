"""Replaying a file's series through several models, and the table that sets them side by side."""

import shutil
from dataclasses import dataclass
from datetime import tzinfo
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats, Ints, blank
from delaycast.cli import inputs, terminal
from delaycast.forecast.backtest import backtest
from delaycast.forecast.grid import to_grid
from delaycast.forecast.hourly import Replayed, backtest_hours, score_peaks
from delaycast.forecast.scores import score
from delaycast.readers import Recording
from delaycast.records import BAND, HOUR, Band, Prediction
from delaycast.series import Metric, Model
from delaycast.units import format_share

Score: TypeAlias = dict[str, float | None]

# The other models are slower than `auto`, so they see only a stretch at the end, after a lead-in to learn from.
_STRETCH, _LEAD_IN = 4000, 2000
_STRETCH_DAYS, _FEWEST_PERIODS, _LEAD_IN_HOURS = 28, 8, 16 * 24


class Periods(NamedTuple):
    """Stretches of so many days on a zone's clock, each of which is forecast hour by hour from its first midnight."""

    days: int
    zone: tzinfo

    @property
    def name(self) -> str:
        return {1: "day", 7: "week"}.get(self.days, f"{self.days}-day period")


@dataclass(frozen=True)
class Replay:
    """One model's forecast for each sample or, with `periods`, for each hour."""

    model: Model
    metric: Metric
    periods: Periods | None
    times: Ints
    actual: Floats
    forecasts: NDArray[Prediction]
    hourly: Replayed | None = None

    @classmethod
    def run(cls, model: Model, metric: Metric, times: Ints, values: Floats, quantile: float | None = None) -> "Replay":
        grid, index = (values, slice(None)) if metric.counts_losses else to_grid(times, values)
        with terminal.progress(f"Forecasting with {model}", len(grid)) as advance:
            made = backtest(grid, metric.name, model, progress=advance, quantile=quantile)
        return cls(model, metric, None, times, values, made[index])

    @classmethod
    def run_hourly(
        cls, model: Model, metric: Metric, periods: Periods, times: Ints, values: Floats, since: int | None = None
    ) -> "Replay":
        with terminal.progress(f"Forecasting with {model}", len(np.unique(times // HOUR))) as advance:
            made = backtest_hours(metric, times, values, *periods, model, progress=advance, since=since)
        return cls(model, metric, periods, made.hours, made.actual, made.forecasts, made)

    def rival(self, model: Model, lead_in: int, first: int) -> NDArray[Prediction]:
        """Another model's forecasts from row `first` on. One that forecasts samples starts to learn at `lead_in`."""
        if self.periods:
            since = int(self.times[first])
            return self.run_hourly(model, self.metric, self.periods, self.times, self.actual, since).forecasts[first:]
        return self.run(model, self.metric, self.times[lead_in:], self.actual[lead_in:]).forecasts[first - lead_in :]

    @property
    def fields(self) -> tuple[str, ...]:
        return self.forecasts.dtype.names or ()

    @property
    def peaks(self) -> NDArray[Band] | None:
        """For each hour of traffic, the forecast of the highest in its period."""
        return self.hourly.peaks if self.hourly and not self.metric.counts_losses else None

    def score_peaks(self) -> Score | None:
        return (
            score_peaks(self.hourly, self.periods.days)
            if self.hourly and self.periods and self.peaks is not None
            else None
        )

    def network_share(self) -> float | None:
        """Of the hourly forecasts, on average."""
        shares = self.hourly.network_shares if self.hourly else np.zeros(0)
        return float(np.nanmean(shares)) if np.isfinite(shares).any() else None

    def score(self) -> Score | None:
        return score(self.actual, self.forecasts, self.forecasts["naive"])


def compare(replay: Replay) -> dict[str, Score] | None:
    """The scores of the replay's model, the network alone, `paper` and naive, all on the same samples."""
    if replay.score() is None:
        return None
    stretch, lead_in = _STRETCH, _LEAD_IN
    if replay.periods:
        stretch, lead_in = 24 * max(_STRETCH_DAYS, _FEWEST_PERIODS * replay.periods.days), _LEAD_IN_HOURS
    known = np.flatnonzero(np.isfinite(replay.actual))
    first, start = (known[-stretch], known[-stretch - lead_in]) if len(known) > stretch + lead_in else (0, 0)
    naive = blank(len(replay.actual) - first, BAND)
    naive["forecast"] = replay.forecasts["naive"][first:]
    forecasts: dict[str, NDArray[Band]] = {replay.model: replay.forecasts[first:]}
    rivals: list[Model] = [replay.metric.tuning.optimiser] if replay.model in ("auto", "paper", "naive") else []
    for rival in [*rivals, "paper"]:
        if rival not in forecasts:
            forecasts[rival] = replay.rival(rival, start, first)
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


def _print_hourly(series: Recording, replay: Replay, periods: Periods) -> None:
    if peaks := replay.score_peaks():
        beside = "" if peaks["to_naive"] is None else f", {peaks['to_naive']:.3f} of repeating the last one's,"
        terminal.say(
            f"The highest hour of each {periods.name} ({peaks['periods']:,} scored) has MAE "
            f"{inputs.format_amount(series, peaks['mae'] or 0)}{beside} and coverage "
            f"{format_share(peaks['coverage'] or 0)}."
        )
    text = f"An hour is the {replay.metric.hourly} of its samples."
    if replay.model == "auto":
        share = format_share(replay.network_share() or 0)
        text += f" The {replay.metric.tuning.optimiser} neural network's share of auto is {share}."
    terminal.say(text)


def print_scores(series: Recording, replay: Replay, scores: dict[str, Score] | None) -> None:
    print()
    overall, periods = replay.score(), replay.periods
    if scores is None or overall is None:
        hint = f" They start with the second {periods.name}." if periods else ""
        terminal.say(f"There are too few values to score the forecasts.{hint}")
        return
    count, what = scores[replay.model]["samples"], "hours" if periods else "samples"
    ahead = f"from the midnight that begins each {periods.name}" if periods else "one sample ahead"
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
    repeats = "the last value"
    if periods:
        _print_hourly(series, replay, periods)
        repeats = "the same hour yesterday" if periods.days == 1 else "the same hour of the last week"
    terminal.say(f"Naive repeats {repeats}. Coverage is the share of values inside the 90% interval.")

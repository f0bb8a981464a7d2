"""A backtest as a picture: values, forecasts, interval, errors and incidents."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from pathlib import Path

import numpy as np
from matplotlib import dates, rc_context
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from delaycast.arrays import Floats, run_starts
from delaycast.cli import inputs
from delaycast.cli.comparison import Replay
from delaycast.incidents.incident import Incident
from delaycast.readers import Recording
from delaycast.records import DAY, SECOND
from delaycast.text import printable
from delaycast.units import format_share

_ACTUAL, _FORECAST, _BAND, _LOSS, _PEAK = "#333333", "#0072b2", "#b3d7ee", "#d55e00", "#009e73"
INCIDENT_COLOURS = {"down": _LOSS, "flapping": "#cc79a7", "lossy": "#e6b800", "slow": _PEAK}
_DRAWN, _BINS, _CLOSE_UP, _MOST_PEAKS = 800, 500, 168, 130
_DATE_FORMATS = (
    ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"],
    ["", "%Y", "%Y", "%d %b %Y", "%d %b %Y", "%d %b %Y"],
    ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"],
)
"""For ticks a year, a month... a second apart: the ticks, the corner, and the tick that begins a larger unit."""
_STYLE = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9,
    "axes.formatter.useoffset": False,
    "axes.xmargin": 0.005,
    "grid.color": "#e8e8e8",
}


@dataclass(frozen=True)
class _Curves:
    """Points to draw. Each stands for one sample, or for many by their median and their range."""

    x: Floats
    actual: Floats
    forecast: Floats
    lower: Floats
    upper: Floats
    lost: Floats
    error_range: Floats
    actual_range: Floats | None = None


def _samples(x: Floats, columns: Floats) -> _Curves:
    """With a break in the lines wherever nothing was recorded."""
    steps = np.diff(x)
    gaps = np.flatnonzero(steps > 10 * np.median(steps[steps > 0] if steps.any() else [0])) + 1
    lost = np.insert(np.isnan(columns[0]) * 1.0, gaps, 0)
    actual, forecast, lower, upper = np.insert(columns, gaps, np.nan, axis=1)
    errors = np.array([np.minimum(actual - forecast, 0), np.maximum(actual - forecast, 0)])
    return _Curves(np.insert(x, gaps, x[gaps]), actual, forecast, lower, upper, lost, errors)


def _binned(x: Floats, columns: Floats) -> _Curves:
    edges = np.linspace(x[0], x[-1], min(_BINS, len(x) // 4) + 1)
    found = np.full((9, len(edges) - 1), np.nan)
    for at, part in enumerate(np.split(columns, np.searchsorted(x, edges[1:-1]), axis=1)):
        known = part[:, ~np.isnan(part[0] + part[1])]
        found[4, at] = np.isnan(part[0]).mean() if part.size else 0
        if known.size:
            errors = known[0] - known[1]
            found[:4, at] = np.median(known, axis=1)
            found[5:, at] = min(errors.min(), 0), max(errors.max(), 0), known[0].min(), known[0].max()
    return _Curves(
        (edges[:-1] + edges[1:]) / 2, found[0], found[1], found[2], found[3], found[4], found[5:7], found[7:]
    )


def _limit(axes: Axes, x: Floats, usual: Floats, lows: Floats, highs: Floats) -> None:
    """A few spikes must not flatten the rest: they are marked at the edge instead."""
    if np.isnan(usual).all() or np.isnan(highs).all():
        axes.set_yticks([])
        return
    low, high = np.nanpercentile(usual, [0.5, 99.5] if usual.size > 600 else [2, 98])
    reach = high - low if high > low and (highs > 2 * high - low).mean() < 0.08 else np.inf
    low, high = max(min(np.nanmin(lows), low), low - reach), min(max(np.nanmax(highs), high), high + reach)
    margin = 0.07 * ((high - low) or abs(high) or 1)
    axes.set_ylim(float(low - margin), float(high + margin))
    for beyond, edge, marker in ((highs > high + margin, 1, "^"), (lows < low - margin, 0, "v")):
        if beyond.any():
            (marks,) = axes.plot(x[beyond], np.full(beyond.sum(), edge), marker, transform=axes.get_xaxis_transform())
            marks.set(color=_ACTUAL, markersize=3, clip_on=False, label="off the scale")


def _values(axes: Axes, curves: _Curves, missing: str) -> None:
    x, spread = curves.x, curves.actual_range
    if spread is not None:
        axes.vlines(x, *spread, color="#d0d0d0", linewidth=1.4, label="range of actual", zorder=1)
    axes.fill_between(
        x, curves.lower, curves.upper, color=_BAND, alpha=0.85, linewidth=0, label="90% interval", zorder=2
    )
    dots = 2.5 if len(x) <= 2 * _CLOSE_UP else 1
    axes.plot(x, curves.actual, ".-", color=_ACTUAL, linewidth=0.6, markersize=dots, label="actual", zorder=3)
    axes.plot(x, curves.forecast, color=_FORECAST, linewidth=1.2, label="forecast", zorder=4)
    lows, highs = (curves.actual, curves.actual) if spread is None else spread
    usual = np.array([curves.actual, curves.lower, curves.upper])
    _limit(axes, x, usual, np.fmin(lows, curves.lower), np.fmax(highs, curves.upper))
    if (lost := curves.lost > 0).any():
        heights = 0.008 + 0.06 * np.sqrt(curves.lost[lost])
        axes.vlines(x[lost], 0, heights, _LOSS, linewidth=1, transform=axes.get_xaxis_transform(), label=missing)


def _errors(axes: Axes, curves: _Curves) -> None:
    lower, upper = curves.lower - curves.forecast, curves.upper - curves.forecast
    axes.vlines(curves.x, *curves.error_range, color="#777777", linewidth=0.7 if len(curves.x) > 200 else 1.5)
    axes.fill_between(curves.x, lower, upper, color=_BAND, alpha=0.6, linewidth=0, zorder=3)
    axes.axhline(0, color=_FORECAST, linewidth=0.8, zorder=4)
    _limit(axes, curves.x, np.array([lower, upper, curves.actual - curves.forecast]), *curves.error_range)


def _peaks(axes: Axes, x: Floats, replay: Replay, scale: float) -> None:
    """Each period's forecast peak with its interval, at the hour that turned out highest."""
    if replay.peaks is None or not replay.hourly or not replay.periods:
        return
    starts = run_starts(replay.hourly.periods)
    if len(starts) > _MOST_PEAKS:
        return
    actual = np.nan_to_num(replay.actual, nan=-1)
    rows = np.array([at + part.argmax() for at, part in zip(starts, np.split(actual, starts[1:]), strict=True)])
    rows = rows[(actual[rows] >= 0) & ~np.isnan(replay.peaks["forecast"][rows])]
    if len(rows):
        centre, lower, upper = (replay.peaks[name][rows] / scale for name in ("forecast", "lower", "upper"))
        bars = [centre - lower, upper - centre]
        axes.errorbar(x[rows], centre, bars, fmt="_", color=_PEAK, elinewidth=0.7, label="forecast peak", zorder=5)
        axes.set_ylim(top=max(axes.get_ylim()[1], 1.05 * np.median(upper)))


def _incidents(axes: Axes, x: Floats, replay: Replay, incidents: Sequence[Incident]) -> None:
    """The edge keeps a short one in sight."""
    for kind, colour in INCIDENT_COLOURS.items():
        if spans := [(one.start, one.end) for one in incidents if one.kind == kind]:
            starts, ends = np.interp(np.array(spans, float).T, replay.times, x)
            boxes = [[(a, 0), (a, 1), (b, 1), (b, 0)] for a, b in zip(starts, ends, strict=True)]
            shading = PolyCollection(boxes, color=colour, alpha=0.3, label=kind, transform=axes.get_xaxis_transform())
            axes.add_collection(shading, autolim=False)


def _scale(series: Recording, actual: Floats) -> tuple[float, str]:
    """What to divide by, and the unit that leaves."""
    known = actual[actual > 0]
    power = int(np.log10(np.percentile(known, 90)) // 3) if len(known) else 0
    names = series.metric.display_units if series.unit_known else ("", "thousands", "millions", "×10⁹", "×10¹²")
    base = series.metric.display_units.index(series.metric.unit)
    place = min(max(base + power, 0), len(names) - 1)
    return 1000.0 ** (place - base), names[place].replace("us", "µs") if series.unit_known else names[place]


def _abscissa(series: Recording, replay: Replay) -> tuple[Floats, str | None]:
    """Days since 1970, which matplotlib shows as dates; or, with its label, the time since the start."""
    if series.stamped and replay.times[0] > 1000 * DAY:
        return replay.times / DAY, None
    seconds = (replay.times - replay.times[0]) / SECOND
    sizes = (86_400, "days"), (3600, "hours"), (60, "minutes")
    size, name = next((unit for unit in sizes if seconds[-1] >= 4 * unit[0]), (1, "seconds"))
    return seconds / size, f"{name} from the start{'' if series.stamped else ' (assumed)'}"


def _subtitle(series: Recording, replay: Replay) -> str:
    ahead = f"each {replay.periods.name} from its first midnight" if replay.periods else "one sample ahead"
    text = f"Model {replay.model}, {ahead}."
    if found := replay.score():
        text += f" Mean absolute error {inputs.format_amount(series, found['mae'] or 0)}"
        text += "." if found["to_naive"] is None else f", {found['to_naive']:.2f} of the naive forecast's."
        text += "" if found["coverage"] is None else f" The interval held {format_share(found['coverage'])} of values."
    return text


def _compose(series: Recording, replay: Replay, incidents: Sequence[Incident], source: str, zone: tzinfo) -> Figure:
    (x, x_label), (scale, unit) = _abscissa(series, replay), _scale(series, replay.actual)
    columns = np.array([replay.actual, *(replay.forecasts[name] for name in ("forecast", "lower", "upper"))]) / scale
    long = len(x) > _DRAWN
    quantity, missing = series.kind.capitalize(), "lost" if series.metric.counts_losses else "unknown"
    figure = Figure((10, 7.8 if long else 5.6), dpi=150, layout="constrained")
    panels = figure.subplots(2 + long, height_ratios=[3, 1.5, 2.3][: 2 + long])
    curves = _binned(x, columns) if long else _samples(x, columns)
    _values(panels[0], curves, missing)
    _peaks(panels[0], x, replay, scale)
    _incidents(panels[0], x, replay, incidents)
    _errors(panels[1], curves)
    panels[1].sharex(panels[0])
    panels[0].set_title(_subtitle(series, replay), pad=8)
    panels[1].set_title("Actual minus forecast")
    if long:
        _values(panels[2], _samples(x[-_CLOSE_UP:], columns[:, -_CLOSE_UP:]), missing)
        panels[1].set_title(
            "Actual minus forecast, from least to greatest in each slice of time; lines above are medians"
        )
        panels[2].set_title(f"The last {_CLOSE_UP} {'hours' if replay.periods else 'samples'}")
    for axes, label in zip(panels, (quantity, "Error", quantity), strict=False):
        axes.set_ylabel(f"{label} ({unit})" if unit else label)
        if x_label is None:
            locator = dates.AutoDateLocator(zone)  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_locator(locator)
            formatter = dates.ConciseDateFormatter(locator, zone, *_DATE_FORMATS)  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_formatter(formatter)
    panels[-1].set_xlabel(x_label or ("UTC" if zone is UTC else "local time"))
    subject = " ".join(filter(None, [series.name, series.direction]))
    title = printable(f"{quantity} in {source}" + f": {subject}" * bool(subject))
    title = title if len(title) < 80 else title[:78] + "…"
    if series.metric.counts_losses and (lost := np.isnan(series.values).mean()):
        title += f" ({format_share(lost)} lost)"
    figure.suptitle(title, x=0.01, ha="left", size=12, weight="bold")
    keys = {label: handle for axes in panels for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.legend(
        keys.values(), keys.keys(), loc="outside lower center", ncols=len(keys), frameon=False, columnspacing=1
    )
    return figure


def draw(
    series: Recording, replay: Replay, incidents: Sequence[Incident], source: str, zone: tzinfo, path: Path
) -> None:
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        # A name in a script that the font lacks is drawn as boxes, which says so well enough.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support|AutoDateLocator")
        _compose(series, replay, incidents, source, zone).savefig(path, format=path.suffix[1:].lower() or "png")

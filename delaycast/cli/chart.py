"""A small terminal chart of the recent past and the forecast."""

import shutil

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats
from delaycast.cli import terminal
from delaycast.records import Band
from delaycast.series import Metric
from delaycast.units import format_value

_UNITS = {"days": 86400, "h": 3600, "min": 60, "s": 1}
_GAP_STEPS = 3.5
_NARROWEST, _WIDEST, _HEIGHT = 40, 100, 12


def _offset(seconds: float) -> str:
    unit, size = next((unit, size) for unit, size in _UNITS.items() if abs(seconds) >= 2 * size or size == 1)
    return f"{seconds / size:+.{0 if abs(seconds) >= 2 else 1}f} {unit}" if seconds else "now"


def chart(metric: Metric, past: Floats, actual: Floats, future: Floats, bands: NDArray[Band]) -> str:
    """Times are seconds from now. The values are a line, with losses as x along the floor; the forecast is dots."""
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    known = ~np.isnan(actual)
    values = np.concatenate([actual[known], bands["lower"], bands["upper"]])
    if width < _NARROWEST or len(past) + len(future) < 3:
        return ""
    import plotext

    low = float(values.min())
    high = max(float(values.max()), low * 1.01, 10 / 1000 ** metric.display_units.index(metric.unit))
    first, last = float(past[0] if len(past) else future[0]), float(future[-1])
    plotext.clear_figure()
    plotext.theme("clear")
    plotext.limit_size(False, False)
    plotext.plot_size(width - 1, _HEIGHT)
    for end in ("lower", "upper"):
        plotext.plot(future.tolist(), bands[end].tolist(), marker="-", color="cyan")
    # No line is drawn across a time when nothing was measured.
    steps = np.diff(past[known])
    gaps = np.flatnonzero(steps > _GAP_STEPS * (np.median(steps) if len(steps) else 0)) + 1
    for times, stretch in zip(np.split(past[known], gaps), np.split(actual[known], gaps), strict=True):
        plotext.plot(times.tolist(), stretch.tolist(), marker="braille", color="default")
    if not known.all():
        plotext.scatter(past[~known].tolist(), [low] * int((~known).sum()), marker="x", color="red")
    plotext.plot(future.tolist(), bands["forecast"].tolist(), marker="•", color="green")
    plotext.ylim(low, high)
    levels = np.linspace(low, high, 3).tolist()
    plotext.yticks(levels, [format_value(metric, level) for level in levels])
    moments = [first, (first + last) / 2, last] if first >= 0 or last < -first / 6 else [first, 0, last]
    plotext.xticks(moments, [_offset(moment) for moment in moments])
    drawn = plotext.build()
    return "\n".join(
        line.rstrip() for line in (drawn if terminal.coloured() else plotext.uncolorize(drawn)).splitlines()
    )

"""The screen of `traffic --day-ahead` and `--days`, and of a horizon of hours."""

import math
from functools import partial
from itertools import pairwise

import numpy as np

from delaycast.arrays import run_starts
from delaycast.cli import hour_screens, outlook, terminal
from delaycast.cli.hour_screens import day_name, local, stretch
from delaycast.query.day_ahead import Coming
from delaycast.query.worst_hours import peak_timing
from delaycast.records import HOUR
from delaycast.series import TRAFFIC
from delaycast.store.issued import WEEK_HOURS
from delaycast.units import format_share, format_value

_show = partial(format_value, TRAFFIC)
_MOST_DAY_ROWS = 14
_ALIKE, _MOST_LIKELY_DAYS = 0.97, 2
_NOTICEABLE_GROWTH = 0.02


def show(coming: Coming) -> None:
    hour_screens.show_title(coming)
    if coming.question.horizon:
        terminal.facts([("Mean", outlook.band(coming.series, coming.hours[-1]))])
        terminal.facts([*_growth(coming), *hour_screens.unmeasured(coming)])
        hour_screens.show_chart(coming)
        terminal.facts([*hour_screens.accuracy(coming), *hour_screens.caveats(coming)])
        return
    terminal.facts(_headline(coming))
    hour_screens.show_chart(coming)
    if len(coming.hours) > 24:
        _show_days(coming)
    peaks = [] if coming.coarse else [_peak_accuracy(coming)]
    terminal.facts([*hour_screens.accuracy(coming), *peaks, *hour_screens.caveats(coming)])


def _peak_hour(coming: Coming) -> str:
    times, curve = coming.hours["time"], coming.hours["forecast"]
    likeliest, place = int(times[curve.argmax()]), int(curve.argmax())
    when = stretch(coming, likeliest, likeliest + HOUR)
    if (curve[place % 24 :: 24] > _ALIKE * curve[place]).sum() > _MOST_LIKELY_DAYS:
        when = f"{when.split()[-1]}, on one of several days"
    return {
        "regular": f"most likely {when}",
        "unsure": f"perhaps {when}; there is too little history to tell",
        "bursts": "it could be any, since its peaks are bursts at no set time",
        "none": "it could be any, since the history shows no daily pattern",
    }[peak_timing(coming)]


def _headline(coming: Coming) -> list[tuple[str, str]]:
    mean = float(coming.hours["forecast"].mean())
    facts = [*_peak(coming), ("Mean", f"{_show(mean)}{outlook.of_link(coming.series, mean)}")]
    return [*facts, *_growth(coming), *hour_screens.unmeasured(coming)]


def _peak(coming: Coming) -> list[tuple[str, str]]:
    series, peak = coming.series, coming.peak
    if coming.coarse:
        return [("Peak", "not known: most of the history is means too long to show a busiest hour")]
    facts = [("Peak", outlook.band(series, peak)), ("Peak hour", _peak_hour(coming))]
    if peak["upper"] >= series.speed:
        facts.append(
            ("Full", f"the link {'should' if peak['forecast'] >= series.speed else 'may'} be full at the peak")
        )
    elif math.isfinite(series.speed):
        spare = series.speed - float(peak["upper"])
        facts.append(("Headroom", f"{_show(spare)} ({format_share(spare / series.speed)}) at the top of the interval"))
    return facts


def _growth(coming: Coming) -> list[tuple[str, str]]:
    """The trend that `capacity` sees, if it matters over these days, beside what the forecast has of it."""
    link, curve = coming.link, coming.hours["forecast"]
    if not link or not link.trending:
        return []
    expected = (1 + link.growth) ** (len(curve) / (365 * 24)) - 1
    if abs(expected) < _NOTICEABLE_GROWTH:
        return []
    text = f"{link.growth:+.0%} a year, or {expected:+.0%} in {hour_screens.span_name(len(curve))}"
    # A day is set beside the same day of the first week.
    apart = (len(curve) - 24) // WEEK_HOURS * WEEK_HOURS
    own = curve[apart : apart + 24].mean() / max(curve[:24].mean(), 1e-9) - 1
    if apart and own / (expected * apart / len(curve)) < 0.5:
        text += f", most of which this forecast leaves out, so expect {'more' if expected > 0 else 'less'}"
    if link.state == "filling" and link.full:
        date = f"{day_name(coming, link.full.expected)} {local(coming, link.full.expected):%Y}"
        text += f"; `delaycast capacity` has it at {_show(link.threshold)} by about {date}"
    return [("Growth", text)]


def _show_days(coming: Coming) -> None:
    """A row for each day or, if they would be many, for each week."""
    hours, speed = coming.hours, coming.series.speed
    days = np.array([local(coming, time).toordinal() for time in hours["time"]])
    weekly = len(hours) > 24 * _MOST_DAY_ROWS
    starts = run_starts(np.arange(len(hours)) // (7 * 24) if weekly else days).tolist()
    rows = [["FROM" if weekly else "DAY", "MEAN", "BUSY HOUR", "BUSY RATE", "90% INTERVAL", "OF LINK"]]
    for start, stop in pairwise([*starts, len(hours)]):
        own = hours[start:stop]
        busy, name = own[own["forecast"].argmax()], day_name(coming, own["time"][0])
        name += " (part)" * (len(own) < (7 * 24 if weekly else 23))
        when = f"{local(coming, busy['time']):{'%a ' * weekly}%H:%M}" if peak_timing(coming) != "none" else "-"
        rate, lower, upper = (_show(busy[field]) for field in ("forecast", "lower", "upper"))
        share = format_share(busy["forecast"] / speed)
        busiest = ["-"] * 4 if coming.coarse else [when, rate, f"{lower} - {upper}", share]
        rows.append([name, _show(own["forecast"].mean()), *busiest])
    hour_screens.show_table(rows)


def _peak_accuracy(coming: Coming) -> tuple[str, str]:
    scores, span = coming.peak_scores, hour_screens.span_name(len(coming.hours))
    if not scores.scored:
        return (
            "Past peaks",
            f"not known yet: there is too little hourly history to try a forecast of the peak of {span}",
        )
    held = f"{round(scores.coverage * scores.scored)} of the last {scores.scored} peaks of {span}"
    return "Past peaks", f"the interval held {held}; the error was {_show(scores.mae)} on average"

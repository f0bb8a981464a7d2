"""What the screens of a host's and of an interface's coming hours share. They show local time."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial

import numpy as np

from delaycast.arrays import Bools
from delaycast.cli import terminal
from delaycast.cli.chart import chart
from delaycast.query.day_ahead import Coming
from delaycast.query.hours import values
from delaycast.query.worst_hours import runs, stretches
from delaycast.records import BAND, DAY, HOUR, SECOND
from delaycast.units import format_age, format_duration, format_share, format_value, unix_microseconds

_CHARTED_HOURS = 8 * 24
"""Beyond so many, the chart has each day's highest hour."""


def local(coming: Coming, time: int) -> datetime:
    return datetime.fromtimestamp(int(time) // SECOND, coming.method.zone)


def day_name(coming: Coming, time: int) -> str:
    moment = local(coming, time)
    return f"{moment:%a} {moment.day} {moment:%b}"


def stretch(coming: Coming, start: int, end: int) -> str:
    """As "Sat 19:00-23:00", with the date if the forecast runs for days."""
    day = day_name(coming, start) if len(coming.hours) > 48 else f"{local(coming, start):%a}"
    return f"{day} {local(coming, start):%H:%M}-{local(coming, end):%H:%M}"


def span_name(hours: int) -> str:
    return f"{hours // 24} days" if hours > 24 and not hours % 24 else f"{hours} hours"


def show_title(coming: Coming) -> None:
    question, first = coming.question, coming.hours["time"][-1 if coming.question.horizon else 0]
    moment = local(coming, first)
    what = f"{format_duration(question.horizon)} ahead, the hour" if question.horizon else span_name(question.hours)
    terminal.say(f"{coming.series.title}: {what} from {day_name(coming, first)} {moment:%Y %H:%M %Z}", bold=True)


def show_chart(coming: Coming) -> None:
    """With as much of the past as there is future, and at least a day."""
    metric, hours, past = coming.series.metric, coming.hours, coming.past
    start, step = int(hours["time"][0]), 24 if len(hours) > _CHARTED_HOURS else 1
    past = past[(past["time"] >= start - max(len(hours), 24) * HOUR) & (past["time"] < start)]
    past = past[~np.isnan(values(metric, past))]
    steps, owners = np.unique((past["time"] - start) // (step * HOUR), return_inverse=True)
    actual, firsts = np.zeros(len(steps)), np.arange(0, len(hours), step)
    np.maximum.at(actual, owners, values(metric, past))
    bands = np.zeros(len(firsts), BAND)
    for name in BAND.names or ():
        bands[name] = np.maximum.reduceat(hours[name], firsts)
    if drawn := chart(metric, steps * step * 3600.0, actual, firsts * 3600.0, bands):
        print(drawn)


def show_table(rows: Sequence[Sequence[str]], marks: Mapping[int, str] | None = None) -> None:
    """The first row has the headings. A column of nothing but dashes is left out. `marks` follow their rows."""
    kept = [column for column in zip(*rows, strict=True) if set(column[1:]) != {"-"}]
    widths = [max(map(len, column)) for column in kept]
    for place, (first, *rest) in enumerate(zip(*kept, strict=True), start=-1):
        line = "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        mark = (marks or {}).get(place)
        print(terminal.paint(f"{line}  {mark}", "yellow") if mark else terminal.paint(line, bold=place < 0))


def accuracy(coming: Coming) -> list[tuple[str, str]]:
    """How the same forecast would have done on the days before."""
    scores, horizon, count = coming.scores, coming.question.horizon, len(coming.hours)
    reach = f"{format_duration(horizon)} ahead" if horizon else f"up to {span_name(count)} ahead"
    if not scores.scored:
        return [("Recent error", f"not known yet: there is too little hourly history to try a forecast {reach}")]
    show, naive = partial(format_value, coming.series.metric), "the last week" if count > 25 else "the last day"
    what = f"hourly {coming.series.metric.hourly}s"
    return [
        ("Recent error", f"{show(scores.mae)} on average, against {show(scores.naive_mae)} for repeating {naive}"),
        ("In interval", f"{format_share(scores.coverage)} of the last {scores.scored:,} {what} forecast {reach}"),
    ]


def caveats(coming: Coming) -> list[tuple[str, str]]:
    facts, past = [], coming.past
    if coming.coarse:
        longest = int(past["resolution"].max())
        why = "which hide the shape of a day, so the real highs will be higher"
        facts.append(("Coarse", f"most of the history is means over {format_duration(longest)}, {why}"))
    elif coming.warming:
        facts.append(("Warming up", f"with only {history_length(coming)} of history, the forecast is rough"))
    if (age := unix_microseconds() - int(past["time"][-1])) > DAY:
        shifted = coming.hours["time"][0] < unix_microseconds() - 2 * HOUR
        then = ", so this is a forecast of the time that followed it, not of today" * bool(shifted)
        facts.append(("Old history", f"the last sample is {format_age(age / SECOND)} old{then}"))
    return facts


def history_length(coming: Coming) -> str:
    """From its first hour to its last, with how much of that was measured if it has long gaps."""
    hours, span = coming.history_hours, int(coming.past["time"][-1] - coming.past["time"][0]) // HOUR + 1
    if span < 48:
        return f"{hours} h" if hours > 1 else "an hour or less"
    return f"{span // 24} days" + f" ({hours} h with values)" * (hours < 0.8 * span)


def times_of_day(hours: Bools) -> str:
    """
    >>> times_of_day(np.isin(np.arange(24), [0, 1, 12, 23]))
    '12:00-13:00 and 23:00-02:00'
    """
    turn = int(hours.argmin())
    return listed(
        [f"{(first + turn) % 24:02}:00-{(end + turn) % 24:02}:00" for first, end in runs(np.roll(hours, -turn))]
    )


def listed(items: list[str], most: int = 3) -> str:
    more = [f"{len(items) - most} more"] if len(items) > most else []
    *others, last = items[:most] + more
    return f"{', '.join(others)} and {last}" if others else last


def unmeasured(coming: Coming) -> list[tuple[str, str]]:
    """Of the hours that the screen answers for."""
    if coming.question.horizon:
        return [("Not measured", "this time of day never was, so this is a guess")] * int(not coming.measured[-1])
    if not (never := stretches(coming, ~coming.measured[:24])):
        return []
    times = listed([f"{local(coming, start):%H:%M}-{local(coming, end):%H:%M}" for start, end in never])
    return [
        ("Not measured", f"it has no history for {times}, so the forecast of those hours is a guess from the others")
    ]

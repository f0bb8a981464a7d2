"""The screen of `predict --day-ahead`, and of a horizon of hours."""

import math
from functools import partial

import numpy as np

from delaycast.cli import hour_screens, outlook, terminal
from delaycast.cli.hour_screens import local, stretch
from delaycast.cli.quantile import percent
from delaycast.query import worst_hours
from delaycast.query.day_ahead import PATTERN_DAYS, Coming
from delaycast.query.habits import Habit
from delaycast.query.hours import values
from delaycast.query.worst_hours import Worst
from delaycast.records import HOUR
from delaycast.series import DELAY
from delaycast.units import format_duration, format_share, format_value

_show = partial(format_value, DELAY)
_SPARSE_SECONDS = 600
_UNUSUAL, _NEGLIGIBLE_MS = 1.2, 1.0
_TIMES_OF_DAY = ["at night"] * 6 + ["in the morning"] * 6 + ["in the afternoon"] * 6 + ["in the evening"] * 6


def show(coming: Coming) -> None:
    hour_screens.show_title(coming)
    if math.isnan(coming.peak["forecast"]):
        terminal.facts([("No forecast", "its history has no reply, only losses")])
        return
    if coming.question.horizon:
        terminal.facts([*_one_hour(coming), *_context(coming)])
        hour_screens.show_chart(coming)
    else:
        slowest = worst_hours.slowest(coming)
        terminal.facts([_pattern(coming, slowest), *_worst(coming, slowest), *_context(coming)])
        hour_screens.show_chart(coming)
        _show_hours(coming, slowest)
    terminal.facts([*_about_p95(coming), *_about_replies(coming)])
    terminal.facts([*hour_screens.accuracy(coming), *hour_screens.caveats(coming)])


def _context(coming: Coming) -> list[tuple[str, str]]:
    return [*_now(coming), _usual(coming), *_down(coming), *hour_screens.unmeasured(coming)]


def _habit(habit: Habit) -> str:
    hours = np.flatnonzero(habit.hours)
    middle = round(float(np.angle(np.exp(2j * np.pi * hours / 24).sum())) * 12 / np.pi) % 24
    often = f"on {habit.seen} of the last {habit.out_of} days"
    days = {
        "every day": "",
        "working days": " on working days",
        "weekends": " at weekends",
        "lately": f", on each of the last {habit.seen} days but seldom before",
        "no longer": f", {often} but not the last three",
        "some days": f", {often}",
    }[habit.days]
    verb = "is" if habit.days in ("every day", "working days", "weekends") else "was"
    return f"it {verb} {habit.what} {_TIMES_OF_DAY[middle]} ({hour_screens.times_of_day(habit.hours)}){days}"


def _pattern(coming: Coming, slowest: Worst | None) -> tuple[str, str]:
    """What the history shows. Only where the forecast agrees does it add that the hours will be alike."""
    length, level = hour_screens.history_length(coming), worst_hours.level(coming) and coming.measured.all()
    if coming.habits:
        expected = "; the forecast does not expect that in these 24 hours" * bool(level)
        return "Pattern", f"daily: {'; '.join(map(_habit, coming.habits))}{expected}"
    if coming.pattern == "unknown":
        return "Pattern", f"too little history to tell: it has {length}, and a daily pattern takes {PATTERN_DAYS} days"
    sure = (coming.hours["upper"] < 1.5 * coming.hours["lower"] + _NEGLIGIBLE_MS).all()
    alike = ", so no hour should be noticeably slower than another" * bool(level and sure)
    if coming.pattern == "none":
        return "Pattern", f"no daily pattern in {length} of history{alike}"
    if not slowest:
        return "Pattern", f"daily, but slight{alike}"
    start, end = next(one for one in slowest.stretches if coming.hours["time"][slowest.place] < one.end)
    return "Pattern", f"daily: it is slow {_TIMES_OF_DAY[local(coming, (start + end - HOUR) // 2).hour]}"


def _stretches(coming: Coming, worst: Worst) -> str:
    return hour_screens.listed([stretch(coming, *one) for one in worst.stretches])


def _against(value: float, usual: float) -> str:
    ratio = value / usual if usual else 1
    if ratio >= 1.95:
        return f"{_show(value)} ({ratio:.1f} times the usual)"
    return f"{_show(value)} ({f'{ratio - 1:+.0%} on the usual' if abs(ratio - 1) >= 0.015 else 'as usual'})"


def _usuals(coming: Coming) -> tuple[float, float]:
    assert coming.made.p95
    return float(coming.made.main.usual["forecast"][0]), float(coming.made.p95.usual["forecast"][0])


def _worst(coming: Coming, slowest: Worst | None) -> list[tuple[str, str]]:
    facts, hours, (median, p95) = [], coming.hours, _usuals(coming)
    if slowest:
        hour = hours[slowest.place]
        tail = "" if math.isnan(hour["p95"]) else f", p95 {_against(hour['p95'], p95)}"
        facts.append(("Worst hours", _stretches(coming, slowest)))
        facts.append((f"At {local(coming, hour['time']):%H:%M}", f"median {_against(hour['forecast'], median)}{tail}"))
    if lossiest := worst_hours.lossiest(coming):
        facts.append(("Most loss", f"{_stretches(coming, lossiest)}, up to {format_share(hours['loss'].max())}"))
    if (best := float(hours["forecast"].min())) > _UNUSUAL * median + _NEGLIGIBLE_MS:
        facts.append(("All day", f"it should stay slow: even its best hour has a median of {_against(best, median)}"))
    return facts


def _usual(coming: Coming) -> tuple[str, str]:
    median, p95 = _usuals(coming)
    tail = "" if math.isnan(p95) else f", p95 {_show(p95)}"
    over = "the last week" if coming.history_hours >= 7 * 24 else "its history"
    return "Usual", f"median {_show(median)}{tail}, in a typical hour of {over}"


def _now(coming: Coming) -> list[tuple[str, str]]:
    """If its newest hours are all far above, or all far below, the usual. One that has only just begun is too few."""
    past, start, usual = coming.past, int(coming.hours["time"][0]), _usuals(coming)[0]
    medians = values(DELAY, past)
    sides = np.sign(medians - usual) * (np.abs(medians - usual) > (_UNUSUAL - 1) * usual + _NEGLIGIBLE_MS)
    if abs(sides[-1]) != 1 or past["time"][-1] < start - 2 * HOUR:
        return []
    first = int(past["time"][-int((sides == sides[-1])[::-1].cumprod().sum())])
    since = f"{hour_screens.day_name(coming, first)} {local(coming, first):%H:%M}"
    return [("Now", f"median {_against(float(medians[-1]), usual)}, since about {since}")] * (first < start)


def _down(coming: Coming) -> list[tuple[str, str]]:
    """The newest hour may have only just begun, so it takes two without a reply."""
    last = int(coming.past["time"][coming.past["loss"] != 1][-1])
    since = f"{hour_screens.day_name(coming, last + HOUR)} {local(coming, last + HOUR):%H:%M}"
    down = "Down", f"its last reply was before {since}; the delays are for when it answers again"
    return [down] * int((coming.past["time"] > last).sum() >= 2)


def _reply_columns(coming: Coming) -> dict[str, list[str]]:
    (quantile, above), columns = coming.question.tails, {}
    if quantile is not None:
        columns[f"{percent(quantile, 6)} within"] = list(map(_show, coming.tails["quantile"]))
    if above is not None:
        columns[f"Over {_show(above)}"] = list(map(format_share, coming.tails["chance_above"]))
    return columns


def _one_hour(coming: Coming) -> list[tuple[str, str]]:
    hour, (median, _) = coming.hours[-1], _usuals(coming)
    facts = [("Median", outlook.band(coming.series, hour))]
    if hour["forecast"] > _UNUSUAL * median + _NEGLIGIBLE_MS:
        facts.append(("Slow", f"the usual median is {_show(median)}"))
    facts += [("p95", _show(hour["p95"])), ("Loss", format_share(hour["loss"]))]
    facts += [(name, column[-1]) for name, column in _reply_columns(coming).items()]
    return [fact for fact in facts if fact[1] != "-"]


def _show_hours(coming: Coming, slowest: Worst | None) -> None:
    hours, extra = coming.hours, _reply_columns(coming)
    rows = [
        [
            "HOUR",
            "MEDIAN",
            "90% INTERVAL",
            "P95",
            "LOSS",
            *(name.replace("Over", "OVER").replace("within", "WITHIN") for name in extra),
        ]
    ]
    for hour, *more in zip(hours, *extra.values(), strict=True):
        median, lower, upper, p95 = (_show(hour[name]) for name in ("forecast", "lower", "upper", "p95"))
        when = f"{local(coming, hour['time']):%a %H:%M}"
        rows.append([when, median, f"{lower} - {upper}", p95, format_share(hour["loss"]), *more])
    worst = [time for start, end in (slowest.stretches if slowest else ()) for time in range(start, end, HOUR)]
    marks = np.select([~coming.measured, np.isin(hours["time"], worst)], ["? never measured", "*"], "")
    hour_screens.show_table(rows, dict(enumerate(marks.tolist())))


def _about_p95(coming: Coming) -> list[tuple[str, str]]:
    if math.isnan(coming.hours["p95"][0]):
        return [("No p95", "its history has averages, and no single replies")]
    every = format_duration(coming.series.interval)
    sparse = "Few samples", f"with one every {every}, an hour's p95 and loss miss most of what happens in it"
    return [sparse] * (coming.series.interval > _SPARSE_SECONDS)


def _about_replies(coming: Coming) -> list[tuple[str, str]]:
    if not coming.tails:
        return []
    if not coming.reply_count:
        why = "since its history has only averages; single replies vary more, so do not set a time-out by it"
        return [("No replies", f"the bound or chance is of the hour's median, {why}")]
    facts = [
        ("The tail", "allows for the hour being worse than forecast, whereas p95 is that of the hour as forecast"),
        ("Losses", "come on top, since the bound or chance is of replies only"),
    ]
    if coming.short_of_replies:
        facts.append(("Short history", "few stored replies of such hours lie that far out, so the bound is rough"))
    return facts

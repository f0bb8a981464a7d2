"""The screen of `predict --day-ahead`, and of a horizon of hours."""

import math
from functools import partial

import numpy as np

from delaycast.cli import hour_screens, outlook, terminal
from delaycast.cli.hour_screens import local, stretch
from delaycast.cli.quantile import percent
from delaycast.query import worst_hours
from delaycast.query.day_ahead import PATTERN_DAYS, Coming
from delaycast.query.worst_hours import Worst
from delaycast.records import HOUR
from delaycast.series import DELAY
from delaycast.units import format_duration, format_share, format_value

_show = partial(format_value, DELAY)
_SPARSE_SECONDS = 600
_UNUSUAL = 1.2
_TIMES_OF_DAY = ["at night"] * 6 + ["in the morning"] * 6 + ["in the afternoon"] * 6 + ["in the evening"] * 6


def show(coming: Coming) -> None:
    hour_screens.show_title(coming)
    if math.isnan(coming.peak["forecast"]):
        terminal.facts([("No forecast", "its history has no reply, only losses")])
        return
    if coming.question.horizon:
        terminal.facts([*_one_hour(coming), _usual(coming), *_state(coming)])
        hour_screens.show_chart(coming)
    else:
        slowest = worst_hours.slowest(coming)
        terminal.facts([_pattern(coming, slowest), *_worst(coming, slowest), _usual(coming), *_state(coming)])
        hour_screens.show_chart(coming)
        _show_hours(coming, slowest)
    terminal.facts([*_about_p95(coming), *_about_replies(coming)])
    terminal.facts([*hour_screens.accuracy(coming), *hour_screens.caveats(coming)])


def _pattern(coming: Coming, slowest: Worst | None) -> tuple[str, str]:
    length = hour_screens.history_length(coming)
    if coming.pattern == "unknown":
        return "Pattern", f"too little history to tell: it has {length}, and a daily pattern takes {PATTERN_DAYS} days"
    if coming.pattern == "none":
        return "Pattern", f"no daily pattern in {length} of history, so no hour should be slower than another"
    if not slowest:
        return "Pattern", "daily, but slight: no hour should be noticeably slower than the others"
    start, end = next(one for one in slowest.stretches if coming.hours["time"][slowest.place] < one.end)
    return "Pattern", f"daily: it is slow {_TIMES_OF_DAY[local(coming, (start + end - HOUR) // 2).hour]}"


def _stretches(coming: Coming, worst: Worst) -> str:
    return " and ".join(stretch(coming, *one) for one in worst.stretches)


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
    if (best := float(hours["forecast"].min())) > _UNUSUAL * median:
        facts.append(("All day", f"it should stay slow: even its best hour has a median of {_against(best, median)}"))
    return facts


def _usual(coming: Coming) -> tuple[str, str]:
    median, p95 = _usuals(coming)
    tail = "" if math.isnan(p95) else f", p95 {_show(p95)}"
    over = "the last week" if coming.history_hours >= 7 * 24 else "its history"
    return "Usual", f"median {_show(median)}{tail}, in a typical hour of {over}"


def _state(coming: Coming) -> list[tuple[str, str]]:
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
    if hour["forecast"] > _UNUSUAL * median:
        facts.append(("Slow", f"that is {_against(hour['forecast'], median)}"))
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
    hour_screens.show_table(rows, np.flatnonzero(np.isin(hours["time"], worst)).tolist())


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
    facts = [("Losses", "come on top, since the bound or chance is of replies only")]
    if coming.short_of_replies:
        facts.append(("Short history", "few stored replies of such hours lie that far out, so the bound is rough"))
    return facts

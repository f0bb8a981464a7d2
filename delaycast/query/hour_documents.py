"""The coming hours as JSON, alike on the command line and over HTTP."""

from typing import Any

from delaycast.arrays import Floats
from delaycast.query import worst_hours
from delaycast.query.day_ahead import Coming, Scores
from delaycast.query.documents import bands
from delaycast.query.json_values import number
from delaycast.units import format_time


def document(coming: Coming) -> dict[str, Any]:
    series = coming.series
    return {
        "target": series.target,
        "source": coming.source,
        "model": coming.method.model,
        "unit": series.metric.unit,
        "interval_seconds": 3600,
        "timezone": str(coming.method.zone),
        "history_hours": coming.history_hours,
        "last_hour": format_time(int(coming.past["time"][-1])),
        "warming_up": coming.warming,
        "coarse": coming.coarse,
        "pattern": coming.pattern,
        **(_of_host(coming) if series.metric.counts_losses else _of_link(coming)),
        "error": scores(coming.scores),
    }


def scores(found: Scores) -> dict[str, Any]:
    return {name: number(value) for name, value in found._asdict().items()} | {"scored": found.scored}


def _hours(coming: Coming, columns: dict[str, Floats]) -> list[dict[str, Any]]:
    entries = bands(coming.hours["time"], coming.hours)
    for entry, measured in zip(entries, coming.measured.tolist(), strict=True):
        entry["measured"] = measured
    for name, column in columns.items():
        for entry, value in zip(entries, column.tolist(), strict=True):
            entry[name] = number(value)
    return entries


def _of_host(coming: Coming) -> dict[str, Any]:
    question, made = coming.question, coming.made
    assert made.p95
    tail = {
        "of": "replies" if coming.reply_count else "hourly medians",
        "short_history": coming.short_of_replies,
        "samples": coming.reply_count,
    }
    worst = worst_hours.slowest(coming)
    return {
        "forecasts": _hours(coming, {"p95": coming.hours["p95"], "loss": coming.hours["loss"]} | coming.tails),
        "usual": {"median": number(made.main.usual["forecast"][0]), "p95": number(made.p95.usual["forecast"][0])},
        "habits": [habit._asdict() | {"hours": habit.hours.nonzero()[0].tolist()} for habit in coming.habits],
        "worst": [
            {"start": format_time(start), "end": format_time(end)} for start, end in (worst.stretches if worst else ())
        ],
        **({"tail": question.tails._asdict() | tail} if coming.tails else {}),
    }


def _of_link(coming: Coming) -> dict[str, Any]:
    series, hours = coming.series, coming.hours
    (peak,) = bands([hours["time"][hours["forecast"].argmax()]], coming.records[-1:])
    return {
        "direction": series.direction,
        "forecasts": _hours(coming, {}),
        "peak": peak
        | {"utilisation": number(coming.peak["forecast"] / series.speed), "timing": worst_hours.peak_timing(coming)},
        "speed": number(series.speed),
        **({"growth_per_year": number(coming.link.growth)} if coming.link else {}),
        "peak_error": scores(coming.peak_scores),
    }

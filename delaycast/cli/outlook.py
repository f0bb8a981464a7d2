"""A series' forecast as text or JSON, for `predict` and `traffic`."""

import math
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from delaycast.cli import terminal
from delaycast.cli.chart import chart
from delaycast.cli.quantile import percent
from delaycast.forecast.distribution import NO_TAILS, Tails, answer
from delaycast.records import EVENT, SECOND, EventRecord, Sample, interpolate
from delaycast.series import Model, Series
from delaycast.units import format_age, format_duration, format_event, format_share, format_value

if TYPE_CHECKING:
    from delaycast.incidents.incident import Incident, Member
    from delaycast.query.snapshot import Snapshot
    from delaycast.store.database import Database

Origin: TypeAlias = "Database | list[NDArray[Sample]]"
"""A daemon's store, or each series' samples if they were measured just now."""

_CHART_SAMPLES = 60
_EVENTS = 3


def band(series: Series, record: Any) -> str:
    forecast, lower, upper = (
        format_value(series.metric, float(record[name])) for name in ("forecast", "lower", "upper")
    )
    return f"{forecast}  (90% interval {lower} to {upper}){of_link(series, float(record['forecast']))}"


def of_link(series: Series, rate: float) -> str:
    known = math.isfinite(series.speed)
    return f", {format_share(rate / series.speed)} of {format_value(series.metric, series.speed)}" if known else ""


def accuracy(series: Series, scores: Mapping[str, float], naive: str) -> list[tuple[str, str]]:
    mae, naive_mae, coverage = scores["mae"], scores["naive_mae"], scores["coverage"]
    if math.isnan(mae):
        return [("Recent error", "no forecast has been scored yet")]
    show = partial(format_value, series.metric)
    return [
        ("Recent error", f"{show(mae)} on average, against {show(naive_mae)} for naive ({naive})"),
        ("In interval", f"{format_share(coverage)} of recent samples"),
    ]


def open_incident(incident: "Incident", own: "Member") -> str:
    group = f", as {own.kind} for {own.series.title}" * (len(incident.members) > 1 and own.kind != incident.kind)
    return f"open for {format_age(time.time() - incident.start / SECOND)}{group}: {incident.summary}"


def documents(found: "Snapshot", origin: Origin, horizon: str | None, tails: Tails = NO_TAILS) -> list[dict[str, Any]]:
    from delaycast.query.documents import forecasts

    return forecasts(found, horizon, "live" if isinstance(origin, list) else "daemon", tails)


def show(found: "Snapshot", origin: Origin, horizon: str | None, tails: Tails = NO_TAILS) -> None:
    from delaycast.query.documents import horizon_steps
    from delaycast.store import history

    for place, (series, latest) in enumerate(zip(found.series, found.latest, strict=True)):
        steps = horizon_steps(horizon, series.interval)
        if isinstance(origin, list):
            source, samples, events = "measured just now", origin[place], np.empty(0, EVENT)
        else:
            source, samples = "from the daemon", history.last_measured(origin, series, _CHART_SAMPLES)
            events = history.last_events(origin, series.id, _EVENTS)
        if place:
            print()
        terminal.say(f"{series.title}: {source}, a sample every {format_duration(series.interval)}", bold=True)
        terminal.facts([("Incident", open_incident(*one)) for one in found.incidents_of(series)])
        _show_forecast(series, latest, steps, samples, tails)
        terminal.facts(_phases(series, *(column[place] for column in found.phases().values())))
        _show_record(series, latest, steps, found.notes.model, events)


def _phases(series: Series, connect: float | None, tls: float | None) -> list[tuple[str, str]]:
    named = {"Connect": connect, "TLS": tls}.items()
    return [
        (name, f"{format_value(series.metric, ms)} of the last answer's time") for name, ms in named if ms is not None
    ]


def _show_forecast(series: Series, latest: Any, steps: int, samples: NDArray[Sample], tails: Tails) -> None:
    ahead = np.arange(1, steps + 1)
    bands = interpolate(latest["outlook"], ahead)
    shown = sorted({1, *(step for step in (10, 60) if step <= steps / 2), steps})
    terminal.facts(
        [
            ("Next" if step == 1 else f"In {format_duration(step * series.interval)}", band(series, bands[step - 1]))
            for step in shown
        ]
    )
    if tails.asked:
        terminal.facts(_tail_facts(series, latest, shown, tails))
    past = (samples["time"] - latest["time"]) / SECOND
    recent = (past <= 0) & (past > -10 * _CHART_SAMPLES * series.interval)
    if drawn := chart(series.metric, past[recent], samples["actual"][recent], ahead * series.interval, bands):
        print(drawn)


def _tail_facts(series: Series, latest: Any, shown: list[int], tails: Tails) -> list[tuple[str, str]]:
    found, facts = answer(tails, latest["outlook"], latest["distribution"], np.array(shown)), []
    show = partial(format_value, series.metric)
    moments = ["next" if step == 1 else f"in {format_duration(step * series.interval)}" for step in shown]

    def listed(name: str, form: Callable[[float], str]) -> str:
        return ", ".join(f"{form(value)} {when}" for value, when in zip(found.columns[name], moments, strict=True))

    if tails.quantile is not None:
        facts.append((f"{percent(tails.quantile, 6)} within", listed("quantile", show)))
    if tails.above is not None:
        facts.append((f"Over {show(tails.above)}", f"a chance of {listed('chance_above', format_share)}"))
    loss = float(latest["summary"]["loss"])
    lately = f"{format_share(loss)} of recent probes were" if loss else "no recent probe was"
    facts.append(("Losses", f"come on top, since this is of replies only; {lately} lost"))
    if found.short_history:
        known = f"this takes {found.needed:,} replies to know and was fitted to {found.values:,}"
        facts.append(("Short history", f"{known}, so it is rough, and has been raised to be on the safe side"))
    return facts


def _coverage_ahead(series: Series, latest: Any, steps: int) -> tuple[str, str]:
    from delaycast.query.documents import coverage

    ahead, share = format_duration(steps * series.interval), coverage(latest, steps)
    age = latest["summary"]["model_age"]
    checked = f"{format_share(share)} of samples forecast {ahead} ahead, when last checked {age:,} samples ago"
    return "In interval", f"not known yet for forecasts {ahead} ahead" if math.isnan(share) else checked


def _show_record(series: Series, latest: Any, steps: int, model: Model, events: NDArray[EventRecord]) -> None:
    summary, following = latest["summary"], latest["next"]
    facts = accuracy(
        series, {name: float(summary[name]) for name in ("mae", "naive_mae", "coverage")}, "the last value"
    )
    if steps > 1:
        facts = [(facts[0][0], f"{facts[0][1]}, one sample ahead"), _coverage_ahead(series, latest, steps)]
    if series.metric.counts_losses:
        loss, window = float(latest["condition"]["loss"]), float(latest["condition"]["window"])
        lately = f"; {format_share(loss)} were lost in the last {format_age(window)}" if window > 0 else ""
        facts.append(("Loss chance", f"{format_share(float(following['loss_chance']))} for the next probe{lately}"))
        facts.append(("Jitter", format_value(series.metric, float(following["jitter"]))))
    if summary["trainings"]:
        share = format_share(float(summary["network_share"]))
        blend = f"a blend in which a neural network weighs {share}, though it typically adds under 1% in accuracy"
        role = blend if model == "auto" else f"the {model} neural network"
        facts.append(("Model", f"{role}; last trained {summary['model_age']:,} samples ago"))
    if summary["warming"]:
        facts.append(("Warming up", f"with only {summary['samples']} samples so far, the interval is rough"))
    for stamp, _, *event in events.tolist():
        facts.append((f"{format_age(time.time() - stamp / SECOND)} ago", f"it {format_event(series, *event)}"))
    terminal.facts(facts)

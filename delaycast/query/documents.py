"""What is said about a series as JSON, alike on the command line and over HTTP."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delaycast.errors import UsageError
from delaycast.forecast.distribution import NO_TAILS, Tails, answer
from delaycast.query.json_values import number, numbers, times_or_none
from delaycast.query.snapshot import UNMEASURED, Snapshot
from delaycast.records import HORIZONS, SECOND, Band, between_horizons, interpolate
from delaycast.series import Series
from delaycast.units import format_duration, format_time, format_times, parse_duration, unix_microseconds


def horizon_steps(horizon: str | None, interval: float) -> int:
    try:
        seconds = interval if horizon is None else parse_duration(horizon)
    except ValueError as error:
        raise UsageError(f"horizon: {error}") from None
    steps = math.ceil(seconds / interval - 1e-9)
    if not 0 < steps <= HORIZONS[-1]:
        longest, every = format_duration(HORIZONS[-1] * interval), format_duration(interval)
        raise UsageError(
            f"the horizon must be above 0 and at most {HORIZONS[-1]} samples: {longest}, at one every {every}"
        )
    return steps


def bands(times: Any, records: NDArray[Band]) -> list[dict[str, Any]]:
    columns = (numbers(records[name]) for name in ("forecast", "lower", "upper"))
    return [
        {"time": time, "forecast": forecast, "lower": lower, "upper": upper}
        for time, forecast, lower, upper in zip(format_times(times), *columns, strict=True)
    ]


def coverage(latest: Any, steps: int) -> float:
    """The share of recent values that fell inside the intervals made this far ahead; NaN if that is not known yet."""
    known = np.array([latest["summary"]["coverage"], *latest["distribution"]["coverage"]])
    return float(between_horizons(known, np.array([steps]))[0])


def _add_tails(document: dict[str, Any], series: Series, latest: Any, steps: int, tails: Tails) -> None:
    found = answer(tails, latest["outlook"], latest["distribution"], np.arange(1, steps + 1))
    for name, column in found.columns.items():
        for entry, value in zip(document["forecasts"], column.tolist(), strict=False):
            entry[name] = number(value)
    losses = {"of": "replies", "loss": number(latest["summary"]["loss"])} if series.metric.counts_losses else {}
    history = {"short_history": found.short_history, "samples": found.values, "samples_needed": found.needed}
    document["tail"] = tails._asdict() | losses | history


def _forecast(series: Series, latest: Any, steps: int, state: str, source: str, model: str) -> dict[str, Any]:
    """From one Latest record. A host that is not answering gets no forecasts."""
    ahead = np.arange(1, steps + 1)
    times = latest["time"] + np.round(ahead * series.interval * SECOND).astype(np.int64)
    summary, following = latest["summary"], latest["next"]
    usable = state not in ("down", *UNMEASURED) and not summary["down"] and math.isfinite(following["forecast"])
    losses = {"loss_chance": number(following["loss_chance"]), "jitter": number(following["jitter"])}
    link = {"direction": series.direction, "speed": number(series.speed)}
    return {
        "target": series.target,
        "source": source,
        "model": model,
        "unit": series.metric.unit,
        "interval_seconds": series.interval,
        "state": state,
        "warming_up": bool(summary["warming"]),
        "samples": int(summary["samples"]),
        "last": {"time": format_time(int(latest["time"])), "actual": number(latest["actual"])}
        if latest["time"]
        else None,
        "forecasts": bands(times, interpolate(latest["outlook"], ahead)) if usable else [],
        **(losses if series.metric.counts_losses else {}),
        **(link if series.direction else {}),
        "error": {
            "scored": int(summary["scored"]),
            **{name: number(summary[name]) for name in ("mae", "naive_mae")},
            "coverage": number(coverage(latest, steps)),
            "coverage_seconds": steps * series.interval,
        },
        "network": {
            "forecast": number(following["network"]) if usable else None,
            "share": number(summary["network_share"]),
            "trainings": int(summary["trainings"]),
            "age_samples": int(summary["model_age"]),
        },
    }


def forecasts(found: Snapshot, horizon: str | None, source: str, tails: Tails = NO_TAILS) -> list[dict[str, Any]]:
    """The document of `predict --json`, for each series."""
    documents, phases = [], found.phases()
    for series, latest, state in zip(found.series, found.latest, found.states(unix_microseconds()), strict=True):
        steps = horizon_steps(horizon, series.interval)
        documents.append(_forecast(series, latest, steps, state, source, found.notes.model))
        documents[-1]["incidents"] = [
            {"id": one.id, "kind": one.kind, "start": format_time(one.start), "summary": one.summary}
            for one, _ in found.incidents_of(series)
        ]
        if phases["connect"][place := len(documents) - 1] is not None:
            documents[-1] |= {name: column[place] for name, column in phases.items()}
        if tails.asked:
            _add_tails(documents[-1], series, latest, steps, tails)
    return documents


def target_columns(found: Snapshot, states: list[str]) -> dict[str, list[Any]]:
    latest, condition = found.latest, found.latest["condition"]
    floats = {name: condition[name] for name in ("recent", "usual", "jitter", "above")}
    floats |= {"loss": found.losses(), "window_seconds": condition["window"], "actual": latest["actual"]}
    floats |= {name: latest["next"][name] for name in ("forecast", "lower", "upper")}
    floats |= {name: latest["summary"][name] for name in ("mae", "naive_mae", "coverage")}
    return {
        "state": states,
        "since": times_or_none(found.since(states)),
        "problem": [problem.text or None for problem in found.problems()],
        "loss_reason": [reason or None for reason in found.loss_reasons()],
        "time": times_or_none(latest["time"]),
        **found.phases(),
        **{name: numbers(column) for name, column in floats.items()},
        **{name: latest["summary"][name].tolist() for name in ("samples", "trainings", "model_age")},
    }


def targets(found: Snapshot, states: list[str]) -> list[dict[str, Any]]:
    """The entries of `status --json`."""
    columns = target_columns(found, states)
    return [
        {"target": one.target, "kind": one.metric.name, "direction": one.direction or None, "labels": one.labels}
        | {"unit": one.metric.unit, **dict(zip(columns, row, strict=True))}
        for one, row in zip(found.series, zip(*columns.values(), strict=True), strict=True)
    ]

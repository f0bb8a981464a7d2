"""What is said about a series, in words and as JSON, alike on the command line and over HTTP."""

import math
from collections import Counter
from typing import Any

import numpy as np

from delaycast.errors import UsageError
from delaycast.records import EVENTS, LADDER, SECOND, Records, Series, interpolate
from delaycast.units import format_duration, format_time, format_times, format_value, parse_duration

STATES = ("down", "problem", "threshold", "departure", "stale", "lossy", "waiting", "warming", "ok")
"""Worst first."""
UNMEASURED = ("problem", "stale", "waiting")
"""The states in which the latest figures say nothing about now."""
UNITS = {"delay": "ms", "traffic": "bit/s"}
_LOSSY = 0.05
_STALE_SECONDS = 10.0


def number(value: Any) -> float | None:
    """A stored float without the noise that widening it adds, or None for NaN."""
    return float(f"{value:.7g}") if math.isfinite(value) else None


def horizon_steps(horizon: str | None, interval: float) -> int:
    try:
        seconds = interval if horizon is None else parse_duration(horizon)
    except ValueError as error:
        raise UsageError(f"horizon: {error}") from None
    steps = math.ceil(seconds / interval - 1e-9)
    if not 0 < steps <= LADDER[-1]:
        longest, every = format_duration(LADDER[-1] * interval), format_duration(interval)
        raise UsageError(
            f"the horizon must be above 0 and at most {LADDER[-1]} samples: {longest}, at one every {every}"
        )
    return steps


def stale_after(series: Series) -> float:
    """How many seconds old a sample may be while measuring goes on."""
    return _STALE_SECONDS + 2 * series.interval + float(series.details.get("timeout", 0))


def states(series: list[Series], latest: Records, problems: list[str], now: int) -> list[str]:
    """One of STATES for each series."""
    summary = latest["summary"]
    measured = latest["time"] > 0
    stale = measured & (np.abs(now - latest["time"]) > np.array([stale_after(one) for one in series]) * SECOND)
    silent = summary["down"] | (np.isnan(latest["next"]["forecast"]) & (summary["loss"] > 0))
    rules = {
        "down": silent & measured & ~stale,
        "problem": np.array([bool(problem) for problem in problems], bool),
        "stale": stale,
        "waiting": ~measured,
        "threshold": summary["over_threshold"],
        "departure": summary["departed"],
        "lossy": summary["loss"] >= _LOSSY,
        "warming": summary["warming"],
    }
    return list(np.select(list(rules.values()), list(rules), "ok").tolist())


def count_states(found: list[str]) -> str:
    """
    >>> count_states(["ok", "down", "ok"])
    '1 down, 2 ok'
    """
    counts = Counter(found)
    return ", ".join(f"{counts[state]:,} {state}" for state in STATES if counts[state])


def bands(times: Any, records: Records) -> list[dict[str, Any]]:
    columns = (map(number, records[name].tolist()) for name in ("forecast", "lower", "upper"))
    return [
        {"time": time, "forecast": forecast, "lower": lower, "upper": upper}
        for time, forecast, lower, upper in zip(format_times(times), *columns, strict=True)
    ]


def forecast(series: Series, latest: Records, steps: int, state: str, source: str, model: str) -> dict[str, Any]:
    """The document of `predict --json`, from one LATEST record. A host that is down gets no forecasts."""
    ahead = np.arange(1, steps + 1)
    times = latest["time"] + np.round(ahead * series.interval * SECOND).astype(np.int64)
    summary, following = latest["summary"], latest["next"]
    usable = state not in ("down", *UNMEASURED) and math.isfinite(following["forecast"])
    particular: dict[str, dict[str, Any]] = {
        "delay": {"loss_chance": number(following["loss_chance"]), "jitter": number(following["jitter"])},
        "traffic": {"direction": series.direction, "speed": number(series.speed)},
    }
    return {
        "target": series.target,
        "source": source,
        "model": model,
        "unit": UNITS[series.kind],
        "interval_seconds": series.interval,
        "state": state,
        "warming_up": bool(summary["warming"]),
        "samples": int(summary["samples"]),
        "last": {"time": format_time(int(latest["time"])), "actual": number(latest["actual"])}
        if latest["time"]
        else None,
        "forecasts": bands(times, interpolate(latest["outlook"], ahead)) if usable else [],
        **particular[series.kind],
        "error": {
            "scored": int(summary["scored"]),
            **{name: number(summary[name]) for name in ("mae", "naive_mae", "coverage")},
        },
        "network": {
            "forecast": number(following["network"]) if usable else None,
            "share": number(summary["network_share"]),
            "trainings": int(summary["trainings"]),
            "age_samples": int(summary["model_age"]),
        },
    }


def describe_event(series: Series, event: int, value: float, reference: float) -> str:
    seen, against = format_value(series.kind, value), format_value(series.kind, reference)
    return {
        "down": "is down",
        "up": f"is up again, at {seen}",
        "departure": f"keeps leaving its forecast interval: {seen}, where {against} was expected",
        "return": f"is back inside its forecast interval, at {seen}",
        "shift": f"has shifted from {against} to {seen}",
        "threshold": f"is forecast to reach {seen}, over its threshold of {against}",
        "clear": f"is no longer forecast to cross its threshold of {against}",
    }[EVENTS[event]]

"""The panels that show a forecast and how good it is, alike for hosts and interfaces."""

from typing import Any, NamedTuple

from deploy.dashboards.influxql import absolute_errors, newest_events, newest_hours, over_time, quoted, select
from deploy.dashboards.panels import Json, colour, graph, stat, style, table


class Quantity(NamedTuple):
    measurement: str
    measured: str
    suffix: str
    unit: str
    """Grafana's name for it."""


DELAY = Quantity("delay", "rtt_ms", "ms", "ms")
TRAFFIC = Quantity("traffic", "rate_bps", "bps", "bps")
ERROR_RATIO = 'sum("model") / sum("naive")'
ABOUT_RATIO = "Absolute error over that of repeating the last value. Below 1, the model is the better."
ABOUT_COVERAGE = "The share of samples inside their interval. It should be near 90%."

_EDGE = {"color": colour("orange"), "custom_lineWidth": 0, "custom_showPoints": "never"}
_BAND = (
    style("measured", color=colour("blue")),
    style("forecast", color=colour("orange")),
    style("lower", **_EDGE),
    style("upper", **_EDGE, custom_fillBelowTo="lower", custom_fillOpacity=20),
)


def band(title: str, about: str, of: Quantity, source: str, where: str, **options: Any) -> Json:
    """A forecast inside its 90% interval, with the outcome drawn over it."""
    columns = [f'mean("{name}_{of.suffix}") AS "{name}"' for name in ("lower", "upper", "forecast")]
    columns += [f'mean("{of.measured}") AS "measured"']
    query = over_time(", ".join(columns), source, where)
    return graph(title, about, query, of.unit, *_BAND, **options)


def next_sample(title: str, of: Quantity, where: str, **options: Any) -> Json:
    about = "Each sample beside the forecast and 90% interval that were fixed before it was taken."
    return band(title, about, of, quoted(of.measurement), where, step="1s", **options)


def ahead(title: str, of: Quantity, where: str, **options: Any) -> Json:
    about = "The forecast made one horizon earlier, with its 90% interval. Right of now is the future."
    return band(title, about, of, quoted(f"{of.measurement}_forecast"), where, step="1s", sparse=True, **options)


def coming_hours(title: str, about: str, of: Quantity, measurement: str, where: str, span: str) -> Json:
    """Each hour's newest forecast. A host's has its 95th percentile too."""
    fields = {name: f"{name}_{of.suffix}" for name in ("lower", "upper", "forecast")}
    fields |= {"p95": "forecast_p95_ms"} if of is DELAY else {}
    columns = ", ".join(f'mean("{field}") AS "{name}"' for name, field in fields.items())
    query = over_time(columns, newest_hours(measurement, where, *fields.values()), "")
    styles = [*_BAND[1:], *[style("p95", color=colour("purple"))] * (of is DELAY)]
    return graph(title, about, query, of.unit, *styles, step="1h", sparse=True, span=span)


def capacity(title: str, about: str, where: str, tags: tuple[str, ...], **options: Any) -> Json:
    """Each link's newest row. With a `target` among the tags, it is the first twenty of those that have a date."""
    fields = {
        "days left": ("days_left", "none"),
        "state": ("fill_state", ""),
        **{name: (f"full_{name}", "dateTimeAsLocalNoDateIfToday") for name in ("expected", "earliest", "latest")},
        "p95": ("p95_bps", "bps"),
        "growth a year": ("growth_per_year", "percentunit"),
        "threshold": ("threshold_bps", "bps"),
    }
    # Every row has a state, so that finds the newest. The last() of another field might be from an older one.
    newest = ", ".join(
        f'last("{field}") AS "{name}"' if name == "state" else f'"{field}" AS "{name}"'
        for name, (field, _) in fields.items()
    )
    query = select(newest, '"capacity"', where, *tags)
    if "target" in tags:
        query = (
            f'SELECT bottom("days left", {quoted(*tags)}, 20) AS "days left", {quoted(*[*fields][1:])} FROM ({query})'
        )
    columns = dict.fromkeys(tags, "") | {name: unit for name, (_, unit) in fields.items()}
    return table(title, about, query, columns, sort="days left", rising=True, width=24, **options) | {"timeFrom": "2d"}


def errors(of: Quantity, where: str, *by: str) -> str:
    return absolute_errors(f'"{of.measurement}"', of.suffix, where, *by)


def error_beside_naive(title: str, of: Quantity, where: str) -> Json:
    query = over_time('mean("model") AS "model", mean("naive") AS "naive"', errors(of, where), "")
    about = "Mean absolute error of the next-sample forecast, and of repeating the last value."
    return graph(
        title, about, query, of.unit, style("model", color=colour("orange")), style("naive", color=colour("gray"))
    )


def scores(of: Quantity, where: str) -> list[Json]:
    coverage = select('mean("covered")', f'"{of.measurement}"', where)
    return [
        stat("Error against naive", ABOUT_RATIO, select(ERROR_RATIO, errors(of, where), ""), "none", alarm=1.05),
        stat("Interval coverage", ABOUT_COVERAGE, coverage, "percentunit"),
    ]


def event_log(where: str) -> Json:
    query = newest_events('"text", "probe"', where, 100)
    columns = {"Time": "", "probe": "", "text": ""}
    return table("Events", "The newest 100 in the range.", query, columns, sort="Time", width=24, empty="None")

"""Grafana's panels as JSON. Each has a size, and gets its place from `board.dashboard`."""

from typing import Any

Json = dict[str, Any]

SOURCE = {"type": "influxdb", "uid": "${datasource}"}
# Buckets finer than the sampling interval are empty. A line bridges those, and breaks at a longer silence.
_BRIDGED_MS = 150_000


def style(name: str, **properties: Any) -> Json:
    """Settings for one series or column. `custom_x` stands for Grafana's `custom.x`."""
    return {
        "matcher": {"id": "byName", "options": name},
        "properties": [{"id": key.replace("_", "."), "value": value} for key, value in properties.items()],
    }


def colour(name: str) -> Json:
    return {"mode": "fixed", "fixedColor": name}


def _panel(kind: str, title: str, about: str, query: str, size: tuple[int, int], **target: str) -> Json:
    return {
        "type": kind,
        "title": title,
        "description": about,
        "gridPos": {"w": size[0], "h": size[1]},
        "datasource": SOURCE,
        "targets": [{"refId": "A", "rawQuery": True, "query": query, "resultFormat": "time_series"} | target],
    }


def graph(
    title: str,
    about: str,
    query: str,
    unit: str,
    *styles: Json,
    alias: str = "$col",
    width: int = 12,
    step: str = "10s",
    sparse: bool = False,
    span: str | None = None,
) -> Json:
    """`step` is the finest bucket. A `sparse` line bridges every gap. `span` replaces the range: "7d" or "+24h"."""
    custom = {"lineWidth": 1, "showPoints": "auto", "spanNulls": sparse or _BRIDGED_MS, "axisSoftMin": 0}
    return _panel("timeseries", title, about, query, (width, 8), alias=alias) | {
        "interval": step,
        **({"timeFrom": span} if span else {}),
        "fieldConfig": {
            "defaults": {"unit": unit, "color": {"mode": "palette-classic"}, "custom": custom},
            "overrides": list(styles),
        },
        "options": {
            "legend": {"showLegend": True, "displayMode": "list", "placement": "bottom", "calcs": []},
            "tooltip": {"mode": "multi", "sort": "desc"},
        },
    }


def stat(title: str, about: str, query: str, unit: str, *, alarm: float | None = None, empty: str = "-") -> Json:
    """One number, red from `alarm` up."""
    steps = [{"color": "text", "value": None}, *([{"color": "red", "value": alarm}] if alarm else [])]
    defaults = {"unit": unit, "noValue": empty, "thresholds": {"mode": "absolute", "steps": steps}}
    return _panel("stat", title, about, query, (4, 4)) | {
        "fieldConfig": {"defaults": defaults | {"color": {"mode": "thresholds"}}, "overrides": []},
        "options": {"reduceOptions": {"calcs": ["lastNotNull"]}, "colorMode": "value", "graphMode": "none"},
    }


def table(
    title: str,
    about: str,
    query: str,
    columns: dict[str, str],
    *,
    sort: str,
    rising: bool = False,
    opens: str | None = None,
    width: int = 12,
    height: int = 9,
    empty: str = "-",
) -> Json:
    """`columns` gives each column's unit, or "", in order. A click on a target `opens` that dashboard."""
    styles = [style(name, unit=unit) for name, unit in columns.items() if unit]
    if opens:
        row = "&".join(f"var-{tag}=${{__data.fields.{tag}:percentencode}}" for tag in ("probe", "target"))
        url = f"/d/delaycast-{opens}?${{datasource:queryparam}}&{row}"
        styles.append(style("target", links=[{"title": f"Open this {opens}", "url": url}]))
    order = {name: place for place, name in enumerate(columns)}
    return _panel("table", title, about, query, (width, height), resultFormat="table") | {
        "fieldConfig": {"defaults": {"noValue": empty}, "overrides": styles},
        "options": {"showHeader": True, "cellHeight": "sm", "sortBy": [{"displayName": sort, "desc": not rising}]},
        "transformations": [
            {"id": "filterFieldsByName", "options": {"include": {"names": list(columns)}}},
            {"id": "organize", "options": {"indexByName": order}},
        ],
    }

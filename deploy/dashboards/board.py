"""A dashboard as JSON: its variables, annotations and layout."""

from deploy.dashboards.influxql import newest_events, tag_values
from deploy.dashboards.panels import SOURCE, Json

_COLUMNS = 24
_ON_LOAD = 1
_NATURAL_ORDER, _REVERSE_ALPHABET = 7, 2


def variable(tag: str, measurement: str, where: str = "") -> Json:
    return {
        "type": "query",
        "name": tag,
        "label": tag.capitalize(),
        "datasource": SOURCE,
        "query": tag_values(measurement, tag, where),
        "refresh": _ON_LOAD,
        "sort": _NATURAL_ORDER,
    }


def probes() -> Json:
    everything = {"text": ["All"], "value": ["$__all"]}
    return variable("probe", "health") | {"multi": True, "includeAll": True, "allValue": ".*", "current": everything}


def horizon(measurement: str, where: str) -> Json:
    """The first value is the default, and this order puts first the longest of the daemon's usual horizons."""
    return variable("horizon", measurement, where) | {"sort": _REVERSE_ALPHABET}


def text_box(name: str, label: str) -> Json:
    return {"type": "textbox", "name": name, "label": label, "query": ""}


def _annotation(name: str, colour: str, query: str, *, shown: bool, **columns: str) -> Json:
    target = {"refId": "events", "fromAnnotations": True, "rawQuery": True, "query": query, "textColumn": "text"}
    return {"name": name, "datasource": SOURCE, "enable": shown, "iconColor": colour, "target": target | columns}


def annotations(where: str, *, hosts: bool) -> list[Json]:
    """Incidents as stretches of time and, for whoever turns them on, events as moments."""
    own = f"{where} AND \"direction\" {'=' if hosts else '!='} ''"
    # A row is stamped with its start, which may be long before the range.
    overlapping = "time > ${__from}ms - 7d AND time <= ${__to}ms ORDER BY time DESC LIMIT 500"
    incidents = f'SELECT "text", "end_ms" FROM "incident_member" WHERE {own} AND {overlapping}'
    return [
        _annotation("Incidents", "red", incidents, shown=True, timeEndColumn="end_ms"),
        *(
            _annotation(name, colour, newest_events('"text"', f'{own} AND "active" = {active}', 500), shown=False)
            for name, active, colour in (("Events", 1, "orange"), ("Recoveries", 0, "green"))
        ),
    ]


def _placed(panels: list[Json]) -> list[Json]:
    placed, x, y, bottom = [], 0, 0, 0
    for number, panel in enumerate(panels, start=1):
        size = panel["gridPos"]
        if x + size["w"] > _COLUMNS:
            x, y = 0, bottom
        placed.append(panel | {"id": number, "gridPos": size | {"x": x, "y": y}})
        x, bottom = x + size["w"], max(bottom, y + size["h"])
    return placed


def dashboard(
    name: str,
    *,
    time: tuple[str, str],
    refresh: str,
    variables: list[Json],
    panels: list[Json],
    marks: list[Json] | None = None,
) -> Json:
    source = {"type": "datasource", "name": "datasource", "label": "Data source", "query": "influxdb"}
    # Neither range nor variables are carried over: `target` is a host on one dashboard and an interface on another.
    others = {"type": "dashboards", "title": "delaycast", "tags": ["delaycast"], "icon": "dashboard", "tooltip": ""}
    others |= dict.fromkeys(("asDropdown", "includeVars", "keepTime", "targetBlank"), False)
    return {
        "uid": f"delaycast-{name}",
        "title": f"delaycast {name}",
        "tags": ["delaycast"],
        "schemaVersion": 41,
        "graphTooltip": 1,
        "time": {"from": time[0], "to": time[1]},
        "refresh": refresh,
        "links": [others],
        "templating": {"list": [source, *variables]},
        "annotations": {"list": marks or []},
        "panels": _placed(panels),
    }

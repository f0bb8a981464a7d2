"""The InfluxQL that the dashboards share."""


def chosen(*tags: str) -> str:
    """Each tag equals the variable of its name.

    Of Grafana's formats only `regex` escapes all that InfluxQL would read as syntax: the quoting ones pass backslashes.
    """
    return " AND ".join(f'"{tag}" =~ /^${{{tag}:regex}}$/' for tag in tags)


def quoted(*names: str) -> str:
    return ", ".join(f'"{name}"' for name in names)


def select(columns: str, source: str, where: str, *by: str) -> str:
    """A query over the panel's time range."""
    return f"SELECT {columns} FROM {source} WHERE {where and f'{where} AND '}$timeFilter" + _grouped(*by)


def over_time(columns: str, source: str, where: str, *by: str, fill: str = "null") -> str:
    return f"{select(columns, source, where, 'time($__interval)', *by)} fill({fill})"


def per_second(counter: str) -> str:
    """The rate of a counter that restarts from zero with the daemon. It needs `fill="none"`."""
    return f'non_negative_derivative(last("{counter}"), 1s)'


def absolute_errors(measurement: str, unit: str, where: str, *by: str) -> str:
    """A source with the columns `model` and `naive`. InfluxQL cannot nest abs() in an aggregate."""
    columns = f'abs("error_{unit}") AS "model", abs("naive_error_{unit}") AS "naive"'
    return f"({select(columns, measurement, where, *by)})"


def newest_hours(measurement: str, where: str, *columns: str) -> str:
    """A source with each hour's newest forecast of one series."""
    nearest = f'min("horizon_hours"), {quoted(*columns)}'
    return f"({select(nearest, quoted(measurement), where, 'time(1h)')} fill(none))"


def standing(where: str) -> str:
    """A source with each condition's newest event. The daemon repeats one that holds every minute."""
    return (
        f'(SELECT last("active") AS "active" FROM "event" WHERE {where} AND "condition" != \'shift\''
        f" AND time > ${{__to}}ms - 10m AND time <= ${{__to}}ms{_grouped('probe', 'target', 'direction', 'condition')})"
    )


def open_incidents(where: str) -> str:
    """A source with the newest row under each incident's tags. The daemon repeats an open one every minute."""
    return (
        f'(SELECT last("active") AS "active", "text", "targets", "start_ms" FROM "incident" WHERE {where}'
        f" AND time > ${{__to}}ms - 5m AND time <= ${{__to}}ms{_grouped('probe', 'target', 'direction', 'kind')})"
    )


def newest_events(columns: str, where: str, most: int) -> str:
    """Where conditions began and ended, without the repeats in between."""
    return select(columns, '"event"', f"{where} AND \"event\" != 'standing'") + f" ORDER BY time DESC LIMIT {most}"


def tag_values(measurement: str, tag: str, where: str = "") -> str:
    return f'SHOW TAG VALUES FROM "{measurement}" WITH KEY = "{tag}"' + (where and f" WHERE {where}")


def _grouped(*by: str) -> str:
    return " GROUP BY " + ", ".join(key if "(" in key else f'"{key}"' for key in by) if by else ""

"""One interface, in on the left and out on the right."""

from deploy.dashboards import forecasts
from deploy.dashboards.board import annotations, dashboard, horizon, variable
from deploy.dashboards.forecasts import TRAFFIC
from deploy.dashboards.influxql import chosen, over_time, select
from deploy.dashboards.panels import Json, colour, graph, stat, style

INTERFACE = chosen("probe", "target")
_ABOUT_HOURS = "The newest forecast of each hour's mean rate, with its 90% interval."


def _peak(title: str, period: str, horizon: str, age: str) -> Json:
    """From the newest forecast that is no older than `age`."""
    where = f"{INTERFACE} AND \"horizon\" = '{horizon}'"
    newest = select('last("forecast_utilisation") AS "peak"', '"peak_ahead"', where, "direction")
    about = f"The busiest hour of the next {period}, in either direction, as a share of link speed."
    return stat(title, about, f'SELECT max("peak") FROM ({newest})', "percentunit", alarm=0.8) | {"timeFrom": age}


def _where(direction: str) -> str:
    return f"{INTERFACE} AND \"direction\" = '{direction}'"


def _column(direction: str) -> list[Json]:
    where, name = _where(direction), direction.capitalize()
    return [
        forecasts.next_sample(f"{name}: rate", TRAFFIC, where),
        forecasts.ahead(f"{name}: forecast $horizon ahead", TRAFFIC, f"{where} AND {chosen('horizon')}"),
        forecasts.coming_hours(f"{name}: the next 24 hours", _ABOUT_HOURS, TRAFFIC, "day_ahead", where, "+24h"),
        forecasts.coming_hours(f"{name}: the next 7 days", _ABOUT_HOURS, TRAFFIC, "week_ahead", where, "+7d"),
        forecasts.band(
            f"{name}: past day-ahead forecasts",
            "Each hour's mean rate, beside the mean of the forecasts made for it 1 to 24 hours before.",
            TRAFFIC,
            '"day_ahead"',
            f"{where} AND \"horizon\" != 'latest'",
            step="1h",
            span="7d",
        ),
        graph(
            f"{name}: utilisation",
            "The share of link speed. Empty where the speed is unknown, as for Wi-Fi.",
            over_time(
                'max("utilisation") AS "peak", mean("utilisation") AS "mean"',
                '"traffic"',
                where,
            ),
            "percentunit",
            style("peak", color=colour("purple")),
            style("mean", color=colour("blue"), custom_fillOpacity=20),
        ),
        forecasts.error_beside_naive(f"{name}: error beside naive", TRAFFIC, where),
    ]


_FIGURES = [
    *(
        stat(way.capitalize(), "The newest rate.", select('last("rate_bps")', '"traffic"', _where(way)), "bps")
        for way in ("in", "out")
    ),
    stat("Link speed", "As the device states it.", select('last("speed_bps")', '"traffic"', INTERFACE), "bps"),
    _peak("Peak forecast", "24 hours", "1d", "3h"),
    _peak("Week's peak", "7 days", "7d", "2d"),
    *forecasts.scores(TRAFFIC, INTERFACE),
]

DASHBOARD = dashboard(
    "interface",
    time=("now-3h", "now+1h"),
    refresh="30s",
    variables=[
        variable("probe", "traffic"),
        variable("target", "traffic", chosen("probe")),
        horizon("traffic_forecast", INTERFACE),
    ],
    marks=annotations(INTERFACE, hosts=False),
    panels=[
        *(
            figure | {"gridPos": {"w": width, "h": 4}}
            for figure, width in zip(_FIGURES, (3, 3, 3, 4, 4, 4, 3), strict=True)
        ),
        forecasts.capacity(
            "Capacity",
            "When a typical week's busiest hour reaches the threshold. If there is no date, the state says why.",
            INTERFACE,
            ("direction",),
            height=5,
        ),
        *(panel for pair in zip(_column("in"), _column("out"), strict=True) for panel in pair),
        forecasts.event_log(f"{INTERFACE} AND \"kind\" = 'traffic'"),
    ],
)

"""One interface, in on the left and out on the right."""

from deploy.dashboards import forecasts
from deploy.dashboards.board import dashboard, events, horizon, variable
from deploy.dashboards.forecasts import TRAFFIC
from deploy.dashboards.influxql import chosen, newest_day_ahead, over_time, select
from deploy.dashboards.panels import Json, colour, graph, stat, style

INTERFACE = chosen("probe", "target")


def _where(direction: str) -> str:
    return f"{INTERFACE} AND \"direction\" = '{direction}'"


def _column(direction: str) -> list[Json]:
    where, name = _where(direction), direction.capitalize()
    return [
        forecasts.next_sample(f"{name}: rate", TRAFFIC, where),
        forecasts.ahead(f"{name}: forecast $horizon ahead", TRAFFIC, f"{where} AND {chosen('horizon')}"),
        forecasts.band(
            f"{name}: the next 24 hours",
            "The newest forecast of each hour's mean rate, with its 90% interval.",
            TRAFFIC,
            newest_day_ahead(where, "lower_bps", "upper_bps", "forecast_bps"),
            "",
            outcome=False,
            step="1h",
            sparse=True,
            span="+24h",
        ),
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


DASHBOARD = dashboard(
    "interface",
    time=("now-3h", "now+1h"),
    refresh="30s",
    variables=[
        variable("probe", "traffic"),
        variable("target", "traffic", chosen("probe")),
        horizon("traffic_forecast", INTERFACE),
    ],
    annotations=events(f"{INTERFACE} AND \"kind\" = 'traffic'"),
    panels=[
        *(
            stat(way.capitalize(), "The newest rate.", select('last("rate_bps")', '"traffic"', _where(way)), "bps")
            for way in ("in", "out")
        ),
        stat("Link speed", "As the device states it.", select('last("speed_bps")', '"traffic"', INTERFACE), "bps"),
        stat(
            "Peak forecast",
            "The busiest of the next 24 hours, in either direction, as a share of link speed.",
            select('max("forecast_utilisation")', newest_day_ahead(INTERFACE, "forecast_utilisation"), ""),
            "percentunit",
            alarm=0.8,
        )
        | {"timeFrom": "+24h"},
        *forecasts.scores(TRAFFIC, INTERFACE),
        *(panel for pair in zip(_column("in"), _column("out"), strict=True) for panel in pair),
        forecasts.event_log(f"{INTERFACE} AND \"kind\" = 'traffic'"),
    ],
)

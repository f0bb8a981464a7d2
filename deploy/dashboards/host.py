"""One host, as one probe sees it."""

from deploy.dashboards import forecasts
from deploy.dashboards.board import annotations, dashboard, horizon, variable
from deploy.dashboards.forecasts import DELAY
from deploy.dashboards.influxql import chosen, newest_hours, over_time, select
from deploy.dashboards.panels import colour, graph, stat, style

HOST = chosen("probe", "target")

DASHBOARD = dashboard(
    "host",
    time=("now-15m", "now+5m"),
    refresh="10s",
    variables=[
        variable("probe", "delay"),
        variable("target", "delay", chosen("probe")),
        horizon("delay_forecast", HOST),
    ],
    marks=annotations(HOST, hosts=True),
    panels=[
        stat("Latest reply", "The newest in the range.", select('last("rtt_ms")', '"delay"', HOST), "ms"),
        stat("95th percentile", "Of the replies.", select('percentile("rtt_ms", 95)', '"delay"', HOST), "ms"),
        stat("Jitter", "Its mean over the range.", select('mean("jitter_ms")', '"delay"', HOST), "ms"),
        stat("Lost", "Of the probes sent.", select('mean("lost")', '"delay"', HOST), "percentunit", alarm=0.05),
        *forecasts.scores(DELAY, HOST),
        forecasts.next_sample("Round-trip time", DELAY, HOST, width=24),
        forecasts.ahead("Forecast $horizon ahead", DELAY, chosen("probe", "target", "horizon"), width=24),
        forecasts.coming_hours(
            "The next 24 hours",
            "The newest forecast of each hour's median, with its 90% interval, and of its 95th percentile.",
            DELAY,
            "delay_day_ahead",
            HOST,
            "+24h",
        ),
        graph(
            "Loss in the next 24 hours",
            "The share of each hour's probes that is expected to be lost.",
            over_time(
                'mean("forecast_loss_share") AS "forecast"',
                newest_hours("delay_day_ahead", HOST, "forecast_loss_share"),
                "",
            ),
            "percentunit",
            style("forecast", color=colour("red"), custom_fillOpacity=30),
            step="1h",
            sparse=True,
            span="+24h",
        ),
        forecasts.band(
            "Past day-ahead forecasts",
            "Each hour's median, beside the mean of the forecasts made for it 1 to 24 hours before.",
            DELAY,
            '"delay_day_ahead"',
            HOST,
            step="1h",
            span="7d",
            width=24,
        ),
        graph(
            "Loss",
            "The share of probes lost, and the chance of that which was forecast.",
            over_time('mean("lost") AS "lost", mean("loss_chance") AS "forecast"', '"delay"', HOST),
            "percentunit",
            style("lost", color=colour("red"), custom_fillOpacity=30),
            style("forecast", color=colour("orange")),
        ),
        forecasts.error_beside_naive("Error beside naive", DELAY, HOST),
        graph(
            "Spread",
            "The fastest and slowest reply, which a mean hides in a long range.",
            over_time('min("rtt_ms") AS "fastest", max("rtt_ms") AS "slowest"', '"delay"', HOST),
            "ms",
        ),
        graph(
            "From every probe",
            "This host's round-trip time from each daemon that watches it.",
            over_time('mean("rtt_ms")', '"delay"', chosen("target"), "probe"),
            "ms",
            alias="$tag_probe",
        ),
        forecasts.event_log(f"{HOST} AND \"kind\" = 'delay'"),
    ],
)

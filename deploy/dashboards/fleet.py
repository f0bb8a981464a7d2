"""Every target at once. InfluxDB does the ranking, so no graph or ranking grows with the number of targets."""

from deploy.dashboards.board import dashboard, probes, text_box
from deploy.dashboards.forecasts import capacity, event_log
from deploy.dashboards.influxql import chosen, open_incidents, over_time, quoted, select, standing
from deploy.dashboards.panels import Json, graph, stat, table

FLEET = chosen("probe") + ' AND "target" =~ /^.*${contains:regex}.*$/'
# A group has no one name, so no filter hides it.
_INCIDENTS = chosen("probe") + r' AND ("target" =~ /^.*${contains:regex}.*$/ OR "target" =~ /^\(group /)'
_TIME = "dateTimeAsLocalNoDateIfToday"
_RANKED = 20
_TAGS = {"host": ("target", "probe"), "interface": ("target", "direction", "probe")}
_HOST_UNITS = {"loss": "percentunit", "RTT": "ms", "jitter": "ms"}
_HOSTS = select(
    'mean("lost") AS "loss", mean("rtt_ms") AS "RTT", mean("jitter_ms") AS "jitter"',
    '"delay"',
    FLEET,
    "probe",
    "target",
)
_INTERFACE_UNITS = {"rate": "bps", "utilisation": "percentunit"}
_INTERFACES = select(
    'mean("rate_bps") AS "rate", mean("utilisation") AS "utilisation"',
    '"traffic"',
    FLEET,
    "probe",
    "target",
    "direction",
)


def _ranking(title: str, by: str, opens: str) -> Json:
    source, units = (_HOSTS, _HOST_UNITS) if opens == "host" else (_INTERFACES, _INTERFACE_UNITS)
    tags, others = _TAGS[opens], [name for name in units if name != by]
    query = f'SELECT top("{by}", {quoted(*tags)}, {_RANKED}) AS "{by}", {quoted(*others)} FROM ({source})'
    about = f"The first {_RANKED} by mean {by} over the range. Click a target to open it."
    return table(title, about, query, dict.fromkeys(tags, "") | units, sort=by, opens=opens)


def _counted(title: str, about: str, measurement: str, field: str) -> Json:
    each = select(f'last("{field}") AS "seen"', f'"{measurement}"', FLEET, "probe", "target")
    return stat(title, about, f'SELECT count("seen") FROM ({each})', "none", empty="0")


def _how_many(title: str, about: str, condition: str) -> Json:
    source = standing(f"{FLEET} AND \"condition\" = '{condition}'")
    return stat(title, about, f'SELECT sum("active") FROM {source}', "none", alarm=1, empty="0")


def _conditions(kind: str, opens: str) -> Json:
    source = standing(f"{FLEET} AND \"kind\" = '{kind}'")
    tags = (*_TAGS[opens], "condition")
    return table(
        f"{opens.capitalize()}s that need attention",
        "The conditions that stand at the end of the range. Click a target to open it.",
        f'SELECT "active", {quoted(*tags)} FROM {source} WHERE "active" = 1',
        dict.fromkeys(tags, ""),
        sort="condition",
        opens=opens,
        empty="None",
    )


DASHBOARD = dashboard(
    "fleet",
    time=("now-5m", "now"),
    refresh="1m",
    variables=[probes(), text_box("contains", "Target contains")],
    panels=[
        _counted("Hosts", "Probed in the range. One that two probes watch counts twice.", "delay", "lost"),
        _counted("Interfaces", "Polled in the range.", "traffic", "rate_bps"),
        stat(
            "Incidents",
            "Open at the end of the range. Targets that fail together are one.",
            f'SELECT sum("active") FROM {open_incidents(_INCIDENTS)}',
            "none",
            alarm=1,
            empty="0",
        ),
        _how_many("Down", "Hosts that have stopped answering.", "down"),
        _how_many("Over threshold", "Series forecast to cross their threshold.", "threshold"),
        stat("Lost", "Of all probes sent.", select('mean("lost")', '"delay"', FLEET), "percentunit", alarm=0.05),
        table(
            "Open incidents",
            "Those that are open at the end of the range.",
            'SELECT "start_ms" AS "since", "kind", "probe", "targets", "text" AS "summary"'
            f' FROM {open_incidents(_INCIDENTS)} WHERE "active" = 1',
            {"since": _TIME, "kind": "", "probe": "", "targets": "", "summary": ""},
            sort="targets",
            width=24,
            height=7,
            empty="None",
        ),
        _conditions("delay", "host"),
        _conditions("traffic", "interface"),
        _ranking("Lossiest hosts", "loss", "host"),
        _ranking("Slowest hosts", "RTT", "host"),
        graph(
            "Round-trip time by probe",
            "The mean of all replies.",
            over_time('mean("rtt_ms")', '"delay"', FLEET, "probe"),
            "ms",
            alias="$tag_probe",
        ),
        graph(
            "Loss by probe",
            "The share of all probes sent.",
            over_time('mean("lost")', '"delay"', FLEET, "probe"),
            "percentunit",
            alias="$tag_probe",
        ),
        _ranking("Busiest interfaces", "rate", "interface"),
        _ranking("Fullest interfaces", "utilisation", "interface"),
        capacity(
            "Links, soonest full first",
            "The first 20 that are over their threshold or growing towards it. Click a target to open it.",
            FLEET,
            _TAGS["interface"],
            opens="interface",
            empty="None",
        ),
        table(
            "Past incidents",
            "The last 100 that closed in the past week.",
            select(
                '"start_ms" AS "start", "end_ms" AS "end", "kind", "probe", "text" AS "summary"',
                '"incident"',
                f'{_INCIDENTS} AND "end_ms" > 0',
            )
            + " ORDER BY time DESC LIMIT 100",
            {"start": _TIME, "end": _TIME, "kind": "", "probe": "", "summary": ""},
            sort="start",
            width=24,
            empty="None",
        )
        | {"timeFrom": "7d"},
        event_log(FLEET),
    ],
)

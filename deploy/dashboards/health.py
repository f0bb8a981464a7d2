"""How the models and the daemons themselves are doing."""

from deploy.dashboards import forecasts
from deploy.dashboards.board import dashboard, probes
from deploy.dashboards.forecasts import DELAY, TRAFFIC, Quantity
from deploy.dashboards.influxql import chosen, over_time, per_second, select
from deploy.dashboards.panels import Json, graph, table

PROBES = chosen("probe")
_BY_PROBE = "$tag_probe"
_BY_DAEMON = "$tag_probe $tag_shard"


def _accuracy(of: Quantity) -> list[Json]:
    name = of.measurement.capitalize()
    ratio = over_time(forecasts.ERROR_RATIO, forecasts.errors(of, PROBES, "probe"), "", "probe", fill="none")
    coverage = over_time('mean("covered")', f'"{of.measurement}"', PROBES, "probe")
    about = f"{forecasts.ABOUT_RATIO} Targets with large errors weigh most."
    return [
        graph(f"{name}: error against naive", about, ratio, "none", alias=_BY_PROBE),
        graph(f"{name}: interval coverage", forecasts.ABOUT_COVERAGE, coverage, "percentunit", alias=_BY_PROBE),
    ]


def _training(title: str, about: str, column: str, unit: str) -> Json:
    query = over_time(column, '"training"', PROBES, "probe", "kind")
    return graph(title, about, query, unit, alias="$tag_probe $tag_kind", width=8, step="1m", sparse=True)


def _daemon(title: str, about: str, columns: str, unit: str, alias: str = _BY_DAEMON) -> Json:
    query = over_time(columns, '"health"', PROBES, "probe", "shard", fill="none")
    return graph(title, about, query, unit, alias=alias, width=8)


def _rates(title: str, about: str, *counters: str) -> Json:
    columns = ", ".join(f'{per_second(name)} AS "{name}"' for name in counters)
    return _daemon(title, about, columns, "cps", f"{_BY_DAEMON} $col")


DASHBOARD = dashboard(
    "health",
    time=("now-15m", "now"),
    refresh="1m",
    variables=[probes()],
    panels=[
        table(
            "Daemons",
            "Each daemon's newest report in the range. They come every 10 seconds; its log names any fault.",
            select(
                'last("targets") AS "series", "faults", "stalled", "export_backlog"',
                '"health"',
                PROBES,
                "probe",
                "shard",
            ),
            {
                "probe": "",
                "shard": "",
                "Time": "dateTimeFromNow",
                "series": "",
                "faults": "",
                "stalled": "",
                "export_backlog": "short",
            },
            sort="faults",
            width=24,
        ),
        _training("Retrainings", "How many in each step of the graph.", 'count("accepted")', "short"),
        _training("New networks kept", "The share that beat the old one.", 'mean("accepted")', "percentunit"),
        _daemon(
            "Oldest model",
            "The most samples that any series has had since it was retrained. It climbs if training cannot keep up.",
            'max("training_age_samples")',
            "short",
        ),
        _rates("Probes missed", "Not sent in time, or dropped by this machine.", "late_ticks", "local_drops"),
        _rates(
            "Records given up",
            "The store was unwritable, InfluxDB rejected them, or retention took them before delivery.",
            "store_dropped",
            "export_rejected",
            "export_dropped",
        ),
        _daemon("Export backlog", "Records not yet delivered to InfluxDB.", 'max("export_backlog")', "short"),
        _daemon("CPU", "The daemon and its trainer, as a share of one core.", per_second("cpu_seconds"), "percentunit"),
        _daemon("Memory", "The daemon and its trainer, resident.", 'max("memory_bytes")', "bytes"),
        _daemon("Store", "The SQLite store's size.", 'max("store_bytes")', "decbytes"),
        # These read every sample, and Grafana asks for a panel only once it is scrolled into view.
        *_accuracy(DELAY),
        *_accuracy(TRAFFIC),
    ],
)

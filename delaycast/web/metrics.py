"""Prometheus metrics, in base units."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.core import Metric as Family
from prometheus_client.registry import Collector

from delaycast.arrays import Floats
from delaycast.incidents.incident import Incident
from delaycast.query.snapshot import UNMEASURED, Snapshot
from delaycast.records import EVENTS, INCIDENT_KINDS, SECOND, Health
from delaycast.series import METRICS, Metric, Series
from delaycast.shards import Shard

_HEALTH = {
    "targets": ("watched_series", "Series being watched."),
    "faults": ("faults", "Lasting faults, as listed by /healthz."),
    "stalled": ("stalled", "1 while probing, forecasting or storing makes no progress."),
    "late_ticks": ("late_ticks_total", "Probes not sent because their moment had passed."),
    "local_drops": ("local_drops_total", "Probes made unknown by this machine rather than the network."),
    "training_age_samples": ("training_age_samples", "Most samples that any series has had since it was retrained."),
    "store_dropped": ("store_dropped_total", "Records given up while the store could not be written."),
    "store_bytes": ("store_bytes", "Size of the store."),
    "export_backlog": ("export_backlog_records", "Records not yet delivered to InfluxDB."),
    "export_rejected": ("export_rejected_total", "Lines that InfluxDB rejected for good."),
    "export_dropped": ("export_dropped_total", "Records that retention took before they were delivered."),
    "cpu_seconds": ("cpu_seconds_total", "CPU time of the daemon and its trainer."),
    "memory_bytes": ("memory_bytes", "Resident memory of the daemon and its trainer."),
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


class _Daemon(Collector):
    def __init__(self, probe: str, shard: Shard | None, health: Health, events: Mapping[tuple[str, str], int]) -> None:
        self._shard, self._health, self._events = shard, health, events
        self._labels = {"probe": probe} | ({"shard": str(shard.number)} if shard else {})

    def collect(self) -> Iterator[Family]:
        keys, own = list(self._labels), list(self._labels.values())
        if self._shard:
            shards = GaugeMetricFamily("delaycast_shards", "How many shards this one's site has.", labels=keys)
            shards.add_metric(own, self._shard.total)
            yield shards
        for field, (name, text) in _HEALTH.items():
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(f"delaycast_{name}", text, labels=keys)
            family.add_metric(own, float(self._health[field]))
            yield family
        events = CounterMetricFamily("delaycast_events", "Events since the start.", labels=[*keys, "kind", "event"])
        for name, metric in METRICS.items():
            for event in EVENTS[0 if metric.counts_losses else 2 :]:
                events.add_metric([*own, name, event], self._events.get((name, event), 0))
        yield events


class _Incidents(Collector):
    """The open ones. A group is one series however large it is, so that it is one alert."""

    def __init__(self, probe: str, incidents: Sequence[Incident]) -> None:
        self._probe, self._incidents = probe, incidents

    def collect(self) -> Iterator[Family]:
        counts = Counter(incident.kind for incident in self._incidents)
        totals = GaugeMetricFamily("delaycast_open_incidents", "Open incidents.", labels=["probe", "kind"])
        for kind in INCIDENT_KINDS:
            totals.add_metric([self._probe, kind], counts[kind])
        sizes = GaugeMetricFamily("delaycast_incident_targets", "How many targets an open incident has.")
        starts = GaugeMetricFamily("delaycast_incident_start_timestamp_seconds", "When it began, with its summary.")
        for incident in self._incidents:
            own, targets = {"probe": self._probe, "id": incident.id}, incident.targets
            about = {"kind": incident.kind, **({"target": targets[0]} if len(targets) == 1 else {})}
            about |= {"metric": incident.members[0].series.metric.name} if targets else {}
            sizes.add_sample(sizes.name, own | about, len(targets))
            starts.add_sample(starts.name, own | {"summary": incident.summary}, incident.start // SECOND)
        yield from (totals, sizes, starts)


def _labels(probe: str, series: Series, own: Mapping[str, str]) -> str:
    pairs = {**own, "probe": probe, "target": series.target, "direction": series.direction}
    return ",".join(f'{key}="{value.translate(_ESCAPES)}"' for key, value in pairs.items() if value)


def _label_name(key: str) -> str:
    name = re.sub(r"[^a-zA-Z0-9_]", "_", key)
    return name if name[0].isalpha() else f"label_{name}"


def _figures(metric: Metric, found: Snapshot, now: int) -> dict[str, tuple[str, Floats]]:
    (unit, scale), latest, state = metric.prometheus_unit, found.latest, np.array(found.states(now))
    # An old figure must not pass for a current one.
    current = np.where(np.isin(state, UNMEASURED), np.nan, 1.0)
    expected = np.where(found.silent(), np.nan, current) * scale
    following, summary = latest["next"], latest["summary"]
    members = {one.series.identity for incident in found.incidents for one in incident.members if one.end is None}
    gauges = {
        unit: ("The latest measurement.", latest["actual"] * current * scale),
        f"forecast_{unit}": ("The forecast of the next sample.", following["forecast"] * expected),
        f"lower_{unit}": ("The lower end of its 90% interval.", following["lower"] * expected),
        f"upper_{unit}": ("The upper end of its 90% interval.", following["upper"] * expected),
        f"error_{unit}": ("Recent mean absolute error.", summary["mae"] * scale),
        f"naive_error_{unit}": ("The same for repeating the last value.", summary["naive_mae"] * scale),
        "coverage_ratio": ("Share of recent samples inside their interval.", summary["coverage"]),
        "departed": ("1 during a sustained departure from the interval.", summary["departed"]),
        "over_threshold": ("1 while the forecast crosses the threshold.", summary["over_threshold"]),
        "in_incident": (
            "1 while its own part in an incident lasts.",
            np.array([one.identity in members for one in found.series]),
        ),
        "warming": ("1 while the model warms up.", summary["warming"]),
        "sample_timestamp_seconds": ("When the latest sample was taken.", latest["time"] // SECOND),
    }
    if metric.directions:
        gauges[f"speed_{unit}"] = "Link speed.", np.array([one.speed for one in found.series]) * scale
    if not metric.counts_losses:
        return gauges
    return gauges | {
        "up": ("0 while the host is down.", current * ~found.silent()),
        "loss_chance_ratio": ("The chance that the next probe is lost.", following["loss_chance"] * current),
        f"jitter_{unit}": ("Recent jitter.", following["jitter"] * expected),
        "sent_total": ("Probes that were answered or lost.", latest["sent"]),
        "lost_total": ("Probes that were lost.", latest["lost"]),
        f"reply_{unit}_total": ("The sum of the round-trip times of the others.", latest["total"] * scale),
    }


def _family(name: str, text: str, labels: list[str], values: list[float]) -> str:
    kind, digits = ("counter", ".15g") if name.endswith("_total") else ("gauge", ".7g")
    lines = (
        f"{name}{{{own}}} {value:{digits if value % 1 else '.0f'}}\n"
        for own, value in zip(labels, values, strict=True)
        if value == value
    )
    return f"# HELP {name} {text}\n# TYPE {name} {kind}\n{''.join(lines)}"


def render(snapshot: Snapshot, health: Health, events: Mapping[tuple[str, str], int], now: int) -> bytes:
    """The series' own metrics are formatted by column, which spares an object for each of their values."""
    probe, parts = snapshot.notes.probe, []
    for kind, metric in METRICS.items():
        own = snapshot.only([place for place, series in enumerate(snapshot.series) if series.metric is metric])
        labels = [_labels(probe, series, {}) for series in own.series]
        for name, (text, values) in _figures(metric, own, now).items():
            parts.append(_family(f"delaycast_{kind}_{name}", text, labels, values.astype(float).tolist()))
    labels = [
        _labels(
            probe,
            series,
            {_label_name(key): value for key, value in series.labels.items()} | {"kind": series.metric.name},
        )
        for series in snapshot.series
    ]
    parts.append(_family("delaycast_target_info", "Each series with its labels.", labels, [1.0] * len(labels)))
    shard = Shard.parse(snapshot.notes.shard) if snapshot.notes.shard else None
    collectors = _Daemon(probe, shard, health, events), _Incidents(probe, snapshot.incidents)
    return "".join(parts).encode() + b"".join(map(generate_latest, collectors))

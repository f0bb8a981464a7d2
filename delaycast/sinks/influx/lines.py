"""Journal entries as InfluxDB line protocol."""

from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Floats, Ints
from delaycast.records import DAY, EVENTS, HEALTH, INCIDENT_KINDS
from delaycast.series import METRICS, Metric, Series
from delaycast.shards import Shard
from delaycast.store.issued import Part
from delaycast.text import printable
from delaycast.units import fill_rows, format_duration, format_event

_ESCAPES = str.maketrans({",": r"\,", "=": r"\=", " ": r"\ "})
_CONDITIONS = {"up": "down", "return": "departure", "clear": "threshold"}
_FORMATS = {"lost": "%di", "covered": "%di", "accepted": "%di", "active": "%di", "samples": "%di"}
_FORMATS |= {"horizon_hours": "%di", "shards": "%di"}
_FORMATS |= dict.fromkeys(HEALTH.names or (), "%di") | {"cpu_seconds": "%.3f"}
_HOUR_MEASUREMENTS = {
    ("delay", Part.HOUR_OF_DAY): "delay_day_ahead",
    ("traffic", Part.HOUR_OF_DAY): "day_ahead",
    ("traffic", Part.HOUR_OF_WEEK): "week_ahead",
    ("traffic", Part.PEAK_OF_DAY): "peak_ahead",
    ("traffic", Part.PEAK_OF_WEEK): "peak_ahead",
}
_HOST_HOUR_FIELDS = {
    "forecast_p95_ms": "p95",
    "forecast_loss_share": "loss",
    "p95_ms": "actual_p95",
    "loss_share": "actual_loss",
}
# Formatting holds the GIL, and a slice this long holds it for about a millisecond.
_SLICE = 500


def tags(pairs: Mapping[str, str]) -> str:
    r"""Names with control characters or a final backslash never get this far.

    >>> print(tags({"site": "a b,c", "empty": ""}))
    ,site=a\ b\,c
    """
    return "".join(f",{k.translate(_ESCAPES)}={v.translate(_ESCAPES)}" for k, v in sorted(pairs.items()) if v)


def _string(text: str) -> str:
    r"""A field's value.

    >>> print(_string('say "a\\b"\n'))
    "say \"a\\b\"\\n"
    """
    return '"' + printable(text).replace("\\", "\\\\").replace('"', r"\"") + '"'


def _table(measurement: str, heads: list[str], times: Ints, fields: Mapping[str, Floats | Ints]) -> Iterator[str]:
    """Lines that leave out each NaN, which InfluxDB would refuse. Rows with the same fields share one template."""
    names, values = list(fields), np.column_stack(list(fields.values()))
    shapes = np.isfinite(values) @ (1 << np.arange(len(names)))
    texts = np.array(heads, object)
    for shape in np.unique(shapes).tolist():
        kept = [column for column in range(len(names)) if shape >> column & 1]
        template = ",".join(f"{names[column]}={_FORMATS.get(names[column], '%.7g')}" for column in kept)
        template = f"{measurement}%s {template} %d000\n"
        alike = np.flatnonzero(shapes == shape)
        for start in range(0, len(alike) if kept else 0, _SLICE):
            rows = alike[start : start + _SLICE]
            yield fill_rows(template, texts[rows], *values[rows].T[kept], times[rows])


def _incident_fields(incident: bytes, end: int) -> str:
    return f"incident_id={_string(incident.decode(errors='ignore'))}" + f",end_ms={end // 1000}i" * bool(end)


def _incident(head: str, row: tuple[int, int, int, int, bool, int, int, int, bytes, bytes], shard: Shard | None) -> str:
    time, _, slot, kind, active, start, end, targets, incident, summary = row
    # Each shard numbers its own slots.
    place = f"{slot} of shard {shard.number}" if shard else slot
    stand_in = f"({'fault' if INCIDENT_KINDS[kind] == 'fault' else 'group'} {place})" if slot else ""
    head += tags({"kind": INCIDENT_KINDS[kind], "target": stand_in})
    fields = f"text={_string(summary.decode(errors='ignore'))},active={active:d}i,targets={targets}i"
    return f"incident{head} {fields},start_ms={start // 1000}i,{_incident_fields(incident, end)} {time}000\n"


class Formatter:
    """No row of a target says which shard wrote it, so a target that moves keeps its line."""

    def __init__(self, probe: str, series: Mapping[int, Series], shard: Shard | None = None) -> None:
        self._probe, self.series, self._shard = probe, series, shard
        self._heads = {0: tags({"probe": probe})}

    def format(self, topic: str, records: NDArray[Any]) -> str:
        ids = records["series"].tolist()
        for number in set(ids) - self._heads.keys():
            series = self.series[number]
            own = {"probe": self._probe, "target": series.target, "direction": series.direction}
            self._heads[number] = tags(series.labels | own)
        heads = [self._heads[number] for number in ids]
        if topic in ("event", "standing", "training"):
            heads = [f"{head},kind={self.series[number].metric.name}" for head, number in zip(heads, ids, strict=True)]
        if topic == "event":
            return "".join(map(self._event, heads, records.tolist()))
        if topic == "incident":
            return "".join(map(_incident, heads, records.tolist(), repeat(self._shard)))
        if topic == "incident_member":
            return "".join(map(self._member, heads, records.tolist()))
        if topic == "standing":
            conditions = (f",event=standing,condition={EVENTS[code]}" for code in records["event"].tolist())
            heads = list(map(str.__add__, heads, conditions))
            return "".join(_table("event", heads, records["time"], {"active": np.ones(len(heads))}))
        if topic in ("training", "health"):
            fields = {name: records[name].astype(float) for name in (records.dtype.names or ())[2:]}
            if topic == "health" and self._shard:
                heads = [f"{head},shard={self._shard.number}" for head in heads]
                fields["shards"] = np.full(len(heads), self._shard.total)
            return "".join(_table(topic, heads, records["time"], fields))
        if topic == "capacity":
            return "".join(map(self._capacity, heads, records))
        if topic == "day_ahead":
            return "".join(self._hours(np.array(heads, object), records))
        lines = self._samples if topic in METRICS else self._forecasts
        return "".join(lines(topic, self.series[ids[0]].metric, heads, records))

    def _outcome(self, metric: Metric, records: NDArray[Any], predicted: NDArray[Any]) -> dict[str, Floats]:
        actual, unit = records["actual"], metric.influx_field.rpartition("_")[2]
        error = actual - predicted["forecast"]
        inside = (predicted["lower"] <= actual) & (actual <= predicted["upper"])
        names = (
            name
            for name in ("forecast", "lower", "upper", "network", "jitter")
            if name in (predicted.dtype.names or ())
        )
        fields = {
            metric.influx_field: actual,
            **{f"{name}_{unit}": predicted[name] for name in names},
            f"error_{unit}": error,
            f"naive_error_{unit}": actual - predicted["naive"],
            "covered": np.where(np.isnan(error + predicted["upper"]), np.nan, inside),
        }
        if metric.directions:
            speeds = np.array([self.series[number].speed for number in records["series"].tolist()])
            fields |= {f"speed_{unit}": speeds, "utilisation": actual / speeds}
            fields["forecast_utilisation"] = predicted["forecast"] / speeds
        return fields

    def _samples(self, topic: str, metric: Metric, heads: list[str], samples: NDArray[Any]) -> Iterator[str]:
        fields = self._outcome(metric, samples, samples["predicted"])
        if metric.counts_losses:
            fields |= {"lost": np.isnan(samples["actual"]), "loss_chance": samples["predicted"]["loss_chance"]}
        return _table(topic, heads, samples["time"], fields)

    def _forecasts(self, topic: str, metric: Metric, heads: list[str], ahead: NDArray[Any]) -> Iterator[str]:
        fields, horizons = self._outcome(metric, ahead, ahead), ahead["horizon"].tolist()
        names = {seconds: f",horizon={format_duration(seconds)}" for seconds in set(horizons)}
        return _table(
            topic, [head + names[own] for head, own in zip(heads, horizons, strict=True)], ahead["time"], fields
        )

    def _hours(self, heads: NDArray[Any], records: NDArray[Any]) -> Iterator[str]:
        metrics = np.array([self.series[number].metric.name for number in records["series"].tolist()])
        for (name, part), measurement in _HOUR_MEASUREMENTS.items():
            if (chosen := (metrics == name) & (records["part"] == part)).any():
                yield from self._part(measurement, METRICS[name], heads[chosen], records[chosen])

    def _part(self, measurement: str, metric: Metric, heads: NDArray[Any], records: NDArray[Any]) -> Iterator[str]:
        """No later forecast overwrites these rows, and of an hour's, the newest has the fewest `horizon_hours`."""
        fields, times = self._outcome(metric, records, records), records["time"]
        hours = {"horizon_hours": np.rint(records["horizon"] / 3600).astype(np.int64)}
        if metric.counts_losses:
            fields |= {field: records[name] for field, name in _HOST_HOUR_FIELDS.items()}
        if measurement == "peak_ahead":
            span = "1d" if records["part"][0] == Part.PEAK_OF_DAY else "7d"
            yield from _table(measurement, list(heads + f",horizon={span}"), times, fields)
        elif measurement == "day_ahead":
            tagged = [
                f"{head},horizon={own}h" for head, own in zip(heads, hours["horizon_hours"].tolist(), strict=True)
            ]
            yield from _table(measurement, tagged, times, {**fields, **hours})
            # Each hour's newest forecast is also written under one tag, for servers whose last write wins.
            curve = {name: np.where(np.isnan(records["actual"]), column, np.nan) for name, column in fields.items()}
            yield from _table(measurement, list(heads + ",horizon=latest"), times, curve)
        else:
            # A tag for each horizon would multiply the database's series, so the microseconds tell them apart.
            yield from _table(measurement, list(heads), times + hours["horizon_hours"], {**fields, **hours})

    def _capacity(self, head: str, link: Any) -> str:
        speed = self.series[int(link["series"])].speed
        floats = {
            "p95_bps": link["p95"],
            "p95_utilisation": link["p95"] / speed,
            "busiest_hour_bps": link["peak"],
            "threshold_bps": link["threshold"],
            "speed_bps": speed,
            "growth_per_year": link["growth"],
            "days_left": (link["expected"] - link["time"]) / DAY,
        }
        dates = {f"full_{name}": link[name] // 1000 for name in ("expected", "earliest", "latest")}
        fields = [f'fill_state="{link["state"].tobytes().rstrip(bytes(1)).decode()}"']
        fields += (f"{name}={value:.7g}" for name, value in floats.items() if np.isfinite(value))
        fields += (f"{name}={value:.0f}i" for name, value in dates.items() if np.isfinite(value))
        return f"capacity{head} {','.join(fields)} {link['time']}000\n"

    def _event(self, head: str, event: tuple[int, int, int, float, float]) -> str:
        time, number, code, value, reference = event
        series, name = self.series[number], EVENTS[code]
        text = f"{series.title} {format_event(series, code, value, reference)}"
        numbers = "".join(
            f",{key}={x:.7g}" for key, x in (("value", value), ("reference", reference)) if np.isfinite(x)
        )
        head += tags({"event": name, "condition": _CONDITIONS.get(name, name)})
        return f"event{head} text={_string(text)},active={int(name not in _CONDITIONS)}i{numbers} {time}000\n"

    def _member(self, head: str, member: tuple[int, int, int, int, bytes]) -> str:
        """It is stamped with its start, so its end joins the same row, and the two make an annotation."""
        start, number, kind, end, incident = member
        if not number:
            return ""
        text = _string(f"{self.series[number].title}: {INCIDENT_KINDS[kind]}")
        return f"incident_member{head} text={text},{_incident_fields(incident, end)} {start}000\n"

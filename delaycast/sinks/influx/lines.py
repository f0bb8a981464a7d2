"""Journal entries as InfluxDB line protocol."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delaycast.records import EVENTS, HEALTH, Floats, Ints
from delaycast.series import METRICS, Metric, Series
from delaycast.units import fill_rows, format_duration, format_event

_ESCAPES = str.maketrans({",": r"\,", "=": r"\=", " ": r"\ "})
_CONDITIONS = {"up": "down", "return": "departure", "clear": "threshold"}
_FORMATS = {"lost": "%di", "covered": "%di", "accepted": "%di", "active": "%di", "samples": "%di"}
_FORMATS["horizon_hours"] = "%di"
_FORMATS |= dict.fromkeys(HEALTH.names or (), "%di") | {"cpu_seconds": "%.3f"}
# Formatting holds the GIL, and a slice this long holds it for about a millisecond.
_SLICE = 500


def tags(pairs: Mapping[str, str]) -> str:
    r"""Names with control characters or a final backslash never get this far.

    >>> print(tags({"site": "a b,c", "empty": ""}))
    ,site=a\ b\,c
    """
    return "".join(f",{k.translate(_ESCAPES)}={v.translate(_ESCAPES)}" for k, v in sorted(pairs.items()) if v)


def _table(measurement: str, heads: list[str], times: Ints, fields: Mapping[str, Floats]) -> Iterator[str]:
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


class Formatter:
    def __init__(self, probe: str, series: Mapping[int, Series]) -> None:
        self._probe, self.series = probe, series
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
        if topic == "standing":
            conditions = (f",event=standing,condition={EVENTS[code]}" for code in records["event"].tolist())
            heads = list(map(str.__add__, heads, conditions))
            return "".join(_table("event", heads, records["time"], {"active": np.ones(len(heads))}))
        if topic in ("training", "health"):
            fields = {name: records[name].astype(float) for name in (records.dtype.names or ())[2:]}
            return "".join(_table(topic, heads, records["time"], fields))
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
        names = {seconds: f",horizon={_horizon(topic, seconds)}" for seconds in set(horizons)}
        # No later forecast overwrites these rows, and of an hour's, the newest has the fewest hours.
        hours = {"horizon_hours": np.rint(ahead["horizon"] / 3600)} if topic == "day_ahead" else {}
        tagged = [head + names[own] for head, own in zip(heads, horizons, strict=True)]
        yield from _table(topic, tagged, ahead["time"], fields | hours)
        if topic == "day_ahead":
            # Each hour's newest forecast is also written under one tag, for servers whose last write wins.
            curve = {name: np.where(np.isnan(ahead["actual"]), column, np.nan) for name, column in fields.items()}
            yield from _table(topic, [f"{head},horizon=latest" for head in heads], ahead["time"], curve)

    def _event(self, head: str, event: tuple[int, int, int, float, float]) -> str:
        time, number, code, value, reference = event
        series, name = self.series[number], EVENTS[code]
        text = f"{series.title} {format_event(series, code, value, reference)}"
        text = text.replace("\\", "\\\\").replace('"', r"\"")
        numbers = "".join(
            f",{key}={x:.7g}" for key, x in (("value", value), ("reference", reference)) if np.isfinite(x)
        )
        head += tags({"event": name, "condition": _CONDITIONS.get(name, name)})
        return f'event{head} text="{text}",active={int(name not in _CONDITIONS)}i{numbers} {time}000\n'


def _horizon(topic: str, seconds: float) -> str:
    return f"{round(seconds / 3600)}h" if topic == "day_ahead" else format_duration(seconds)

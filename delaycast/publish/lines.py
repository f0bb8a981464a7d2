"""Journal entries as InfluxDB line protocol."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from delaycast.publish.report import describe_event
from delaycast.records import EVENTS, HEALTH, Floats, Records, Series
from delaycast.units import fill_rows, format_duration

_ESCAPES = str.maketrans({",": r"\,", "=": r"\=", " ": r"\ "})
_CONDITIONS = {"up": "down", "return": "departure", "clear": "threshold"}
_FORMATS = {"lost": "%di", "covered": "%di", "accepted": "%di", "active": "%di", "samples": "%di"}
_FORMATS |= dict.fromkeys(HEALTH.names or (), "%di") | {"cpu_seconds": "%.3f"}
# Formatting holds the GIL, and a slice this long holds it for about a millisecond.
_SLICE = 500


def tags(pairs: Mapping[str, str]) -> str:
    r"""Names with control characters or a final backslash never get this far.

    >>> print(tags({"site": "a b,c", "empty": ""}))
    ,site=a\ b\,c
    """
    return "".join(f",{k.translate(_ESCAPES)}={v.translate(_ESCAPES)}" for k, v in sorted(pairs.items()) if v)


def _table(measurement: str, heads: list[str], times: Records, fields: Mapping[str, Floats]) -> Iterator[str]:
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


def _outcome(records: Records, unit: str) -> dict[str, Floats]:
    actual = records["actual"]
    error = actual - records["forecast"]
    inside = (records["lower"] <= actual) & (actual <= records["upper"])
    return {
        "rtt_ms" if unit == "ms" else "rate_bps": actual,
        **{f"{name}_{unit}": records[name] for name in ("forecast", "lower", "upper")},
        f"error_{unit}": error,
        f"naive_error_{unit}": actual - records["naive"],
        "covered": np.where(np.isnan(error + records["upper"]), np.nan, inside),
    }


class Formatter:
    def __init__(self, probe: str, look_up: Callable[[Iterable[int]], list[Series]]) -> None:
        self._probe, self._look_up = probe, look_up
        self._series: dict[int, Series] = {}
        self._heads = {0: tags({"probe": probe})}

    def format(self, topic: str, records: Records) -> str:
        ids = records["series"].tolist()
        if unseen := set(ids) - self._heads.keys():
            for series in self._look_up(unseen):
                own = {"probe": self._probe, "target": series.target, "direction": series.direction}
                self._series[series.id], self._heads[series.id] = series, tags(series.labels | own)
        heads = [self._heads[number] for number in ids]
        if topic == "event":
            return "".join(map(self._event, heads, records.tolist()))
        if topic == "standing":
            for place, (number, code) in enumerate(records[["series", "event"]].tolist()):
                heads[place] += tags({"kind": self._series[number].kind, "event": topic, "condition": EVENTS[code]})
            return "".join(_table("event", heads, records["time"], {"active": np.ones(len(heads))}))

        if topic == "training":
            heads = [f"{head},kind={self._series[number].kind}" for head, number in zip(heads, ids, strict=True)]
        if topic in ("training", "health"):
            fields = {name: records[name].astype(float) for name in (records.dtype.names or ())[2:]}
        elif topic.startswith("delay"):
            fields = _outcome(records, "ms")
        else:
            fields = _outcome(records, "bps")
            speeds = np.array([self._series[number].speed for number in ids])
            fields |= {"speed_bps": speeds, "utilisation": records["actual"] / speeds}
            fields["forecast_utilisation"] = records["forecast"] / speeds

        extra: Iterable[str] = ()
        if topic == "delay":
            fields |= {"lost": np.isnan(records["actual"]), "network_ms": records["network"]}
            fields |= {"loss_chance": records["loss_chance"], "jitter_ms": records["jitter"]}
        elif topic == "traffic":
            fields["network_bps"] = records["network"]
        elif topic == "day_ahead":
            # Each hour's newest forecast is also written under one tag, which makes the curve a plain query.
            scored = ~np.isnan(records["actual"])
            curve = {name: np.where(scored, np.nan, column) for name, column in fields.items()}
            extra = _table(topic, [f"{head},horizon=latest" for head in heads], records["time"], curve)
        if "horizon" in (records.dtype.names or ()):
            horizons = records["horizon"].tolist()
            names = {seconds: f",horizon={_horizon(topic, seconds)}" for seconds in set(horizons)}
            heads = [head + names[seconds] for head, seconds in zip(heads, horizons, strict=True)]
        return "".join([*_table(topic, heads, records["time"], fields), *extra])

    def _event(self, head: str, event: tuple[int, int, int, float, float]) -> str:
        number, time, code, value, reference = event
        series, name = self._series[number], EVENTS[code]
        text = f"{series.title} {describe_event(series, code, value, reference)}"
        text = text.replace("\\", "\\\\").replace('"', r"\"")
        numbers = "".join(
            f",{key}={x:.7g}" for key, x in (("value", value), ("reference", reference)) if np.isfinite(x)
        )
        head += tags({"kind": series.kind, "event": name, "condition": _CONDITIONS.get(name, name)})
        return f'event{head} text="{text}",active={int(name not in _CONDITIONS)}i{numbers} {time}000\n'


def _horizon(topic: str, seconds: float) -> str:
    return f"{round(seconds / 3600)}h" if topic == "day_ahead" else format_duration(seconds)

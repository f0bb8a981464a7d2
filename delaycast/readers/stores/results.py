"""From the series that a query gives to one recording, alike for every server."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from delaycast.arrays import Floats
from delaycast.errors import DelaycastError
from delaycast.readers.measures import to_recording, unit_of
from delaycast.readers.quantities import direction_in
from delaycast.readers.reading import Reading
from delaycast.readers.recording import Direction, Recording, Times
from delaycast.records import SECOND
from delaycast.units import format_duration

Labels: TypeAlias = Mapping[str, str]
NAME = "__name__"
"""The label that holds a metric's or a measurement's name."""

_COUNTER = re.compile(r"(?i)_total\b|octets\b|\bbytes_(?:recv|sent)\b")
_CHANGE = re.compile(r"(?i)(?:difference|spread|delta|increase)\s*\(")
_NO_MEASUREMENT = re.compile(r"(?i)(?:sum|count|std\w+)_over_time|^(?:sum|count|stddev|spread|integral)\([^[]*$")
_NOT_A_MEAN = re.compile(r"(?i)(?<!avg)_over_time\b|^(?:max|min|count|percentile|stddev|last|first)\(")


class Page(NamedTuple):
    times: Times
    values: Floats
    """NaN is a lost probe. What is unknown is left out."""

    @classmethod
    def of(cls, pages: Sequence["Page"]) -> "Page":
        return cls(*map(np.concatenate, zip((np.zeros(0, np.int64), np.zeros(0)), *pages, strict=True)))


def _direction(labels: Labels) -> Direction | None:
    return direction_in(labels.get("direction") or labels.get(NAME, ""))


def choose(series: Sequence[Labels], reading: Reading) -> list[Labels]:
    """The series that --host and --direction mean, or with --one-series all that there are."""
    options = reading.options
    # blackbox_exporter times each phase of a ping, and only one is the round trip.
    found = [labels for labels in series if labels.get("phase") == "rtt"] or list(series)
    found = [labels for labels in found if options.direction and _direction(labels) == options.direction] or found
    if not found or (options.one_series and options.host is None):
        return found
    keys = sorted({key for labels in found for key in labels})
    shown = [key for key in keys if len({labels.get(key) for labels in found}) > 1]
    # What all have in common would only lengthen the list, but --host may name it.
    words = {options.host or "", *(options.host or "").replace(",", " ").split()}
    shown += [key for key in keys if key not in shown and (len(found) == 1 or found[0][key] in words)]
    return [found[reading.choose_host([[labels.get(key, "") for key in shown] for labels in found])]]


def nothing_found(reading: Reading) -> DelaycastError:
    return reading.unreadable("the query gives no values; check its names and its range, --since and --until")


class Quantity:
    """What a query's values are. It is settled before they are fetched, so that a doubt costs no waiting."""

    def __init__(self, name: str, window: float | None, reading: Reading, per: float = 1.0) -> None:
        """Each value sums up the `window` seconds from its time, if any. A rate is an amount in `per` seconds."""
        self._name, self._window, self._per = name, window, 1.0 if reading.options.unit else per
        if window and _NO_MEASUREMENT.search(name) and not reading.options.unit:
            raise reading.needs_flag(
                "the query sums, counts or spreads its samples, which gives no delay or rate; "
                "take their mean, or a counter's last value, or else give --unit"
            )
        self._unit = unit_of(name, reading)
        counts = self._unit and self._unit.amount and _COUNTER.search(name) and not _CHANGE.search(name)
        if counts and reading.options.counter is None:
            reading = replace(reading, options=replace(reading.options, counter=True))
        self._reading = reading

    def recording(self, pages: Sequence[Page], chosen: Sequence[Labels], product: str) -> Recording:
        (times, values), reading, window = Page.of(pages), self._reading, self._window
        if not len(times):
            raise nothing_found(reading)
        if window and reading.options.counter:
            # These are readings of a counter, each from the start, the middle or the end of its window.
            early, middle = re.search(r"(?i)\b(first|min)", self._name), re.search(r"(?i)\b(mean|avg)", self._name)
            times, window = times + round(window * SECOND * (0 if early else 0.5 if middle else 1)), None
        labels = chosen[0] if len(chosen) == 1 else {}
        host = " ".join(value for key, value in sorted(labels.items()) if key not in (NAME, "job", "direction"))
        way = _direction(labels) if "direction" in labels else None
        series = to_recording(times, values / self._per, self._name, self._unit, reading, format=product, direction=way)
        series = replace(series, name=", ".join(filter(None, (self._name, host))))
        if reading.options.interval:
            reading.note("The server has time stamps, and they count for more than --interval.")
        if window and _NOT_A_MEAN.search(self._name):
            reading.note(f"Each value stands for the mean of its {format_duration(window)}, whatever the query took.")
        return replace(series, averaged=True, interval=self._window) if self._window else series

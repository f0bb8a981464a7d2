"""The arrays that pass between the packages.

Times are Unix microseconds. Delay is in ms and traffic in bit/s. NaN means that there is no such number.
The store keeps these records as they are, so a change of layout needs a migration.
"""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Kind: TypeAlias = Literal["delay", "traffic"]
Model: TypeAlias = Literal["auto", "pso-bp", "de-bp", "mpso-bp", "foa-bp", "bp", "paper", "naive"]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Records: TypeAlias = NDArray[Any]

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR

LADDER = (1, 3, 10, 30, 100, 300, 600)
"""How many samples ahead each rung of an outlook is. The last is the longest horizon."""

EVENTS = ("down", "up", "departure", "return", "shift", "threshold", "clear")
"""Each of `up`, `return` and `clear` ends the condition that the event before it began."""


def _floats(names: str) -> list[tuple[str, str]]:
    return [(name, "<f4") for name in names.split()]


_WHERE = [("series", "<u4"), ("time", "<i8")]

BAND = np.dtype(_floats("forecast lower upper"))
"""A forecast with its 90% interval."""

FORECAST = np.dtype(BAND.descr + _floats("network naive loss_chance jitter"))
"""All that is said of the next sample before it is measured."""

SAMPLE = np.dtype(_WHERE + _floats("actual") + FORECAST.descr)
"""A settled sample beside the forecast that was frozen for it. A delay sample whose `actual` is NaN was lost."""

AHEAD = np.dtype(_WHERE + _floats("horizon actual naive") + BAND.descr)
"""A forecast for `time`, made `horizon` seconds before. It is issued without `actual` and again, scored, with it."""

EVENT = np.dtype([*_WHERE, ("event", "u1"), *_floats("value reference")])
"""`event` indexes EVENTS. `value` is what was seen or forecast, and `reference` what it was held against."""

TRAINING = np.dtype([*_WHERE, ("samples", "<u4"), ("accepted", "?"), *_floats("old_error new_error seconds")])
"""One retraining. The errors are both networks' mean absolute errors on samples that neither was trained on."""

SUMMARY = np.dtype(
    [(name, "<u4") for name in ("samples", "scored", "trainings", "model_age")]
    + [(name, "?") for name in ("warming", "down", "departed", "over_threshold")]
    + _floats("mae naive_mae coverage loss network_share")
)
"""How a series and its model are doing lately. `model_age` counts the samples since the last retraining."""

LATEST = np.dtype(
    [
        *_WHERE,
        *_floats("actual"),
        ("next", FORECAST),
        ("outlook", BAND, (len(LADDER),)),
        ("summary", SUMMARY),
    ]
)
"""A watched series now: its newest sample (`time` is 0 before the first) and what is expected next."""

HEALTH = np.dtype(
    _WHERE
    + [
        (name, "<f8")
        for name in (
            *(
                "targets",
                "faults",
                "stalled",
                "late_ticks",
                "local_drops",
                "training_age_samples",
                "store_dropped",
                "store_bytes",
            ),
            *("export_backlog", "export_rejected", "export_dropped", "cpu_seconds", "memory_bytes"),
        )
    ]
)
"""The daemon's own state. It belongs to no series, so `series` is 0."""

JOURNAL: dict[str, np.dtype[Any]] = {
    "delay": SAMPLE,
    "traffic": SAMPLE,
    "delay_forecast": AHEAD,
    "traffic_forecast": AHEAD,
    "day_ahead": AHEAD,
    "event": EVENT,
    "standing": EVENT,
    "training": TRAINING,
    "health": HEALTH,
}
"""Each topic that the daemon records. `standing` repeats the events whose conditions still hold."""


class Series(NamedTuple):
    """What a series is of. `direction` is empty for delay.

    `details` holds a host's address and probe settings, or an interface's `speed_bps` where that is known.
    """

    kind: Kind
    target: str
    direction: str
    interval: float
    labels: dict[str, str]
    details: dict[str, Any]
    id: int = 0

    @property
    def title(self) -> str:
        return f"{self.target} {self.direction}" if self.direction else self.target

    @property
    def speed(self) -> float:
        return float(self.details.get("speed_bps", np.nan))


def blank(shape: int | tuple[int, ...], dtype: np.dtype[Any]) -> Records:
    """Records whose floats are all NaN and whose other fields are zero."""
    records = np.zeros(shape, dtype)
    for name in dtype.names or ():
        if dtype[name].base.kind == "f":
            records[name] = np.nan
        elif dtype[name].base.names:
            records[name] = blank(1, dtype[name].base)[0]
    return records


def joined(parts: Iterable[Records], dtype: np.dtype[Any]) -> Records:
    """Like `np.concatenate`, but as bytes: that copies records a field at a time."""
    whole = bytearray()
    for part in parts:
        whole += part.view(np.uint8).data
    return np.frombuffer(whole, dtype)


def interpolate(outlook: Records, steps: Ints) -> Records:
    """BAND records `[..., len(steps)]` read off an outlook `[..., len(LADDER)]`, linearly in the log of the step."""
    place = np.interp(np.log(steps), np.log(LADDER), np.arange(len(LADDER)))
    below, above = np.floor(place).astype(int), np.ceil(place).astype(int)
    bands = np.empty((*outlook.shape[:-1], len(steps)), BAND)
    for name in BAND.names or ():
        rungs = outlook[name]
        bands[name] = rungs[..., below] + (place - below) * (rungs[..., above] - rungs[..., below])
    return bands

"""What is measured: a metric, and the identity of one series of it."""

import math
from typing import Any, Literal, NamedTuple, TypeAlias

Kind: TypeAlias = Literal["delay", "traffic"]
"""A metric's name, as users give it."""
Model: TypeAlias = Literal["auto", "pso-bp", "de-bp", "mpso-bp", "foa-bp", "bp", "paper", "naive"]

LONGEST_DAYS = 30
"""How far ahead hours are forecast."""


class Tuning(NamedTuple):
    """How a metric is forecast."""

    network_inputs: int
    optimiser: Model
    """What trains the network of `auto`."""
    mean_reverting: bool
    """Whether it comes back to its long-run level, as traffic does and the delay of a changed route does not."""
    horizon_margin: float
    """How much the intervals at long horizons are widened, because a window holds few stretches of that length."""
    negligible_change: float
    """A change of level smaller than this raises no event."""


class Metric(NamedTuple):
    """All that differs between delay and traffic."""

    name: Kind
    subject: str
    """What a series is of, and below it the command that forecasts one."""
    command: str
    unit: str
    display_units: tuple[str, ...]
    """Each is a thousand of the one before, and `unit` is among them."""
    decimals: int
    """Of `unit`, that a measurement keeps."""
    influx_field: str
    """The measurement's field. Its last word names the unit in the other fields."""
    prometheus_unit: tuple[str, float]
    """Its name, and how many of it make one `unit`."""
    directions: tuple[str, ...]
    counts_losses: bool
    """Whether a sample without a value is a loss. If not, it is a gap in an even grid of times."""
    percentile_seconds: int
    """Percentiles are of means over this long or, if it is 0, of the samples themselves."""
    hourly: Literal["mean", "median"]
    """What stands for an hour's samples when hours and days are forecast."""
    transient: bool
    """Whether its subjects are discovered, and so come and go by themselves."""
    tuning: Tuning


DELAY = Metric(
    name="delay",
    subject="a host",
    command="predict",
    unit="ms",
    display_units=("us", "ms", "s"),
    decimals=3,
    influx_field="rtt_ms",
    prometheus_unit=("seconds", 1e-3),
    directions=(),
    counts_losses=True,
    percentile_seconds=0,
    hourly="median",
    transient=False,
    # A delay moves by tens of microseconds with the load on either end's processor, which says nothing of the path.
    tuning=Tuning(2, "pso-bp", mean_reverting=False, horizon_margin=2.0, negligible_change=0.1),
)
TRAFFIC = Metric(
    name="traffic",
    subject="an interface",
    command="traffic",
    unit="bit/s",
    display_units=("bit/s", "kbit/s", "Mbit/s", "Gbit/s", "Tbit/s"),
    decimals=6,
    influx_field="rate_bps",
    prometheus_unit=("bytes_per_second", 1 / 8),
    directions=("in", "out"),
    counts_losses=False,
    percentile_seconds=300,
    hourly="mean",
    transient=True,
    tuning=Tuning(5, "de-bp", mean_reverting=True, horizon_margin=0.5, negligible_change=1e-6),
)
METRICS: dict[str, Metric] = {metric.name: metric for metric in (DELAY, TRAFFIC)}


class Series(NamedTuple):
    """One host's delay, or one direction of one interface's traffic.

    `details` holds a host's address and probe settings, or an interface's `speed_bps` where that is known.
    `id` is the store's number for it, or 0.
    """

    metric: Metric
    target: str
    direction: str
    interval: float
    labels: dict[str, str]
    details: dict[str, Any]
    id: int = 0

    @property
    def identity(self) -> tuple[str, str, str]:
        """What its history follows, whatever else changes."""
        return self.target, self.metric.name, self.direction

    @property
    def device(self) -> str:
        """The SNMP device of an interface that is named DEVICE/NAME. For any other interface, its own name."""
        return self.target.partition("/")[0]

    @property
    def title(self) -> str:
        return f"{self.target} {self.direction}" if self.direction else self.target

    @property
    def speed(self) -> float:
        return float(self.details.get("speed_bps", math.nan))


class Watch(NamedTuple):
    """A series, and what the config asks to have forecast for it."""

    series: Series
    horizons: tuple[int, ...] = ()
    """How many samples ahead each published forecast is."""
    threshold: float = math.nan
    """In the metric's unit."""


class Phases(NamedTuple):
    """Parts of the time of a web server's latest answer, in microseconds. `series` is as in a Problem."""

    series: int
    connect: int
    tls: int | None


class Problem(NamedTuple):
    """Something amiss with some series, which are given by key in the daemon and by id outside it."""

    text: str
    blocking: bool
    """Whether it keeps them from being measured."""
    series: list[int]

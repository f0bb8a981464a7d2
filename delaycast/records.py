"""The records that pass between the packages, as numpy arrays.

Each class names a record's fields and is its type: an `NDArray[Sample]` has the dtype `SAMPLE`.
Times are Unix microseconds, values are in their metric's unit, and NaN means that there is no such number.
"""

# numpy's stubs mark a base of np.void as final, though numpy itself derives np.record from it.
# mypy: disable-error-code="misc"

from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import Bools, Floats, Ints, layout

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR

HORIZONS = (1, 3, 10, 30, 100, 300, 600)
"""How many samples ahead forecasts are made. Those in between are interpolated."""

BODY_LEVELS, TAIL_LEVELS = (0.15, 0.3, 0.7, 0.85), (0.98, 0.99, 0.995, 0.999)
LEVELS = tuple(sorted((0.01, 0.05, 0.5, 0.95, *BODY_LEVELS, *TAIL_LEVELS)))
"""The quantiles that stand for a distribution. Those in between are interpolated."""

EVENTS = ("down", "up", "departure", "return", "shift", "threshold", "clear")
"""Each of `up`, `return` and `clear` ends the condition that the event before it began."""

RELEARNT = frozenset(
    ("horizon_stretch", "checked", "body", "excesses", "tail_values", "survey", "root_excess", "recent_bounds")
)
"""The fields of a saved model that those of release 0.1.0 lack. It resumes without them, and learns them."""

LONG_GAP_SAMPLES, LONG_GAP_SECONDS = 60, 300.0

OUTAGE = 5
"""This many losses in a row are an outage."""

IncidentKind: TypeAlias = Literal["down", "flapping", "lossy", "slow", "threshold", "fault"]
INCIDENT_KINDS: tuple[IncidentKind, ...] = get_args(IncidentKind)

DEFAULT_HOLD = 30.0
"""The seconds that a condition lasts before it is an incident."""

LOSS_WINDOW = 300.0
"""The seconds over which a series' recent loss is counted."""

CONDITIONS = {"down": "down", "departure": "departed", "threshold": "over_threshold"}
"""The event that begins each condition, and the field of a Summary that is set while it holds."""


class Stamped(np.void):
    """In the store, `series` is an id. In the daemon it is a key, and within a fleet a row."""

    time: np.int64
    series: np.uint32


class Measurement(Stamped):
    """What a source gives. `time` is when the probe was sent, and `actual` is NaN unless it gave a value."""

    actual: np.float32
    outcome: np.uint8
    order: np.int64
    """When it was sent, in ms on the monotonic clock, which orders a series' probes whatever the wall clock does."""


class Band(np.void):
    """A forecast with its 90% interval."""

    forecast: np.float32
    lower: np.float32
    upper: np.float32


class Prediction(Band):
    """All that is said of the next sample before it is measured."""

    network: np.float32
    naive: np.float32
    loss_chance: np.float32
    jitter: np.float32


class Sample(Stamped):
    """A settled measurement beside the prediction that was frozen for it. Without `actual`, it is a loss."""

    actual: np.float32
    predicted: Prediction
    outcome: np.uint32


class Ahead(Band, Stamped):
    """A forecast for `time`, made `horizon` seconds before. It is issued without `actual`, and again with it."""

    horizon: np.float32
    actual: np.float32
    naive: np.float32


class EventRecord(Stamped):
    """`event` indexes EVENTS. `value` is what was seen or forecast, and `reference` what it was held against."""

    event: np.uint8
    value: np.float32
    reference: np.float32


class IncidentRecord(Stamped):
    """An incident as it stood at `time`. `series` is that of its one target, or else 0, and then `slot` numbers it."""

    slot: np.uint32
    kind: np.uint8
    active: np.bool_
    start: np.int64
    end: np.int64
    """0 until it has ended."""
    targets: np.uint32
    id: Annotated[np.bytes_, 64]
    summary: Annotated[np.bytes_, 512]


class MemberRecord(Stamped):
    """One series' part in an incident, from `time` to `end`, which is 0 while it lasts."""

    kind: np.uint8
    end: np.int64
    id: Annotated[np.bytes_, 64]


class Training(Stamped):
    """One retraining. The errors are both networks' mean absolute errors on samples that neither was trained on."""

    samples: np.uint32
    accepted: np.bool_
    old_error: np.float32
    new_error: np.float32
    seconds: np.float32


class Summary(np.void):
    """How a series and its model are doing lately. `model_age` counts the samples since the last retraining."""

    samples: np.uint32
    scored: np.uint32
    trainings: np.uint32
    model_age: np.uint32
    warming: np.bool_
    down: np.bool_
    departed: np.bool_
    over_threshold: np.bool_
    mae: np.float32
    naive_mae: np.float32
    coverage: np.float32
    loss: np.float32
    network_share: np.float32


class Shape(np.void):
    """What turns an outlook into a whole distribution at each horizon, and how its intervals have done."""

    body: Annotated[np.float32, len(BODY_LEVELS)]
    """The next sample's quantiles inside its interval, as signed shares of the width on their side."""
    excesses: Annotated[np.float32, len(TAIL_LEVELS)]
    """How far above its interval those of its tail lie."""
    values: np.float32
    """How many values those were fitted to."""
    marginal: Annotated[np.float32, len(LEVELS)]
    """The quantiles of all the values in the window."""
    mixing: Annotated[np.float32, len(HORIZONS) - 1]
    """For each horizon after the first, the chance that the series has by then forgotten where it is now."""
    coverage: Annotated[np.float32, len(HORIZONS) - 1]
    """For the same horizons, the share of values inside the interval between the last two trainings."""


class Condition(np.void):
    """What incident detection makes of a series now."""

    kind: np.uint8
    """0 while all is well, and otherwise one more than its place in INCIDENT_KINDS."""
    since: np.int64
    """When that began or, while all is well, when the last trouble ended. 0 if neither is known."""
    recent: np.float32
    """The median of its latest values, and below it what is usual at this hour."""
    usual: np.float32
    jitter: np.float32
    """The mean difference between successive recent values, and below it what is usual."""
    usual_jitter: np.float32
    loss: np.float32
    """The share of its probes that were lost, and below it the share of its values above the user's threshold."""
    above: np.float32
    window: np.float32
    """The seconds over which those two were counted: LOSS_WINDOW, but less at first and more for a slow series."""
    outcome: np.uint8
    """The reason for its last loss."""


class Latest(Stamped):
    """A watched series now: its newest sample (`time` is 0 before the first) and what is expected next."""

    actual: np.float32
    sent: np.int64
    """This and the next two count from when the daemon began to watch it."""
    lost: np.int64
    total: np.float64
    """The sum of the values."""
    next: Prediction
    outlook: Annotated[Band, len(HORIZONS)]
    summary: Summary
    distribution: Shape
    condition: Condition


class Checkpoint(Stamped):
    """The last sample that a saved model has learnt, and how many seconds apart its samples were."""

    actual: np.float32
    interval: np.float64


class Health(Stamped):
    """The daemon's own state, which docs/schema.md explains. It belongs to no series, so `series` is 0."""

    targets: np.float64
    faults: np.float64
    stalled: np.float64
    late_ticks: np.float64
    local_drops: np.float64
    training_age_samples: np.float64
    store_dropped: np.float64
    store_bytes: np.float64
    export_backlog: np.float64
    export_rejected: np.float64
    export_dropped: np.float64
    cpu_seconds: np.float64
    memory_bytes: np.float64


MEASUREMENT, BAND, PREDICTION = layout(Measurement), layout(Band), layout(Prediction)
SAMPLE, AHEAD, EVENT, TRAINING = layout(Sample), layout(Ahead), layout(EventRecord), layout(Training)
SUMMARY, SHAPE, LATEST = layout(Summary), layout(Shape), layout(Latest)
CONDITION, CHECKPOINT, HEALTH = layout(Condition), layout(Checkpoint), layout(Health)
INCIDENT, INCIDENT_MEMBER = layout(IncidentRecord), layout(MemberRecord)


class Models(NamedTuple):
    """The saved states of some series of one fleet, whose `signature` says what may load them."""

    signature: str
    checkpoints: NDArray[Checkpoint]
    states: NDArray[Any]

    def where(self, chosen: Bools) -> "Models":
        return Models(self.signature, self.checkpoints[chosen], self.states.compress(chosen))


def alike_intervals(one: Floats | float, other: Floats | float) -> Bools:
    """Whether a model that learnt from samples `one` apart suits samples `other` apart."""
    return np.asarray((one > 0.8 * other) & (one < 1.25 * other))


def long_gaps(seconds: Floats, intervals: Floats) -> Bools:
    """Which gaps between samples are so long that what came before says little of what follows."""
    return (seconds > LONG_GAP_SAMPLES * intervals) & (seconds > LONG_GAP_SECONDS)


def between_horizons(known: Floats, steps: Ints) -> Floats:
    """Numbers `[..., len(steps)]` read off those at HORIZONS, linearly in the log of the step."""
    place = np.interp(np.log(steps), np.log(HORIZONS), np.arange(len(HORIZONS)))
    below, above = known[..., np.floor(place).astype(int)], known[..., np.ceil(place).astype(int)]
    return np.asarray(below + place % 1 * (above - below))


def interpolate(outlook: NDArray[Band], steps: Ints) -> NDArray[Band]:
    """Bands `[..., len(steps)]` read off an outlook `[..., len(HORIZONS)]`."""
    bands = np.empty((*outlook.shape[:-1], len(steps)), BAND)
    for name in BAND.names or ():
        bands[name] = between_horizons(outlook[name], steps)
    return bands

"""What is kept for each series: a fixed set of fields, and a ring of its latest samples."""

# numpy's stubs call a base of np.void final.
# mypy: disable-error-code="misc"

from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delaycast.arrays import Floats, Ints, R, layout
from delaycast.records import BODY_LEVELS, HORIZONS, LEVELS, TAIL_LEVELS, Prediction

WINDOW = 2048
"""Slots in a series' ring. Training sees no further back."""

RECENT = 64
"""How many of the latest values the baselines see."""

WARM = 30
"""A series is warming up until it has this many values."""


def constant(value: ArrayLike) -> Floats:
    """A number as a float32 array. numpy converts a Python number at every use, which doubles a small call's cost."""
    return np.array(value, np.float32)


ZERO, ONE, TWO, THREE, NAN = map(constant, (0, 1, 2, 3, np.nan))

TINY = constant(1e-6)
"""The floor of every scale, far below what can be measured in ms or bit/s."""

LARGEST = constant(1e18)
"""Values are clipped here, so that sums of them stay finite in float32."""

EXPERTS = ("last", "median 3", "median 15", "median 64", "analogue", "season", "network")
CANDIDATES = ("next", "analogue", "median 15", "median 64", "slow level", "trend", "season")
"""What a forecast beyond the next sample is chosen from."""

LAGS = 8
LONG_LAGS = 12
TERMS = len(EXPERTS) + LAGS + 2 * LONG_LAGS
FEATURES = 7
FURTHER = len(HORIZONS) - 1
"""How many horizons lie beyond the next sample."""


class Parameters(np.void):
    """All that a retraining replaces."""

    weights: Annotated[np.float32, 71]  # room for the larger of the two networks
    range: Annotated[np.float32, 2]  # the papers' min-max scaling: least value and span
    period: np.int32
    lags: Annotated[np.int32, LONG_LAGS]
    correction: Annotated[np.float32, TERMS]
    interval_weights: Annotated[np.float32, 2, FEATURES]
    horizon_weights: Annotated[np.float32, FURTHER, len(CANDIDATES)]
    horizon_stretch: Annotated[np.float32, 2, FURTHER]
    checked: Annotated[np.float32, FURTHER, 2]  # how many values the horizons were checked on, and the share inside
    body: Annotated[np.float32, len(BODY_LEVELS)]
    excesses: Annotated[np.float32, len(TAIL_LEVELS)]
    tail_values: np.float32


class Survey(np.void):
    """What the window said when it had `surveyed_at` slots. The last four are for each horizon after the first."""

    surveyed_at: np.int64
    marginal: Annotated[np.float32, len(LEVELS)]
    mixing: Annotated[np.float32, FURTHER]
    drift: Annotated[np.float32, FURTHER]  # how much further it may wander than in one step
    far_bounds: Annotated[np.float32, 2, FURTHER]  # the values that it is likely enough to return to
    margin: Annotated[np.float32, FURTHER]  # for a change that the window has not shown


class Running(np.void):
    """What each value updates, and a sample without a value leaves alone."""

    age: np.int64  # values since warm-up began
    # baselines
    recent: Annotated[np.float32, RECENT]
    root_step: np.float32
    jitter: np.float32
    # blend
    proposals: Annotated[np.float32, len(EXPERTS)]
    errors: Annotated[np.float32, len(EXPERTS), 2]
    variants: Annotated[np.float32, 2]  # the blend without and with its correction
    variant_errors: Annotated[np.float32, 2, 2]  # only the second, slow error of each is used
    network_share: np.float32
    # jumps
    fences: Annotated[np.float32, 2]
    jump: Annotated[np.float32, 3]
    jump_errors: Annotated[np.float32, 2, 2]
    # interval
    forecast: np.float32
    root_misses: Annotated[np.float32, 2, 2]
    error: np.float32
    band: Annotated[np.float32, 3]
    log_gain: np.float32
    # horizons
    usual_widths: Annotated[np.float32, 2]
    slow_level: np.float32
    spread: Annotated[np.float32, 2]
    recent_bounds: Annotated[np.float32, 2]
    candidates: Annotated[np.float32, len(CANDIDATES) - 1]


class State(Running):
    slots: np.int64  # written to the ring
    values: np.int64  # samples that were neither lost nor gaps
    samples: np.int64
    missing: np.int64  # the current run of losses or gaps
    scored: np.int64
    due_at: np.int64  # this and the next count values
    trained_at: np.int64
    trainings: np.int64
    next: Prediction
    fitted: Parameters
    survey: Survey
    root_excess: Annotated[np.float32, 2]
    # loss
    lost: Annotated[np.float32, 3]
    loss_chances: Annotated[np.float32, 4]
    loss_counts: Annotated[np.float32, 4]
    loss: np.float32
    scores: Annotated[np.float32, 3]  # error, naive error, coverage
    # events
    usual_loss: np.float32
    level: np.float32
    level_age: np.float32
    level_deviation: Annotated[np.float32, 2]
    usual_band: Annotated[np.float32, 2]
    outside: np.uint32
    threshold_run: np.float32
    threshold: np.float32
    threshold_steps: np.float32
    down: np.bool_
    departed: np.bool_
    over_threshold: np.bool_


class Saved(State):
    """One series' whole state. Slot n is at `window[n % WINDOW]`, and unfilled slots are zero."""

    window: Annotated[np.float32, WINDOW]


FITTED, SURVEY, RUNNING = layout(Parameters), layout(Survey), layout(Running)
STATE, SAVED = layout(State), layout(Saved)
VERSION = 1
"""Raise it when a saved field changes its meaning."""

_PARAMETERS = frozenset(FITTED.names or ())


class States(dict[str, NDArray[Any]]):
    """The fields of many series, each as an array `[..., series, 1]` that broadcasts against a block of samples.

    A record's axes are reversed, so that arithmetic runs along the series. The fields of `fitted` and `survey` stand
    beside the others, `next` is `[7, series, 1]`, and `recent` is itself a block. Assigning to a field writes in
    place.
    """

    @classmethod
    def of(cls, records: NDArray[np.void]) -> "States":
        return cls({name: field.copy() for name, field in _views(records).items()})

    def __setitem__(self, name: str, value: ArrayLike) -> None:
        self[name][...] = value

    def read(self, rows: Ints | slice, records: NDArray[R]) -> NDArray[R]:
        """Fill records, of State or Parameters, from these rows."""
        for name, field in _views(records).items():
            field[...] = self[name][..., rows, :]
        return records

    def write(self, rows: Ints, records: NDArray[np.void]) -> None:
        for name, field in _views(records).items():
            self[name][..., rows, :] = field

    def grow(self, size: int) -> None:
        for name, field in self.items():
            self.update({name: np.zeros((*field.shape[:-2], size, field.shape[-1]), field.dtype)})
            self[name][..., : field.shape[-2], :] = field

    def select(self, rows: Ints) -> "States":
        """Some rows. Call `store` on the result after changing it."""
        first, count = int(rows[0]) if len(rows) else 0, len(rows)
        if count > 1 and np.count_nonzero(rows[1:] - rows[:-1] != 1):
            return _Selection(self, rows)
        return self if count == len(self["age"]) else _Selection(self, slice(first, first + count))

    def store(self) -> None:
        """Make a selection's changes, other than to Parameters, in the rows that it came from."""


class _Selection(States):
    """Fetches each field when it is first used: as a view if the rows are consecutive, and otherwise as a copy."""

    def __init__(self, source: States, rows: Ints | slice) -> None:
        self._source, self._rows = source, rows

    def __missing__(self, name: str) -> NDArray[Any]:
        field, rows = self._source[name], self._rows
        part = field[..., rows, :] if isinstance(rows, slice) else field.take(rows, axis=-2, mode="wrap")
        return self.setdefault(name, part)

    def store(self) -> None:
        if not isinstance(self._rows, slice):
            for name in self.keys() - _PARAMETERS:
                self._source[name][..., self._rows, :] = self[name]


def _views(records: NDArray[np.void]) -> dict[str, NDArray[Any]]:
    """The records' own memory, shaped as States has it."""
    views: dict[str, NDArray[Any]] = {}
    for name in records.dtype.names or ():
        field = records[name]
        if name in ("fitted", "survey"):
            views |= _views(field)
        elif name == "next":
            views[name] = field[:, None].view(np.float32).T[..., None]
        elif name != "window":
            views[name] = field if name == "recent" else field.T[..., None]
    return views

"""What is kept for each series: one fixed-size record, and a ring of its latest samples."""

import numpy as np

from delaycast.records import FORECAST, LADDER, Bools, Records

WINDOW = 2048
"""Slots in a series' ring. Training sees no further back."""

RECENT = 64
"""How many of the latest values the baselines see."""

WARM = 30
"""A series is warming up until it has this many values."""

TINY = 1e-6
"""The floor of every scale, far below what can be measured in ms or bit/s."""

LARGEST = 1e18
"""Values are clipped here, so that sums of them stay finite in float32."""

EXPERTS = ("last", "median 3", "median 15", "median 64", "analogue", "season", "network")
ANCHORS = ("next", "analogue", "median 15", "median 64", "slow level", "trend", "season")
LAGS = 8
ECHOES = 12
TERMS = len(EXPERTS) + LAGS + 2 * ECHOES
SIGNS = 7
RUNGS = len(LADDER) - 1

FITTED = np.dtype(
    [
        ("weights", "<f4", 71),  # room for the larger of the two networks
        ("range", "<f4", 2),  # the papers' min-max scaling: least value and span
        ("period", "<i4"),
        ("echoes", "<i4", ECHOES),
        ("correction", "<f4", TERMS),
        ("signs", "<f4", (2, SIGNS)),
        ("anchor_weights", "<f4", (RUNGS, len(ANCHORS))),
        ("stretch", "<f4", (2, RUNGS)),
        ("margin", "<f4", (2, RUNGS)),
    ]
)
"""All that a retraining replaces."""

STATE = np.dtype(
    [
        ("slots", "<i8"),  # written to the ring
        ("values", "<i8"),  # samples that were neither lost nor gaps
        ("samples", "<i8"),
        ("age", "<i8"),  # values since warm-up began
        ("missing", "<i8"),  # the current run of losses or gaps
        ("scored", "<i8"),
        ("due_at", "<i8"),  # this and the next count values
        ("trained_at", "<i8"),
        ("trainings", "<i8"),
        ("next", FORECAST),
        ("fitted", FITTED),
        # baselines
        ("recent", "<f4", RECENT),
        ("root_step", "<f4"),
        ("jitter", "<f4"),
        # blend
        ("proposals", "<f4", len(EXPERTS)),
        ("errors", "<f4", (len(EXPERTS), 2)),
        ("finalists", "<f4", 2),
        ("finalist_errors", "<f4", (2, 2)),
        ("network_share", "<f4"),
        # jumps
        ("fences", "<f4", 2),
        ("jump", "<f4", 3),
        ("jump_errors", "<f4", (2, 2)),
        # interval
        ("forecast", "<f4"),
        ("root_misses", "<f4", (2, 2)),
        ("error", "<f4"),
        ("band", "<f4", 3),
        ("log_gain", "<f4"),
        # horizons
        ("usual_reach", "<f4", 2),
        ("slow_level", "<f4"),
        ("spread", "<f4", 2),
        ("anchors", "<f4", len(ANCHORS) - 1),
        # loss
        ("lost", "<f4", 3),
        ("loss_chances", "<f4", 4),
        ("loss_counts", "<f4", 4),
        ("loss", "<f4"),
        # scores: error, naive error, coverage
        ("scores", "<f4", 3),
        # events
        ("usual_loss", "<f4"),
        ("level", "<f4"),
        ("level_age", "<f4"),
        ("wander", "<f4", 2),
        ("usual_band", "<f4", 2),
        ("outside", "<u4"),
        ("threshold_run", "<f4"),
        ("threshold", "<f4"),
        ("threshold_steps", "<f4"),
        ("down", "?"),
        ("departed", "?"),
        ("over_threshold", "?"),
    ],
    align=True,
)
"""The fields from `fitted` up to `threshold` are never NaN in a sound series."""

_OPAQUE = np.dtype((np.void, STATE.itemsize))
_OFFSETS = {name: field[1] for name, field in dict(STATE.fields or ()).items()}
_CHECKED = slice(_OFFSETS["fitted"] // 4, _OFFSETS["threshold"] // 4)


def fresh(count: int) -> Records:
    states = np.zeros(count, STATE)
    states["next"] = states["threshold"] = np.nan
    return states


def sound(states: Records) -> Bools:
    """Whether all of each series' numbers are finite. The few small integers among them read as finite floats."""
    return np.asarray(np.isfinite(states.view(np.float32).reshape(-1, STATE.itemsize // 4)[:, _CHECKED]).all(axis=1))


def opaque(states: Records) -> Records:
    """The same memory without its fields, which numpy would otherwise copy one at a time."""
    return states.view(_OPAQUE)

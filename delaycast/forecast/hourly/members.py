"""The simple forecasts that are blended: each is a profile of the day or week, set on a recent level."""

import numpy as np

from delaycast.arrays import Bools, Floats
from delaycast.forecast.hourly.regression import REGRESSIONS, regress
from delaycast.forecast.hourly.table import DAYS, HOURS, TINY, Table, filled, mean, median, pick, ratio

REHEARSED = 21
"""Each member also forecasts this many of the table's last days, from the days before them."""

MEMBERS = (
    *(("flat", hours) for hours in (1, 3, 12, 24, 72, 168)),
    *(("daily", hours) for hours in (1, 3, 24, 168)),
    *(("smooth daily", hours) for hours in (2, 24, 168)),
    *(("day type", hours) for hours in (1, 4, 24, 168)),
    *(("weekly", hours) for hours in (2, 24, 168)),
    *((name, 0) for name in (*REGRESSIONS, "analogue", "scaled analogue", "scaled day type")),
    *((name, 0) for name in ("month", "yesterday", "last of type", "type median", "last week", "weekday median")),
)
"""A profile, and over how many hours the median departure from it is taken as the level. With 0 it has its own."""

_ROWS = np.arange(DAYS + 7)
_ORIGINS = np.minimum(_ROWS, DAYS)
"""For each row of the table and of the week after it, the first row that its forecast may not use."""
_AGES = _ORIGINS[:, None] - 1 - np.arange(DAYS)
_SAME_WEEKDAY = (_ROWS[:, None] - np.arange(DAYS)) % 7 == 0
_SMOOTH = (0.5 * np.eye(24) + 0.25 * (np.roll(np.eye(24), 1, 0) + np.roll(np.eye(24), -1, 0))).astype(np.float32)
_RIDGE = 0.3
_EVENING = np.exp((HOURS - 23) / 10).astype(np.float32)


def forecast_members(table: Table) -> Floats:
    """Logs `[series, members, REHEARSED + 7, 24]`: the rehearsed days, then the coming week."""
    profiles, first = _profiles(table), DAYS - REHEARSED
    places = table.latest(max(hours for _, hours in MEMBERS), np.arange(first, DAYS + 1))
    departures = {
        name: pick(table.logs - profiles[name][:, :DAYS], places) for name in {name for name, n in MEMBERS if n}
    }
    members = np.empty((len(table.logs), len(MEMBERS), REHEARSED + 7, 24), np.float32)
    for at, (name, hours) in enumerate(MEMBERS):
        level = median(departures[name][..., :hours])[:, _ORIGINS[first:] - first, None] if hours else 0
        members[:, at] = profiles[name][:, -REHEARSED - 7 :] + level
    return filled(members, members[:, MEMBERS.index(("weekly", 168)), None])


def _profiles(table: Table) -> dict[str, Floats]:
    """`[series, rows, 24]`, each row from earlier rows only. The last row is a week after the table's last."""
    logs, weekend = table.logs, table.weekend
    levels = np.where(table.known.sum(axis=2) >= 6, median(logs), np.nan)
    shapes = logs - levels[..., None]
    # Against the level of its week, a day keeps what sets a weekend apart.
    in_week = logs - median(_trailing(levels, 7))[..., None]
    same_type = weekend.T[:, :, None] == weekend.T[:, None, :DAYS]
    every, late = np.ones_like(same_type), slice(DAYS - REHEARSED, None)
    weekly = same_type[:, late] & _SAME_WEEKDAY[late]
    analogue, day_type = _analogue(table), filled(_average(in_week, _fading(8) * (same_type + 0.01)))
    return {
        "flat": np.zeros((len(logs), len(_ROWS), 24), np.float32),
        "daily": filled(_median_of_last(shapes, every, 7)),
        "smooth daily": filled(_average(shapes, _fading(20) * every)) @ _SMOOTH,
        "day type": day_type,
        "scaled day type": _scaled(table, day_type, 0.5),
        "scaled analogue": _scaled(table, analogue, 1),
        "weekly": filled(_average(in_week, _fading(35) * (0.005 + 0.15 * same_type + _SAME_WEEKDAY))),
        "analogue": analogue,
        **regress(table, analogue[:, :DAYS]),
        "month": median(_trailing(levels, 28))[:, _ORIGINS[late] - 1, None],
        "yesterday": logs[:, _ORIGINS[late] - 1],
        "last of type": _median_of_last(logs, same_type[:, late], 1),
        "type median": _median_of_last(logs, same_type[:, late], 5),
        "last week": logs[:, _ROWS[late] - 7],
        "weekday median": _median_of_last(logs, weekly, 4),
    }


def _fading(days: float) -> Floats:
    """`[rows, DAYS]`: weights on the days before each row."""
    return np.where(_AGES >= 0, np.exp(-np.abs(_AGES) / days), 0).astype(np.float32)


def _trailing(levels: Floats, days: int) -> Floats:
    """`[series, DAYS, days]`: each day's level and those before it."""
    padded = np.pad(levels, ((0, 0), (days - 1, 0)), constant_values=np.nan)
    return np.lib.stride_tricks.sliding_window_view(padded, days, axis=1)


def _average(cells: Floats, weights: Floats) -> Floats:
    """Of each hour over the days, by `weights[24, rows, DAYS]`."""
    columns, weights = np.ascontiguousarray(cells.T), weights.astype(np.float32)
    return ratio(weights @ filled(columns), weights @ np.isfinite(columns).astype(np.float32)).T


def _median_of_last(cells: Floats, alike: Bools, count: int) -> Floats:
    """Of each hour over the last `count` earlier days that `alike[24, rows, DAYS]` marks."""
    days = np.sort(np.where(alike & (_AGES[-alike.shape[1] :] >= 0), np.arange(DAYS), -1))[..., -count:]
    padded = np.pad(cells, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(len(cells), -1)
    return median(padded.take(days.swapaxes(0, 1) * 24 + HOURS[:, None], axis=1))


def _scaled(table: Table, profile: Floats, days: float) -> Floats:
    """The profile with the level and the swing that fit the last `days`, by ridge regression."""
    past, logs = profile[:, :DAYS], filled(table.logs)
    within, between = np.exp((HOURS - 23) / (24 * days)), np.where(_AGES >= 0, np.exp(-np.abs(_AGES) / days), 0).T
    weight, *sums = ((cells * table.known) @ within @ between for cells in (1, past, logs, past * past, past * logs))
    x, y, xx, xy = (ratio(total, weight)[..., None] for total in sums)
    ridge = _RIDGE * past.var(axis=(1, 2), keepdims=True) + TINY**2
    return np.asarray(y + ((xy - x * y + ridge) / (xx - x * x + ridge)).clip(0, 2) * (profile - x), np.float32)


def _analogue(table: Table) -> Floats:
    """The mean of the days of the same type that followed a similar day. It tells a holiday season from term."""
    overall = mean(table.flat)[:, None, None]
    usual = filled(mean(table.logs.swapaxes(1, 2))[:, None], overall)
    eves = np.concatenate([usual * 0, filled(table.logs - usual)], axis=1) * np.sqrt(_EVENING)
    lengths = (eves * eves).sum(axis=2)
    distances = (lengths[:, :, None] + lengths[:, None] - 2 * eves @ eves.mT)[:, _ORIGINS, :DAYS].clip(0)
    typical = lengths.sum(axis=1) / table.known.any(axis=2).sum(axis=1, dtype=np.float32)
    weights = _fading(25) * (1 + 2 * _SAME_WEEKDAY).astype(np.float32)
    weights = weights / (0.1 + distances / (typical[:, None, None] + TINY**2)) ** 2
    sums = []
    for cells in (filled(table.logs), table.known.astype(np.float32)):
        weekends, others = weights @ (cells * table.weekend[:DAYS]), weights @ (cells * ~table.weekend[:DAYS])
        sums.append(np.where(table.weekend, weekends + 0.02 * others, others + 0.02 * weekends))
    return filled(ratio(*sums), usual)

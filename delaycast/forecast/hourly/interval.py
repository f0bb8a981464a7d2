"""Corrections to a gate's interval `band[3, series, leads]`, from the series' own errors."""

import numpy as np

from delaycast.arrays import Bools, Floats, Ints
from delaycast.forecast.hourly.members import MEMBERS, REHEARSED
from delaycast.forecast.hourly.rehearsal import ALL_DAY, NEARBY, Rehearsal
from delaycast.forecast.hourly.table import DAYS, TINY, WEEK, Table, filled, median, quantiles

_OWN_SHARE, _RECENT_SHARE = 0.35, 0.6
_FEWEST_HOURS = 96
_STEP_HOURS, _STEP_SIZE, _STEP_MARGIN = 3, 10, 2.5
"""A step is so many hours in a row, each off by so many median errors. The margin is in median errors too."""
_AFTER_STEP = MEMBERS.index(("day type", 4))
_EMPTY_SHARE, _STRAY_SHARE = 0.6, 0.04
"""There are two states if this much of the range, in its middle, holds no more than this share of the hours."""
_FLIPS, _FLIP_HOURS = 2, 48
_BY_THE_CLOCK = 3
_FLOOR_MARGIN, _FLOOR_MOVES = 0.05, 2
"""How far below the least delay a bound may lie: so much in logs, and so many usual moves from hour to hour."""
_RARELY = 0.25


def towards_own_errors(band: Floats, rehearsal: Rehearsal, leads: Ints) -> Floats:
    """The bounds moved part of the way to the 5% and 95% points of the rehearsed errors, in square roots.

    Those are errors of a first day, so the later days move less. It suits traffic; the errors of delay come in steps.
    """
    errors, prior = np.exp(rehearsal.actual / 2) - np.exp(rehearsal.blend[:, :REHEARSED] / 2), rehearsal.typical / 2
    sizes = filled(np.abs(errors))[:, None]
    usual = rehearsal.average(sizes, 30, NEARBY, prior)[:, 0] + TINY
    recent = rehearsal.average(sizes, 1.5, ALL_DAY, prior)[:, 0] / usual.mean(axis=1, keepdims=True)
    expected = (usual * (1 + _RECENT_SHARE * (recent - 1)))[:, leads % 24]
    points = filled(np.array(quantiles((errors / usual[:, None]).reshape(len(errors), -1), 0.05, 0.95)))
    roots, hours = np.exp(band / 2), rehearsal.scored.sum(axis=(1, 2))[:, None]
    days_on = (leads + rehearsal.silence[:, None]) // 24
    share = _OWN_SHARE * (hours / _FEWEST_HOURS - 1).clip(0, 1) * np.exp(-days_on)
    roots[1:] += share * (roots[0] + points[..., None] * expected - roots[1:])
    return np.asarray(2 * np.log(np.maximum(roots, TINY)))


def spanning_steps(band: Floats, rehearsal: Rehearsal, leads: Ints) -> Floats:
    """The bounds widened to hold the new level, where the last hours may be the start of one."""
    errors = rehearsal.errors.reshape(len(rehearsal.errors), -1)
    usual, latest = filled(median(np.abs(errors)))[:, None] + TINY, errors[:, -_STEP_HOURS:]
    stepped = (latest > _STEP_SIZE * usual).all(axis=1) | (latest < -_STEP_SIZE * usual).all(axis=1)
    level = np.where(
        stepped[:, None], rehearsal.members[:, _AFTER_STEP, REHEARSED + leads // 24 % 7, leads % 24], np.nan
    )
    margin = _STEP_MARGIN * usual
    return np.array([band[0], np.fmin(band[1], level - margin), np.fmax(band[2], level + margin)])


def spanning_states(band: Floats, rehearsal: Rehearsal) -> Floats:
    """The bounds widened to hold both states of a path that flips between two, and not by the clock.

    A bound that has gone half way to the other state goes all the way, since no value falls in between.
    """
    week = rehearsal.latest[:, :WEEK]
    lowest, low, high, highest = (point[:, None] for point in quantiles(week, 0.03, 0.12, 0.88, 0.97))
    middle = (low + high) / 2
    # An incident far beyond both states is neither of them.
    lowest, highest = np.maximum(lowest, 2 * low - high), np.minimum(highest, 2 * high - low)
    between = (np.abs(week - middle) < _EMPTY_SHARE * (high - low) / 2).sum(axis=1) / np.isfinite(week).sum(axis=1)
    two = (between < _STRAY_SHARE) & (high > low)[:, 0] & (rehearsal.daily.max(axis=1) < _BY_THE_CLOCK)
    sides = np.sign(week[:, :_FLIP_HOURS] - middle)
    flipping = (sides[:, 1:] * sides[:, :-1] < 0).sum(axis=1, keepdims=True) >= _FLIPS
    lower = np.where(two[:, None] & (flipping | (band[1] < middle)), np.minimum(band[1], lowest), band[1])
    upper = np.where(two[:, None] & (flipping | (band[2] > middle)), np.maximum(band[2], highest), band[2])
    return np.array([band[0], lower, upper])


def above_the_floor(band: Floats, rehearsal: Rehearsal) -> Floats:
    """The lower bound kept near the least delay that was ever seen, since a path's length sets a floor."""
    table = rehearsal.table
    moves = filled(median(np.abs(np.diff(rehearsal.latest))))
    margin = _FLOOR_MARGIN + _FLOOR_MOVES * moves + np.exp(-table.known.sum(axis=(1, 2)) / 24)
    floor = (np.fmin.reduce(table.flat, axis=1) - margin)[:, None]
    return np.array([band[0], np.maximum(band[1], floor), band[2]])


def spanning_the_unseen(band: Floats, table: Table, leads: Ints, reach: tuple[float, float]) -> Floats:
    """The bounds widened by `reach`, down and up in logs, at times of the day or week that measuring passes over.

    No error was ever scored there, so the gate takes them to be as calm as the rest.
    """
    begun = np.maximum.accumulate(table.known.reshape(len(table.known), -1), axis=1).reshape(table.known.shape)

    def unseen(alike: Bools) -> Floats:
        seen, chances = ((hours & alike).sum(axis=1) for hours in (table.known, begun))
        return np.asarray((chances >= 2) * (seen < _RARELY * chances) / (1 + seen) ** 2)

    weekend, hour = table.weekend[:DAYS], leads % 24
    by_type = np.where(
        table.weekend[DAYS + leads // 24 % 7, hour], *(unseen(kind)[:, hour] for kind in (weekend, ~weekend))
    )
    share = np.maximum(by_type, unseen(np.ones_like(weekend))[:, hour])
    lower, upper = band[0] - reach[0] * share, band[0] + reach[1] * share
    return np.array([band[0], np.minimum(band[1], lower), np.maximum(band[2], upper)])

"""How fast weekly peaks grow, and when they will reach a limit. Series are rows, and the newest week comes last.

The log of a peak is a level, growth, steps, a yearly season and noise. Any of these can pass for another, so no one
model is chosen: each combination is fitted, and counts by its posterior probability. docs/capacity.md has the figures.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from delaycast.forecast.regressions import Noise, Regressions
from delaycast.records import Bools, Floats, Ints

YEAR = 365.25 / 7
"""In weeks."""
LEAST_WEEKS = 8
SURE = 0.8
"""The probability from which growth counts as told from noise."""

# Priors: the chance that a series has each part, and the standard deviation of its size in logs.
_GROWTH_CHANCE, _GROWTH_SIZE = 0.5, 0.6
_SEASON_CHANCE, _SEASON_SIZES = 0.15, (0.1, 0.1, 0.03, 0.03)
_BEND_CHANCE, _BEND_SIZE, _BEND_WEEKS = 0.1, 0.4, (20, 40, 70)
_STEPS_A_YEAR, _STEP_SIZE = 0.5, 0.4

_ENOUGH_OF_A_WEEK = 0.75
_MOST_STEPS = 4
_SURE_STEP_ODDS = 20.0
_OUTLIER_SIGMAS = 3.5
_LEAST_NOISE = 0.01
_RATE_DRIFT = 0.1
"""By what share of itself future growth may differ from that of the past."""
_DRAWS = 1000
_AT_ONCE = 128


class Growth(NamedTuple):
    """A value for each series."""

    level: Floats
    """A typical week's peak at the end of the last week."""
    rate: Floats
    """The share by which that grows in the next year."""
    trend: Floats
    """1 if it surely grows, -1 if it surely shrinks, and otherwise 0."""
    earliest: Floats
    """The 5%, 50% and 95% points of the weeks until it reaches the limit. Infinite is never."""
    expected: Floats
    latest: Floats
    stepped: Floats
    """How many weeks before the end its last step was, or NaN."""


def project(peaks: Floats, limits: Floats) -> Growth:
    """From `peaks[series, week]`, with NaN for unknown. All is NaN for a series with under LEAST_WEEKS above zero."""
    found = np.full((len(Growth._fields), len(peaks)), np.nan)
    known = peaks > 0
    usable = np.flatnonzero(known.sum(axis=1) >= LEAST_WEEKS)
    if len(usable):
        firsts = known.argmax(axis=1)
        usable = usable[np.argsort(firsts[usable], kind="stable")]
        for rows in np.split(usable, range(_AT_ONCE, len(usable), _AT_ONCE)):
            logs = np.log(np.where(known[rows], peaks[rows], np.nan))[:, firsts[rows[0]] :]
            found[:, rows] = _project(logs, limits[rows])
    return Growth(*found)


def medians(values: Floats) -> Floats:
    """Along the last axis, of those that are known. It is several times as fast as `np.nanmedian`, and never warns."""
    ordered, count = np.sort(values), (~np.isnan(values)).sum(axis=-1, keepdims=True)
    return np.asarray(np.take_along_axis(ordered, np.concatenate([(count - 1) // 2, count // 2], -1), -1).mean(-1))


def spliced(peaks: Floats, covered: Floats) -> tuple[Floats, int]:
    """One series of weekly peaks from `peaks[span, week]`, with the finest span first; and which span it is of.

    A week counts if it was `covered` about as well as most. Where only a coarser span's peak is known, that is scaled
    by the ratio between the two in the weeks that have both, so that a change of resolution is no step.

    >>> peaks = np.array([[np.nan, np.nan, 9, 12], [1, 2, 3, 4]])
    >>> spliced(peaks, np.isfinite(peaks))
    (array([ 3.,  6.,  9., 12.]), 0)
    """
    best = covered.max(axis=0)
    usual = medians(np.where(best > 0, best, np.nan))
    peaks = np.where(covered >= _ENOUGH_OF_A_WEEK * usual, peaks, np.nan)
    finest = int(np.isfinite(peaks).any(axis=1).argmax())
    made = peaks[finest]
    for coarser in peaks[finest + 1 :]:
        if len(both := np.flatnonzero((made > 0) & (coarser > 0))):
            # The lower median, since a spike can only raise a ratio.
            ratio = np.sort(made[both] / coarser[both])[(len(both) - 1) // 2]
            made = np.where(np.isnan(made), coarser * ratio, made)
    return made, finest


def _outliers(logs: Floats) -> Bools:
    """Spikes and holidays: weeks far from the median of the seven around them, which a lasting step is not.

    At the end of the history a rise counts as lasting after two weeks, and a fall after four.
    """
    order = np.argsort(~np.isnan(logs), axis=1, kind="stable")
    packed = np.take_along_axis(logs, order, 1)
    changes = np.diff(packed)
    drift = medians(changes)[:, None]
    sigma = np.maximum(1.05 * medians(np.abs(changes - drift)), _LEAST_NOISE)[:, None]
    level = packed - drift * np.arange(packed.shape[1])
    around = medians(sliding_window_view(level, 7, axis=1))
    first = np.isnan(packed).sum(axis=1, keepdims=True)
    places = np.clip(np.arange(packed.shape[1]) - 3, first, around.shape[1] - 1)
    excess = (level - np.take_along_axis(around, places, 1)) / (_OUTLIER_SIGMAS * sigma)
    far = np.abs(excess) > 1
    far[:, -3:] &= ~((excess[:, -2:] > 1).all(axis=1, keepdims=True) & (excess[:, -3:] > 1))
    outliers = np.zeros(logs.shape, bool)
    np.put_along_axis(outliers, order, far, 1)
    return outliers


def _before(weeks: Ints, count: int) -> Floats:
    """A step's regressor, for each of these weeks. It is 0 from that week on, so that the level is today's."""
    return (np.arange(count) < weeks[..., None]).astype(float)


def _steps(logs: Floats, years: Floats, season: list[Floats]) -> tuple[Ints, Ints, Floats]:
    """The weeks `[series, step]` of sure steps, with 0 for none; the likeliest further one's; and its prior odds."""
    count, weeks = logs.shape
    sure, doubtful, odds = np.zeros((count, _MOST_STEPS), int), np.zeros(count, int), np.zeros(count)
    rows = np.arange(count)
    for found in range(_MOST_STEPS + 1):
        noise = Noise(~np.isnan(logs[rows]))
        steps = _before(sure[rows, :found].T, weeks)
        flat = noise.regress(logs[rows], [np.ones(weeks), *steps, years], _LEAST_NOISE, scan=True)
        for _ in range(1 + found):
            flat = flat.including()
        flat = flat.scaled(flat.including())
        both = Regressions.either(flat.without(), flat.including(_GROWTH_SIZE))
        each = both.step_factors(_STEP_SIZE) * _STEPS_A_YEAR / YEAR
        each *= noise.known & (noise.known.cumsum(axis=1) > 1)
        doubtful[rows], total = each.argmax(axis=1), each.sum(axis=1)
        # The likeliest week stands in for all the others.
        odds[rows] = _STEPS_A_YEAR / YEAR * total / np.maximum(each.max(axis=1), 1e-300)
        rows = rows[total > _SURE_STEP_ODDS]
        if found == _MOST_STEPS or not len(rows):
            break
        sure[rows, found] = doubtful[rows]
    return sure, doubtful, odds


def _project(logs: Floats, limits: Floats) -> Growth:
    logs = np.where(_outliers(logs), np.nan, logs)
    centre = medians(logs)
    logs, weeks = logs - centre[:, None], logs.shape[1]
    years = (np.arange(weeks) + 0.5 - weeks) / YEAR
    season = [wave(2 * np.pi * years * cycles) for cycles in (1, 2) for wave in (np.sin, np.cos)]
    sure, doubtful, odds = _steps(logs, years, season)
    noise = Noise(~np.isnan(logs))
    fixed = [np.ones(weeks), *_before(sure.T[sure.any(axis=0)], weeks)]

    plain = noise.regress(logs, [*fixed, years], _LEAST_NOISE, slopes=1)
    for _ in range(len(fixed) + 1):
        plain = plain.including()
    # Linear growth that passes through the same two ends gains this share of today's level in a year.
    span = -years[noise.known.argmax(axis=1)]
    gain = -np.expm1(-np.clip((plain.chances() * plain.slope).sum(axis=(0, 1)) * span, 1e-6, 3)) / span
    linear = np.log1p(gain[:, None] * np.maximum(years, -span[:, None])) / gain[:, None]

    bends = [np.minimum(years + ago / YEAR, 0) for ago in _BEND_WEEKS]
    columns = [*fixed, *season, _before(doubtful, weeks), *bends, linear, years]
    fits = noise.regress(logs, columns, _LEAST_NOISE, slopes=2).scaled(plain)
    for _ in fixed:
        fits = fits.including()
    seasonal = fits.weighted(_SEASON_CHANCE / (1 - _SEASON_CHANCE))
    for size in _SEASON_SIZES:
        fits, seasonal = fits.without(), seasonal.including(size)
    fits = Regressions.either(fits, seasonal)
    fits = Regressions.either(fits.without(), fits.including(_STEP_SIZE).weighted(odds))
    bent = [
        fits.without(place).including(_BEND_SIZE).without(len(bends) - 1 - place).weighted(_BEND_CHANCE / len(bends))
        for place in range(len(bends))
    ]
    fits = Regressions.either(fits.without(len(bends)), *bent)
    growing = fits.weighted(_GROWTH_CHANCE / (1 - _GROWTH_CHANCE) / 2)
    fits = Regressions.either(
        fits.without(2), growing.including(_GROWTH_SIZE).without(), growing.without().including(_GROWTH_SIZE)
    )

    model, level, slope, spare = fits.draw(_DRAWS)
    straight, gain = model * 3 // len(fits.gram[0, 0]) == 1, gain[:, None]
    distance = np.maximum(np.log(limits)[:, None] - centre[:, None] - level, 0)
    taken = distance / np.maximum(slope * np.exp(_RATE_DRIFT * spare), 1e-12)
    taken = np.where(straight, np.expm1(np.minimum(taken * gain, 50)) / gain, taken)
    taken = np.where((taken > 1000) | ((slope <= 0) & (distance > 0)), np.inf, taken) * YEAR
    rate = np.expm1(slope * np.where(straight, np.log1p(gain) / gain, 1))
    rising, falling = (slope > 0).mean(axis=1), (slope < 0).mean(axis=1)
    trend = (rising >= SURE).astype(float) - (falling >= SURE)
    # Once a trend is sure enough to be stated, its figures are those of the models that have it.
    agreeing = np.where((np.sign(slope) == trend[:, None]) | (trend[:, None] == 0), 1, np.nan)
    earliest, latest = np.sort(taken)[:, [_DRAWS // 20, -_DRAWS // 20]].T
    return Growth(
        np.exp(centre + medians(level * agreeing)),
        medians(rate * agreeing),
        trend,
        earliest,
        medians(taken * agreeing),
        latest,
        np.where(sure.any(axis=1), weeks - sure.max(axis=1), np.nan),
    )

"""How fast weekly peaks grow, and when they will reach a limit. Series are rows, and the newest week comes last.

The log of a peak is a level, growth, changes of pace, steps, a yearly season and noise. Any of these can pass for
another, so no one model is chosen: each combination is fitted, and counts by its posterior probability.
docs/capacity.md has the figures.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from delaycast.arrays import Bools, Floats, Ints
from delaycast.forecast.peaks import MAD_TO_SIGMA, medians
from delaycast.forecast.regressions import Noise, Regressions, either

YEAR = 365.25 / 7
"""In weeks."""
LEAST_WEEKS = 8
SURE = 0.75
"""The probability from which growth counts as told from noise."""

# Priors: the chance that a series has each part, and the standard deviation of its size in logs.
_GROWTH_CHANCE, _GROWTH_SIZE = 0.5, 0.7
_LINEAR_CHANCE = 0.35
_TAKE_OFF_CHANCE, _FAST_SIZE = 0.02, 3.0
_SEASON_CHANCE, _SEASON_SIZES = 0.05, (0.1, 0.1, 0.03, 0.03)
_BEND_ODDS, _BEND_SIZE, _BEND_WEEKS = (0.03, 0.2, 0.05), 0.5, (12, 26, 52)
_TURNS_ODDS, _TURN_WEEKS = 0.005, (6, 8, 10, 12, 14, 17, 20, 23, 26, 30, 35, 40, 46, 52, 60, 70, 80, 95, 110, 130)
"""A bend is a mild change of pace. Turns are sharp ones, and come in twos, like the ends of a migration."""
_STEPS_A_YEAR, _STEP_SIZE = 0.25, 0.4

_STANDBY = 0.1
"""A week under this share of the last five was not in service. In logs it would outweigh all the others."""
_MOST_STEPS = 4
_SURE_STEP_ODDS = 20.0
_OUTLIER_SIGMAS = 3.5
_DIP_WEEKS, _DIP_SIGMAS = 13, 2.0
_RISE_LASTS_ONE_IN, _FALL_LASTS_ONE_IN = 3, 10
"""How often an outlier in the last week is taken to be the start of a step."""
_LEAST_NOISE = 0.005
_RATE_DRIFT = 0.1
"""By what share of itself future growth may differ from that of the past."""
_DRAWS = 600


class Growth(NamedTuple):
    """A value for each series."""

    level: Floats
    """A typical week's peak at the end of the last week, by the trend and without the season."""
    rate: Floats
    """The share by which that has lately grown in a year."""
    trend: Floats
    """1 if it surely grows, -1 if it surely shrinks, and otherwise 0."""
    rising: Floats
    """The probability that it grows."""
    earliest: Floats
    """The 5%, 50% and 95% points of the weeks until it reaches the limit. Infinite is never."""
    expected: Floats
    latest: Floats
    stepped: Floats
    """How many weeks before the end its last step was, or NaN."""


def project(peaks: Floats, errors: Floats, limits: Floats) -> Growth:
    """From `peaks[series, week]`, with NaN for unknown, and the standard error in logs of each series' scale.

    All is NaN for a series with fewer than LEAST_WEEKS peaks in service.
    """
    found = np.full((len(Growth._fields), len(peaks)), np.nan)
    known = peaks > np.nan_to_num(_STANDBY * medians(peaks[:, -5:]))[:, None]
    if (usable := known.sum(axis=1) >= LEAST_WEEKS).any():
        logs = np.log(np.where(known, peaks, np.nan))[usable, known[usable].any(axis=0).argmax() :]
        found[:, usable] = _project(logs, errors[usable], limits[usable])
    return Growth(*found)


def _outliers(logs: Floats) -> Bools:
    """Spikes and holidays: weeks far from the median of the seven around them, which a lasting step is not.

    At the end of the history a rise counts as lasting after two weeks, and a fall after four. Longer dips, such as a
    school's summer, are outliers too once they are over.
    """
    # Gaps are closed up, by moving them to the start.
    order, places = np.argsort(~np.isnan(logs), axis=1, kind="stable"), np.arange(logs.shape[1])
    packed = np.take_along_axis(logs, order, 1)
    changes = np.diff(packed)
    drift = medians(changes)[:, None]
    sigma = np.maximum(MAD_TO_SIGMA * medians(np.abs(changes - drift)) / np.sqrt(2), _LEAST_NOISE)[:, None]
    around = medians(sliding_window_view(packed - drift * places, 7, axis=1))
    first = np.isnan(packed).sum(axis=1, keepdims=True)
    nearest = np.clip(places - 3, first, around.shape[1] - 1)
    smooth = np.take_along_axis(around, nearest, 1) + drift * np.maximum(places, first)
    high, low = packed - smooth > _OUTLIER_SIGMAS * sigma, smooth - packed > _OUTLIER_SIGMAS * sigma
    high[:, -3:] &= ~high[:, -2:].all(axis=1, keepdims=True)
    # A morphological closing fills every valley that is narrower than its window, and leaves steps alone.
    rims = sliding_window_view(np.pad(smooth, ((0, 0), (_DIP_WEEKS, _DIP_WEEKS)), "edge"), _DIP_WEEKS + 1, 1).max(-1)
    low |= sliding_window_view(rims, _DIP_WEEKS + 1, 1).min(-1) - smooth > _DIP_SIGMAS * sigma
    outliers = np.zeros(logs.shape, bool)
    np.put_along_axis(outliers, order, high | low, 1)
    return outliers


def _years(count: int) -> Floats:
    """The middle of each week, in years from the end of the last."""
    return (np.arange(count) + 0.5 - count) / YEAR


def _season(years: Floats) -> Floats:
    return np.array([wave(2 * np.pi * years * cycles) for cycles in (1, 2) for wave in (np.sin, np.cos)])


def _before(weeks: Ints, count: int) -> Floats:
    """A step's regressor, for each of these weeks. It is 0 from that week on, so that the level is today's."""
    return (np.arange(count) < weeks[..., None]).astype(float)


def _weeks_since_known(known: Bools) -> Ints:
    """For each known week but the first, how many weeks a step that shows in it may have come in; else 0.

    >>> _weeks_since_known(np.array([[False, True, True, False, False, True]])).tolist()
    [[0, 0, 1, 0, 0, 3]]
    """
    weeks = np.arange(known.shape[1])
    last = np.maximum.accumulate(np.where(known, weeks, -1), axis=1)
    return np.asarray(np.diff(last, prepend=-1) * (known.cumsum(axis=1) > 1))


class _Steps(NamedTuple):
    sure: Ints
    """The weeks `[step, series]` of those that every model has. 0 is none."""
    doubtful: Ints
    """The week of the likeliest further one, and below it its prior odds."""
    odds: Floats


def _steps(logs: Floats) -> _Steps:
    """Found one after another, each against models with growth and without."""
    count, weeks = logs.shape
    sure, doubtful, odds = np.zeros((_MOST_STEPS, count), int), np.zeros(count, int), np.zeros(count)
    rows = np.arange(count)
    for found in range(_MOST_STEPS + 1):
        noise = Noise(~np.isnan(logs[rows]))
        fixed = [np.ones(weeks), *_before(sure[:found, rows], weeks)]
        fits = noise.regress(logs[rows], [*fixed, _years(weeks)], _LEAST_NOISE, scan=True).given(len(fixed))
        fits = fits.scaled(fits.given(1))
        factors = either(fits.without(), fits.including(_GROWTH_SIZE)).step_factors(_STEP_SIZE)
        each = factors * _weeks_since_known(noise.known) * _STEPS_A_YEAR / YEAR
        doubtful[rows], total = each.argmax(axis=1), each.sum(axis=1)
        # The likeliest week stands in for all the others.
        odds[rows] = total / np.maximum(factors[np.arange(len(rows)), doubtful[rows]], 1e-300)
        rows = rows[total > _SURE_STEP_ODDS]
        if found == _MOST_STEPS or not len(rows):
            break
        sure[found, rows] = doubtful[rows]
    return _Steps(sure[:found], doubtful, odds)


def _turns(logs: Floats, fixed: list[Floats]) -> Floats:
    """`[2, series, week]`: the regressors of the two turns that fit best by least squares.

    Each is 0 from its turn on, so that the slope is today's.
    """
    years = _years(logs.shape[1])
    turns = np.minimum(years + np.array(_TURN_WEEKS)[:, None] / YEAR, 0)
    columns = np.stack(np.broadcast_arrays(*fixed, years, *turns, np.nan_to_num(logs)), 1) * ~np.isnan(logs)[:, None]
    gram = columns @ columns.swapaxes(1, 2)
    for _ in range(len(fixed) + 1):
        gram = gram[:, 1:, 1:] - gram[:, 1:, :1] * gram[:, :1, 1:] / (gram[:, :1, :1] + 1e-9)
    shared, fit = gram[:, :-1, :-1], gram[:, -1:, :-1]
    own = shared.diagonal(axis1=1, axis2=2)[:, None] + 1e-4
    shares = shared / own
    explained = fit**2 / own + (fit.swapaxes(1, 2) - shares * fit) ** 2 / (own.swapaxes(1, 2) - shares * shared)
    # Two turns explain the same in either order, and rounding must not choose between them.
    best = np.triu(explained, 1).reshape(len(logs), -1).argmax(axis=1)
    return np.asarray(turns[np.array(np.divmod(best, len(turns)))])


def _take_off(logs: Floats) -> tuple[Floats, Floats]:
    """Of the straight rise from a flat start that fits best: the share of today's level a year, and for how long."""
    years = _years(logs.shape[1])
    spans = np.append(np.array(_TURN_WEEKS) / YEAR, -years[0])
    # Least squares of relative errors, for the level and the rise.
    weights, rises = np.nan_to_num(np.exp(-logs)), np.maximum(years[:, None], -spans)
    ones, mixed, squares = (weights**2 @ rises**power for power in range(3))
    total, moment = (weights @ rises**power for power in range(2))
    rise = (ones * moment - mixed * total) / np.maximum(ones * squares - mixed**2, 1e-6 * ones**2)
    level = (total - mixed * rise) / ones
    best = (level * total + rise * moment).round(6).argmax(axis=1)[:, None]
    span = np.minimum(spans[best], -years[(weights > 0).argmax(axis=1), None])
    return np.take_along_axis(rise / np.maximum(level, 1e-9), best, 1).clip(1e-6, (1 - _STANDBY / 2) / span), span


def _models(fits: Regressions, step_odds: Floats) -> Regressions:
    """Each combination of the regressors: a season's, a step, the bends, two turns, and three shapes of growth."""
    seasonal = fits.weighted(_SEASON_CHANCE / (1 - _SEASON_CHANCE))
    for size in _SEASON_SIZES:
        seasonal = seasonal.including(size)
    fits = either(fits.without(len(_SEASON_SIZES)), seasonal)
    fits = either(fits.without(), fits.including(_STEP_SIZE).weighted(step_odds))
    bends = len(_BEND_WEEKS)
    bent = (
        fits.without(place).including(_BEND_SIZE).without(bends + 1 - place).weighted(odds)
        for place, odds in enumerate(_BEND_ODDS)
    )
    turned = fits.without(bends).including(_FAST_SIZE).including(_FAST_SIZE).weighted(_TURNS_ODDS)
    fits = either(fits.without(bends + 2), *bent, turned)
    growing = fits.weighted(_GROWTH_CHANCE / (1 - _GROWTH_CHANCE))
    take_off = growing.including(_FAST_SIZE).without(2).weighted(_TAKE_OFF_CHANCE)
    linear = growing.without().including(_GROWTH_SIZE).without().weighted(_LINEAR_CHANCE)
    compound = growing.without(2).including(_GROWTH_SIZE).weighted(1 - _LINEAR_CHANCE)
    return either(fits.without(3), take_off, linear, compound)


_CHOICES = 4, len(_BEND_WEEKS) + 2, 2, 2
"""How `_models` numbers them: by flat, take-off, linear or compound; by change of pace; by step; and by season."""


def _project(logs: Floats, errors: Floats, limits: Floats) -> Growth:
    outliers, weeks = _outliers(logs), logs.shape[1]
    unsettled = np.where(outliers[:, -1:], logs[:, -1:], np.nan)
    logs = np.where(outliers, np.nan, logs)
    centre = medians(logs)
    logs, years, noise = logs - centre[:, None], _years(weeks), Noise(~np.isnan(logs))
    steps, season = _steps(logs), _season(years)
    fixed = [np.ones(weeks), *_before(steps.sure, weeks)]

    plain = noise.regress(logs, [*fixed, years, *season], _LEAST_NOISE, slopes=[len(fixed)]).given(len(fixed) + 1)
    plain = plain.scaled(plain)
    # Linear growth between the same two ends gains this share of today's level in a year.
    span = -years[noise.known.argmax(axis=1), None]
    gain = -np.expm1(-np.clip(plain.mean_slope()[:, None] * span, 1e-6, 3)) / span
    gains, spans = np.stack([_take_off(logs), (gain, span)], axis=1)
    take_off, linear = np.log1p(gains * np.maximum(years, -spans)) / gains
    bends = [np.minimum(linear - linear[:, [-min(ago, weeks)]], 0) for ago in _BEND_WEEKS]
    regressors = [
        *fixed,
        *season,
        _before(steps.doubtful, weeks),
        *bends,
        *_turns(logs, fixed),
        take_off,
        linear,
        years,
    ]
    fits = noise.regress(logs, regressors, _LEAST_NOISE, slopes=[-3, -2, -1]).given(len(fixed))
    # The noise is what the turns and compound growth leave.
    fits = fits.scaled(fits.without(len(season) + 1 + len(bends)).given(2).without(2).given(1))
    # Every series gets the same random numbers, so that its answer is the same in any company and at each asking.
    misscaling, drift, *normals = np.random.default_rng(0).standard_normal((4, _DRAWS))
    model, level, slope = _models(fits, steps.odds).draw(*normals)
    level += errors[:, None] * misscaling
    jump = np.nan_to_num(unsettled - (centre + medians(level))[:, None])
    level += jump * (np.arange(_DRAWS) % np.where(jump > 0, _RISE_LASTS_ONE_IN, _FALL_LASTS_ONE_IN) == 0)
    shape, _, _, seasonal = (choice.ravel()[model] for choice in np.indices(_CHOICES))

    rising = (slope > 0).mean(axis=1)
    trend = (rising >= SURE).astype(float) - ((slope < 0).mean(axis=1) >= SURE)
    # Once a trend is sure enough to be stated, its figures are those of the models that have it.
    agreeing = np.where((np.sign(slope) == trend[:, None]) | (trend[:, None] == 0), 1, np.nan)
    straight, gain = (shape == 1) | (shape == 2), np.where(shape == 1, *gains)
    past = gain * np.minimum(np.where(shape == 1, *spans), 1)
    rate = np.expm1(medians(slope * np.where(straight, -np.log1p(-past) / gain / np.minimum(span, 1), 1) * agreeing))
    room = np.maximum(np.log(limits)[:, None] - centre[:, None] - level, 0)
    taken = room / np.maximum(slope * np.exp(_RATE_DRIFT * drift), 1e-12)
    taken = np.where(straight, np.expm1(np.minimum(taken * gain, 50)) / gain, taken)
    taken = np.where(taken > 1000, np.inf, taken) * YEAR
    earliest, latest = np.sort(taken)[:, [_DRAWS // 20, -_DRAWS // 20]].T
    swing = plain.estimates(_SEASON_SIZES) * (seasonal.mean(axis=1, keepdims=True) >= SURE)
    return Growth(
        np.exp(centre + medians(level * agreeing)),
        rate,
        trend,
        rising,
        _in_busy_season(earliest, medians(room), swing),
        medians(taken * agreeing),
        latest,
        np.where(steps.sure.any(axis=0), weeks - steps.sure.max(axis=0, initial=0), np.nan),
    )


def _in_busy_season(earliest: Floats, room: Floats, swing: Floats) -> Floats:
    """The first week in which the season makes up what a trend that takes `earliest` weeks has left of the room."""
    ahead = np.arange(round(6 * YEAR))
    left = room[:, None] * (1 - ahead / np.maximum(earliest, 1e-9)[:, None])
    return np.asarray(np.where(swing @ _season(ahead / YEAR) > left, ahead, np.inf).min(axis=1).clip(max=earliest))

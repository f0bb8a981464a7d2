"""What the gates are shown. Each clue is a ratio or a count, so that it means the same on any series.

The gates' weights fit these columns in this order: after any change here, run `python -m pretraining`.
"""

import numpy as np

from delaycast.arrays import Bools, Floats, Ints
from delaycast.forecast.hourly.gate import Evidence
from delaycast.forecast.hourly.members import MEMBERS, REHEARSED
from delaycast.forecast.hourly.rehearsal import ALL_DAY, NEARBY, Rehearsal, fading
from delaycast.forecast.hourly.table import DAYS, TINY, WEEK, filled, mean, median, quantiles

_SHAPED = np.array([profile not in ("flat", "month") for profile, _ in MEMBERS])
_KNOTS = np.linspace(0, 1, 4, dtype=np.float32)


def series_clues(rehearsal: Rehearsal, mean_reverting: bool) -> Floats:
    """`[series, clues]`: its kind, how much history it has and how fresh, how noisy it is and how daily."""
    known = rehearsal.table.known.reshape(len(rehearsal.typical), -1)
    return _stacked(
        mean_reverting,
        np.log(known.sum(axis=1) / WEEK) / 2,
        np.exp(-known.sum(axis=1) / 48),
        known[:, -24:].mean(axis=1),
        known[:, -WEEK:].mean(axis=1),
        np.log1p(rehearsal.silence) / 3,
        np.log(rehearsal.typical) / 3 + 1,
        *np.arcsinh(rehearsal.daily.T / 3),
    )


def hour_evidence(rehearsal: Rehearsal, about_series: Floats, leads: Ints) -> Evidence:
    """`[series, leads, ...]`, for the hours that begin `leads` hours after the origin."""
    hour, day = leads % 24, leads // 24 % 7
    members, blend = rehearsal.members[:, :, REHEARSED + day, hour].mT, rehearsal.blend[:, REHEARSED + day, hour]
    shares, apart = rehearsal.shares[..., hour].mT, members - blend[..., None]
    past_errors, disagreement = _past_errors(rehearsal, blend, hour), np.vecdot(shares, np.abs(apart))
    scale = (2 * past_errors.mean(axis=-1) + disagreement / 2 + TINY)[..., None]
    steps = np.abs(np.diff(rehearsal.latest[:, :WEEK]))
    moves = [filled(size)[:, None] for size in (mean(steps[:, :4]), mean(steps[:, :24]), median(steps))]
    sizes = _joined(past_errors, _stacked(disagreement, *moves))
    extremes = _extremes(rehearsal.latest, (3, 0), (24, 0), (WEEK, 0.04), (4 * WEEK, 0.04), (4 * WEEK, 0.005))
    reaches = extremes.reshape(len(blend), 1, -1) - blend[..., None]
    errors = rehearsal.errors.reshape(len(blend), -1)[:, ::-1]
    misses = filled(_extremes(errors, (24 * REHEARSED, 0.05), (5 * 24, 0.05))).mT.reshape(len(blend), 1, -1)
    records = _joined(
        *(np.log(one / one.min(axis=1, keepdims=True))[..., hour].mT for one in (rehearsal.by_hour, rehearsal.lately))
    )
    weekend, wait = rehearsal.table.weekend, leads + rehearsal.silence[:, None]
    about_hour = _stacked(
        np.log1p(wait) / 2 - 1.5,
        *(np.exp(-wait / span) for span in (2, 8, 48)),
        weekend[DAYS + day, hour],
        weekend[DAYS + day, hour] != weekend[DAYS - 1, hour],
        _height(rehearsal, blend) * 2 - 1,
        np.log(rehearsal.by_hour.min(axis=1)[:, hour] / scale[..., 0]) / 2,
        np.log(scale[..., 0] / rehearsal.typical[:, None]) / 2,
    )
    return Evidence(
        # The last two members let a gate lean a little beyond all the others.
        members=_joined(members, blend[..., None] - scale, blend[..., None] + scale),
        priors=_joined(0.7 * np.log(shares + 1e-12) - _doubt(rehearsal)[:, None], _stacked(-3, -3)),
        extremes=np.broadcast_to(extremes[:, None], (*blend.shape, *extremes.shape[1:])),
        spreads=_joined(
            sizes[..., :-3], sizes[..., -2:-1], np.abs(misses[..., :2]), _ignorance(rehearsal)[:, None], scale
        ),
        clues=_joined(
            np.arcsinh(_joined(apart, reaches, misses, _surprises(rehearsal, hour)) / scale),
            np.log(sizes / scale + 0.02) / 2 + 0.5,
            np.arcsinh(4 * records) - 1,
            about_hour,
            about_series[:, None],
        ),
    )


def _doubt(rehearsal: Rehearsal) -> Floats:
    """`[series, members]`: what counts against those with a daily shape, once days enough have shown no pattern."""
    enough = (rehearsal.scored.sum(axis=(1, 2)) / 48 - 1).clip(0, 1)
    return np.asarray(np.outer(enough * (3.5 - rehearsal.daily.max(axis=1)).clip(0, 2.5), _SHAPED))


def _past_errors(rehearsal: Rehearsal, blend: Floats, hour: Ints) -> Floats:
    """The first blend's mean error up and down: at this hour, at any, in the last days, and at this height."""
    errors, prior = filled(rehearsal.errors), rehearsal.typical / 2
    sides = np.stack([errors.clip(0), (-errors).clip(0)], axis=1)
    by_time = (
        rehearsal.average(sides, days, pooling, prior)[..., hour].mT
        for days, pooling in ((14, NEARBY), (14, ALL_DAY), (1.5, ALL_DAY))
    )
    count = len(errors)
    past, coming = (
        (1 - np.abs(_height(rehearsal, logs)[..., None] - _KNOTS) / _KNOTS[1]).clip(0)
        for logs in (filled(rehearsal.blend[:, :REHEARSED]).reshape(count, -1), blend)
    )
    past *= (rehearsal.scored * fading(10)[:, None]).reshape(count, -1, 1)
    total, weight = sides.reshape(count, 2, -1) @ past, past.sum(axis=1, keepdims=True)
    return _joined(*by_time, coming @ ((total + prior[:, None, None]) / (weight + 1)).mT)


def _height(rehearsal: Rehearsal, logs: Floats) -> Floats:
    """`logs[series, hours]` from 0 at the coming week's quietest hour to 1 at its busiest."""
    week = rehearsal.blend[:, REHEARSED:].reshape(len(logs), -1)
    low, span = week.min(axis=1, keepdims=True), np.ptp(week, axis=1, keepdims=True)
    return np.asarray(((logs - low) / (span + TINY)).clip(0, 1))


def _extremes(newest_first: Floats, *stretches: tuple[int, float]) -> Floats:
    """`[series, 2, stretches]`: of the latest so many values, the points that leave that share below and above.

    They tell of steps and of second states.
    """
    return _stacked(*(_stacked(*quantiles(newest_first[:, :count], tail, 1 - tail)) for count, tail in stretches))


def _ignorance(rehearsal: Rehearsal) -> Floats:
    """`[series, 2]`: spreads that need no history, one constant and one that fades as hours become known."""
    return _stacked(0.01, 0.3 * np.exp(-rehearsal.table.known.sum(axis=(1, 2)) / 24))


def _surprises(rehearsal: Rehearsal, hour: Ints) -> Floats:
    """The first blend's latest errors, with their signs: over the last hours and days, and at about this hour."""
    errors = rehearsal.errors.reshape(len(rehearsal.errors), -1)
    latest = (filled(median(errors[:, -hours:]))[:, None] for hours in (2, 8, 24, 96, 24 * REHEARSED))
    signed, none = filled(rehearsal.errors)[:, None], np.zeros_like(rehearsal.typical)
    return _stacked(*latest, *(rehearsal.average(signed, days, NEARBY, none)[:, 0, hour] for days in (0.5, 3)))


def peak_evidence(rehearsal: Rehearsal, about_series: Floats, band: Floats) -> Evidence:
    """`[series, ...]`, for the highest of the hours whose forecasts are `band[3, series, hours]`."""
    table, days, (centre, lower, upper) = rehearsal.table, max(band.shape[-1] / 24, 1), band
    top, high = centre.max(axis=1), upper.max(axis=1)
    peaks = np.where(table.known.sum(axis=2) >= 12, np.fmax.reduce(table.logs, axis=2), np.nan)
    excess = peaks[:, -REHEARSED:] - rehearsal.blend[:, :REHEARSED].max(axis=2)
    # Were the days independent, the median of the highest of them would be this quantile of one day's peak.
    share, span = 0.5 ** (1 / days), round(days)
    periods = np.fmax.reduce(peaks[:, DAYS % span :].reshape(len(peaks), -1, span), axis=2)
    members = _stacked(
        *(top + (high - top) * stretch for stretch in (0, 0.5, 1, 2)),
        quantiles(upper, 0.75)[0],
        np.fmax.reduce(rehearsal.latest[:, :3], axis=1),
        peaks[:, -1],
        peaks[:, -7],
        *(median(periods[:, -count:]) for count in (1, 3, 8)),
        *(quantiles(peaks[:, -count:], share)[0] for count in (7, 14, 28, DAYS)),
        *(top + quantiles(excess[:, -count:], share)[0] for count in (7, REHEARSED)),
    )
    members = filled(members, high[:, None])
    middle = median(members)[:, None]
    extremes = filled(_extremes(peaks[:, ::-1], (7, 0), (21, 0.1), (DAYS, 0.05), (DAYS, 0.3)), middle[..., None])
    sizes = _stacked(
        high - top,
        (upper - lower).mean(axis=1),
        np.abs(members - middle).mean(axis=1),
        mean(np.abs(np.diff(periods[:, -8:]))),
        *(mean(np.abs(np.diff(peaks[:, -count:]))) for count in (7, 28)),
        mean(np.abs(excess - median(excess)[:, None])),
    )
    sizes = filled(sizes, sizes[:, :1])
    scale = sizes.mean(axis=1, keepdims=True) + TINY
    return Evidence(
        members=members,
        priors=np.zeros_like(members),
        extremes=extremes,
        spreads=_joined(sizes, _ignorance(rehearsal), scale),
        clues=_joined(
            np.arcsinh((_joined(members, extremes.reshape(len(top), -1)) - middle) / scale),
            np.log(sizes / scale + 0.02),
            _stacked(np.log(days) - 1, days < 2, np.log(scale[:, 0]) / 3 + 1, centre.argmax(axis=1) < 3),
            about_series,
        ),
    )


def _stacked(*columns: Floats | Bools | float) -> Floats:
    """Side by side along a new last axis."""
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)


def _joined(*parts: Floats) -> Floats:
    """End to end along the last axis. The other axes broadcast."""
    cases = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
    return np.concatenate([np.broadcast_to(part, (*cases, part.shape[-1])) for part in parts], -1, dtype=np.float32)

"""The members' record on the rehearsed days, and what the gates are shown of it."""

import numpy as np

from delaycast.forecast.hourly.gate import Evidence
from delaycast.forecast.hourly.members import REHEARSED, forecast_members
from delaycast.forecast.hourly.pattern import daily_evidence
from delaycast.forecast.hourly.table import (
    DAYS,
    TINY,
    WEEK,
    Table,
    filled,
    mean,
    median,
    nearby_hours,
    pick,
    quantiles,
)
from delaycast.records import Bools, Floats, Ints

_NEARBY, _ALL_DAY = nearby_hours(1.2), nearby_hours(1e9)
_SHARPNESS = 10


class Rehearsal:
    """Every member's forecasts for a table, their errors on its last days, and a first blend by those errors."""

    def __init__(self, table: Table, mean_reverting: bool | Floats) -> None:
        self.table = table
        self.members = members = forecast_members(table)
        self.past, self.coming = members[:, :, :REHEARSED], members[:, :, REHEARSED:]
        self.actual = table.logs[:, -REHEARSED:]
        self.scored = ~np.isnan(self.actual + self.past[:, 0])
        errors = np.abs(self.actual[:, None] - self.past)
        self.typical = filled(mean(errors.reshape(len(errors), -1)), 0.1) + TINY
        # One outage must not decide which member is best on ordinary days.
        errors = np.sqrt(filled(errors))
        self.records = [
            self.average(errors, days, pooling, np.sqrt(self.typical)) ** 2 + TINY
            for days, pooling in ((14, _NEARBY), (4, _ALL_DAY))
        ]
        record = self.records[0] * self.records[1]
        shares = (record.min(axis=1, keepdims=True) / record) ** (_SHARPNESS / 2)
        self.shares = shares / shares.sum(axis=1, keepdims=True)
        self.blend = np.einsum("smh,smdh->sdh", self.shares, members)
        self.errors = self.actual - self.blend[:, :REHEARSED]
        self.latest = pick(table.logs, table.latest(4 * WEEK, np.array([DAYS])))[:, 0]
        known = table.known.reshape(len(errors), -1)
        self.silence = known[:, ::-1].argmax(axis=1)
        self.facts = _stacked(
            mean_reverting,
            np.log(known.sum(axis=1) / WEEK) / 2,
            np.exp(-known.sum(axis=1) / 48),
            known[:, -24:].mean(axis=1),
            known[:, -WEEK:].mean(axis=1),
            np.log1p(self.silence) / 3,
            np.log(self.typical) / 3 + 1,
            *(np.arcsinh(daily_evidence(table, days) / 3) for days in (7, 21)),
        )

    def average(self, errors: Floats, days: float, pooling: Floats, prior: Floats) -> Floats:
        """`[series, kinds, 24]` from `errors[series, kinds, REHEARSED, 24]`, which are 0 where not scored."""
        fading = np.exp(np.arange(1 - REHEARSED, 1, dtype=np.float32) / days)
        weight = (fading @ self.scored.astype(np.float32) @ pooling)[:, None]
        return np.asarray((fading @ errors @ pooling + 0.02 * prior[:, None, None]) / (weight + 0.02))

    def hours(self, leads: Ints) -> Evidence:
        """`[series, leads, ...]`, for the hours that begin `leads` hours after the origin."""
        hour, day = leads % 24, leads // 24 % 7
        members, blend = self.coming[:, :, day, hour].mT, self.blend[:, REHEARSED + day, hour]
        errors = filled(self.errors)
        sides = np.stack([errors.clip(0), (-errors).clip(0)], axis=1)
        usual, recent, today = (
            self.average(sides, days, pooling, self.typical / 2)[..., hour]
            for days, pooling in ((14, _NEARBY), (14, _ALL_DAY), (1.5, _ALL_DAY))
        )
        apart = members - blend[..., None]
        disagreement = np.vecdot(self.shares[..., hour].mT, np.abs(apart))
        scale = (usual + recent + today).sum(axis=1) / 3 + disagreement / 2 + TINY
        ranges = [
            point[:, None] - blend
            for hours in (24, WEEK, 4 * WEEK)
            for point in quantiles(self.latest[:, :hours], 0.04, 0.96)
        ]
        misses = [
            filled(point)[:, None]
            for days in (5, REHEARSED)
            for point in quantiles(self.errors[:, -days:].reshape(len(errors), -1), 0.05, 0.5, 0.95)
        ]
        steps = np.abs(np.diff(self.latest[:, :WEEK]))
        moves = [filled(size)[:, None] for size in (mean(steps[:, :4]), mean(steps[:, :24]), median(steps))]
        sizes = _stacked(*usual.swapaxes(0, 1), *recent.swapaxes(0, 1), *today.swapaxes(0, 1), disagreement, *moves)
        edges = _stacked(*ranges, *misses)
        best = self.records[0].min(axis=1, keepdims=True), self.records[1].min(axis=1, keepdims=True)
        weekend, wait = self.table.weekend, leads + self.silence[:, None]
        clues = [
            np.arcsinh(np.concatenate([apart, edges], axis=-1) / scale[..., None]),
            np.log(sizes / scale[..., None] + 0.02) / 2 + 0.5,
            *(
                np.arcsinh(4 * np.log(one / least))[..., hour].mT - 1
                for one, least in zip(self.records, best, strict=True)
            ),
            np.broadcast_to(self.facts[:, None], (*blend.shape, self.facts.shape[-1])),
            _stacked(
                np.log1p(wait) / 2 - 1.5,
                *(np.exp(-wait / span) for span in (2, 8, 48)),
                weekend[DAYS + day, hour],
                weekend[DAYS + day, hour] != weekend[DAYS - 1, hour],
                np.log(best[0][:, 0, hour] / scale),
                np.log(scale / self.typical[:, None]),
            ),
        ]
        spreads = [sizes[..., :7], np.abs(edges[..., [2, 3, 4, 5, 9, 11]]), _stacked(scale, 0.01)]
        priors = np.log(self.shares[..., hour].mT + 1e-5) * 0.7
        return Evidence(members, priors, np.concatenate(spreads, axis=-1), np.concatenate(clues, axis=-1))

    def peak(self, band: Floats) -> Evidence:
        """`[series, ...]`, for the highest of the hours whose forecasts are `band[3, series, hours]`."""
        days, (centre, _, upper) = max(band.shape[-1] / 24, 1), band
        top, high = centre.max(axis=1), upper.max(axis=1)
        whole = self.table.known.sum(axis=2) >= 12
        peaks = np.where(whole, np.fmax.reduce(self.table.logs, axis=2), np.nan)
        excess = (peaks[:, -REHEARSED:] - self.blend[:, :REHEARSED].max(axis=2)).astype(np.float32)
        # Were the days independent, the median of the highest of them would be this quantile of one day's peak.
        share, span = 0.5 ** (1 / days), round(days)
        periods = np.fmax.reduce(peaks[:, DAYS % span :].reshape(len(peaks), -1, span), axis=2)
        members = _stacked(
            top,
            high,
            (top + high) / 2,
            2 * high - top,
            quantiles(upper, 0.75)[0],
            self.latest[:, :3].max(axis=1),
            peaks[:, -1],
            peaks[:, -7],
            periods[:, -1],
            *(median(periods[:, -count:]) for count in (3, 8)),
            *(quantiles(peaks[:, -count:], share)[0] for count in (7, 14, 28, DAYS)),
            *(top + quantiles(excess[:, -count:], share)[0] for count in (7, REHEARSED)),
        )
        members = filled(members, high[:, None])
        middle = median(members)
        edges = _stacked(*(point for count in (14, DAYS) for point in quantiles(peaks[:, -count:], 0.1, 0.5, 0.9, 1)))
        edges = filled(edges - middle[:, None])
        sizes = _stacked(
            high - top,
            (band[2] - band[1]).mean(axis=1),
            np.abs(members - middle[:, None]).mean(axis=1),
            mean(np.abs(np.diff(periods[:, -8:]))),
            *(mean(np.abs(np.diff(peaks[:, -count:]))) for count in (7, 28)),
            mean(np.abs(excess - median(excess)[:, None])),
        )
        sizes = filled(sizes, sizes[:, :1])
        scale = sizes.mean(axis=1, keepdims=True) + TINY
        clues = [
            np.arcsinh(np.concatenate([members - middle[:, None], edges], axis=1) / scale),
            np.log(sizes / scale + 0.02),
            self.facts,
            _stacked(np.log(days) - 1, days == 1, np.log(scale[:, 0]) / 3 + 1, (centre.argmax(axis=1) < 3)),
        ]
        spreads = np.concatenate([sizes, np.abs(edges[:, [0, 3, 4, 7]]), _stacked(scale[:, 0], 0.01)], axis=1)
        return Evidence(members, np.zeros_like(members), spreads, np.concatenate(clues, axis=1))


def _stacked(*columns: Floats | Bools | float) -> Floats:
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)

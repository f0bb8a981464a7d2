"""Training cases from synthetic series."""

from collections.abc import Iterator

import numpy as np

from delaycast.arrays import Floats
from delaycast.forecast.hourly.evidence import hour_evidence, peak_evidence, series_clues
from delaycast.forecast.hourly.gate import Evidence, Gate
from delaycast.forecast.hourly.rehearsal import Rehearsal
from delaycast.forecast.hourly.table import HISTORY, WEEK, Table, median
from pretraining.fitting import Cases
from pretraining.synthetic import Maker

_TOGETHER = 64


def rehearsals(rng: np.random.Generator, count: int) -> Iterator[tuple[Rehearsal, Floats, Floats, Floats]]:
    """Batches of series: their rehearsal and clues, the logs that followed, and the size of their daily changes."""
    for batch in range(count // _TOGETHER):
        origin, traffic = int(rng.integers(WEEK)), batch % 5 < 3
        maker = Maker(rng, _TOGETHER, origin)
        values = maker.traffic() if traffic else maker.delay()
        values = np.where(maker.some(0.05), maker.clockwork(), values)
        change = np.abs(values[:, 24:] - values[:, :-24]).mean(axis=1)
        past = np.where(maker.gaps(), np.nan, values)[:, :HISTORY]
        usable = (past > 0).any(axis=1) & (change > 0)
        table = Table.of(past[usable], origin)
        rehearsal = Rehearsal(table)
        # A few hours cannot show that a series is calm, so it must not count as one, or its interval would be narrow.
        change = change[usable] / table.unit + 0.5 * np.exp(-table.known.sum(axis=(1, 2)) / 6)
        yield rehearsal, series_clues(rehearsal, traffic), table.logs_of(values[usable, HISTORY:]), change


def _cases(evidence: Evidence, actual: Floats, change: Floats) -> Cases:
    """An error in logs counts as the error in the metric's unit that it stands for, over the series' daily change."""
    weight = np.exp(median(evidence.members)) / change
    weight = np.minimum(weight, 3 / evidence.spreads[..., -1]).astype(np.float32)
    return Cases(*(part.reshape(actual.size, *part.shape[actual.ndim :]) for part in (*evidence, actual, weight)))


def _joined(parts: list[Cases]) -> Cases:
    return Cases(*map(np.concatenate, zip(*parts, strict=True)))


def hour_cases(rng: np.random.Generator, count: int) -> Cases:
    parts = []
    for rehearsal, clues, future, change in rehearsals(rng, count):
        leads = np.concatenate([rng.choice(end, n, replace=False) for end, n in ((24, 10), (WEEK, 5), (720, 2))])
        parts.append(_cases(hour_evidence(rehearsal, clues, leads), future[:, leads], change[:, None]))
    return _joined(parts)


def peak_cases(rng: np.random.Generator, count: int, hours: Gate) -> Cases:
    parts = []
    for rehearsal, clues, future, change in rehearsals(rng, count):
        longest = int(rng.integers(8, 31)) if rng.random() < 0.25 else 7
        band = hours.band(hour_evidence(rehearsal, clues, np.arange(24 * longest)))
        ends = {24, 24 * int(rng.integers(2, 7)), WEEK, 24 * longest}
        parts += [
            _cases(peak_evidence(rehearsal, clues, band[..., :end]), future[:, :end].max(axis=1), change)
            for end in ends
        ]
    return _joined(parts)

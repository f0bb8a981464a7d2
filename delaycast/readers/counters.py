"""Cumulative counters: telling them from rates, and turning them into rates."""

import numpy as np

from delaycast.arrays import Floats
from delaycast.readers.cells import latest, upcoming
from delaycast.readers.quantities import words
from delaycast.readers.reading import Reading
from delaycast.readers.recording import Times, Values
from delaycast.records import SECOND
from delaycast.text import counted

_WORDS = {"octets", "counter", "total", "cumulative"}


def looks_cumulative(values: Floats, name: str) -> bool:
    """Rates fall about as often as they rise. A counter falls only at a wrap or a reset, and then a long way."""
    known = values[~np.isnan(values)]
    steps = np.diff(known)
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    if _WORDS.intersection(words(name)) or (falls and 2**31 < known.max() < 2**32):
        steep = (known[1:] < known[:-1] * 0.7)[steps < 0].all()
        if steep and rises >= max(2, 1.5 * falls):
            return True
    return rises >= 4 and rises >= 9 * falls


def to_rates(times: Times, counts: Floats, reading: Reading) -> Values:
    """The change a second up to each reading but the first. A reset gives NaN."""
    # A failed poll is often saved as 0, and the return from it would look like a burst.
    good = counts > 0
    padded = np.append(counts, np.nan)
    failed = (counts == 0) & (padded[upcoming(good)] >= padded[latest(good)])
    known = np.flatnonzero((counts >= 0) & ~failed)
    if len(known) < 2:
        raise reading.unreadable("a counter needs two readings to give a rate")
    readings, seconds = counts[known], np.diff(times[known]) / SECOND
    rises = np.diff(readings)
    fell = rises < 0
    if fell.sum() > max(3, 0.45 * len(fell)) and not 2**31 < readings.max() < 2**32:
        raise reading.needs_flag("the values fall too often for a counter; leave out --counter")
    rates = np.where(fell, rises + (2.0**32 if readings.max() < 2**32 else 2.0**64), rises) / seconds
    # A fall is a wrap if that gives a rate like its neighbours'. Otherwise the counter was reset.
    padded = np.append(rates, 0)
    nearby = np.maximum(padded[latest(~fell)], padded[upcoming(~fell)])
    reset = fell & (rates > 2 * nearby)
    rates[reset] = np.nan
    if readings.max() < 2**32 and fell.any():
        # In a long gap, a 32-bit counter may have gone all the way round.
        rates[(seconds > 1.5 * np.median(seconds)) & (seconds * np.nanmedian(np.append(rates, 0)) > 2**32)] = np.nan
    if fell.any():
        wraps, resets = counted((fell & ~reset).sum(), "wrap"), counted(reset.sum(), "reset")
        reading.note(f"The counter has {wraps} and {resets}; the rate across a reset is unknown.")
    values = np.full(len(times), np.nan)
    values[known[1:]] = rates
    return values[1:]

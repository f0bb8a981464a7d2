"""Putting samples in time order and finding their interval."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from delaycast.arrays import Floats, Ints
from delaycast.readers.reading import Reading
from delaycast.readers.recording import Times
from delaycast.records import SECOND
from delaycast.series import Kind
from delaycast.text import counted
from delaycast.units import format_duration, format_time

_STRETCH = 6


def assumed_interval(reading: Reading) -> float:
    return reading.options.interval or 1.0


def invent_times(count: int, reading: Reading) -> Times:
    interval = assumed_interval(reading)
    if count * interval > 50 * 365 * 86_400:
        raise reading.needs_flag(f"{count:,} samples at that --interval would span more than 50 years")
    hint = "" if reading.options.interval else "; --interval changes that"
    reading.note(f"There are no time stamps: samples were assumed to be {format_duration(interval)} apart{hint}.")
    return reading.options.end - np.arange(count, dtype=np.int64)[::-1] * round(interval * SECOND)


def usual_interval(times: Times, reading: Reading) -> float:
    """Seconds. Stamps may be coarser than the interval, so that several samples share each."""
    steps = np.diff(times)
    if not steps.any():
        return assumed_interval(reading)
    sharing = 1 if steps.all() else np.median(np.diff(np.flatnonzero(steps), prepend=-1))
    seconds = float(np.median(steps[steps != 0], overwrite_input=True) / sharing) / SECOND
    # ping's seconds run a little long.
    return float(round(seconds)) if abs(round(seconds) - seconds) < seconds / 100 else max(round(seconds, 3), 0.001)


def coarser_spans(times: Times, least: float) -> Floats:
    """Seconds, for each row in a stretch that is evenly spaced at over `least` and more widely than another; else 0.

    Tools such as MRTG keep one log whose older rows are means over longer periods.
    """
    steps, spans = np.diff(times) / SECOND, np.zeros(len(times))
    if len(steps) < 2 * _STRETCH or steps.max() <= least:
        return spans
    even = np.abs(steps[1:] - steps[:-1]) < steps[1:] / 20
    starts = np.flatnonzero(sliding_window_view(even, _STRETCH).all(axis=1))
    if len(starts):
        starts = starts[steps[starts] > max(least, 1.5 * steps[starts].min())]
        for offset in range(_STRETCH + 1):
            spans[starts + offset] = steps[starts]
    return spans


def in_order(times: Times, values: Floats, kind: Kind, reading: Reading) -> Ints | slice:
    """The rows to take: oldest first, without those that were saved twice."""
    rises = times[1:] > times[:-1]
    if rises.all():
        return slice(None)
    newest_first = (times[1:] < times[:-1]).sum() > rises.sum()
    order = (
        len(times) - 1 - np.argsort(times[::-1], kind="stable") if newest_first else np.argsort(times, kind="stable")
    )
    times, values = times[order], values[order]
    tied = np.append(False, np.diff(times) == 0)
    before = np.roll(values, 1)
    clash = tied & (values != before) & ~(np.isnan(values) & np.isnan(before))
    if kind == "delay" and clash.any():
        # The clock is coarse, so even equal values are probes of their own.
        reading.note(f"Kept {counted(tied.sum(), 'row')} with the same stamp as another, in the file's order.")
        return order
    if clash.sum() > max(2, len(times) // 50):
        raise reading.unreadable(
            f"has different values for {format_time(int(times[clash.argmax()]))}, and so for "
            f"{counted(clash.sum() - 1, 'more stamp')}; save one series at a time, with stamps that show the seconds"
        )
    if tied.any():
        reading.note(f"Left out {counted(tied.sum(), 'row')} with the same stamp as another.")
    return np.asarray(order[~tied])


def untied(times: Times) -> Times:
    """Samples that share a stamp are set a microsecond apart, so that each keeps its identity in a store."""
    if (times[1:] > times[:-1]).all():
        return times
    rank = np.arange(len(times))
    return np.maximum.accumulate(times - rank) + rank

"""From sequence numbers to a slot for every probe that was sent, and a time for every slot."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from delaycast.readers.cells import latest, upcoming
from delaycast.records import Bools, Floats, Ints

_WRAP = 1 << 16
_LATE = 256
"""A reply is never overtaken by more probes than this."""
_OUTAGE = 4096
"""Unless the stamps say otherwise, a step back that needs more losses than this to be a wrap is a new run."""


class Runs(NamedTuple):
    run: Ints
    """For each line, the run of ping that wrote it."""
    place: Ints
    """For each line, its sequence number counted on across wraps."""


def follow(seqs: Ints, replied: Bools, opens: Bools, headed: Bools, ticks: Floats) -> Runs:
    """Tell wraps, late replies, duplicates and new runs apart.

    `opens` marks the first line after a header or a summary, and `headed` the lines that a header stands above.
    `ticks` is each line's stamp in intervals, or NaN.
    """
    seqs, opens = seqs % _WRAP, opens.copy()
    laps = np.zeros(len(seqs), np.int64)
    steps = np.diff(seqs, prepend=0)
    # Between these lines the numbers only rise, and nothing needs deciding.
    turns = np.flatnonzero(opens | (steps <= 0) | (steps > _WRAP - _LATE)).tolist()
    numbers, replies = [*seqs.tolist(), -1], [*replied.tolist(), False]
    answered: set[int] = set()
    top = lap = 0
    for at, end in pairwise([*turns, len(seqs)]):
        seq, following = numbers[at], numbers[at + 1]
        back = top - lap - seq
        if opens[at]:
            fresh = True
        elif back < 0:
            fresh = False
            lap -= _WRAP if lap and back < _LATE - _WRAP else 0
        elif back > _LATE:
            gap = _WRAP - back
            fresh = gap > _OUTAGE and not abs(ticks[at] - ticks[at - 1] - gap) < gap / 10
            lap += _WRAP
        else:
            repeats_on = replies[at + 1] and following > seq and following in answered and not opens[at + 1]
            fresh = repeats_on or (seq <= 1 and seq in answered and not lap and (back > 0 or not headed[at]))
        if fresh:
            opens[at], top, lap = True, 0, 0
            answered.clear()
        elif abs(back) > _LATE:
            answered.clear()
        laps[at:end] = lap
        top = max(top, lap + numbers[end - 1])
        answered.update(numbers[i] for i in range(max(at, end - _LATE - 1), end) if replies[i])
    return Runs(np.cumsum(opens) - 1, seqs + laps)


def fill_times(known: Floats, run: Ints, interval: float) -> Floats:
    """Times for the slots whose time is NaN: between the run's own stamps, else counted off from the nearest."""
    has, slot = ~np.isnan(known), np.arange(len(known))
    before, after = latest(has), upcoming(has)
    runs, times = np.append(run, -1), np.append(known, np.nan)
    own_before, own_after = runs[before] == run, runs[after] == run
    nearest = np.where(own_before | (~own_after & (before >= 0)), before, after)
    between = np.interp(slot, slot[has], known[has])
    return np.where(own_before & own_after, between, times[nearest] + (slot - nearest) * interval)


def backdate_overtaken(times: Floats, rtts: Floats, run: Ints) -> None:
    """A reply that came after the next probe's gets the time at which it was sent, so that it keeps its place."""
    known = np.flatnonzero(~np.isnan(times))
    sent = times[known] - np.nan_to_num(rtts[known]) * 1000
    soonest_later = np.append(np.minimum.accumulate(times[known][::-1])[::-1][1:], np.inf)
    same_run = np.append(np.diff(run[known]) == 0, False)
    overtaken = same_run & (times[known] > soonest_later) & (sent <= soonest_later)
    times[known[overtaken]] = sent[overtaken]

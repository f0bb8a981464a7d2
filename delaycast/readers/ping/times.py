"""When each probe of a ping log was sent."""

import numpy as np

from delaycast.arrays import Bools, Floats, Ints
from delaycast.readers import spacing
from delaycast.readers.cells import latest, upcoming
from delaycast.readers.ping.lines import Role
from delaycast.readers.ping.log import Log
from delaycast.readers.ping.runs import Slots
from delaycast.readers.reading import Reading
from delaycast.readers.stamps import read_stamps
from delaycast.records import SECOND

_ERROR_DELAY = 4 * SECOND
"""How long a router may take to say that a host is unreachable."""


def of_lines(log: Log, probes: Ints, reading: Reading) -> Floats:
    """Each line's stamp, or NaN. Where probes have none, a date on a line of its own passes to the next line."""
    stamped, clock = log.stamps.ends > log.stamps.starts, log.role == Role.CLOCK
    stamped &= ~clock if stamped[probes].any() else np.isin(log.role, (Role.HEADER, Role.CLOCK))
    times = np.full(len(stamped), np.nan)
    if stamped.any():
        times[stamped] = read_stamps(log.stamps[stamped].forms(), "", reading)
        below = np.flatnonzero(clock[:-1] & ~stamped[1:]) + 1
        times[below] = times[below - 1]
    return times


def interval(log: Log, probes: Ints, line_times: Floats, reading: Reading) -> float:
    """Microseconds between probes, over long steps where it can: stamps may be coarse, and errors come in bursts."""
    probes = probes[~np.isnan(line_times[probes])][:100_000]
    headers = np.cumsum(np.isin(log.role, (Role.HEADER, Role.SUMMARY)))
    for lines in probes[log.role[probes] != Role.LOSS], probes:
        seqs = np.where(log.seq[lines] >= 0, log.seq[lines], np.searchsorted(probes, lines))
        # A probe may have several lines, and its first is the nearest to it in time.
        new = np.diff(np.maximum.accumulate(seqs + (headers[lines] << 32)), prepend=-1) > 0
        times, seqs, runs = line_times[lines[new]], seqs[new], headers[lines[new]]
        for lag in 60, 12, 1:
            same = runs[lag:] == runs[:-lag]
            steps = (times[lag:] - times[:-lag])[same] / (seqs[lag:] - seqs[:-lag])[same]
            if len(steps) and np.median(steps) > 0:
                return float(np.median(steps))
    return spacing.assumed_interval(reading) * SECOND


def _filled(known: Floats, run: Ints, interval: float) -> Floats:
    """Times for the slots whose time is NaN: between the run's own stamps, else counted off from the nearest."""
    has, times = ~np.isnan(known), known.copy()
    slot = np.flatnonzero(~has)
    before, after, runs = latest(has)[slot], upcoming(has)[slot], np.append(run, np.int32(-1))
    own_before, own_after = runs[before] == run[slot], runs[after] == run[slot]
    nearest = np.where(own_before | (~own_after & (before >= 0)), before, after)
    counted_off = known[nearest] + (slot - nearest) * interval
    between = known[before] + (known.take(after, mode="clip") - known[before]) * (slot - before) / (after - before)
    times[slot] = np.where(own_before & own_after, between, counted_off)
    return times


def _backdate_overtaken(times: Floats, rtts: Floats, run: Ints) -> None:
    """A reply that came after the next probe's gets the time at which it was sent, so that it keeps its place."""
    soonest_later = np.append(np.fmin.accumulate(times[:0:-1])[::-1], np.inf)
    late = np.flatnonzero(times > soonest_later)
    late = late[run[late] == run[upcoming(~np.isnan(times))[late + 1]]]
    sent = times[late] - np.nan_to_num(rtts[late]) * 1000
    times[late] = np.where(sent <= soonest_later[late], sent, times[late])


def of_slots(
    log: Log, probes: Ints, slots: Slots, line_times: Floats, rtts: Floats, interval: float, reading: Reading
) -> Floats | None:
    """None if the log has no stamps."""
    times, stamps = np.full(len(rtts), np.nan), line_times[probes]
    dated, replied, run = ~np.isnan(stamps), log.role[probes] != Role.LOSS, slots.run[slots.of_probe]
    bare = ~np.isin(slots.run[slots.of_header], run[dated & (log.stamps.ends > log.stamps.starts)[probes]])
    times[slots.of_header[bare]] = line_times[slots.headers[bare]]

    def place(chosen: Bools, values: Floats) -> None:
        """Backwards, so that a probe's first line counts."""
        times[slots.of_probe[chosen][::-1]] = values[chosen][::-1]

    # A numbered loss is printed some time after its probe. It dates its run only where no reply does.
    late = dated & ~replied & (log.seq[probes] >= 0)
    first, last = np.diff(run, prepend=-1) != 0, np.diff(run, append=-1) != 0
    place(dated & ~replied & (~late | (first & ~np.isin(run, run[dated & replied]))), stamps)
    place(dated & replied, stamps)
    if np.isnan(times).all():
        return None
    if not dated[replied].all():
        reading.note(f"Probes without a stamp of their own were assumed to be {interval / SECOND:.3g} s apart.")
    _backdate_overtaken(times, rtts, slots.run)
    # Over a long outage at either end of a run, counting off would drift from the stamps.
    if (ends := late & (first | last) & np.isnan(times[slots.of_probe])).any():
        guesses = _filled(times, slots.run, interval)[slots.of_probe]
        place(ends, guesses.clip(stamps - interval - _ERROR_DELAY, stamps))
    return _filled(times, slots.run, interval)
